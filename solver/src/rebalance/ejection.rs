//! Seats one pod with the fewest moves of others, by iterative deepening.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::mover::Mover;
use crate::forms::Profile;
use crate::forms::tally::{Law, Part};
use crate::model::PodId;
use crate::problem::{ClassId, Problem};
use crate::tables::node_set::Word;

/// The move budgets that are tried in turn.
const ALLOWANCES: [usize; 8] = [1, 2, 3, 4, 6, 10, 24, 128];
/// A pod that makes way may displace others in its turn, to this depth.
const DEPTH: usize = 3;
/// How many nodes are looked at for one pod, and how many of the sets of pods on them are tried.
const NODES: usize = 256;
const CLEARANCES: usize = 48;
/// With less patience than this, far fewer nodes are looked at.
const HASTY: usize = 32;

type Pods = SmallVec<[PodId; 4]>;
type Resident<'a> = (PodId, &'a [i64]);

pub(super) struct EjectionChain<'m, 'a> {
    mover: &'m mut Mover<'a>,
    /// How many more sets of pods may be tried.
    patience: usize,
    /// Where in the journal this search began. Nothing moves twice after that.
    start: usize,
}

impl<'m, 'a> EjectionChain<'m, 'a> {
    pub(super) fn new(mover: &'m mut Mover<'a>, patience: usize) -> Self {
        Self { start: mover.state.position(), mover, patience }
    }

    /// Sends the pod to a node, moving at most `most` others. Changes nothing if it fails.
    pub(super) fn seat(&mut self, pod: PodId, within: Option<&[Word]>, most: usize) -> bool {
        if self.mover.send(pod, within) {
            return true;
        }
        let (patience, clearances) = (self.patience, self.clearances(pod, within));
        let mut allowances: Vec<usize> = ALLOWANCES.iter().map(|&allowance| allowance.min(most)).collect();
        allowances.dedup();
        allowances.into_iter().any(|moves| {
            self.patience = patience;
            self.displace(pod, &clearances, moves, DEPTH)
        })
    }

    fn displace(&mut self, pod: PodId, clearances: &[(usize, Pods)], moves: usize, depth: usize) -> bool {
        for &(node, ref leaving) in clearances {
            if self.patience == 0 || self.price(leaving) > moves {
                break;
            }
            self.patience -= 1;
            let (limit, mark) = (self.mover.state.displaced() + moves, self.mover.state.mark());
            self.mover.targets.remove(node);
            let is_clear = leaving.iter().enumerate().all(|(at, &other)| {
                let spare = limit.checked_sub(self.mover.state.displaced() + self.price(&leaving[at..]));
                spare.is_some_and(|spare| self.make_way(other, spare, depth))
            });
            self.mover.targets.insert(node);
            if is_clear && self.mover.go(pod, node) {
                self.mover.state.keep(mark);
                return true;
            }
            self.mover.state.undo(mark);
        }
        false
    }

    fn make_way(&mut self, pod: PodId, spare: usize, depth: usize) -> bool {
        let displaces = depth > 1 && spare > 0 && self.patience > 0;
        self.is_movable(pod)
            && (self.mover.send(pod, None)
                || (displaces && self.displace(pod, &self.clearances(pod, None), spare, depth - 1)))
    }

    /// A pod that is pending or has moved already can be given another node for nothing.
    fn price(&self, pods: &[PodId]) -> usize {
        pods.iter().filter(|&&pod| self.mover.state.home(pod) == self.mover.state.node_of(pod)).count()
    }

    fn is_movable(&self, pod: PodId) -> bool {
        self.mover.context.may_move(pod)
            && self.mover.state.touched_since(self.start).all(|other| other != pod)
    }

    /// Nodes with sets of pods whose leaving would give the pod room, the least disruptive first.
    fn clearances(&self, pod: PodId, within: Option<&[Word]>) -> Vec<(usize, Pods)> {
        let (state, problem) = (&self.mover.state, self.mover.state.problem);
        let (class, own) = (problem.class_of(pod), state.node_of(pod));
        let (needs, profile) = (problem.amounts_needed(class), problem.profile(class));
        let lack = |node: usize| {
            let short = |&(dim, amount): &(usize, i64)| {
                (amount as f64 - state.counters.free.get(node, dim) as f64).max(0.0) / amount.max(1) as f64
            };
            needs.iter().map(short).sum::<f64>()
        };
        // A hasty search looks only at the nodes that follow the pod's own, so it does not grow with the cluster.
        let (looked_at, wanted) =
            if self.patience < HASTY { (NODES, NODES / 16) } else { (NODES * 16, NODES) };
        let words = within.unwrap_or(problem.words(problem.classes[class].reach));
        let first = own.unwrap_or(pod.index() * 64 % problem.nodes.max(1));
        let (behind, ahead) =
            words.split_at(words.partition_point(|word| (word.block as usize) < first / 64));
        let (open, reach) = (self.mover.targets.words(), problem.reach(class).words());
        let narrowed = |&Word { block, bits }: &Word| Word {
            block,
            bits: bits & open[block as usize] & reach[block as usize],
        };
        let targets = ahead.iter().chain(behind).flat_map(|word| narrowed(word).nodes());
        let targets = targets.filter(|&node| own != Some(node)).take(looked_at);
        // Making room does not help where a law of a wider domain, or a preference, is in the way.
        let is_barred = |node: usize| {
            profile.parts.iter().any(|&part| {
                let tally = &problem.tallies[part.tally];
                let has_own_say = own.is_some_and(|own| {
                    problem.domain(tally, own) == problem.domain(tally, node)
                        || matches!(tally.law, Law::Even { .. })
                });
                let matters = if tally.is_hard() {
                    !tally.is_fixed_cap()
                } else {
                    own.is_some() && tally.is_fixed_cap()
                };
                matters && !has_own_say && state.counters.tallies.regret(problem, part, node) > 0
            })
        };
        let mut nodes: Vec<(u64, usize)> = targets.map(|node| (lack(node).to_bits(), node)).collect();
        nodes.sort_unstable();
        let nodes = nodes.into_iter().map(|(_, node)| node).filter(|&node| !is_barred(node)).take(wanted);
        let mut found: Vec<(usize, Pods)> = nodes
            .flat_map(|node| self.sets_on(class, node).into_iter().map(move |pods| (node, pods)))
            .collect();
        found.sort_by_cached_key(|(node, pods)| {
            let bulk: f64 = pods.iter().map(|&pod| self.mover.context.bulk(pod)).sum();
            // Of equals, the node that it fits most tightly, which keeps the roomier ones for others.
            let room = needs.iter().map(|&(dim, amount)| {
                state.counters.free.get(*node, dim).max(0) as f64 / amount.max(1) as f64
            });
            (self.price(pods), bulk.to_bits(), room.sum::<f64>().to_bits(), *node)
        });
        found.truncate(CLEARANCES);
        found
    }

    /// Small sets of the node's pods that between them hold what the class lacks there.
    fn sets_on(&self, class: ClassId, node: usize) -> Vec<Pods> {
        let (state, problem) = (&self.mover.state, self.mover.state.problem);
        let lacks: SmallVec<[(usize, i128); 4]> = problem
            .amounts_needed(class)
            .iter()
            .map(|&(dim, amount)| (dim, i128::from(amount) - i128::from(state.counters.free.get(node, dim))))
            .filter(|lack| lack.1 > 0)
            .collect();
        let mut pods = self.mover.occupants(node);
        // Those that a rule sets against the class must go in any case.
        let rivals: Pods = pods
            .extract_if(.., |&mut pod| {
                are_rivals(problem, problem.profile(class), problem.profile(problem.class_of(pod)))
            })
            .collect();
        let may_leave = |pod: &PodId| self.is_movable(*pod);
        pods.retain(may_leave);
        // Each with its demand, since the sets below add those up many times.
        let sized = |&pod: &PodId| (pod, problem.demand(problem.class_of(pod)));
        let held =
            |pods: &[Resident], dim: usize| pods.iter().map(|pod| i128::from(pod.1[dim])).sum::<i128>();
        let (pods, forced): (Vec<Resident>, Vec<Resident>) =
            (pods.iter().rev().map(sized).collect(), rivals.iter().map(sized).collect());
        let left: SmallVec<[(usize, i128); 4]> =
            lacks.iter().map(|&(dim, lack)| (dim, lack - held(&forced, dim))).collect();
        let is_enough = |more: &[Resident]| left.iter().all(|&(dim, lack)| held(more, dim) >= lack);
        let with = |more: &[Resident]| forced.iter().chain(more).map(|pod| pod.0).collect::<Pods>();
        if !rivals.iter().all(may_leave) || !is_enough(&pods) {
            return Vec::new();
        }
        if !rivals.is_empty() && is_enough(&[]) {
            return vec![rivals];
        }
        let mut sets: Vec<Pods> = Vec::new();
        let mut add = |set: Pods| {
            let is_same = |other: &Pods| {
                other
                    .iter()
                    .map(|&pod| problem.class_of(pod))
                    .eq(set.iter().map(|&pod| problem.class_of(pod)))
            };
            // Cards can differ where classes do not.
            if sets.len() < 12 && (!problem.extras(class).cards.is_empty() || !sets.iter().any(is_same)) {
                sets.push(set);
            }
        };
        let (singles, small): (Vec<Resident>, Vec<Resident>) =
            pods.iter().partition(|&&pod| is_enough(&[pod]));
        singles.iter().take(4).for_each(|&pod| add(with(&[pod])));
        let partners = if lacks.is_empty() { &singles } else { &small };
        for (at, &pod) in partners.iter().enumerate().take(40) {
            partners[..at]
                .iter()
                .map(|&other| [pod, other])
                .find(|pair| is_enough(pair))
                .inspect(|pair| add(with(pair)));
        }
        // Beyond two: the most useful first, and the smallest first, which are the easiest to seat.
        let relief = |pod: Resident| {
            lacks.iter().map(|&(dim, lack)| (held(&[pod], dim) as f64 / lack as f64).min(1.0)).sum::<f64>()
        };
        let mut useful = small.clone();
        useful.sort_by_cached_key(|&pod| Reverse(relief(pod).to_bits()));
        for order in [useful, small] {
            let Some(count) = (3..=order.len()).find(|&count| is_enough(&order[..count])) else {
                continue;
            };
            let mut set = order[..count].to_vec();
            for at in (0..count).rev() {
                let spared = set.remove(at);
                if !is_enough(&set) {
                    set.insert(at, spared);
                }
            }
            sets.push(with(&set));
        }
        sets
    }
}

fn are_rivals(problem: &Problem, one: &Profile, other: &Profile) -> bool {
    let is_hard_apart =
        |part: &&Part| problem.tallies[part.tally].is_hard() && problem.tallies[part.tally].law == Law::Apart;
    one.parts.iter().filter(is_hard_apart).any(|mine| {
        let mut shared = other.parts.iter().filter(|theirs| theirs.tally == mine.tally);
        shared.any(|theirs| (mine.is_owner && theirs.is_member) || (mine.is_member && theirs.is_owner))
    })
}
