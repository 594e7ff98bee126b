//! What running pods show of their twins that wait.

use rustc_hash::FxHashMap;

use super::{Amounts, Cluster, Pod, Text, Workload};

/// Namespace, workload, requests and images.
pub type Likeness<'a> = (&'a Text, &'a Workload, &'a Amounts, &'a [Text]);

impl Cluster {
    /// What a pod has in common with its twins.
    pub fn likeness(&self, pod: &Pod) -> Option<Likeness<'_>> {
        let shape = &self[pod.shape];
        let template = &self[shape.template];
        let workload = template.workload.as_ref().filter(|_| !template.belongs_to_node())?;
        Some((&template.namespace, workload, &shape.requests, &template.spec.images))
    }

    /// Expects a pending pod to use the median memory of its running twins. CPU is left out, since a pod
    /// that gets less of it only slows down.
    pub fn expect_usage(&mut self) {
        let mut measured: FxHashMap<Likeness, Vec<u64>> = FxHashMap::default();
        for pod in self.pods.iter().filter(|pod| pod.node.is_some()) {
            let usage = pod.details.as_ref().and_then(|details| details.usage.as_ref());
            if let Some((usage, key)) = usage.and_then(|usage| Some((usage, self.likeness(pod)?))) {
                measured.entry(key).or_default().push(usage.get(Amounts::MEMORY));
            }
        }
        if measured.is_empty() {
            return;
        }
        measured.values_mut().for_each(|bytes| bytes.sort_unstable());
        let expected = |pod: &Pod| {
            let key = self.likeness(pod).filter(|_| pod.node.is_none())?;
            measured
                .get(&key)
                .map(|bytes| bytes[bytes.len() / 2])
                .filter(|&bytes| bytes > key.2.get(Amounts::MEMORY))
        };
        let expected: Vec<_> = self.pods.iter().map(expected).collect();
        for (pod, bytes) in self.pods.iter_mut().zip(expected).filter_map(|(pod, bytes)| Some((pod, bytes?)))
        {
            pod.details.get_or_insert_default().usage =
                Some([(Amounts::MEMORY, bytes)].into_iter().collect());
        }
    }
}
