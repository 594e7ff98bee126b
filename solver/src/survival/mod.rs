//! Would everything run again after losing some nodes?
//!
//! The scenarios share one compiled problem, on which a greedy drill settles nearly all of them. The
//! rest are planned as clusters of their own.

mod aftermath;
mod drill;

use std::collections::BTreeMap;
use std::time::Instant;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub(crate) use self::drill::Drill;
use crate::budget::Budget;
use crate::error::Error;
use crate::goals::Goals;
use crate::model::{Cluster, NodeId, PodId, Selector, Text};
use crate::options::{Availability, Objective, Options};
use crate::rule::Rule;
use crate::rules::replicas::Services;

/// Scenarios are planned one by one until their clusters hold this many pods in all.
const PLANNED_PODS: usize = 3_000_000;

/// Which nodes are lost.
#[derive(Clone, Debug)]
pub enum Loss {
    /// Those that match, all at once, under a name.
    Matching(Text, Selector),
    /// Those with each value of a label, in turn.
    Each(Text),
}

impl Loss {
    /// The name and the nodes of each scenario.
    pub fn scenarios(&self, cluster: &Cluster) -> Vec<(Text, Vec<NodeId>)> {
        let mut scenarios = BTreeMap::<&Text, Vec<NodeId>>::new();
        for (at, node) in cluster.nodes.iter().enumerate() {
            let name = match self {
                Self::Matching(name, selector) => selector.matches(&node.labels).then_some(name),
                Self::Each(label) => {
                    node.labels.get(label).or((**label == *"kubernetes.io/hostname").then_some(&node.name))
                }
            };
            name.inspect(|&name| scenarios.entry(name).or_default().push(NodeId::new(at)));
        }
        scenarios.into_iter().map(|(name, nodes)| (name.clone(), nodes)).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scenario {
    pub name: Text,
    pub nodes: usize,
    /// The pods that their controllers would make again, DaemonSets' aside.
    pub displaced: usize,
    pub placed: usize,
    /// The displaced pods that find no node, each with the furthest rule that refuses it.
    pub stranded: Vec<(PodId, Rule)>,
    /// Running pods that give way to displaced ones of higher priority.
    pub preempted: Vec<PodId>,
    /// Pods that nothing makes again.
    pub ownerless: Vec<PodId>,
    /// One pod of each service that has no ready replica until a new one starts.
    pub down: Vec<PodId>,
    /// False if a better placement might still let every pod in.
    pub is_proven: bool,
}

impl Scenario {
    pub fn survives(&self) -> bool {
        self.placed == self.displaced && self.preempted.is_empty()
    }
}

/// Judges each scenario by the rules of a failure: the lost nodes' pods are gone at once, whatever
/// their budgets say, and the nodes stay as topology domains. Pods that are pending now are left aside.
pub fn survive(cluster: &Cluster, loss: &Loss, options: &Options) -> Result<Vec<Scenario>, Error> {
    let clock = Budget::new(options, Instant::now());
    // Preferences never keep a pod out.
    let options =
        &Options { availability: Availability::Ignore, objective: Objective::Pack, ..options.clone() };
    let (problem, losses) = (Drill::compile(cluster, options)?, loss.scenarios(cluster));
    let goals = Goals::of_plan(cluster, &problem, options);
    let (drill, services) = (Drill::new(cluster, &problem, &goals), Services::new(cluster));
    let service_of = |pod: PodId| {
        services
            .of(cluster.shape_of(pod).template)
            .filter(|_| !cluster[pod].terminating && !cluster[pod].unready)
    };
    let mut ready = vec![0; services.count];
    problem.running.iter().filter_map(|&(pod, _)| service_of(pod)).for_each(|service| ready[service] += 1);

    let judge = |drill: &mut Drill, (name, lost): &(Text, Vec<NodeId>)| {
        let pods: Vec<PodId> =
            lost.iter().flat_map(|node| drill.state.residents(node.index())).copied().collect();
        let mut gone = FxHashMap::<usize, u32>::default();
        let is_last = |pod: &PodId| {
            service_of(*pod)
                .is_some_and(|it| *gone.entry(it).and_modify(|count| *count += 1).or_insert(1) == ready[it])
        };
        let down = pods.iter().copied().filter(is_last).collect();
        let ownerless = pods
            .into_iter()
            .filter(|&pod| cluster.template_of(pod).owner.is_none() && !cluster[pod].terminating)
            .collect();
        Scenario { name: name.clone(), nodes: lost.len(), down, ownerless, ..drill.run(lost) }
    };
    let share = losses.len().div_ceil(rayon::current_num_threads()).max(1);
    let some = |losses: &[(Text, Vec<NodeId>)]| {
        let mut drill = drill.clone();
        losses.iter().map(|loss| judge(&mut drill, loss)).collect::<Vec<_>>()
    };
    let mut scenarios: Vec<Scenario> = losses.par_chunks(share).flat_map_iter(some).collect();

    let mut open: Vec<_> =
        scenarios.iter_mut().zip(&losses).filter(|(scenario, _)| !scenario.is_proven).collect();
    // Those that come nearest are the likeliest to turn out otherwise.
    open.sort_by_key(|(scenario, _)| scenario.displaced - scenario.placed);
    open.truncate((PLANNED_PODS / cluster.pods.len().max(1)).max(8));
    let turns = open.len().div_ceil(rayon::current_num_threads()).max(1) as u32;
    let options = &Options { time_limit: clock.time_left().map(|left| left / turns), ..options.clone() };
    open.into_par_iter()
        .filter(|_| !clock.is_cut_short())
        .try_for_each(|(scenario, (_, lost))| aftermath::plan(cluster, lost, options, scenario))?;
    Ok(scenarios)
}

/// Whether a controller would make the pod again on another node.
fn comes_back(cluster: &Cluster, pod: PodId) -> bool {
    let template = cluster.template_of(pod);
    template.owner.is_some() && !template.belongs_to_node() && !cluster[pod].terminating
}
