//! The labels and annotations by which a pod or workload addresses a queue.

use stowage_solver::model::{Labels, Text};

use crate::json::Value;
use crate::kube::Context;

pub(crate) const KUEUE_QUEUE: &[&str] = &["kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/local-queue-name"];
pub(crate) const KUEUE_PRIORITY: &[&str] = &["kueue.x-k8s.io/priority-class"];
pub(crate) const VOLCANO_QUEUE: &[&str] = &["volcano.sh/queue-name", "scheduling.volcano.sh/queue-name"];
pub(crate) const KAI_QUEUE: &[&str] = &["kai.scheduler/queue", "runai/queue"];
pub(crate) const KAI_PREEMPTIBILITY: &[&str] = &["kai.scheduler/preemptibility"];
pub(crate) const KAI_PRIORITY: &[&str] = &["priorityClassName"];
pub(crate) const ELASTIC_QUOTA: &[&str] = &["quota.scheduling.koordinator.sh/name"];
pub(crate) const ELASTIC_PREEMPTIBLE: &[&str] = &["quota.scheduling.koordinator.sh/preemptible"];
pub(crate) const YUNIKORN_QUEUE: &[&str] = &["yunikorn.apache.org/queue", "queue"];

const KEYS: [&[&str]; 9] = [
    KUEUE_QUEUE,
    KUEUE_PRIORITY,
    VOLCANO_QUEUE,
    KAI_QUEUE,
    KAI_PREEMPTIBILITY,
    KAI_PRIORITY,
    ELASTIC_QUOTA,
    ELASTIC_PREEMPTIBLE,
    YUNIKORN_QUEUE,
];
pub(in crate::kube) const ANNOTATIONS: &[&str] = &[VOLCANO_QUEUE[0], VOLCANO_QUEUE[1], YUNIKORN_QUEUE[0]];

#[derive(Clone, Default)]
pub(crate) struct Marks(Labels);

impl Marks {
    pub(in crate::kube) fn of(metadata: Value, context: &mut Context) -> Self {
        let entries = metadata.get("annotations").entries().chain(metadata.get("labels").entries());
        let known = entries.filter(|(key, _)| KEYS.iter().any(|keys| keys.contains(&&**key)));
        Self(
            known
                .filter_map(|(key, value)| Some((context.intern(&key), context.some_text(value)?)))
                .collect(),
        )
    }

    /// The value under the first of some spellings.
    pub(crate) fn get(&self, keys: &[&str]) -> Option<&Text> {
        keys.iter().find_map(|key| self.0.get(key))
    }

    pub(in crate::kube) fn set(&mut self, keys: &[&str], value: Option<Text>) {
        value.into_iter().for_each(|value| self.0.set(keys[0], value));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().len() == 0
    }

    /// An owner's word stands over that of its pods.
    pub(crate) fn under(mut self, owner: &Self) -> Self {
        owner.0.iter().for_each(|(key, value)| self.0.set(key.clone(), value.clone()));
        self
    }
}
