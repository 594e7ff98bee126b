//! Clears what a killed run left, and reopens nodes whose time is up.

use std::time::Duration;

use rustc_hash::FxHashSet;
use serde_json::value::RawValue;

use super::moves::release;
use crate::api::{Api, now};
use crate::list::{Pager, items};
use crate::node::LiveNode;
use crate::place::lift_gate;
use crate::pod::LivePod;
use crate::taints::{AVOID, CLOSED, RESERVED};
use crate::{Error, Reason, Voice};

/// For controllers and schedulers to act on pods that were given back to them.
const REACTION: Duration = Duration::from_secs(1);

/// Only the holder of the movers' Lease may call it. Says whether there was anything to clear.
pub(super) async fn clear(api: &Api, voice: &dyn Voice) -> Result<bool, Error> {
    let (mut nodes, mut pods, mut used) = (Vec::new(), Vec::new(), FxHashSet::default());
    each(api, "nodes", |json| LiveNode::parse(json).map(|node| nodes.push(node))).await?;
    each(api, "pods", |json| {
        let pod = LivePod::parse(json)?;
        used.extend(pod.node.clone().filter(|_| pod.is_alive() && !pod.belongs_to_node()));
        let is_left = pod.released_from.is_some() || (pod.gated && pod.gated_by_policy);
        pods.extend((is_left && !pod.terminating).then_some(pod));
        Ok(())
    })
    .await?;

    let mut taints = 0;
    for taint in [AVOID, RESERVED, CLOSED] {
        let is_due = |node: &&LiveNode| {
            let stays = |until: &str| until.parse().is_ok_and(|until: i64| until > now());
            taint.on(node).is_some_and(|value| taint != CLOSED || used.contains(&node.name) || !stays(value))
        };
        taints += nodes.iter().filter(is_due).count();
        if let Some((_, error)) =
            taint.write(api, nodes.iter().filter(is_due).map(|node| (node, None))).await.pop()
        {
            return Err(error);
        }
    }
    for pod in &pods {
        let result = match pod.released_from {
            Some(_) => release::recover(api, pod).await,
            None => lift_gate(api, pod, None, "").await,
        };
        match result {
            Ok(()) | Err(Reason::Gone | Reason::Recreated) => {}
            Err(reason) => {
                voice.note(&format!("{} is still as an earlier run left it: {reason}", pod.name()))
            }
        }
    }
    if !pods.is_empty() {
        tokio::time::sleep(REACTION).await;
    }
    let found = taints > 0 || !pods.is_empty();
    if found {
        voice.note(&format!("cleared from earlier runs: {taints} taints, {} unfinished moves", pods.len()));
    }
    Ok(found)
}

async fn each(
    api: &Api,
    plural: &str,
    mut take: impl FnMut(&RawValue) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut pager = Pager::new(api, &format!("/api/v1/{plural}"));
    while let Some(page) = pager.next().await.map_err(|failure| failure.during(format!("list {plural}")))? {
        items::<&RawValue>(&page)?.into_iter().try_for_each(&mut take)?;
    }
    Ok(())
}
