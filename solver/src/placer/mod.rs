//! Places one pod at a time under every rule. It serves whatever a dense shard cannot express.

mod field;
mod fit;
pub(crate) mod gangs;
mod lots;

use fastrand::Rng;

use self::field::Field;
use self::fit::Fit;
pub(crate) use self::lots::leader;
use crate::forms::cards::MILLION;
use crate::goals::Goals;
use crate::model::PodId;
use crate::options::Objective;
use crate::problem::ClassId;
use crate::state::{Counters, State};
use crate::tables::node_set::{NodeSet, Word};

/// A search ends with the block in which it has seen this many nodes, so it does not grow with the cluster.
const CANDIDATES: usize = 32;
/// Construction has chosen its nodes and gains nothing by filling one first, but later steps do.
const TIGHTNESS: f32 = 0.3;
/// Up to this many nodes of a block are looked at one by one, and more by the kernel.
const FEW_LANES: u32 = 3;

#[derive(Clone)]
pub(crate) struct Placer<'a> {
    goals: &'a Goals,
    fit: Fit,
    /// How much a fuller node is preferred, beside one whose free space leans the pod's way.
    tightness: f32,
    /// Unused nodes that are meant to be used. Others are opened only for want of a place on these.
    pub(crate) planned: NodeSet,
    /// Up to this much is added to each node's badness, which is about 0 to 1.
    pub(crate) noise: f32,
    pub(crate) rng: Rng,
    /// Work done that nobody has been charged for yet.
    pub(crate) work: u64,
    /// Where the next search starts: a block, and a position among a gang's domains.
    cursor: u32,
    next_domain: u32,
    /// Nodes with their badness, not yet asked about the rules that go node by node.
    window: Vec<(f32, u32)>,
}

/// What is asked of a node besides the pod's own rules.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ask<'s> {
    /// In ascending order.
    pub(crate) within: Option<&'s [Word]>,
    pub(crate) among: Option<&'s NodeSet>,
    /// So many pods of this class are to follow it onto the node.
    pub(crate) followers: Option<(ClassId, u32)>,
    pub(crate) preferences: Preferences,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Preferences {
    /// Meet them all if that can be done, and otherwise as many as can.
    #[default]
    Seek,
    Require,
    /// It is known that they cannot all be met.
    Weigh,
    Ignore,
}

/// One sweep over the nodes.
#[derive(Clone, Copy)]
struct Sweep {
    is_open: bool,
    /// Only nodes that cost availability nothing count.
    is_strict: bool,
}

/// What a node costs availability, whether it is closed, and its badness; then the node.
type Choice = ((u64, bool, f32), usize);

impl<'a> Placer<'a> {
    /// `pressure` is each dimension's demand over supply.
    pub(crate) fn new(counters: &Counters, goals: &'a Goals, pressure: &[f64]) -> Self {
        let nodes = counters.problem.nodes;
        Self {
            goals,
            fit: Fit::new(counters.problem, pressure),
            planned: if goals.objective == Objective::Spread {
                NodeSet::all(nodes)
            } else {
                NodeSet::none(nodes)
            },
            tightness: 0.0,
            noise: 0.0,
            rng: Rng::with_seed(0),
            work: 0,
            cursor: 0,
            next_domain: 0,
            window: Vec::new(),
        }
    }

    /// For a cluster that is mostly as it will be.
    pub(crate) fn for_what_is_taken(counters: &Counters, goals: &'a Goals) -> Self {
        Self { tightness: TIGHTNESS, ..Self::new(counters, goals, &counters.pressure()) }
    }

    /// Returns the node, if it found one.
    #[inline]
    pub(crate) fn place(&mut self, state: &mut State, pod: PodId, ask: Ask) -> Option<usize> {
        self.choose(&state.counters, pod, ask).inspect(|&node| state.place(pod, node))
    }

    /// The best node for a pod that has none.
    pub(crate) fn choose(&mut self, counters: &Counters, pod: PodId, ask: Ask) -> Option<usize> {
        self.work += 150;
        if counters.veto(pod).is_some() {
            return None;
        }
        let narrow = Field::new(counters, pod, ask, ask.preferences != Preferences::Ignore);
        if ask.preferences != Preferences::Weigh {
            let mut strictly = |is_open| self.sweep(counters, &narrow, Sweep { is_open, is_strict: true });
            let found = strictly(true).or_else(|| strictly(false));
            if found.is_some() || !narrow.has_preferences || ask.preferences == Preferences::Require {
                return found.map(|(_, node)| node);
            }
        }
        let (wide, mut best) = (narrow.is_narrowed.then(|| Field::new(counters, pod, ask, false)), None);
        for field in [&narrow].into_iter().chain(&wide) {
            for is_open in [true, false] {
                let found = self.sweep(counters, field, Sweep { is_open, is_strict: false });
                best = best.into_iter().chain(found).reduce(|a: Choice, b| if b.0 < a.0 { b } else { a });
            }
        }
        best.map(|(_, node)| node)
    }

    fn sweep(&mut self, counters: &Counters, field: &Field, sweep: Sweep) -> Option<Choice> {
        match field.anchors(counters) {
            Some(words) => self.scan(counters, field, sweep, words),
            None => {
                let (behind, ahead) =
                    field.words.split_at(field.words.partition_point(|word| word.block < self.cursor));
                self.scan(counters, field, sweep, ahead.iter().chain(behind).copied())
            }
        }
    }

    fn scan(
        &mut self,
        counters: &Counters,
        field: &Field,
        sweep: Sweep,
        words: impl Iterator<Item = Word>,
    ) -> Option<Choice> {
        let (problem, mut terms) = (counters.problem, None);
        for Word { block, bits } in words {
            let at = block as usize;
            let open = self.planned.words()[at] | counters.used.words()[at];
            let mut word = Word { block, bits: bits & if sweep.is_open { open } else { !open } };
            self.work += 3;
            if word.bits != 0 {
                word.bits = field.roomy(counters, word);
                self.work += 12 + 4 * u64::from(word.bits.count_ones());
            }
            if word.bits == 0 {
                continue;
            }
            let known = self.window.len();
            if self.goals.objective == Objective::Spread {
                let load = |node| {
                    counters.load(node, |dim| problem.demand(field.class)[dim]) as f32 / MILLION as f32
                };
                self.window.extend(word.nodes().map(|node| (load(node), node as u32)));
            } else if sweep.is_open {
                let terms = terms
                    .get_or_insert_with(|| self.fit.terms(self.tightness, |dim| field.amount(problem, dim)));
                if word.bits.count_ones() > FEW_LANES {
                    let badness = counters.free.weigh(problem.level, at, terms);
                    self.window.extend(word.nodes().map(|node| (badness[node % 64], node as u32)));
                } else {
                    self.window
                        .extend(word.nodes().map(|node| {
                            (fit::weigh(terms, |dim| counters.free.get(node, dim)), node as u32)
                        }));
                }
            } else {
                self.window.extend(
                    word.nodes()
                        .map(|node| (fit::dearness(counters, self.goals, field.class, node), node as u32)),
                );
            }
            self.adjust(counters, field, known);
            if self.window.len() >= CANDIDATES
                && let Some(found) = self.best_in_window(counters, field, sweep)
            {
                self.cursor = block + 1;
                return Some(found);
            }
        }
        self.best_in_window(counters, field, sweep)
    }

    /// Adds what the kernel does not see to the badness of the latest candidates.
    #[inline]
    fn adjust(&mut self, counters: &Counters, field: &Field, from: usize) {
        let (problem, latest) = (counters.problem, &mut self.window[from..]);
        for &nodes in &problem.profile(field.class).favoured {
            latest
                .iter_mut()
                .filter(|entry| problem.masks[nodes].contains(entry.1 as usize))
                .for_each(|entry| entry.0 -= 0.05);
        }
        if let Some(request) = fit::fraction(problem, field.class) {
            self.work += 20 * latest.len() as u64;
            latest.iter_mut().for_each(|entry| {
                entry.0 += fit::CARD_SLACK * counters.cards.slack(entry.1 as usize, request)
            });
        }
        if self.noise > 0.0 {
            latest.iter_mut().for_each(|entry| entry.0 += self.noise * self.rng.f32());
        }
    }

    /// Asks the best nodes first, so that most are never asked. Empties the window.
    fn best_in_window(&mut self, counters: &Counters, field: &Field, sweep: Sweep) -> Option<Choice> {
        let (problem, profile) = (counters.problem, counters.problem.profile(field.class));
        let mut best: Option<Choice> = None;
        for asked in 0..self.window.len() {
            let rest = &mut self.window[asked..];
            match asked {
                ..3 => rest.swap(
                    0,
                    (1..rest.len()).fold(0, |least, at| if rest[at].0 < rest[least].0 { at } else { least }),
                ),
                3 => rest.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))),
                _ => {}
            }
            let (badness, node) = (rest[0].0, rest[0].1 as usize);
            self.work += field.work_per_node;
            let price = match sweep.is_strict {
                _ if !field.has_preferences => 0,
                true => counters.tallies.price(problem, profile, node),
                false => counters.shortfall_of(profile, node),
            };
            let is_cheaper =
                if sweep.is_strict { price == 0 } else { best.is_none_or(|(rank, _)| price < rank.0) };
            if is_cheaper && counters.rest_allows(field.pod, node) {
                best = Some(((price, !sweep.is_open, badness), node));
                if price == 0 {
                    break;
                }
            }
        }
        self.window.clear();
        best
    }
}
