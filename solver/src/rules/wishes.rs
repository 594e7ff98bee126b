//! Scores for what pods only prefer: node and pod affinity, even spread, no PreferNoSchedule taint,
//! and images that a node has already.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Cluster, Effect, PodId, Preferences};
use crate::state::State;
use crate::tables::interner::Interner;
use crate::tables::node_index::{KeyId, NodeIndex};
use crate::tables::node_set::NodeSet;
use crate::tables::pod_groups::{Group, GroupMatcher};

/// On the scale of the weights that pods give their preferences, 1 to 100.
const SOFT_TAINT: i64 = -150;
const CROWDED_DOMAIN: i64 = -50;
const CACHED_IMAGE: i64 = 10;

/// The wishes of one template.
#[derive(Default)]
struct Taste {
    nodes: Vec<(i64, u32)>,
    /// A weight for each pod of a crowd that is in the same domain.
    crowds: Vec<(i64, u32)>,
    /// The crowds that its own pods belong to.
    member_of: Vec<u32>,
    has_any: bool,
}

pub(crate) struct Wishes<'a> {
    cluster: &'a Cluster,
    index: NodeIndex<'a>,
    tastes: Vec<Taste>,
    node_sets: Vec<NodeSet>,
    crowd_keys: Vec<KeyId>,
    /// By crowd and domain.
    headcounts: FxHashMap<(u32, u32), i64>,
    cached: FxHashSet<(&'a str, usize)>,
}

impl<'a> Wishes<'a> {
    /// `None` if no pending pod has a wish that could tell nodes apart.
    pub(crate) fn new(state: &State<'a>) -> Option<Self> {
        let (problem, cluster) = (state.problem, state.problem.cluster);
        let is_soft = |node: &crate::model::Node| {
            node.taints.iter().any(|taint| taint.effect == Effect::PreferNoSchedule)
        };
        let (has_soft_taints, has_images) =
            (cluster.nodes.iter().any(is_soft), cluster.nodes.iter().any(|node| !node.images.is_empty()));
        let no_wishes = Preferences::default();
        if !has_soft_taints
            && !has_images
            && cluster.templates.iter().all(|template| template.spec.preferences == no_wishes)
        {
            return None;
        }
        let mut is_pending = vec![false; cluster.templates.len()];
        problem.pending_in_order().for_each(|pod| is_pending[cluster.shape_of(pod).template.index()] = true);
        let pending = || cluster.templates.iter().zip(&is_pending).filter(|(_, is_pending)| **is_pending);
        let wanted: FxHashSet<&str> =
            pending().flat_map(|(template, _)| &template.spec.images).map(|image| &**image).collect();
        let listed = cluster.nodes.iter().enumerate().flat_map(|(at, node)| {
            node.images.iter().flat_map(|image| &image.names).map(move |name| (&**name, at))
        });
        let cached: FxHashSet<(&str, usize)> = listed.filter(|(name, _)| wanted.contains(name)).collect();
        let somewhere: FxHashSet<&str> = cached.iter().map(|entry| entry.0).collect();

        let mut index = NodeIndex::new(&cluster.nodes);
        let (mut terms, mut groups, mut crowds) =
            (Interner::default(), Interner::default(), Interner::default());
        let mut tastes: Vec<Taste> = (cluster.templates.iter().zip(&is_pending))
            .map(|(template, &is_pending)| {
                let wishes = if is_pending { &template.spec.preferences } else { return Taste::default() };
                let near = wishes
                    .pods
                    .iter()
                    .map(|(weight, term)| (i64::from(*weight), Group::of_term(term), &term.topology_key));
                let even = wishes.spread.iter().map(|rule| {
                    (CROWDED_DOMAIN, Group::within(&template.namespace, &rule.selector), &rule.topology_key)
                });
                Taste {
                    nodes: wishes
                        .nodes
                        .iter()
                        .map(|(weight, term)| (i64::from(*weight), terms.intern(term)))
                        .collect(),
                    crowds: near
                        .chain(even)
                        .map(|(weight, group, key)| {
                            (weight, crowds.intern((groups.intern(group), index.key(key))))
                        })
                        .collect(),
                    member_of: Vec::new(),
                    has_any: has_soft_taints
                        || *wishes != no_wishes
                        || template.spec.images.iter().any(|image| somewhere.contains(&**image)),
                }
            })
            .collect();
        let mut crowds_of = vec![Vec::new(); groups.len()];
        crowds.iter().zip(0..).for_each(|(&(group, _), crowd)| crowds_of[group as usize].push(crowd));
        let matcher = GroupMatcher::new(cluster, groups, Default::default());
        for (taste, template) in tastes.iter_mut().zip(&cluster.templates) {
            taste.member_of = matcher
                .groups_of(template)
                .into_iter()
                .flat_map(|group| &crowds_of[group as usize])
                .copied()
                .collect();
        }
        let node_sets = terms.iter().map(|term| index.selected_by_term(term)).collect();
        let crowd_keys = crowds.iter().map(|crowd| crowd.1).collect();
        let mut wishes =
            Self { cluster, index, tastes, node_sets, crowd_keys, headcounts: FxHashMap::default(), cached };
        for pod in (0..cluster.pods.len()).map(PodId::new).filter(|_| !crowds.is_empty()) {
            state.node_of(pod).inspect(|&node| wishes.count(pod, node, 1));
        }
        Some(wishes)
    }

    pub(crate) fn has(&self, pod: PodId) -> bool {
        self.taste(pod).has_any
    }

    /// How much the pod likes the node itself, whoever is on it.
    pub(crate) fn of_node(&self, pod: PodId, node: usize) -> i64 {
        let spec = &self.cluster.template_of(pod).spec;
        let by_label =
            self.taste(pod).nodes.iter().filter(|&&(_, set)| self.node_sets[set as usize].contains(node));
        let taints = self.cluster.nodes[node]
            .taints
            .iter()
            .filter(|taint| taint.effect == Effect::PreferNoSchedule && !spec.tolerates(taint));
        let images = spec
            .images
            .iter()
            .filter(|image| !self.cached.is_empty() && self.cached.contains(&(&***image, node)));
        by_label.map(|wish| wish.0).sum::<i64>()
            + SOFT_TAINT * taints.count() as i64
            + CACHED_IMAGE * images.count() as i64
    }

    /// How much a pod that is not counted anywhere would like the node and its neighbours.
    pub(crate) fn of(&self, pod: PodId, node: usize) -> i64 {
        let by_company = self.taste(pod).crowds.iter().filter_map(|&(weight, crowd)| {
            Some(weight * self.headcounts.get(&(crowd, self.domain(crowd, node)?))?)
        });
        self.of_node(pod, node) + by_company.sum::<i64>()
    }

    pub(crate) fn count(&mut self, pod: PodId, node: usize, sign: i64) {
        for &crowd in &self.tastes[self.cluster.shape_of(pod).template.index()].member_of {
            self.domain(crowd, node)
                .inspect(|&domain| *self.headcounts.entry((crowd, domain)).or_default() += sign);
        }
    }

    /// Counts the pod on another node, and returns how much better it likes that.
    pub(crate) fn shift(&mut self, pod: PodId, from: usize, to: usize) -> i64 {
        self.count(pod, from, -1);
        let gain = self.of(pod, to) - self.of(pod, from);
        self.count(pod, to, 1);
        gain
    }

    fn taste(&self, pod: PodId) -> &Taste {
        &self.tastes[self.cluster.shape_of(pod).template.index()]
    }

    fn domain(&self, crowd: u32, node: usize) -> Option<u32> {
        self.index.topologies[self.crowd_keys[crowd as usize] as usize].domain(node)
    }
}
