//! Sorts pods into groups that share an explanation.

use std::hash::Hash;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::Rule;
use crate::model::{Cluster, PodId, PodVolume, Template, Text};
use crate::problem::ClassId;
use crate::problem::Problem;
use crate::state::State;
use crate::tables::masks::MaskId;

/// Groups are made coarser until explaining them takes about this many visits to a node.
const VISITS: usize = 1_000_000;
const ALWAYS_AFFORDABLE: usize = 32;
/// To sort a pod, this many nodes with room are held against its other rules.
const SAMPLE: usize = 64;

fn group_by<K: Hash + Eq>(pods: &[PodId], key: impl Fn(usize) -> K) -> Vec<Vec<PodId>> {
    let mut groups: IndexMap<K, Vec<PodId>, FxBuildHasher> = IndexMap::default();
    pods.iter().enumerate().for_each(|(at, &pod)| groups.entry(key(at)).or_default().push(pod));
    groups.into_values().collect()
}

/// Equal for pods that get the same answers for the same reasons.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Likeness<'a> {
    class: ClassId,
    /// A class may merge pods whose gates, keys or claims have other names.
    spec: usize,
    /// Claims are looked up by namespace, and ephemeral ones by the pod's name.
    namespace: Option<&'a Text>,
    pod: Option<PodId>,
}

fn likeness<'a>(&State { cluster, problem, .. }: &State<'a>, pod: PodId) -> Likeness<'a> {
    let Template { namespace, spec, .. } = cluster.template_of(pod);
    let has_claims = !(spec.volumes.is_empty() && spec.device_claims.is_empty());
    let has_own_claims = spec.volumes.iter().any(|volume| matches!(volume, PodVolume::Ephemeral(_)));
    let has_own_use = cluster[pod].details.is_some();
    Likeness {
        class: problem.class_of(pod),
        spec: std::sync::Arc::as_ptr(spec).addr(),
        namespace: has_claims.then_some(namespace),
        pod: (has_own_claims || has_own_use).then_some(pod),
    }
}

fn job(cluster: &Cluster, pod: PodId) -> (&Text, Option<&Text>) {
    let Template { namespace, origin, owner, .. } = cluster.template_of(pod);
    (namespace, origin.as_ref().map(|it| &it.name).or(owner.as_ref().map(|it| &it.name)))
}

pub(super) fn alike(state: &State, pods: &[PodId]) -> Vec<Vec<PodId>> {
    group_by(pods, |at| (likeness(state, pods[at]), job(state.cluster, pods[at])))
}

/// A quick reading of why a pod stays out, taken before the batch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trouble {
    Veto(Rule),
    NoNodeAllowed,
    /// Bit sets of dimensions: more than any allowed node has, and more than any has free.
    Size {
        too_large: u128,
        too_full: u128,
    },
    /// Nodes with room refuse it, the first for this rule.
    Rule(Option<Rule>),
    Batch,
}

struct Reader<'a> {
    start: &'a State<'a>,
    /// By set of nodes and dimension: the most that one node has, and has free.
    most: FxHashMap<MaskId, Vec<(i64, i64)>>,
}

impl Reader<'_> {
    fn trouble(&mut self, pod: PodId) -> Trouble {
        let State { problem, counters, .. } = self.start;
        let class = problem.class_of(pod);
        if let Some(rule) = counters.veto(pod) {
            return Trouble::Veto(rule);
        }
        let allowed = problem.profile(class).allowed;
        let most = self.most.entry(allowed).or_insert_with(|| {
            let most_of = |dim: usize| {
                let each = problem.masks[allowed]
                    .iter()
                    .map(|node| (problem.capacity.get(node, dim), counters.free.get(node, dim)));
                each.reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)))
            };
            (0..problem.dims.len()).filter_map(most_of).collect()
        });
        if most.is_empty() {
            return Trouble::NoNodeAllowed;
        }
        let needs = problem.amounts_needed(class);
        let exceeding = |limit: fn((i64, i64)) -> i64| {
            let over = needs.iter().filter(|&&(dim, amount)| amount > limit(most[dim]));
            over.fold(0, |bits, &(dim, _)| bits | 1 << (dim % 128))
        };
        let (too_large, too_full) = (exceeding(|most| most.0), exceeding(|most| most.1));
        if too_full != 0 {
            return Trouble::Size { too_large, too_full: if too_large == 0 { too_full } else { 0 } };
        }
        let mut sample = counters.roomy(class).take(SAMPLE).peekable();
        let Some(&first) = sample.peek() else { return Trouble::Size { too_large, too_full } };
        if sample.any(|node| counters.allows(pod, node)) {
            Trouble::Batch
        } else {
            Trouble::Rule(counters.refusal(pod, first))
        }
    }
}

/// Groups by trouble and, as far as the work allows, by allowed nodes, other rules and job.
pub(super) fn by_cause(start: &State, pods: &[PodId]) -> Vec<Vec<PodId>> {
    let (cluster, problem) = (start.cluster, start.problem);
    let mut reader = Reader { start, most: FxHashMap::default() };
    let mut known = FxHashMap::default();
    let trouble = |&pod: &PodId| *known.entry(likeness(start, pod)).or_insert_with(|| reader.trouble(pod));
    let troubles: Vec<Trouble> = pods.iter().map(trouble).collect();
    let key = |at: usize, detail: u8| {
        let (pod, class) = (pods[at], problem.class_of(pods[at]));
        let (profile, spec) = (problem.profile(class), &cluster.template_of(pod).spec);
        let rules = &problem.classes[class];
        (
            (troubles[at], profile.gang.is_some()),
            (detail > 0).then_some((profile.allowed, &spec.blocked, spec.gates.first())),
            (detail > 1).then(|| (rules.profile, problem.extras(class).charges.first().map(|it| it.quota))),
            (detail > 2).then(|| (job(cluster, pod), rules.extras)),
        )
    };
    let affordable = (VISITS / problem.nodes.max(1)).max(ALWAYS_AFFORDABLE);
    let is_affordable = |&detail: &u8| {
        let mut seen = FxHashSet::default();
        (0..pods.len()).all(|at| !seen.insert(key(at, detail)) || seen.len() <= affordable)
    };
    let detail = (1..=3).rev().find(is_affordable).unwrap_or(0);
    group_by(pods, |at| key(at, detail))
}

/// The pod that asks least, each dimension taken relative to the group's largest demand.
pub(super) fn smallest(problem: &Problem, pods: &[PodId]) -> PodId {
    let demand = |pod: PodId| problem.demand(problem.class_of(pod));
    let largest = |dim: usize| pods.iter().map(|&pod| demand(pod)[dim]).max().unwrap_or(0).max(1) as f64;
    let scale: Vec<f64> = (0..problem.dims.len()).map(largest).collect();
    let size =
        |pod: PodId| demand(pod).iter().zip(&scale).map(|(&amount, most)| amount as f64 / most).sum::<f64>();
    pods.iter()
        .map(|&pod| (size(pod), pod))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(PodId::default, |it| it.1)
}
