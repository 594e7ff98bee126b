//! Our taint on the nodes that pods are leaving.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use stowage_solver::model::Text;

use crate::api::{Api, Failure, escaped};
use crate::list::{Pager, items};
use crate::node::LiveNode;
use crate::place::CONFLICT_TRIES;
use crate::{Error, TAINT};

const CONCURRENCY: usize = 16;

pub(super) async fn find(api: &Api) -> Result<BTreeSet<Text>, Error> {
    let mut tainted = BTreeSet::new();
    let mut pager = Pager::new(api, "/api/v1/nodes".into());
    while let Some(page) = pager.next().await.map_err(|failure| failure.during("list nodes"))? {
        for json in items(&page)? {
            let node = LiveNode::parse(json)?;
            tainted.extend(node.tainted.then_some(node.name));
        }
    }
    Ok(tainted)
}

/// Brings the taint from the nodes in `tainted` to those in `wanted`. Afterwards, also on failure,
/// `tainted` holds every node that may have it.
pub(super) async fn change(
    api: &Api,
    tainted: &mut BTreeSet<Text>,
    wanted: &BTreeSet<Text>,
) -> Result<(), Error> {
    let nodes: Vec<Text> = tainted.symmetric_difference(wanted).cloned().collect();
    let write = async |node: Text| (set(api, &node, wanted.contains(&node)).await, node);
    let mut outcome = Ok(());
    let mut writes = stream::iter(nodes).map(write).buffer_unordered(CONCURRENCY);
    while let Some((result, node)) = writes.next().await {
        let adding = wanted.contains(&node);
        match &result {
            Ok(()) if !adding => drop(tainted.remove(&node)),
            Err(failure) if !failure.is_transient() => {}
            _ => drop(tainted.insert(node.clone())),
        }
        let verb = if adding { "taint" } else { "untaint" };
        outcome = outcome.and(result.map_err(|failure| failure.during(format!("{verb} node {node}"))));
    }
    outcome
}

async fn set(api: &Api, node: &str, present: bool) -> Result<(), Failure> {
    let path = format!("/api/v1/nodes/{}", escaped(node));
    let attempt = async || {
        let object: Value = api.get_json(&path).await?;
        let mut taints = object["spec"]["taints"].as_array().cloned().unwrap_or_default();
        if taints.iter().any(|taint| taint["key"] == TAINT) == present {
            return Ok(());
        }
        taints.retain(|taint| taint["key"] != TAINT);
        taints.extend(present.then(|| json!({"key": TAINT, "effect": "NoSchedule"})));
        // The list is replaced whole, so the version keeps others' changes from being lost.
        let version = &object["metadata"]["resourceVersion"];
        api.merge(&path, &json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}}))
            .await
            .map(drop)
    };
    let mut tries = 0;
    loop {
        tries += 1;
        match attempt().await {
            Err(failure) if failure.is(409) && tries < CONFLICT_TRIES => {}
            Err(failure) if failure.is(404) => return Ok(()),
            result => return result,
        }
    }
}
