//! What a shard may do with each pod, so that the laws that it cannot see still hold.
//!
//! Laws that count by node become caps. Under any other a pod stays in its domain, unless the law
//! only needs somebody there: then one pod stays, the witness, and the rest are free.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::dense::Caps;
use crate::forms::Order;
use crate::forms::tally::{Law, TallyId};
use crate::model::PodId;
use crate::problem::{ClassId, Problem};
use crate::state::State;
use crate::tables::masks::{EVERYWHERE, MaskId};
use crate::tables::topology::{EACH_NODE, KeyId};

pub(crate) struct Tethers {
    pub(crate) caps: Caps,
    witnesses: FxHashSet<(PodId, TallyId)>,
}

/// One thing that a pod's next node must have in common with its present one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Tether {
    Domain(KeyId, Option<u32>),
    Set(MaskId, bool),
}

pub(crate) type Berth = SmallVec<[Tether; 2]>;

impl Tether {
    #[inline]
    pub(crate) fn allows(self, problem: &Problem, node: usize) -> bool {
        match self {
            Self::Domain(key, domain) => problem.topologies[key].domain(node) == domain,
            Self::Set(nodes, is_inside) => problem.masks[nodes].contains(node) == is_inside,
        }
    }
}

/// Whether a shard can hold pods of the class at all.
pub(crate) fn is_loose(problem: &Problem, class: ClassId) -> bool {
    let profile = problem.profile(class);
    problem.extras(class).cards.is_empty() && profile.order == Order::None && !profile.belongs_to_node
}

impl Tethers {
    /// The witnesses are found on the nodes that come first. The state must list its residents.
    pub(crate) fn new(state: &State, nodes: impl Iterator<Item = usize>) -> Self {
        let problem = state.problem;
        let mut caps = Caps::new(state, |counts, _| (counts.occupied() > 1).then(|| counts.members - 1));
        let (mut witnesses, mut cells) = (FxHashSet::default(), FxHashSet::default());
        let mut domains = vec![0; problem.tallies.len()];
        for node in nodes.take_while(|_| !problem.tallies.is_empty()) {
            for &pod in state.residents(node).iter().filter(|&&pod| !state.cluster[pod].terminating) {
                let parts = &problem.profile(problem.class_of(pod)).parts;
                for id in parts.iter().filter(|part| part.is_member).map(|part| part.tally) {
                    let tally = &problem.tallies[id];
                    let Some(domain) = problem.domain(tally, node) else { continue };
                    let is_needed = match tally.law {
                        Law::Span(least) => tally.key != EACH_NODE && domains[id] < least,
                        Law::Near => state.counters.tallies[id].cell(domain).owners > 0,
                        _ => false,
                    };
                    if !is_needed || !cells.insert((id, domain)) {
                        continue;
                    }
                    witnesses.insert((pod, id));
                    domains[id] += 1;
                    // Pods in several zones are on several nodes.
                    if domains[id] == 2 && matches!(tally.law, Law::Span(_)) {
                        let spans = parts
                            .iter()
                            .filter(|part| matches!(problem.tallies[part.tally].law, Law::Span(_)));
                        spans.for_each(|part| caps.lift(part.tally));
                    }
                }
            }
        }
        Self { caps, witnesses }
    }

    pub(crate) fn is_witness(&self, pod: PodId, tally: TallyId) -> bool {
        self.witnesses.contains(&(pod, tally))
    }

    /// Where a placed pod may go; `None` if it must stay on its node.
    #[inline]
    pub(crate) fn berth(&self, state: &State, pod: PodId, node: usize) -> Option<Berth> {
        let (problem, class) = (state.problem, state.problem.class_of(pod));
        let profile = Some(problem.profile(class)).filter(|_| is_loose(problem, class))?;
        let mut berth = Berth::new();
        let domain = |key: KeyId| {
            let topology = &problem.topologies[key];
            (!topology.is_per_node()).then(|| Tether::Domain(key, topology.domain(node)))
        };
        for part in &profile.parts {
            let tally = &problem.tallies[part.tally];
            let is_tied = match tally.law {
                Law::Near => part.is_owner || self.is_witness(pod, part.tally),
                Law::Span(_) => tally.key != EACH_NODE && self.is_witness(pod, part.tally),
                Law::Even { .. } if tally.key == EACH_NODE => state.counters.tallies[part.tally].least() > 0,
                _ => tally.key != EACH_NODE,
            };
            if is_tied {
                berth.push(domain(tally.key)?);
                let is_implied = tally.nodes == EVERYWHERE || tally.nodes == problem.classes[class].reach;
                berth.extend(
                    (!is_implied)
                        .then(|| Tether::Set(tally.nodes, problem.masks[tally.nodes].contains(node))),
                );
            }
        }
        for &key in profile.gang.map_or(&[][..], |member| &problem.gangs[member.gang as usize].keys) {
            berth.push(domain(key)?);
        }
        let met = profile.wishes.iter().filter(|wish| problem.masks[wish.nodes].contains(node));
        berth.extend(met.map(|wish| Tether::Set(wish.nodes, true)));
        berth.dedup();
        Some(berth)
    }

    /// Whether no other pod's turn rests on this one.
    pub(crate) fn may_leave_out(&self, state: &State, pod: PodId) -> bool {
        let problem = state.problem;
        problem.profile(problem.class_of(pod)).parts.iter().all(|part| {
            let tally = &problem.tallies[part.tally];
            match tally.law {
                _ if !tally.is_hard() || !part.is_member => true,
                Law::Near => !self.is_witness(pod, part.tally),
                Law::Even { .. } => tally.key == EACH_NODE || state.node_of(pod).is_none(),
                _ => true,
            }
        })
    }
}
