//! Places a gang whole or not at all, within the domains that its topology asks for.

use std::cmp::Reverse;

use super::{Ask, Placer, TIGHTNESS, fit};
use crate::model::PodId;
use crate::order::gangs::Squad;
use crate::state::State;
use crate::tables::node_set::Word;
use crate::tables::topology::Topology;

/// A gang chooses among this many domains that have room, so that it does not look at them all.
const DOMAINS: usize = 8;

/// A way to find a node for one pod.
pub(crate) trait Seater<'a> {
    fn parts(&mut self) -> (&mut State<'a>, &mut Placer<'a>);

    fn seat(&mut self, pod: PodId, within: Option<&[Word]>) -> bool;

    /// Whether it may succeed where there is no room yet.
    fn makes_room(&self) -> bool {
        false
    }

    fn state(&mut self) -> &mut State<'a> {
        self.parts().0
    }
}

impl<'a> Seater<'a> for (&mut State<'a>, &mut Placer<'a>) {
    fn parts(&mut self) -> (&mut State<'a>, &mut Placer<'a>) {
        (self.0, self.1)
    }

    fn seat(&mut self, pod: PodId, within: Option<&[Word]>) -> bool {
        self.1.place(self.0, pod, Ask { within, ..Ask::default() }).is_some()
    }
}

/// Places as many of the gang's waiting members as fit, or none. Returns whether the gang may start.
pub(crate) fn place<'a>(seater: &mut dyn Seater<'a>, gang: usize) -> bool {
    let mark = seater.state().mark();
    let may_start = attempt(seater, gang);
    if may_start {
        seater.state().keep(mark)
    } else {
        seater.state().undo(mark)
    }
    may_start
}

/// The same, but the members stay placed even if they are too few.
pub(crate) fn attempt<'a>(seater: &mut dyn Seater<'a>, gang: usize) -> bool {
    let squad = Squad::new(seater.state(), gang);
    let (waiting, needed) = squad.waiting(seater.state());
    let mut rules: Vec<usize> = (0..squad.gang.topology.len()).collect();
    rules.sort_by_key(|&at| {
        let rule = &squad.gang.topology[at];
        let members = if rule.roles.is_empty() { usize::MAX } else { rule.roles.len() };
        (Reverse(members), rule.slice_size.is_some(), squad.topology(at).domains())
    });
    let mark = seater.state().mark();
    let mut search = Search { squad, seater, needed: &waiting[..needed] };
    search.place_under(&waiting, &rules, None);
    if squad.may_start(search.seater.state()) || needed == waiting.len() || needed == 0 {
        search.seater.state().keep(mark);
    } else {
        // The optional members may have been in the way.
        search.seater.state().undo(mark);
        search.place_under(&waiting[..needed], &rules, None);
    }
    squad.may_start(search.seater.state())
}

struct Search<'s, 'a> {
    squad: Squad<'a>,
    seater: &'s mut dyn Seater<'a>,
    needed: &'s [PodId],
}

/// A domain as a home for some pods. Lower is better.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Prospect {
    /// How many pods would find no room, and whether the others would need more nodes opened.
    lacking: u64,
    opens_nodes: bool,
    badness: f32,
    domain: u32,
}

impl Search<'_, '_> {
    fn count_placed(&mut self, pods: &[PodId]) -> usize {
        let state = self.seater.state();
        pods.iter().filter(|&&pod| state.node_of(pod).is_some()).count()
    }

    /// Places what it can of the pods under the rules, which come widest first.
    fn place_under(&mut self, pods: &[PodId], rules: &[usize], within: Option<&[Word]>) {
        let Some((&at, narrower)) = rules.split_first() else { return self.place_freely(pods, within) };
        let rule = &self.squad.gang.topology[at];
        let (bound, free): (Vec<_>, Vec<_>) = pods.iter().partition(|&&pod| rule.binds(self.squad.role(pod)));
        let present = self.squad.by_domain(self.seater.state(), at).into_iter();
        let mut present: Vec<(u32, usize)> =
            present.filter_map(|(domain, count)| Some((domain?, count))).collect();
        present.sort_unstable_by_key(|&(domain, count)| (Reverse(count), domain));
        match rule.slice_size.map(|size| size as usize) {
            _ if bound.is_empty() => {}
            None => self.place_in_few(&bound, at, present.first().map(|first| first.0), narrower, within),
            Some(size) => {
                let mut rest = &bound[..];
                let partial = present.iter().filter(|(_, count)| count % size > 0);
                let partial = partial.map(|&(domain, count)| (Some(domain), size - count % size));
                for (domain, size) in partial.chain(std::iter::repeat((None, size))) {
                    let Some((slice, later)) = rest.split_at_checked(size) else { break };
                    let mark = self.seater.state().mark();
                    self.place_in_few(slice, at, domain, narrower, within);
                    if self.count_placed(slice) < size && rule.required {
                        self.seater.state().undo(mark);
                        break;
                    }
                    self.seater.state().keep(mark);
                    rest = later;
                }
                if !rule.required {
                    self.place_under(rest, narrower, within);
                }
            }
        }
        if !free.is_empty() {
            self.place_under(&free, narrower, within);
        }
    }

    /// Where one domain is only preferred and none takes all the pods, each next one takes as many as it can.
    fn place_in_few(
        &mut self,
        pods: &[PodId],
        at: usize,
        fixed: Option<u32>,
        rules: &[usize],
        within: Option<&[Word]>,
    ) {
        self.place_together(pods, at, fixed, rules, within);
        let (mut rest, mut is_first) = (pods.to_vec(), fixed.is_some());
        while !self.squad.gang.topology[at].required {
            let (before, state) = (rest.len(), self.seater.state());
            rest.retain(|&pod| state.node_of(pod).is_none());
            if rest.is_empty() {
                break;
            } else if rest.len() == before && !std::mem::take(&mut is_first) {
                return self.place_under(&rest, rules, within);
            }
            self.place_together(&rest, at, None, rules, within);
        }
    }

    /// Uses a domain that takes all the pods and suits them, or else the one that takes most.
    fn place_together(
        &mut self,
        pods: &[PodId],
        at: usize,
        fixed: Option<u32>,
        rules: &[usize],
        within: Option<&[Word]>,
    ) {
        let topology = self.squad.topology(at);
        let (count, first) = (topology.domains() as u32, self.seater.parts().1.next_domain);
        let mut domains =
            fixed.map_or(0..count, |_| 0..1).map(|nth| fixed.unwrap_or((first + nth) % count)).peekable();
        let (mut best, mut cramped) = (None, Vec::new());
        let by_rank = |a: &Prospect, b: &Prospect| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
        loop {
            let mut window: Vec<Prospect> = Vec::new();
            while window.iter().filter(|prospect| !prospect.opens_nodes).count() < DOMAINS
                && window.len() < 8 * DOMAINS
            {
                let Some(domain) = domains.next() else { break };
                self.seater.parts().1.next_domain = domain + 1;
                if let Some(prospect) = self.prospect(pods, &words_of(topology, domain, within), domain) {
                    if prospect.lacking == 0 { &mut window } else { &mut cramped }.push(prospect);
                }
            }
            if domains.peek().is_none() {
                cramped.sort_unstable_by(by_rank);
                window.extend(cramped.drain(..).take(if self.seater.makes_room() { 8 } else { 2 }));
            }
            window.sort_unstable_by(by_rank);
            for Prospect { domain, .. } in window {
                let mark = self.seater.state().mark();
                self.place_under(pods, rules, Some(&words_of(topology, domain, within)));
                let placed = self.count_placed(pods);
                if placed == pods.len() {
                    return self.seater.state().keep(mark);
                }
                best = best.max(Some((self.count_placed(self.needed), placed, Reverse(domain))));
                self.seater.state().undo(mark);
            }
            if domains.peek().is_none() {
                break;
            }
        }
        if let Some((.., Reverse(domain))) = best {
            self.place_under(pods, rules, Some(&words_of(topology, domain, within)));
        }
    }

    /// Judges by the class in the middle of the pods. `None` if that reaches none of the nodes.
    fn prospect(&mut self, pods: &[PodId], words: &[Word], domain: u32) -> Option<Prospect> {
        let (state, placer) = self.seater.parts();
        let (problem, counters) = (state.problem, &state.counters);
        let class = problem.class_of(pods[pods.len() / 2]);
        let alike = pods.iter().filter(|&&pod| problem.class_of(pod) == class).count() as u64;
        let (needs, terms) =
            (problem.needs(class), placer.fit.terms(TIGHTNESS, |dim| problem.demand(class)[dim] as f32));
        let (mut copies, mut on_open, mut badness, mut is_in_reach) = (0u64, 0u64, 0.0, false);
        for &Word { block, bits } in words {
            let bits = bits & problem.reach(class).words()[block as usize];
            is_in_reach |= bits != 0;
            placer.work += 20;
            for node in
                (Word { block, bits: bits & counters.free.fitting(problem.level, block as usize, &needs) })
                    .nodes()
            {
                let (here, is_open) =
                    (counters.copies(class, node), state.is_used(node) || placer.planned.contains(node));
                (copies, on_open) =
                    (copies.saturating_add(here), on_open.saturating_add(here * u64::from(is_open)));
                badness +=
                    fit::weigh(&terms, |dim| counters.free.get(node, dim)) + placer.noise * placer.rng.f32();
                placer.work += 25;
            }
        }
        is_in_reach.then_some(Prospect {
            lacking: alike.saturating_sub(copies),
            opens_nodes: on_open < alike,
            badness,
            domain,
        })
    }

    /// Goes round again while that helps, since a member may want to be near another.
    fn place_freely(&mut self, pods: &[PodId], within: Option<&[Word]>) {
        let (problem, mut waiting) = (self.seater.state().problem, pods.to_vec());
        loop {
            let (before, mut refused) = (waiting.len(), None);
            waiting.retain(|&pod| {
                let class = Some(problem.class_of(pod));
                let is_placed = refused != class && self.seater.seat(pod, within);
                refused = class.filter(|_| !is_placed);
                !is_placed
            });
            if waiting.len() == before
                || waiting.iter().all(|&pod| !problem.profile(problem.class_of(pod)).is_ordered)
            {
                return;
            }
        }
    }
}

fn words_of(topology: &Topology, domain: u32, within: Option<&[Word]>) -> smallvec::SmallVec<[Word; 4]> {
    let narrowed = |&word: &Word| {
        let Some(within) = within else { return Some(word) };
        let other = within[within.binary_search_by_key(&word.block, |other| other.block).ok()?];
        Some(Word { bits: word.bits & other.bits, ..word })
    };
    topology.words(domain).iter().filter_map(narrowed).collect()
}
