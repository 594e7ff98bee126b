//! The way out for what no form expresses.

use crate::model::{Cluster, NodeId, PodId, Text};
use crate::rule::Rule;
use crate::tables::kernel::Columns;

/// A rule with counters of its own. It starts with the running pods counted.
///
/// Shards do not see it, so each of their changes is put to it on entry.
pub(crate) trait Check: Send + Sync {
    /// A rule that keeps this pod of the template off every node.
    fn veto(&self, _: &Cluster, _: PodId) -> Option<Rule> {
        None
    }

    fn refusal(&self, cluster: &Cluster, free: &Columns, pod: PodId, node: NodeId) -> Option<Rule>;

    /// Counting a pod out undoes counting it in.
    fn count(&mut self, cluster: &Cluster, free: &mut Columns, pod: PodId, node: NodeId, arrives: bool);

    /// How what a pod gets depends on the pods before it. Such pods are counted out last first.
    fn order(&self) -> Order {
        Order::None
    }

    /// What the rule objects to, for any pod, if it is this check's rule and that has a name.
    fn subject(&self, _: &Cluster, _: Rule, _: PodId, _: NodeId) -> Option<Text> {
        None
    }

    /// The amounts asked and free, if it refuses for lack of some.
    fn shortage(&self, _: &Cluster, _: PodId, _: NodeId) -> Option<(u64, u64)> {
        None
    }

    fn duplicate(&self) -> Box<dyn Check>;

    /// Its counters, in a form that is equal if they are.
    #[cfg(test)]
    fn counters(&self) -> Vec<String>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Order {
    #[default]
    None,
    OnNode,
    InCluster,
}

impl Clone for Box<dyn Check> {
    fn clone(&self) -> Self {
        self.duplicate()
    }
}
