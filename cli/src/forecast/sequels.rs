//! Plays rollouts and stages forward from a plan, all side by side, with one quick plan for each round.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use stowage_ingest::keys::CANNOT_TELL;
use stowage_solver::model::{Charge, Cluster, Pod, PodId, Sequel, SequelKind, Turn, Warning};
use stowage_solver::{Binding, Options, Outcome, Plan};

use crate::flags::Algorithm;
use crate::text::{number, some_of};
use crate::wording;

/// Pods and nodes, summed over the rounds.
const MOST_WORK: usize = 50_000_000;
const MOST_NAMED: usize = 3;

#[derive(Default)]
pub(super) struct Played {
    pub(super) completed: Vec<String>,
    pub(super) stalled: Option<Warning>,
    pub(super) untried: Option<Warning>,
    pub(super) cannot_grow: Option<Warning>,
    pub(super) cannot_surge: Option<Warning>,
}

struct Progress<'a> {
    sequel: &'a Sequel,
    /// The turns that are over.
    done: usize,
    /// The turns whose leaving pods have gone.
    begun: usize,
    /// Why the pods of the next turn found no node.
    obstacle: String,
}

pub(super) fn play(cluster: &Cluster, plan: &Plan, options: &Options) -> Result<Played> {
    let mut played = Played::default();
    if cluster.sequels.is_empty() {
        return Ok(played);
    }
    let mut world = World::after(cluster, plan);
    let present: FxHashSet<_> = plan.bindings.iter().map(|step| name_of(cluster, step.pod)).collect();
    let has_begun =
        |sequel: &&Sequel| sequel.after.iter().all(|name| present.contains(&(&*sequel.namespace, &**name)));
    let of_kind = |kind| {
        cluster.sequels.iter().filter(|sequel| sequel.kind == kind).filter(has_begun).collect::<Vec<_>>()
    };
    played.cannot_grow =
        warning("cannot-scale-up", &world.try_alone(&of_kind(SequelKind::OnDemand), options)?);
    played.cannot_surge =
        warning("no-room-to-surge", &world.try_alone(&of_kind(SequelKind::Surge), options)?);
    let is_ordered =
        |sequel: &&Sequel| matches!(sequel.kind, SequelKind::Stages | SequelKind::Rollout { .. });
    let ordered = cluster.sequels.iter().filter(is_ordered).filter(has_begun);

    let mut all: Vec<_> =
        ordered.map(|sequel| Progress { sequel, done: 0, begun: 0, obstacle: String::new() }).collect();
    let (mut work, mut is_hasty) = (0, true);
    while all.iter().any(Progress::is_open) && work < MOST_WORK {
        work += world.cluster.pods.len() + world.cluster.nodes.len();
        let has_moved = world.round(&mut all, is_hasty, options)?;
        // Pods that hurry ahead may take the room that the next turn needs.
        if !has_moved && !is_hasty {
            break;
        }
        is_hasty = has_moved;
    }
    let (open, over): (Vec<_>, Vec<_>) = all.iter().partition(|progress| progress.is_open());
    played.completed = over.iter().map(|progress| progress.subject()).collect();
    if work < MOST_WORK {
        played.stalled =
            warning(super::STALLS, &open.iter().map(|progress| progress.stall()).collect::<Vec<_>>());
    } else {
        let untried = open.iter().map(|progress| format!("{} has too many turns to try", progress.subject()));
        played.untried = warning(CANNOT_TELL, &untried.collect::<Vec<_>>());
    }
    Ok(played)
}

fn warning(code: &str, causes: &[String]) -> Option<Warning> {
    (!causes.is_empty()).then(|| Warning::new(code, causes.len() as u64, some_of(causes, MOST_NAMED)))
}

fn name_of(cluster: &Cluster, pod: PodId) -> (&str, &str) {
    (&cluster.template_of(pod).namespace, &cluster[pod].name)
}

fn title(sequel: &Sequel) -> String {
    format!("{} {}/{}", sequel.workload.kind, sequel.namespace, sequel.workload.name)
}

impl Progress<'_> {
    fn is_open(&self) -> bool {
        self.done < self.sequel.turns.len()
    }

    fn subject(&self) -> String {
        let what = if self.sequel.kind == SequelKind::Stages { "the other stages" } else { "the rollout" };
        format!("{what} of {}", title(self.sequel))
    }

    fn stall(&self) -> String {
        let Sequel { kind, after, turns, .. } = self.sequel;
        let new = |turns: &[Turn]| {
            number(after.len() + turns.iter().map(|turn| turn.arriving.len()).sum::<usize>())
        };
        let obstacle = self.obstacle.trim_end_matches('.');
        match kind {
            SequelKind::Stages => format!("a stage of {} does not fit: {obstacle}", title(self.sequel)),
            _ => format!(
                "{} stops at {} of {} new pods: {obstacle}",
                self.subject(),
                new(&turns[..self.done]),
                new(turns)
            ),
        }
    }
}

/// The cluster as time goes on.
struct World {
    cluster: Cluster,
}

impl World {
    fn after(cluster: &Cluster, plan: &Plan) -> Self {
        let mut world = Self { cluster: cluster.clone() };
        // Gangs have started, and their members now come and go.
        for gang in &mut world.cluster.gangs {
            gang.min_members = 0;
            gang.roles.iter_mut().for_each(|role| role.min_members = 0);
        }
        world.settle(0, plan.bindings.iter());
        world
    }

    /// Binds pods from position `first` on, and drops the others there that wait.
    fn settle<'a>(&mut self, first: usize, bindings: impl Iterator<Item = &'a Binding>) {
        let Cluster { pods, shapes, templates, quotas, .. } = &mut self.cluster;
        let mut is_kept = vec![false; pods.len()];
        for step in bindings {
            let pod = &mut pods[step.pod.index()];
            let shape = &shapes[pod.shape.index()];
            is_kept[step.pod.index()] = true;
            // A plan does not say which devices a pod gets, so such pods are placed anew in every round.
            if step.cards.is_empty() && templates[shape.template.index()].spec.device_claims.is_empty() {
                pod.node = Some(step.node);
                for charge in &shape.charges {
                    let room = &mut quotas[charge.quota as usize].room;
                    *room = room.saturating_sub(charge.amount);
                }
            }
        }
        let mut is_kept = is_kept.into_iter().enumerate();
        pods.retain(|pod| is_kept.next().is_some_and(|(at, kept)| kept || at < first) || pod.node.is_some());
    }

    fn remove(&mut self, turns: &[(&Sequel, &Turn)]) {
        let names = turns
            .iter()
            .flat_map(|(sequel, turn)| turn.leaving.iter().map(|name| (&*sequel.namespace, &**name)));
        let names: FxHashSet<_> = names.collect();
        let mut refunds: Vec<Charge> = turns.iter().flat_map(|(_, turn)| turn.refunds.clone()).collect();
        let Cluster { pods, shapes, templates, quotas, devices, .. } = &mut self.cluster;
        let leaves = |pod: &mut Pod| {
            names.contains(&(&*templates[shapes[pod.shape.index()].template.index()].namespace, &*pod.name))
        };
        for pod in pods.extract_if(.., leaves).filter(|pod| pod.node.is_some()) {
            refunds.extend(&shapes[pod.shape.index()].charges);
            pod.uid.iter().for_each(|uid| devices.release(uid));
        }
        for refund in refunds {
            let room = &mut quotas[refund.quota as usize].room;
            *room = room.saturating_add(refund.amount);
        }
    }

    /// Whether any turn ended.
    fn round(&mut self, all: &mut [Progress], is_hasty: bool, options: &Options) -> Result<bool> {
        let mut beginning = Vec::new();
        for progress in all.iter_mut() {
            let begun = (progress.done + 1).min(progress.sequel.turns.len());
            beginning.extend(
                progress.sequel.turns[progress.begun..begun].iter().map(|turn| (progress.sequel, turn)),
            );
            progress.begun = begun;
        }
        self.remove(&beginning);

        let (first, mut tried) = (self.cluster.pods.len(), Vec::new());
        for progress in all.iter() {
            let window = match progress.sequel.kind {
                SequelKind::Rollout { window } if is_hasty => window as usize,
                _ => 1,
            };
            let (start, rest) = (self.cluster.pods.len(), &progress.sequel.turns[progress.done..]);
            self.cluster.pods.extend(rest.iter().take(window).flat_map(|turn| turn.arriving.clone()));
            tried.push(start..self.cluster.pods.len());
        }
        let Outcome { plan, unplaced, .. } = Algorithm::SolverFast.solve(&self.cluster, options)?;
        let obstacles: FxHashMap<_, _> = unplaced
            .iter()
            .flat_map(|group| group.pods.iter().map(move |pod| (pod.index(), group)))
            .collect();
        let displaced = obstacles.keys().copied().filter(|&at| at < first).min();

        let (mut has_moved, mut is_taken) = (false, vec![false; self.cluster.pods.len()]);
        for (progress, tried) in all.iter_mut().zip(tried).filter(|(progress, _)| progress.is_open()) {
            let placed =
                tried.clone().filter(|at| displaced.is_none() && !obstacles.contains_key(at)).count();
            let rest = &progress.sequel.turns[progress.done..];
            let ended = match progress.sequel.kind {
                SequelKind::Stages => usize::from(placed == tried.len()),
                _ if tried.is_empty() => rest.len(),
                _ => placed,
            };
            if let Some(at) = tried.clone().find(|at| obstacles.contains_key(at)).or(displaced) {
                let reason = wording::reason(&self.cluster, &obstacles[&at].explanation);
                progress.obstacle = format!("{} finds no node. {reason}", self.cluster.pods[at].name);
            }
            is_taken[tried].fill(ended > 0);
            progress.done += ended;
            has_moved |= ended > 0;
        }
        self.settle(first, plan.bindings.iter().filter(|step| is_taken[step.pod.index()]));
        Ok(has_moved)
    }

    /// Says which of the pods that may be asked for would find no node.
    fn try_alone(&mut self, sequels: &[&Sequel], options: &Options) -> Result<Vec<String>> {
        let first = self.cluster.pods.len();
        let pods = sequels.iter().flat_map(|&sequel| {
            sequel.turns.iter().flat_map(|turn| &turn.arriving).map(move |pod| (sequel, pod))
        });
        let (ids, owners): (Vec<_>, Vec<_>) =
            pods.map(|(sequel, pod)| (self.cluster.add_pod(pod.clone()), sequel)).unzip();
        let cluster = &self.cluster;
        let groups = if ids.is_empty() {
            Vec::new()
        } else {
            stowage_solver::explain(cluster, &ids, &options.guards)?
        };
        let refused = groups.iter().filter(|group| group.explanation.feasible.is_empty());
        let causes =
            refused.flat_map(|group| group.pods.iter().map(move |&pod| (pod, group))).map(|(pod, group)| {
                let role = cluster.template_of(pod).origin.as_ref().and_then(|origin| origin.role.as_deref());
let (sequel, reason) = (owners[pod.index() - first], wording::headline(cluster, &group.explanation));
let (role, title) = (role.unwrap_or_default(), title(sequel));
match sequel.kind {
SequelKind::Surge => format!("if {title} has changed in what is not read, such as `env`, its rollout finds no node for its first pod: {reason}"),
_ => format!("the group {role} of {title} starts at zero, and none of its pods would fit: {reason}"),
}
});
        let causes = causes.collect();
        self.cluster.pods.truncate(first);
        Ok(causes)
    }
}
