//! Places lots in a given order: gangs whole, and pods that follow others together with those.

use rustc_hash::FxHashSet;

use super::{Ask, Placer, Preferences, gangs};
use crate::budget::Budget;
use crate::forms::tally::{Law, TallyId};
use crate::model::PodId;
use crate::problem::{ClassId, Problem};
use crate::relax::Lot;
use crate::state::State;
use crate::tables::topology::EACH_NODE;

/// An anchor may itself follow others, to this depth.
const DEPTH: usize = 4;

impl<'a> Placer<'a> {
    /// Places up to so many of each lot's waiting pods, a gang when its first member comes up.
    pub(crate) fn place_lots(&mut self, state: &mut State<'a>, mut lots: Vec<Lot>, budget: &mut Budget) {
        let problem = state.problem;
        loop {
            let (before, mut tried) = (state.placed(), FxHashSet::default());
            lots.retain_mut(|lot| {
                match problem.profile(lot.class).gang {
                    _ if !budget.spend(std::mem::take(&mut self.work)) => return false,
                    Some(member) if tried.insert(member.gang) => {
                        _ = gangs::place(&mut (&mut *state, &mut *self), member.gang as usize)
                    }
                    Some(_) => {}
                    None => lot.count -= self.place_pods(state, lot.class, lot.count, budget),
                }
                // Only spread and affinity can turn a no into a yes as more pods arrive.
                lot.count > 0
                    && problem.profile(lot.class).is_ordered
                    && state.waiting(lot.class).next().is_some()
            });
            if lots.is_empty() || state.placed() == before {
                return;
            }
        }
    }

    /// Returns how many it placed.
    fn place_pods(&mut self, state: &mut State, class: ClassId, most: u32, budget: &mut Budget) -> u32 {
        let (problem, profile) = (state.problem, state.problem.profile(class));
        let leader = leader(problem, class);
        let (mut ask, mut placed, mut fresh) = (Ask::default(), 0, None);
        let mut anchors = leader.map(|tally| Anchors::new(state, tally, class));
        for &pod in problem.pending_of(class) {
            if placed == most || !budget.spend(std::mem::take(&mut self.work)) {
                break;
            }
            // Checks can tell the pods of a class apart; otherwise one refusal speaks for all.
            if state.node_of(pod).is_some()
                || (!profile.checks.is_empty() && state.counters.veto(pod).is_some())
            {
                continue;
            }
            let node = match &mut anchors {
                Some(anchors) => self.follow(state, pod, most - placed, anchors, &mut fresh),
                None => None,
            };
            let Some(node) = node.or_else(|| self.choose(&state.counters, pod, ask)) else { break };
            if leader.is_none() && !(profile.wishes.is_empty() && profile.parts.is_empty()) {
                let is_content = state.counters.shortfall_of(profile, node) == 0;
                ask.preferences = if is_content { Preferences::Seek } else { Preferences::Weigh };
            }
            state.place(pod, node);
            placed += 1;
        }
        placed
    }

    /// A node beside an anchor, which is placed for the purpose if need be. `fresh` is the node of
    /// the last such anchor, with how many followers are still to join it.
    fn follow(
        &mut self,
        state: &mut State,
        pod: PodId,
        left: u32,
        anchors: &mut Anchors,
        fresh: &mut Option<(usize, u32)>,
    ) -> Option<usize> {
        let strictly = Ask { preferences: Preferences::Require, ..Ask::default() };
        let (problem, class) = (state.problem, state.problem.class_of(pod));
        let is_per_node = problem.tallies[anchors.tally].key == EACH_NODE;
        let suits = |state: &State, node| {
            state.counters.allows(pod, node)
                && state.counters.tallies.price(problem, problem.profile(class), node) == 0
        };
        if let Some((node, expected)) =
            fresh.take().filter(|&(node, expected)| expected > 0 && suits(state, node))
        {
            *fresh = Some((node, expected - 1));
            return Some(node);
        }
        // Anchors that are placed by now get the first followers, and the last for want of others.
        if !(is_per_node && anchors.has_pulled && !anchors.waiting.is_empty())
            && let Some(node) = self.choose(&state.counters, pod, strictly)
        {
            return Some(node);
        }
        while let Some(anchor) = anchors.waiting.pop() {
            anchors.has_pulled = true;
            let share = if is_per_node { left.div_ceil(anchors.waiting.len() as u32 + 1) } else { 0 };
            let mut shares = std::iter::successors(Some(share), |&share| (share > 1).then_some(share / 2));
            let found = shares.find_map(|share| {
                state.try_out(|state| {
                    let followers = Some((class, share));
                    let node =
                        self.place_anchor(state, anchor, Ask { followers, ..Ask::default() }, DEPTH)?;
                    *fresh = share.checked_sub(1).map(|expected| (node, expected));
                    if is_per_node {
                        state.counters.allows(pod, node).then_some(node)
                    } else {
                        self.choose(&state.counters, pod, Ask::default())
                    }
                })
            });
            if found.is_some() {
                return found;
            }
            anchors.waiting.retain(|&other| problem.class_of(other) != problem.class_of(anchor));
        }
        None
    }

    fn place_anchor(&mut self, state: &mut State, pod: PodId, ask: Ask, depth: usize) -> Option<usize> {
        if state.node_of(pod).is_some() {
            return None;
        }
        self.place(state, pod, ask).or_else(|| {
            let class = state.problem.class_of(pod);
            let own = Anchors::new(state, leader(state.problem, class).filter(|_| depth > 0)?, class)
                .waiting
                .pop()?;
            self.place_anchor(state, own, Ask { followers: Some((class, 1)), ..Ask::default() }, depth - 1)?;
            self.place(state, pod, ask)
        })
    }
}

/// The tally whose members the class must or would be near, the most binding if there are several.
pub(crate) fn leader(problem: &Problem, class: ClassId) -> Option<TallyId> {
    let owned = problem.profile(class).parts.iter().filter(|part| part.is_owner).map(|part| part.tally);
    let groups = owned.filter(|&id| problem.tallies[id].law == Law::Near);
    groups.max_by_key(|&id| (problem.tallies[id].is_hard(), problem.tallies[id].key == EACH_NODE))
}

/// The waiting pods that a class could follow.
struct Anchors {
    tally: TallyId,
    /// The oldest last.
    waiting: Vec<PodId>,
    has_pulled: bool,
}

impl Anchors {
    fn new(state: &State, tally: TallyId, follower: ClassId) -> Self {
        let problem = state.problem;
        // One that is a member itself can join only where a member is, so it founds no new place.
        let founds = |&&class: &&ClassId| {
            let profile = problem.profile(class);
            let is_owner = profile.parts.iter().any(|part| part.tally == tally && part.is_owner);
            class != follower && !is_owner && profile.gang.is_none() && profile.veto.is_none()
        };
        let classes = problem.pending_members(tally).iter().filter(founds);
        let most = problem.pending_of(follower).len();
        let mut waiting: Vec<PodId> = classes.flat_map(|&class| state.waiting(class)).take(most).collect();
        waiting.reverse();
        Self { tally, waiting, has_pulled: false }
    }
}
