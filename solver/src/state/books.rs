//! The counters of every rule that placement changes.

use rustc_hash::FxHashMap;

use crate::Rule;
use crate::model::{CardUse, NodeId, PodId};
use crate::problem::Problem;
use crate::problem::classes::ClassId;
use crate::problem::profile::Profile;
use crate::rules::affinity::Anchors;
use crate::rules::cards::{Cards, Held};
use crate::rules::exclusion::Presences;
use crate::rules::ledgers::{Concern, Ledgers};
use crate::rules::spread::{Census, Skews};
use crate::tables::kernel::Columns;

/// Knows how much is taken where, but not by whom. Counting a pod in and out are exact inverses.
#[derive(Clone)]
pub(crate) struct Books<'a> {
    pub(crate) problem: &'a Problem<'a>,
    pub(crate) free: Columns,
    pub(crate) presences: Presences,
    pub(crate) skews: Skews,
    pub(crate) anchors: Anchors,
    pub(crate) cards: Cards,
    pub(crate) quota_room: Vec<u64>,
    pub(crate) ledgers: Ledgers<'a>,
    /// By node, the pods that make it count as used.
    pub(crate) occupants: Vec<u32>,
    pub(crate) nodes_used: usize,
}

impl<'a> Books<'a> {
    /// With the running pods counted.
    pub(crate) fn new(problem: &'a Problem<'a>) -> Self {
        let cluster = problem.cluster;
        let mut domains = FxHashMap::default();
        let domains_of = |census: &Census| {
            *domains.entry((census.key, census.nodes)).or_insert_with(|| {
                let (topology, nodes) =
                    (&problem.topologies[census.key as usize], problem.mask(census.nodes));
                let takes_part = |&domain: &u32| topology.nodes(domain).any(|node| nodes.contains(node));
                (0..topology.domains() as u32).filter(takes_part).count() as u32
            })
        };
        let has_cards = problem.dims.iter().any(|dim| dim.rule() == Rule::Cards);
        let mut books = Self {
            problem,
            free: problem.free_at_start.clone(),
            presences: Presences::with_capacity(if problem.couplings.exclusions.is_empty() {
                0
            } else {
                cluster.pods.len() / 8
            }),
            skews: Skews::new(problem.couplings.censuses.iter().map(domains_of)),
            anchors: Anchors::new(problem.couplings.attractions.len()),
            cards: Cards::new(cluster, has_cards),
            quota_room: cluster.quotas.iter().map(|quota| quota.room).collect(),
            ledgers: problem.ledgers_at_start.clone(),
            occupants: vec![0; problem.nodes()],
            nodes_used: 0,
        };
        for &(pod, node) in &problem.running {
            let (node, profile) = (node as usize, problem.profile_of_pod(pod));
            books.count_occupants(node, i32::from(!profile.belongs_to_node));
            if profile.is_counted() {
                books.count_couplings(profile, node, cluster[pod].terminating, 1);
            }
            if let Some(details) = &cluster[pod].details {
                books.cards.count(node, &cluster.nodes[node], &details.cards, 1);
            }
        }
        books
    }

    /// The rule that keeps the pod off every node.
    pub(crate) fn veto(&self, pod: PodId) -> Option<Rule> {
        let class = self.problem.class_of(pod);
        let extras = self.problem.extras(class);
        let by_ledgers = || (extras.concern != Concern::None).then(|| self.ledgers.veto(pod)).flatten();
        let by_quota = || (self.pays_quota(pod) && self.quota_allows(class) == 0).then_some(Rule::Quota);
        self.problem.profile(class).veto.or_else(by_quota).or_else(by_ledgers)
    }

    /// How many more pods of the class the quotas admit.
    pub(crate) fn quota_allows(&self, class: ClassId) -> u64 {
        let charges = self.problem.extras(class).charges;
        let asked = |quota| {
            charges.iter().filter(|c| c.quota == quota).fold(0, |sum, c| c.amount.saturating_add(sum))
        };
        let admitted =
            charges.iter().filter_map(|c| self.quota_room[c.quota as usize].checked_div(asked(c.quota)));
        admitted.min().unwrap_or(u64::MAX)
    }

    /// The first rule, in the order of [`Rule`], that keeps the pod off the node.
    pub(crate) fn refusal(&self, pod: PodId, node: usize) -> Option<Rule> {
        let problem = self.problem;
        let class = problem.class_of(pod);
        let fixed = problem.profile(class).fixed.by_rule().into_iter();
        let fixed = fixed.filter(|&(_, mask)| !problem.mask(mask).contains(node)).map(|(rule, _)| rule);
        let short = (problem.dims.iter().zip(problem.demand(class)).enumerate())
            .filter(|&(at, (dim, &amount))| dim.checks(amount) && self.free.get(node, at) < amount)
            .map(|(_, (dim, _))| dim.rule());
        let changing = [
            self.exclusion_refusal(problem.profile(class), node),
            self.chain_refusal(problem.profile(class), node),
            self.choose_cards(class, node).is_none().then_some(Rule::Cards),
            self.ledger_refusal(pod, class, node),
        ];
        self.veto(pod).or_else(|| fixed.chain(short).chain(changing.into_iter().flatten()).min())
    }

    /// Whether the node takes the pod. The same as [`Self::refusal`], but it stops at the first no.
    #[inline]
    pub(crate) fn allows(&self, pod: PodId, node: usize) -> bool {
        let class = self.problem.class_of(pod);
        self.problem.reach(class).contains(node)
            && self.has_room(class, node)
            && self.veto(pod).is_none()
            && self.couplings_allow(pod, class, node)
    }

    #[inline]
    pub(crate) fn has_room(&self, class: ClassId, node: usize) -> bool {
        let mut amounts = self.problem.dims.iter().zip(self.problem.demand(class)).enumerate();
        amounts.all(|(at, (dim, &amount))| amount <= self.free.get(node, at) || !dim.checks(amount))
    }

    /// Like [`Self::allows`] without spread and affinity, and gives the cards that the pod would get.
    pub(crate) fn admits_out_of_turn(&self, pod: PodId, node: usize) -> Option<Held> {
        let class = self.problem.class_of(pod);
        let is_allowed = self.problem.reach(class).contains(node)
            && self.has_room(class, node)
            && self.veto(pod).is_none()
            && self.exclusion_refusal(self.problem.profile(class), node).is_none()
            && self.ledger_refusal(pod, class, node).is_none();
        self.choose_cards(class, node).filter(|_| is_allowed)
    }

    /// False for a node that is into a reserve, which refuses even the pods that take none of it.
    #[inline]
    pub(crate) fn takes_pods(&self, node: usize) -> bool {
        self.problem.dims.iter().enumerate().all(|(at, dim)| !dim.checks(0) || self.free.get(node, at) >= 0)
    }

    /// At most how many pods of the class the node takes, by reach, room and exclusions.
    pub(crate) fn copies(&self, class: ClassId, node: usize) -> u64 {
        let problem = self.problem;
        if !(problem.reach(class).contains(node) && self.has_room(class, node)) {
            return 0;
        }
        let amounts = problem.demand(class).iter().enumerate();
        let by_room = amounts
            .filter_map(|(dim, &amount)| self.free.get(node, dim).checked_div(amount))
            .map(|n| n as u64);
        let by_rule = problem.profile(class).parts.iter().filter_map(|part| {
            let domain = problem.exclusion_domain(part.exclusion, node)?;
            Some(part.room(self.presences.get(part.exclusion, domain)).into())
        });
        by_room.chain(by_rule).min().unwrap_or(0)
    }

    /// The rules that neither the reach, the fit kernel nor the veto has settled.
    #[inline]
    pub(crate) fn couplings_allow(&self, pod: PodId, class: ClassId, node: usize) -> bool {
        let profile = self.problem.profile(class);
        self.chain_refusal(profile, node).is_none()
            && self.exclusion_refusal(profile, node).is_none()
            && (self.problem.classes[class as usize].extras == 0
                || (self.choose_cards(class, node).is_some()
                    && self.ledger_refusal(pod, class, node).is_none()))
    }

    #[inline]
    pub(crate) fn exclusion_refusal(&self, profile: &Profile, node: usize) -> Option<Rule> {
        let refusing = profile.parts.iter().filter(|part| {
            let domain = self.problem.exclusion_domain(part.exclusion, node);
            domain.is_some_and(|domain| part.room(self.presences.get(part.exclusion, domain)) == 0)
        });
        refusing.map(|part| self.problem.couplings.exclusions[part.exclusion as usize].rule()).min()
    }

    /// Spread and affinity, which depend on the order of arrival.
    #[inline]
    pub(crate) fn chain_refusal(&self, profile: &Profile, node: usize) -> Option<Rule> {
        let Problem { topologies, couplings, .. } = self.problem;
        let is_even = profile.skew_limits.iter().all(|limit| {
            let key = couplings.censuses[limit.census as usize].key;
            topologies[key as usize].domain(node).is_some_and(|domain| self.skews.allows(limit, domain))
        });
        let is_near = |id: u32| {
            let keys = &couplings.attractions[id as usize].keys;
            self.anchors.allows(id, keys, profile.anchors.contains(&id), topologies, node)
        };
        match is_even {
            false => Some(Rule::Spread),
            true => profile.attraction.filter(|&id| !is_near(id)).map(|_| Rule::PodAffinity),
        }
    }

    #[inline]
    pub(crate) fn ledger_refusal(&self, pod: PodId, class: ClassId, node: usize) -> Option<Rule> {
        match self.problem.extras(class).concern {
            Concern::None => None,
            _ => self.ledgers.refusal(pod, NodeId::new(node)),
        }
    }

    /// The cards that a pod of the class would get, which is none for most.
    #[inline]
    pub(crate) fn choose_cards(&self, class: ClassId, at: usize) -> Option<Held> {
        let extras = self.problem.extras(class);
        if extras.cards.is_empty() {
            return Some(Held::new());
        }
        match &self.problem.cluster.nodes[at] {
            node if node.cards.is_empty() => (!extras.needs_cards).then(Held::new),
            node => self.cards.choose(at, node, &extras.cards),
        }
    }

    /// Counts a pod onto a node (`sign` 1) or off it (-1).
    pub(crate) fn count(&mut self, pod: PodId, node: usize, held: &[CardUse], sign: i32) {
        let problem = self.problem;
        let class = problem.class_of(pod);
        let (profile, extras) = (problem.profile(class), problem.extras(class));
        self.count_amounts(class, node, sign);
        if profile.is_counted() {
            let is_leaving = !profile.counted_in.is_empty() && problem.cluster[pod].terminating;
            self.count_couplings(profile, node, is_leaving, sign);
        }
        if !held.is_empty() {
            self.cards.count(node, &problem.cluster.nodes[node], held, sign);
        }
        if self.pays_quota(pod) {
            for charge in extras.charges {
                let room = &mut self.quota_room[charge.quota as usize];
                *room = if sign > 0 { *room - charge.amount } else { *room + charge.amount };
            }
        }
        match (extras.concern, sign > 0) {
            (Concern::None, _) => {}
            (_, true) => self.ledgers.place(pod, NodeId::new(node)),
            (_, false) => self.ledgers.remove(pod, NodeId::new(node)),
        }
    }

    #[inline]
    fn count_amounts(&mut self, class: ClassId, node: usize, pods: i32) {
        let problem = self.problem;
        for (dim, &amount) in problem.demand(class).iter().enumerate() {
            self.free.take(node, dim, amount * i64::from(pods));
        }
        self.count_occupants(node, pods * i32::from(!problem.profile(class).belongs_to_node));
    }

    /// Counts in the amounts of several pods, of which so many make the node count as used.
    #[inline]
    pub(crate) fn count_sums(&mut self, node: usize, amounts: &[i64], occupants: i32) {
        amounts.iter().enumerate().for_each(|(dim, &amount)| self.free.take(node, dim, amount));
        self.count_occupants(node, occupants);
    }

    /// Counts only what a dense shard can see of a pod: its amounts and exclusions.
    #[inline]
    pub(crate) fn reserve(&mut self, class: ClassId, node: usize, sign: i32) {
        self.count_amounts(class, node, sign);
        self.count_parts(self.problem.profile(class), node, sign);
    }

    #[inline]
    pub(crate) fn count_parts(&mut self, profile: &Profile, node: usize, sign: i32) {
        for part in &profile.parts {
            if let Some(domain) = self.problem.exclusion_domain(part.exclusion, node) {
                self.presences.count(part, domain, sign);
            }
        }
    }

    /// A running pod has paid already, wherever it goes.
    #[inline]
    fn pays_quota(&self, pod: PodId) -> bool {
        !self.problem.extras(self.problem.class_of(pod)).charges.is_empty()
            && self.problem.cluster[pod].node.is_none()
    }

    #[inline]
    fn count_occupants(&mut self, node: usize, pods: i32) {
        let occupants = &mut self.occupants[node];
        self.nodes_used -= usize::from(*occupants > 0);
        *occupants = occupants.wrapping_add_signed(pods);
        self.nodes_used += usize::from(*occupants > 0);
    }

    /// Counts only what spread and affinity see of a pod.
    pub(crate) fn count_presence(&mut self, pod: PodId, node: usize, sign: i32) {
        let (problem, profile) = (self.problem, self.problem.profile_of_pod(pod));
        if sign != 0 && profile.is_counted() {
            self.count_in_chains(profile, node, problem.cluster[pod].terminating, sign);
        }
    }

    fn count_couplings(&mut self, profile: &Profile, node: usize, is_terminating: bool, sign: i32) {
        self.count_parts(profile, node, sign);
        self.count_in_chains(profile, node, is_terminating, sign);
    }

    pub(crate) fn count_in_chains(
        &mut self,
        profile: &Profile,
        node: usize,
        is_terminating: bool,
        sign: i32,
    ) {
        let problem = self.problem;
        for &id in &profile.anchors {
            self.anchors.count(
                id,
                &problem.couplings.attractions[id as usize].keys,
                &problem.topologies,
                node,
                sign,
            );
        }
        for &id in profile.counted_in.iter().filter(|_| !is_terminating) {
            let census = &problem.couplings.censuses[id as usize];
            let domain = problem.topologies[census.key as usize].domain(node);
            if let Some(domain) = domain.filter(|_| problem.mask(census.nodes).contains(node)) {
                self.skews.count(id, domain, sign);
            }
        }
    }
}
