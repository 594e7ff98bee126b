//! A cluster compiled to ids, integers and node sets.

pub(crate) mod classes;
pub(crate) mod dims;
pub(crate) mod profile;
mod roster;
mod ties;

use std::sync::OnceLock;

use fearless_simd::Level;
use smallvec::SmallVec;

use self::classes::{Class, ClassBuilder, ClassId, Extras};
use self::dims::{Dim, Room};
use self::profile::{Compiled, Couplings, Profile, Use};
use self::roster::{Roster, Stretch};
pub(crate) use self::ties::Ties;
use crate::model::{Cluster, PodId, ShapeId, Text};
use crate::rules::fixed::{MaskBuilder, MaskId};
use crate::rules::ledgers::Ledgers;
use crate::tables::kernel::Columns;
use crate::tables::node_index::{KeyId, Topology};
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
    /// What each node offers when it is empty.
    pub(crate) capacity: Columns,
    pub(crate) free_at_start: Columns,
    /// Nodes so overcommitted that their free amounts are not exact.
    pub(crate) saturated: Vec<usize>,
    pub(crate) ledgers_at_start: Ledgers<'a>,
    /// By mask, the blocks in which it has a node.
    mask_blocks: Vec<OnceLock<Vec<u32>>>,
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
        let (tables, roster) = rayon::join(|| cluster.validate_tables(), || Roster::take(cluster));
        let Roster { pending: stretches, running, has_usage } =
            tables.and(roster.ok_or(Cluster::UNSOUND_POD))?;
        let in_scope = if scope == Scope::All { &running[..] } else { &[] };
        let mut is_placed = vec![false; cluster.shapes.len()];
        stretches.iter().for_each(|stretch| is_placed[stretch.shape.index()] = true);
        in_scope.iter().for_each(|&(pod, _)| is_placed[cluster[pod].shape.index()] = true);
        let shapes: Vec<ShapeId> =
            (0..is_placed.len()).filter(|&at| is_placed[at]).map(ShapeId::new).collect();

        let amounts = || {
            let has_usage = has_usage || cluster.nodes.iter().any(|node| node.usage.is_some());
            let dims = dims::dimensions(cluster, guards, &shapes, has_usage, thresholds)?;
            Ok((dims::room_at_start(cluster, &dims, &running), dims))
        };
        let rules = || {
            let mut uses = vec![Use::Unused; cluster.templates.len()];
            running
                .iter()
                .for_each(|&(pod, _)| uses[cluster.shape_of(pod).template.index()] = Use::Bystander);
            shapes.iter().for_each(|&shape| uses[cluster[shape].template.index()] = Use::Placed);
            let mut masks = MaskBuilder::new(cluster, guards);
            (profile::compile(cluster, guards, &uses, &mut masks), masks, Ledgers::new(cluster, guards))
        };
        let (amounts, (compiled, mut masks, ledgers)): (Result<_, Error>, _) = rayon::join(amounts, rules);
        let (Room { capacity, free: free_at_start, saturated }, dims) = amounts?;
        let Compiled { mut profiles, profile_of, couplings } = compiled;
        let gang_keys: Vec<Vec<KeyId>> = (cluster.gangs.iter())
            .map(|gang| gang.topology.iter().map(|rule| masks.index.key(&rule.key)).collect())
            .collect();
        let withdrawn = profiles.len() as u32;
        profiles.push(Profile { veto: Some(Rule::Blocked), ..Profile::default() });

        let mut builder = ClassBuilder::new(cluster, (&dims, &capacity), &profiles, &ledgers, &mut masks);
        let class_of_shape = builder.classes_of_shapes(&shapes, &profile_of);
        let mut class_of = |pod: PodId| {
            let (shape, is_withdrawn) =
                (cluster[pod].shape, cluster[pod].terminating && cluster[pod].node.is_none());
            match dims::usage_of(cluster, pod) {
                _ if is_withdrawn => builder.class(shape, withdrawn, None),
                None => class_of_shape[shape.index()],
                usage => builder.class(shape, profile_of[cluster[shape].template.index()], usage),
            }
        };
        let mut class_of_pod = vec![NONE; cluster.pods.len()];
        in_scope.iter().for_each(|&(pod, _)| class_of_pod[pod.index()] = class_of(pod));
        for stretch in &stretches {
            let class = if stretch.is_special {
                class_of(PodId::new(stretch.pods().start))
            } else {
                class_of_shape[stretch.shape.index()]
            };
            class_of_pod[stretch.pods()].fill(class);
        }
        let ClassBuilder { classes, demands, extras, .. } = builder;
        let (pending_starts, pending) = list_by_class(classes.len(), &stretches, &class_of_pod);

        let mut problem = Self {
            cluster,
            level: Level::new(),
            dims,
            mask_blocks: vec![OnceLock::new(); masks.masks.len()],
            masks: masks.masks.into_values(),
            topologies: masks.index.topologies,
            couplings,
            profiles,
            classes,
            extras: extras.into_values(),
            gang_keys,
            ties: Ties::default(),
            running,
            capacity,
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

    /// The blocks that hold a node in reach, so that a pod with few nodes does not pay for the cluster's size.
    #[inline]
    pub(crate) fn blocks_in_reach(&self, class: ClassId) -> &[u32] {
        self.mask_blocks[self.classes[class as usize].reach as usize].get_or_init(|| {
            (0..).zip(self.reach(class).words()).filter(|&(_, &word)| word != 0).map(|(at, _)| at).collect()
        })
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

/// The pods of the stretches, class by class, and where each class starts.
fn list_by_class(classes: usize, stretches: &[Stretch], class_of_pod: &[ClassId]) -> (Vec<u32>, Vec<PodId>) {
    let mut starts = vec![0; classes + 2];
    let class = |stretch: &Stretch| class_of_pod[stretch.pods().start] as usize;
    stretches.iter().for_each(|stretch| starts[class(stretch) + 2] += stretch.pods().len() as u32);
    (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    let mut pods = vec![PodId::default(); starts[classes + 1] as usize];
    for stretch in stretches {
        let next = &mut starts[class(stretch) + 1];
        pods[*next as usize..].iter_mut().zip(stretch.pods()).for_each(|(pod, at)| *pod = PodId::new(at));
        *next += stretch.pods().len() as u32;
    }
    starts.pop();
    (starts, pods)
}
