//! A cluster compiled to ids, integers and node sets.

pub(crate) mod classes;
pub(crate) mod dims;
pub(crate) mod profile;
mod ties;

use fearless_simd::Level;
use smallvec::SmallVec;

use self::classes::{Class, ClassBuilder, ClassId, Extras};
use self::dims::Dim;
use self::profile::{Compiled, Couplings, Profile, Use};
pub(crate) use self::ties::Ties;
use crate::model::{Cluster, PodId, ShapeId, Text};
use crate::rules::fixed::{MaskBuilder, MaskId};
use crate::rules::ledgers::Ledgers;
use crate::tables::kernel::Columns;
use crate::tables::node_index::{KeyId, Topology, group_by};
use crate::tables::node_set::NodeSet;
use crate::{Error, Guards, Rule};

/// In place of a node or class id.
pub(crate) const NONE: u32 = u32::MAX;

/// The dimensions that a class is checked against, each with the amount that must be free.
pub(crate) type Needs = SmallVec<[(usize, i64); 6]>;

/// Which pods get a class, and so can be placed or removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Pending,
    All,
}

pub(crate) struct Problem<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) level: Level,
    pub(crate) dims: Vec<Dim>,
    pub(crate) masks: Vec<NodeSet>,
    pub(crate) topologies: Vec<Topology<'a>>,
    pub(crate) couplings: Couplings<'a>,
    pub(crate) profiles: Vec<Profile>,
    pub(crate) classes: Vec<Class>,
    pub(crate) extras: Vec<Extras<'a>>,
    /// The key of each topology rule of each gang.
    pub(crate) gang_keys: Vec<Vec<KeyId>>,
    pub(crate) ties: Ties,
    /// The pods that hold a node at the start, with that node.
    pub(crate) running: Vec<(PodId, u32)>,
    pub(crate) free_at_start: Columns,
    /// Nodes so overcommitted that their free amounts are not exact.
    pub(crate) saturated: Vec<usize>,
    pub(crate) ledgers_at_start: Ledgers<'a>,
    profile_of_template: Vec<u32>,
    class_of_pod: Vec<ClassId>,
    demands: Vec<i64>,
    /// The pending pods of class `c` are `pending[pending_starts[c]..pending_starts[c + 1]]`.
    pending_starts: Vec<u32>,
    pending: Vec<PodId>,
}

impl<'a> Problem<'a> {
    pub(crate) fn new(cluster: &'a Cluster, guards: &Guards, scope: Scope) -> Result<Self, Error> {
        Self::with_thresholds(cluster, guards, scope, &[])
    }

    /// No node takes a pod that would leave it over one of these percentages.
    pub(crate) fn with_thresholds(
        cluster: &'a Cluster,
        guards: &Guards,
        scope: Scope,
        thresholds: &[(Text, u8)],
    ) -> Result<Self, Error> {
        cluster.validate()?;
        let Roster { shape_of_pod, running, measured, withdrawn, shape_uses } = Roster::take(cluster, scope);
        let mut template_uses = vec![Use::Unused; cluster.templates.len()];
        for (shape, &used) in cluster.shapes.iter().zip(&shape_uses) {
            template_uses[shape.template.index()] = template_uses[shape.template.index()].max(used);
        }
        let placed_shapes =
            || (0..shape_uses.len()).filter(|&at| shape_uses[at] == Use::Placed).map(ShapeId::new);
        let has_usage = !measured.is_empty() || cluster.nodes.iter().any(|node| node.usage.is_some());
        let dims = dims::dimensions(cluster, guards, placed_shapes(), has_usage, thresholds)?;
        let (free_at_start, saturated) = dims::free_at_start(cluster, &dims, &running);

        let mut masks = MaskBuilder::new(cluster, guards);
        let Compiled { mut profiles, profile_of, couplings } =
            profile::compile(cluster, guards, &template_uses, &mut masks);
        let gang_keys: Vec<Vec<KeyId>> = (cluster.gangs.iter())
            .map(|gang| gang.topology.iter().map(|rule| masks.index.key(&rule.key)).collect())
            .collect();
        let ledgers = Ledgers::new(cluster, guards);
        let withdrawn_profile = profiles.len() as u32;
        profiles.push(Profile { veto: Some(Rule::Blocked), ..Profile::default() });

        let mut builder =
            ClassBuilder::new(cluster, &dims, &profiles, &ledgers, &mut masks, placed_shapes().count());
        let mut class_of =
            |shape: ShapeId, usage| builder.class(shape, profile_of[cluster[shape].template.index()], usage);
        let mut class_of_shape = vec![NONE; cluster.shapes.len()];
        placed_shapes().for_each(|shape| class_of_shape[shape.index()] = class_of(shape, None));
        let mut class_of_pod = shape_of_pod;
        class_of_pod.iter_mut().for_each(|shape| *shape = class_of_shape[*shape as usize]);
        for pod in measured.into_iter().filter(|&pod| scope == Scope::All || cluster[pod].node.is_none()) {
            class_of_pod[pod.index()] = class_of(cluster[pod].shape, dims::usage_of(cluster, pod));
        }
        for pod in withdrawn {
            class_of_pod[pod.index()] = builder.class(cluster[pod].shape, withdrawn_profile, None);
        }
        let ClassBuilder { classes, demands, extras, .. } = builder;

        let waiting = gaps(&running, cluster.pods.len());
        let (pending_starts, pending) =
            group_by(classes.len(), waiting.map(|at| (class_of_pod[at], PodId::new(at))));

        let mut problem = Self {
            cluster,
            level: Level::new(),
            dims,
            masks: masks.masks.into_values(),
            topologies: masks.index.topologies,
            couplings,
            profiles,
            classes,
            extras: extras.into_values(),
            gang_keys,
            ties: Ties::default(),
            running,
            free_at_start,
            saturated,
            ledgers_at_start: ledgers,
            profile_of_template: profile_of,
            class_of_pod,
            demands,
            pending_starts,
            pending,
        };
        problem.ties = Ties::new(&problem);
        Ok(problem)
    }

    #[inline]
    pub(crate) fn nodes(&self) -> usize {
        self.cluster.nodes.len()
    }

    #[inline]
    pub(crate) fn mask(&self, id: MaskId) -> &NodeSet {
        &self.masks[id as usize]
    }

    /// The class of a pod in scope.
    #[inline]
    pub(crate) fn class_of(&self, pod: PodId) -> ClassId {
        self.class_of_pod[pod.index()]
    }

    #[inline]
    pub(crate) fn profile(&self, class: ClassId) -> &Profile {
        &self.profiles[self.classes[class as usize].profile as usize]
    }

    /// The profile of any pod. Out of scope it holds only what bears on other pods.
    #[inline]
    pub(crate) fn profile_of_pod(&self, pod: PodId) -> &Profile {
        &self.profiles[self.profile_of_template[self.cluster.shape_of(pod).template.index()] as usize]
    }

    #[inline]
    pub(crate) fn extras(&self, class: ClassId) -> &Extras<'a> {
        &self.extras[self.classes[class as usize].extras as usize]
    }

    #[inline]
    pub(crate) fn reach(&self, class: ClassId) -> &NodeSet {
        self.mask(self.classes[class as usize].reach)
    }

    /// One amount for each dimension.
    #[inline]
    pub(crate) fn demand(&self, class: ClassId) -> &[i64] {
        &self.demands[class as usize * self.dims.len()..][..self.dims.len()]
    }

    pub(crate) fn needs(&self, class: ClassId) -> Needs {
        let amounts = self.demand(class).iter().copied().enumerate();
        amounts.filter(|&(dim, amount)| self.dims[dim].checks(amount)).collect()
    }

    /// The pending pods of a class, in input order.
    #[inline]
    pub(crate) fn pending_of(&self, class: ClassId) -> &[PodId] {
        let class = class as usize;
        &self.pending[self.pending_starts[class] as usize..self.pending_starts[class + 1] as usize]
    }

    /// All pending pods, class by class.
    pub(crate) fn pending(&self) -> &[PodId] {
        &self.pending
    }

    /// All pending pods, in input order.
    pub(crate) fn pending_in_order(&self) -> impl Iterator<Item = PodId> + Clone {
        gaps(&self.running, self.cluster.pods.len()).map(PodId::new)
    }

    pub(crate) fn pending_classes(&self) -> impl Iterator<Item = ClassId> + Clone {
        (0..)
            .zip(self.pending_starts.windows(2))
            .filter(|(_, range)| range[0] < range[1])
            .map(|(class, _)| class)
    }

    pub(crate) fn used_at_start(&self) -> NodeSet {
        let counted = self.running.iter().filter(|&&(pod, _)| !self.profile_of_pod(pod).belongs_to_node);
        NodeSet::of(self.nodes(), counted.map(|&(_, node)| node as usize))
    }

    /// Whether a dimension counts towards a node's load. Pod slots do only if nothing else does.
    #[inline]
    pub(crate) fn is_load(&self, dim: usize) -> bool {
        !self.dims[dim].checks(0) && (dim != dims::SLOTS || self.dims.len() == 1)
    }

    /// Whether no two nodes share a domain of the exclusion.
    #[inline]
    pub(crate) fn is_per_node(&self, exclusion: u32) -> bool {
        let key = self.couplings.exclusions[exclusion as usize].key();
        key.is_none_or(|key| self.topologies[key as usize].is_per_node())
    }

    /// The node's domain under an exclusion, if it has one.
    #[inline]
    pub(crate) fn exclusion_domain(&self, exclusion: u32, node: usize) -> Option<u32> {
        match self.couplings.exclusions[exclusion as usize].key() {
            Some(key) => self.topologies[key as usize].domain(node),
            None => Some(node as u32),
        }
    }
}

/// The positions of the pods that are not running.
fn gaps(running: &[(PodId, u32)], pods: usize) -> impl Iterator<Item = usize> + Clone {
    let starts = [0].into_iter().chain(running.iter().map(|(pod, _)| pod.index() + 1));
    let ends = running.iter().map(|(pod, _)| pod.index()).chain([pods]);
    starts.zip(ends).flat_map(|(start, end)| start..end)
}

/// What one pass over the pods finds. Later passes read this rather than the much larger pods.
struct Roster {
    shape_of_pod: Vec<u32>,
    running: Vec<(PodId, u32)>,
    /// Pods whose use was measured.
    measured: Vec<PodId>,
    /// Pods that are being deleted before they ever had a node.
    withdrawn: Vec<PodId>,
    shape_uses: Vec<Use>,
}

impl Roster {
    fn take(cluster: &Cluster, scope: Scope) -> Self {
        let (mut running, mut measured, mut withdrawn) = (Vec::new(), Vec::new(), Vec::new());
        let mut shape_uses = vec![Use::Unused; cluster.shapes.len()];
        let when_running = if scope == Scope::All { Use::Placed } else { Use::Bystander };
        let shape_of_pod = (cluster.pods.iter().enumerate())
            .map(|(at, pod)| {
                let used = &mut shape_uses[pod.shape.index()];
                *used = pod.node.map_or(Use::Placed, |_| when_running.max(*used));
                running.extend(pod.node.map(|node| (PodId::new(at), node.index() as u32)));
                if pod.details.as_ref().is_some_and(|details| details.usage.is_some()) {
                    measured.push(PodId::new(at));
                }
                withdrawn.extend((pod.terminating && pod.node.is_none()).then(|| PodId::new(at)));
                pod.shape.index() as u32
            })
            .collect();
        Self { shape_of_pod, running, measured, withdrawn, shape_uses }
    }
}
