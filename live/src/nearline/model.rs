//! The cluster as one solve of the near-line scheduler should see it.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Cluster, PodId, Text};

use super::holds::Seat;
use crate::Error;
use crate::pod::LivePod;
use crate::store::Store;
use crate::taints::PREEMPTING;

pub(super) struct Model<'a> {
    pub(super) cluster: Cluster,
    pub(super) store: &'a Store,
}

impl<'a> Model<'a> {
    pub(super) fn new(store: &'a Store) -> Result<Self, Error> {
        Ok(Self { cluster: store.cluster()?, store })
    }

    pub(super) fn live(&self, pod: PodId) -> Option<&'a LivePod> {
        let key = (self.cluster.template_of(pod).namespace.clone(), self.cluster[pod].name.clone());
        self.store.pods.get(&key)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = PodId> + use<> {
        (0..self.cluster.pods.len()).map(PodId::new)
    }

    pub(super) fn gang(&self, pod: PodId) -> Option<u32> {
        self.cluster.template_of(pod).gang.map(|member| member.gang)
    }

    /// Counts as taken the room of these seats, and that of the pods which other schedulers nominated.
    pub(super) fn keep_room<'s>(&mut self, seats: impl Iterator<Item = &'s Seat>) {
        let mut kept: FxHashMap<Text, Text> =
            seats.map(|seat| (seat.uid.clone(), seat.node.clone())).collect();
        let others = self.store.waiting().filter(|pod| !pod.ours && !pod.gated);
        kept.extend(others.filter_map(|pod| Some((pod.uid.clone(), pod.nominated.clone()?))));
        if kept.is_empty() {
            return;
        }
        let nodes: FxHashMap<Text, usize> =
            self.cluster.nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
        for pod in self.ids() {
            let uid = self.cluster[pod].uid.as_ref().filter(|_| self.cluster[pod].node.is_none());
            if let Some(&node) = uid.and_then(|uid| nodes.get(kept.get(uid)?)) {
                let requests = self.cluster.shape_of(pod).requests.clone();
                self.cluster.nodes[node].occupied.add(&requests);
            }
        }
    }

    /// Disregards the taints that this scheduler, known by its `mark`, keeps room with.
    pub(super) fn open_guarded_nodes(&mut self, mark: &str) {
        for node in &mut self.cluster.nodes {
            node.taints.retain(|taint| (&*taint.key, &*taint.value) != (PREEMPTING.key, mark));
        }
    }

    /// Leaves out the waiting pods but those with these uids.
    pub(super) fn keep_waiting(&mut self, uids: &FxHashSet<&Text>) {
        self.cluster
            .pods
            .retain(|pod| pod.node.is_some() || pod.uid.as_ref().is_some_and(|uid| uids.contains(uid)));
    }

    /// Leaves out the running pods that pass the test, and says whether there were any.
    pub(super) fn remove_running(&mut self, test: impl Fn(&Self, PodId, &LivePod) -> bool) -> bool {
        let goes = |pod: PodId| {
            self.cluster[pod].node.is_some() && self.live(pod).is_some_and(|live| test(self, pod, live))
        };
        let gone: Vec<bool> = self.ids().map(goes).collect();
        let mut fates = gone.iter();
        self.cluster.pods.retain(|_| fates.next() == Some(&false));
        gone.contains(&true)
    }
}
