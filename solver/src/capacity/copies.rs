//! A cluster whose only pending pods are copies of a set.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::forms::Scope;
use crate::model::{Cluster, Flavors, Membership, Pod, PodId, Shape, ShapeId, Template};
use crate::problem::Problem;
use crate::state::Counters;
use crate::{Error, Explanation, Guards, assign_flavors};

pub(super) struct Copies {
    cluster: Cluster,
    set: Vec<Pod>,
    running: usize,
    /// How many gangs, templates, shapes and flavors are not those of a copy.
    originals: [usize; 4],
    /// The gangs that the set's pods belong to.
    gangs: IndexSet<u32, FxBuildHasher>,
}

impl Copies {
    pub(super) fn new(original: &Cluster, set: &[PodId]) -> Self {
        let mut cluster = original.clone();
        cluster.pods.retain(|pod| pod.node.is_some());
        let shapes: FxHashSet<_> = set.iter().map(|&pod| original[pod].shape).collect();
        cluster.flavors.retain(|flavors| flavors.shapes.iter().any(|(shape, _)| shapes.contains(shape)));
        Self {
            set: set.iter().map(|&pod| original[pod].clone()).collect(),
            running: cluster.pods.len(),
            originals: [
                cluster.gangs.len(),
                cluster.templates.len(),
                cluster.shapes.len(),
                cluster.flavors.len(),
            ],
            gangs: set.iter().filter_map(|&pod| Some(original.template_of(pod).gang?.gang)).collect(),
            cluster,
        }
    }

    /// Whether each pod that a plan places is a whole copy.
    pub(super) fn is_single(&self) -> bool {
        self.set.len() == 1
    }

    /// With the number of pods in a copy.
    pub(super) fn cluster_with(&mut self, count: u64) -> Result<(&Cluster, u64), Error> {
        let [gangs, templates, shapes, flavors] = self.originals;
        self.cluster.flavors.truncate(flavors);
        self.cluster.pods.truncate(self.running);
        self.cluster.gangs.truncate(gangs);
        self.cluster.templates.truncate(templates);
        self.cluster.shapes.truncate(shapes);
        (0..count).for_each(|_| self.add_copy());
        assign_flavors(&mut self.cluster)?;
        Ok((&self.cluster, self.set.len() as u64))
    }

    fn add_copy(&mut self) {
        let Self { cluster, set, gangs, originals, .. } = self;
        let first_gang = cluster.gangs.len();
        gangs.iter().for_each(|&gang| cluster.gangs.push(cluster.gangs[gang as usize].clone()));
        let mut copied: FxHashMap<ShapeId, ShapeId> = FxHashMap::default();
        for mut pod in set.iter().cloned() {
            if let Some(member) = cluster[cluster[pod.shape].template].gang {
                pod.shape = *copied.entry(pod.shape).or_insert_with(|| {
                    let gang = first_gang + gangs.get_index_of(&member.gang).unwrap_or(0);
                    let member = Membership { gang: gang as u32, ..member };
                    let mut offered = cluster.flavors[..originals[3]].iter();
                    let Some(mut flavors) =
                        offered.find(|it| it.shapes.iter().any(|it| it.0 == pod.shape)).cloned()
                    else {
                        return copy_into_gang(cluster, pod.shape, member);
                    };
                    flavors.shapes.iter_mut().for_each(|it| it.0 = copy_into_gang(cluster, it.0, member));
                    cluster.flavors.push_mut(flavors).shapes[0].0
                });
            }
            cluster.pods.push(pod);
        }
    }

    /// No more copies fit: by each class alone, and by each resource over all classes.
    pub(super) fn bound(&mut self, guards: &Guards) -> Result<u64, Error> {
        let cluster = self.cluster_with(1)?.0;
        if let Some(flavors) = cluster.flavors.first() {
            return bound_over_flavors(cluster, flavors, guards);
        }
        let problem = Problem::new(cluster, Scope::pending(guards))?;
        let counters = Counters::new(cluster, &problem);
        let mut bound = u128::from(u64::MAX);
        let mut asked = vec![0; problem.dims.len()];
        let mut reaches = vec![FxHashMap::default(); problem.dims.len()];
        for class in problem.pending_classes() {
            let pods = problem.pending_of(class);
            let by_nodes: u128 =
                counters.roomy(class).map(|node| u128::from(counters.copies(class, node))).sum();
            let by_veto = if pods.iter().any(|&pod| counters.veto(pod).is_some()) { 0 } else { u128::MAX };
            bound = bound
                .min(by_nodes.min(counters.quota_allows(class).into()).min(by_veto) / pods.len() as u128);
            for (dim, &amount) in problem.demand(class).iter().enumerate().filter(|&(_, &amount)| amount > 0)
            {
                asked[dim] += amount as u128 * pods.len() as u128;
                reaches[dim].insert(problem.classes[class].reach, problem.reach(class));
            }
        }
        for (dim, (asked, reaches)) in asked.into_iter().zip(reaches).enumerate() {
            let usable =
                (0..problem.nodes).filter(|&node| reaches.values().any(|reach| reach.contains(node)));
            let free: u128 = usable.map(|node| counters.free.get(node, dim).max(0) as u128).sum();
            bound = bound.min(free.checked_div(asked).unwrap_or(u128::MAX));
        }
        Ok(bound as u64)
    }

    fn position_in_set(&self, pod: PodId) -> usize {
        (pod.index() - self.running) % self.set.len()
    }

    pub(super) fn in_first_copy(&self, pod: PodId) -> PodId {
        PodId::new(self.running + self.position_in_set(pod))
    }

    /// Makes an explanation of a copy refer to the cluster that the set came from.
    pub(super) fn restore_ids(&self, explanation: &mut Explanation, set: &[PodId]) {
        explanation.pod = set[self.position_in_set(explanation.pod)];
        if let Some(refusal) = &mut explanation.gang {
            refusal.next = refusal.next.map(|pod| set[self.position_in_set(pod)]);
            refusal.gang = self.gangs[(refusal.gang as usize - self.originals[0]) % self.gangs.len()];
        }
    }
}

fn copy_into_gang(cluster: &mut Cluster, shape: ShapeId, member: Membership) -> ShapeId {
    let template =
        cluster.add_template(Template { gang: Some(member), ..cluster[cluster[shape].template].clone() });
    cluster.shapes.push(Shape { template, ..cluster[shape].clone() });
    ShapeId::new(cluster.shapes.len() - 1)
}

/// Of the one copy in the cluster, only the pods that have these flavors are counted.
fn bound_over_flavors(cluster: &Cluster, flavors: &Flavors, guards: &Guards) -> Result<u64, Error> {
    let size = |shape: ShapeId| {
        (&cluster[shape].requests, &cluster[shape].charges, &cluster[cluster[shape].template].spec)
    };
    let is_offered = |&pod: &PodId| flavors.shapes.iter().any(|it| size(it.0) == size(cluster[pod].shape));
    let pods = cluster.pending().filter(is_offered).count().max(1) as u64;
    let mut alone = Cluster { flavors: Vec::new(), ..cluster.clone() };
    let each = flavors.shapes.iter().map(|&(shape, _)| {
        let pod = alone.add_pod(Pod::new("", shape));
        Copies::new(&alone, &[pod]).bound(guards)
    });
    Ok(each.collect::<Result<Vec<_>, _>>()?.into_iter().fold(0, u64::saturating_add) / pods)
}
