//! Lists the kinds of ingest's table of workloads, against which manifests are planned.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Deserialize;
use stowage_ingest::{Kinds, Reader, WorkloadKind};

use crate::Connection;
use crate::api::{Api, Failure};
use crate::kinds::{Group, is_always_read, served};
use crate::list::Pager;
use crate::survey::unavailable;

const EFFECT: &str = "manifests are planned without their autoscalers, runtimes and stored versions";

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
}

pub(crate) fn wanted(kinds: Kinds) -> Vec<WorkloadKind> {
    kinds.workloads().into_iter().filter(|kind| !is_always_read(kind.group, kind.name)).collect()
}

/// What cannot be listed or read becomes a warning.
pub(crate) fn read(connection: &Connection, kinds: Kinds, reader: &mut Reader) {
    let api = connection.api.hurried(Duration::from_secs(10), Duration::from_secs(70));
    let lists = connection.runtime.block_on(async {
        let list =
            async |(resource, path): (String, String)| (resource, Pager::new(&api, &path).rest().await);
        join_all(locate(&api, &wanted(kinds)).await.into_iter().map(list)).await
    });
    let mut failures: Vec<(String, Failure)> = Vec::new();
    for (resource, pages) in lists {
        match pages.map(|pages| pages.iter().try_for_each(|page| reader.read_background(&resource, &**page)))
        {
            Ok(Ok(())) => {}
            Ok(Err(error)) => reader.warn("api-missing", format!("some {resource} were left out: {error}")),
            Err(failure) => failures.push((resource, failure)),
        }
    }
    failures.sort_by_key(|(_, failure)| failure.code);
    for alike in failures.chunk_by(|one, other| one.1.code == other.1.code) {
        let resources: Vec<&str> = alike.iter().map(|(resource, _)| &**resource).collect();
        let warning = unavailable(&format!("list {}", resources.join(", ")), &alike[0].1, EFFECT);
        reader.warn(&warning.code, warning.message);
    }
}

/// The name and path of each kind that the server has. One group's kinds may be at different versions.
async fn locate(api: &Api, wanted: &[WorkloadKind]) -> Vec<(String, String)> {
    let groups = served(api).await.unwrap_or_default();
    let is_wanted = |group: &&Group| wanted.iter().any(|kind| kind.group == group.name);
    let versions = groups.iter().filter(is_wanted).flat_map(|group| {
        group.versions.iter().map(|it| (&*group.name, format!("/apis/{}/{}", group.name, it.version)))
    });
    let ask = async |(group, root): (_, String)| (group, api.get_json::<Resources>(&root).await, root);
    let (mut found, mut paths) = (BTreeSet::new(), Vec::new());
    for (group, answer, root) in join_all(versions.chain([("", "/api/v1".to_owned())]).map(ask)).await {
        for Resource { name, kind } in answer.into_iter().flat_map(|answer| answer.resources) {
            let is_listed =
                !name.contains('/') && wanted.iter().any(|it| (it.group, it.name) == (group, &*kind));
            if is_listed && found.insert((group, kind)) {
                paths.push((
                    format!("{name}.{group}").trim_end_matches('.').to_owned(),
                    format!("{root}/{name}"),
                ));
            }
        }
    }
    paths
}
