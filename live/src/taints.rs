//! Our taints on nodes.

use futures_util::{StreamExt, stream};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use stowage_solver::model::{Cluster, Text};

use crate::api::{Api, CONFLICT_TRIES, Failure, escaped};
use crate::node::LiveNode;
use crate::{Error, TAINT};

const CONCURRENCY: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Taint {
    pub(crate) key: &'static str,
    effect: &'static str,
}

/// Turns a replacement away from the nodes that are not its target.
pub(crate) const AVOID: Taint = Taint { key: TAINT, effect: "PreferNoSchedule" };
/// Keeps the room that a plan's evictions make for the pods that it binds.
pub(crate) const RESERVED: Taint = Taint { key: TAINT, effect: "NoSchedule" };
/// Keeps new pods off a node that is empty or being emptied. Its value is when it ends, in Unix seconds.
pub(crate) const CLOSED: Taint = Taint { key: "stowage/closed", effect: "PreferNoSchedule" };
/// Keeps the room that `run` preempts pods for, since other schedulers do not see our nominations.
pub(crate) const PREEMPTING: Taint = Taint { key: "stowage/preempting", effect: "NoSchedule" };

impl Taint {
    fn is(self, taint: &Value) -> bool {
        taint["key"] == self.key && taint["effect"] == self.effect
    }

    /// Its value on the node, if it is there.
    pub(crate) fn on(self, node: &LiveNode) -> Option<&str> {
        Some(node.taints.iter().find(|taint| self.is(taint))?["value"].as_str().unwrap_or_default())
    }

    /// Takes it out of the solver's model.
    pub(crate) fn disregard(self, cluster: &mut Cluster) {
        cluster.nodes.iter_mut().for_each(|node| node.taints.retain(|taint| &*taint.key != self.key));
    }

    /// Gives each node the taint with that value, or takes it off for `None`, in one write unless the
    /// node has changed since it was seen. All are tried, and those that failed are returned.
    pub(crate) async fn write<'a>(
        self,
        api: &Api,
        nodes: impl IntoIterator<Item = (&'a LiveNode, Option<&'a str>)>,
    ) -> Vec<(Text, Error)> {
        let write = async |(node, value): (&LiveNode, Option<&str>)| {
            let failure = self.set(api, node, value).await.err()?;
            let verb = if value.is_some() { "taint" } else { "untaint" };
            Some((node.name.clone(), failure.during(format!("{verb} node {}", node.name))))
        };
        let results: Vec<_> = stream::iter(nodes).map(write).buffer_unordered(CONCURRENCY).collect().await;
        results.into_iter().flatten().collect()
    }

    async fn set(self, api: &Api, node: &LiveNode, value: Option<&str>) -> Result<(), Failure> {
        let path = format!("/api/v1/nodes/{}", escaped(&node.name));
        let attempt = async |node: &mut LiveNode, is_stale: bool| {
            if is_stale {
                let json: Box<RawValue> = api.get_json(&path).await?;
                *node = LiveNode::parse(&json).map_err(|error| Failure::unanswered(error.to_string()))?;
            }
            node.taints.retain(|taint| !self.is(taint));
            node.taints
                .extend(value.map(|value| json!({"key": self.key, "value": value, "effect": self.effect})));
            // The list is replaced whole, so the version keeps others' changes from being lost.
            let patch = json!({"metadata": {"resourceVersion": node.resource_version}, "spec": {"taints": node.taints}});
            api.merge(&path, &patch).await.map(drop)
        };
        let (mut node, mut tries) = (node.clone(), 0);
        loop {
            match attempt(&mut node, tries > 0).await {
                Err(failure) if failure.is(409) && tries < CONFLICT_TRIES => tries += 1,
                Err(failure) if failure.is(404) => return Ok(()),
                result => return result,
            }
        }
    }
}
