//! Gives waiting pods the flavor that their queue would, and first call on its own quota.
//!
//! A queue goes by quota, job after job, and keeps to its choice even if no node then has room. So the
//! choice comes before packing, which sees only the chosen nodes and caps.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::forms::Scope;
use crate::forms::ledger::Ledger;
use crate::model::{Cluster, Flavors, Pod, PodId, Quota, ShapeId};
use crate::problem::{Problem, waits_since};
use crate::state::Counters;
use crate::tables::masks::MaskId;
use crate::{Error, Guards};

/// Gives each pending pod whose shape is among [`Cluster::flavors`] the first of them that has quota for it
/// and its gang. Jobs that need not borrow choose first, and then they go by priority and age.
pub fn assign_flavors(cluster: &mut Cluster) -> Result<(), Error> {
    if cluster.flavors.is_empty() && !cluster.quotas.iter().any(|quota| quota.serves_own_first) {
        return Ok(());
    }
    cluster.validate()?;
    let pools = pools(cluster)?;
    let offers =
        cluster.flavors.iter().flat_map(|flavors| flavors.shapes.iter().map(move |it| (it.0, flavors)));
    let start = Ledger::new(&cluster.quotas);
    let mut queue = Queue {
        cluster,
        offers: offers.collect(),
        now: start.clone(),
        start,
        pools,
        filled: FxHashMap::default(),
    };

    let mut pods: Vec<PodId> =
        cluster.pending().filter(|&pod| cluster.template_of(pod).spec.blocked.is_none()).collect();
    pods.sort_by_key(|&pod| {
        (Reverse(cluster.template_of(pod).spec.waiting_priority()), waits_since(cluster, pod))
    });
    let mut jobs: IndexMap<_, Vec<PodId>, FxBuildHasher> = IndexMap::default();
    for pod in pods {
        jobs.entry(cluster.template_of(pod).gang.map(|member| member.gang).ok_or(pod)).or_default().push(pod);
    }
    let (mut chosen, mut borrowers) = (Vec::new(), Vec::new());
    for mut pods in jobs.into_values() {
        pods.sort_by_key(|&pod| cluster[pod].shape);
        match queue.admit(&pods, false) {
            (shapes, true) => chosen.extend(shapes),
            _ => borrowers.push(pods),
        }
    }
    let quotas = with_claims(cluster, &chosen);
    chosen.extend(borrowers.iter().flat_map(|pods| queue.admit(pods, true).0));
    cluster.quotas = quotas;
    chosen.into_iter().for_each(|(pod, shape)| cluster.pods[pod.index()].shape = shape);
    Ok(())
}

/// The quotas, of which none lends what these pods of its own will take.
fn with_claims(cluster: &Cluster, admitted: &[(PodId, ShapeId)]) -> Vec<Quota> {
    let (mut ledger, mut own) = (Ledger::new(&cluster.quotas), vec![0u64; cluster.quotas.len()]);
    let charges = admitted.iter().flat_map(|&(_, shape)| &cluster[shape].charges);
    for charge in charges.filter(|charge| cluster.quotas[charge.quota as usize].serves_own_first) {
        ledger.count(std::slice::from_ref(charge), 1);
        own[charge.quota as usize] = own[charge.quota as usize].saturating_add(charge.amount);
    }
    let claim = |(at, quota): (usize, &Quota)| {
        let below = ledger.taken(at).saturating_sub(own[at]);
        Quota {
            room: quota.room.saturating_sub(below),
            kept: quota.kept.saturating_sub(below).max(own[at]),
            used: quota.used.saturating_add(below),
            ..quota.clone()
        }
    };
    cluster.quotas.iter().enumerate().map(claim).collect()
}

/// For each flavor that is passed over when full: its nodes, and how many of the pod they have room for.
fn pools(cluster: &mut Cluster) -> Result<FxHashMap<ShapeId, (MaskId, u64)>, Error> {
    let checked = cluster.flavors.iter().flat_map(|flavors| &flavors.shapes).filter(|it| it.1);
    let probes: Vec<Pod> = checked.map(|&(shape, _)| Pod::new("", shape)).collect();
    if probes.is_empty() {
        return Ok(FxHashMap::default());
    }
    let first = cluster.pods.len();
    cluster.pods.extend(probes);
    let pools = Problem::new(cluster, Scope::pending(&Guards::default())).map(|problem| {
        let (counters, mut known) = (Counters::new(cluster, &problem), FxHashMap::default());
        let measure = |pod: PodId| {
            let class = problem.class_of(pod);
            let nodes = problem.classes[class].reach;
            let room = *known.entry((nodes, problem.demand(class))).or_insert_with(|| {
                counters.roomy(class).map(|node| counters.copies(class, node)).fold(0, u64::saturating_add)
            });
            (cluster[pod].shape, (nodes, room))
        };
        (first..cluster.pods.len()).map(PodId::new).map(measure).collect()
    });
    cluster.pods.truncate(first);
    pools
}

struct Queue<'a> {
    cluster: &'a Cluster,
    offers: FxHashMap<ShapeId, &'a Flavors>,
    start: Ledger<'a>,
    now: Ledger<'a>,
    pools: FxHashMap<ShapeId, (MaskId, u64)>,
    /// The share of each pool's room that admitted jobs take.
    filled: FxHashMap<MaskId, f64>,
}

impl Queue<'_> {
    /// Chooses for each set of like pods. The job takes its quota only if all of them have some.
    fn admit(&mut self, pods: &[PodId], may_borrow: bool) -> (Vec<(PodId, ShapeId)>, bool) {
        let cluster = self.cluster;
        let (mut chosen, mut charged, mut is_admitted) = (Vec::new(), Vec::new(), true);
        for set in pods.chunk_by(|&a, &b| cluster[a].shape == cluster[b].shape) {
            let (own, count) = (cluster[set[0]].shape, set.len() as u64);
            let shape = self.offers.get(&own).and_then(|flavors| self.choose(flavors, count)).unwrap_or(own);
            chosen.extend(set.iter().map(|&pod| (pod, shape)));
            is_admitted &= self.now.allows(&cluster[shape].charges) >= count
                && (may_borrow || !self.borrows(shape, count));
            if is_admitted {
                self.count(shape, count as i32);
                charged.push((shape, count as i32));
            }
        }
        charged.into_iter().filter(|_| !is_admitted).for_each(|(shape, pods)| self.count(shape, -pods));
        (chosen, is_admitted)
    }

    fn borrows(&self, shape: ShapeId, count: u64) -> bool {
        let mut charges = self.cluster[shape].charges.iter();
        charges.any(|it| self.now.borrowed(it.quota, it.amount.saturating_mul(count)) > 0)
    }

    /// Where none has room, the one in which the pods could best compete with those before them.
    fn choose(&self, flavors: &Flavors, count: u64) -> Option<ShapeId> {
        flavors.shapes.iter().map(|&(shape, _)| shape).min_by_key(|&shape| {
            let charges = &self.cluster[shape].charges;
            let (at_start, now) = self.pools.get(&shape).map_or((count, count), |&(nodes, room)| {
                (room, ((1.0 - self.filled.get(&nodes).unwrap_or(&0.0)) * room as f64).round() as u64)
            });
            let [at_start, now] = [(&self.start, at_start), (&self.now, now)]
                .map(|(ledger, room)| ledger.allows(charges).min(room).min(count));
            (
                at_start < count,
                Reverse(now),
                Reverse(at_start),
                flavors.avoids_borrowing && self.borrows(shape, count),
            )
        })
    }

    fn count(&mut self, shape: ShapeId, pods: i32) {
        self.now.count(&self.cluster[shape].charges, pods);
        if let Some(&(nodes, room @ 1..)) = self.pools.get(&shape) {
            *self.filled.entry(nodes).or_default() += f64::from(pods) / room as f64;
        }
    }
}
