//! The rules that count other pods: spread, affinity, anti-affinity and node limits.
//!
//! Each distinct question ("how many pods with these labels are in this zone?") is one tally,
//! and a pod is counted only in the tallies that select it.

mod tallies;

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use self::tallies::{Kind, Rules, Scope, Tallies, Tally};
use super::Violation;
use super::world::require;
use crate::model::{Cluster, NodeId, PodId, Spread, TemplateId};
use crate::{Plan, Rule};

#[derive(Clone, Default)]
struct Totals {
    pods: i64,
    /// For spread: entry `n` is the number of domains that hold more than `n` pods.
    domains_above: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    selected: i64,
    /// Pods that keep the selected ones out of the domain, or limit them.
    repelling: i64,
}

pub(super) struct Peers<'a> {
    cluster: &'a Cluster,
    tallies: Tallies<'a>,
    totals: Vec<Totals>,
    /// By tally and domain.
    counts: FxHashMap<(u32, u32), Counts>,
    /// By scope: how many domains its nodes make up.
    domain_counts: Vec<OnceCell<usize>>,
}

impl<'a> Peers<'a> {
    pub(super) fn new(cluster: &'a Cluster, plan: &Plan) -> Self {
        let tallies = Tallies::new(cluster, plan);
        Self {
            cluster,
            totals: vec![Totals::default(); tallies.all.len()],
            counts: FxHashMap::default(),
            domain_counts: vec![OnceCell::new(); tallies.scopes.len()],
            tallies,
        }
    }

    /// Counts the pod for affinity and spread, which stop seeing it as soon as it is told to go.
    #[inline]
    pub(super) fn count_presence(&mut self, pod: PodId, node: NodeId, sign: i64) {
        for &id in self.tallies.selecting(self.cluster.shape_of(pod).template) {
            let tally = &self.tallies.all[id as usize];
            let counts_here = match tally.kind {
                Kind::Attraction => true,
                Kind::Spread { scope } => {
                    !self.cluster[pod].terminating && self.tallies.scopes[scope].includes(&self.cluster[node])
                }
                Kind::Repulsion | Kind::Limit { .. } => false,
            };
            let Some(domain) = self.tallies.domain(id, node).filter(|_| counts_here) else { continue };
            let selected = &mut self.counts.entry((id, domain)).or_default().selected;
            let level = (*selected).min(*selected + sign) as usize;
            *selected += sign;
            let totals = &mut self.totals[id as usize];
            totals.pods += sign;
            if tally.kind != Kind::Attraction {
                totals.domains_above.resize(totals.domains_above.len().max(level + 1), 0);
                totals.domains_above[level] =
                    totals.domains_above[level].saturating_add_signed(sign as isize);
            }
        }
    }

    /// Counts the pod for anti-affinity and node limits, which see it until it is gone.
    #[inline]
    pub(super) fn count_exclusion(&mut self, pod: PodId, node: NodeId, sign: i64) {
        let template = self.cluster.shape_of(pod).template;
        for &id in self.tallies.selecting(template) {
            let excludes = matches!(self.tally(id).kind, Kind::Repulsion | Kind::Limit { .. });
            if let Some(domain) = self.tallies.domain(id, node).filter(|_| excludes) {
                self.counts.entry((id, domain)).or_default().selected += sign;
            }
        }
        let Some(rules) = self.tallies.rules(template) else { return };
        for (id, weight) in rules.anti_affinity.iter().copied().chain(rules.limits.iter().map(|&id| (id, 1)))
        {
            if let Some(domain) = self.tallies.domain(id, node) {
                self.counts.entry((id, domain)).or_default().repelling += sign * weight;
            }
        }
    }

    #[inline]
    pub(super) fn check(&self, template: TemplateId, node: NodeId) -> Result<(), Violation> {
        let (rules, selecting) = (self.tallies.rules(template), self.tallies.selecting(template));
        if rules.is_none() && selecting.is_empty() {
            return Ok(());
        }
        let none = Rules::default();
        let rules = rules.unwrap_or(&none);
        let own = |id: u32| i64::from(selecting.binary_search(&id).is_ok());
        let counts = |id: u32| self.counts_at(id, node).unwrap_or_default();

        let is_even = |&(id, spread): &(u32, &Spread)| self.keeps_skew(id, spread, own(id), node);
        require(rules.spread.iter().all(is_even), Rule::Spread)?;

        let has_keys = rules.affinity.iter().all(|&id| self.tallies.domain(id, node).is_some());
        let has_company = rules.affinity.iter().all(|&id| counts(id).selected > 0);
        let is_first = || rules.affinity.iter().all(|&id| own(id) == 1 && self.totals[id as usize].pods == 0);
        require(has_keys && (has_company || is_first()), Rule::PodAffinity)?;

        let avoided: i64 = rules.anti_affinity.iter().map(|&(id, weight)| weight * counts(id).selected).sum();
        let excluding = selecting.iter().filter(|&&id| self.tally(id).kind == Kind::Repulsion);
        let repelling: i64 = excluding.map(|&id| counts(id).repelling).sum();
        require(avoided == 0 && repelling == 0, Rule::PodAntiAffinity)?;

        let within = |&id: &u32| match self.tally(id).kind {
            Kind::Limit { most } => counts(id).selected + own(id) <= i64::from(most),
            _ => true,
        };
        let of_neighbours = selecting.iter().filter(|&&id| counts(id).repelling > 0);
        require(rules.limits.iter().chain(of_neighbours).all(within), Rule::NodeLimit)
    }

    /// The tallies of affinity that count the pod, each with its domain on the node.
    pub(super) fn attractions(&self, pod: PodId, node: NodeId) -> impl Iterator<Item = (u32, u32)> {
        let selecting = self.tallies.selecting(self.cluster.shape_of(pod).template).iter().copied();
        let attractions = selecting.filter(|&id| self.tally(id).kind == Kind::Attraction);
        attractions.filter_map(move |id| Some((id, self.tallies.domain(id, node)?)))
    }

    /// By tally and domain, one of these running pods that needs a neighbour there and has none.
    pub(super) fn stranded(&self, pods: impl Iterator<Item = PodId>) -> FxHashMap<(u32, u32), PodId> {
        let mut stranded = FxHashMap::default();
        for pod in pods.filter(|&pod| !self.cluster[pod].terminating) {
            let (Some(node), Some(rules)) =
                (self.cluster[pod].node, self.tallies.rules(self.cluster.shape_of(pod).template))
            else {
                continue;
            };
            let places = rules.affinity.iter().filter_map(|&id| Some((id, self.tallies.domain(id, node)?)));
            let is_empty =
                |place: &(u32, u32)| self.counts.get(place).is_none_or(|counts| counts.selected == 0);
            stranded.extend(places.filter(is_empty).map(|place| (place, pod)));
        }
        stranded
    }

    fn keeps_skew(&self, id: u32, spread: &Spread, own: i64, node: NodeId) -> bool {
        let (Kind::Spread { scope }, Some(counts)) = (self.tally(id).kind, self.counts_at(id, node)) else {
            return false;
        };
        let least_needed = counts.selected + own - i64::from(spread.max_skew);
        if least_needed <= 0 {
            return true;
        }
        let domains =
            *self.domain_counts[scope].get_or_init(|| self.count_domains(id, &self.tallies.scopes[scope]));
        let full_enough = self.totals[id as usize].domains_above.get(least_needed as usize - 1);
        domains >= spread.min_domains as usize && full_enough == Some(&domains)
    }

    fn count_domains(&self, id: u32, scope: &Scope) -> usize {
        let mut seen = FxHashSet::default();
        for (at, node) in self.cluster.nodes.iter().enumerate() {
            let unseen = self.tallies.domain(id, NodeId::new(at)).filter(|domain| !seen.contains(domain));
            seen.extend(unseen.filter(|_| scope.includes(node)));
        }
        seen.len()
    }

    fn tally(&self, id: u32) -> &Tally {
        &self.tallies.all[id as usize]
    }

    /// `None` if the node lacks the tally's key.
    fn counts_at(&self, id: u32, node: NodeId) -> Option<Counts> {
        let domain = self.tallies.domain(id, node)?;
        Some(self.counts.get(&(id, domain)).copied().unwrap_or_default())
    }
}
