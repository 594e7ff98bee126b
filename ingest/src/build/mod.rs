//! Resolves the objects that were read against each other, into one cluster.

mod admission;
mod cards;
mod catalog;
mod completeness;
mod daemons;
mod distinct;
mod expand;
mod gangs;
mod layers;
mod nodes;
mod owners;
mod placeholders;
mod quotas;
mod spec;
mod storage;
mod usage;
mod warnings;

use stowage_solver::model::{Cluster, Pod, PodId};

use crate::kube::{Note, Object, PodEntry, Stage, model};
use crate::{Error, ReadOptions};
use catalog::Catalog;
pub(crate) use completeness::{CLUSTER_INFO_DUMP, MUST_GATHER};
use layers::Layers;
use nodes::NodeIndex;
use owners::Owners;
use warnings::Warnings;

/// Where a pod is in its life, which decides what is still to be applied to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Standing {
    Manifest,
    Pending,
    Running,
}

impl Standing {
    fn of(pod: &PodEntry) -> Self {
        match pod.stage {
            _ if pod.node.is_some() => Self::Running,
            Stage::Manifest => Self::Manifest,
            _ => Self::Pending,
        }
    }
}

/// The cluster, and those of its pods that are marked as new.
pub(crate) fn cluster<'a>(
    pods: impl Iterator<Item = &'a PodEntry> + Clone,
    objects: impl Iterator<Item = &'a Object>,
    notes: &[Note],
    options: &ReadOptions,
) -> Result<(Cluster, Vec<PodId>), Error> {
    let (mut cluster, mut warnings) = (Cluster::default(), Warnings::default());
    let objects = distinct::objects(objects);
    let secondhand = distinct::secondhand_pods(pods.clone());
    let every_pod = distinct::pods(pods, &secondhand);
    let nodes = nodes::add(&objects, &mut cluster, &mut warnings)?;
    let mut pods = on_known_nodes(&every_pod, &nodes, &mut warnings);
    nodes::add_unlisted_use(&objects, &pods, &nodes, &mut cluster, &mut warnings);
    storage::add(&objects, &nodes, &mut cluster);

    let train_jobs = owners::train_jobs(&objects, &mut warnings)?;
    let owners = Owners::new(&objects, &train_jobs, &every_pod);
    let catalog = Catalog::new(&objects, &cluster);
    let replacements = placeholders::settle(&mut pods, &catalog, &nodes, &mut cluster, &mut warnings);
    let reservations = cards::prepare(&pods, &owners, &mut cluster);
    let mut layers =
        Layers::new(&catalog, &owners, quotas::Quotas::new(&objects, &pods, &catalog, &cluster), options);
    let mut new = Vec::new();
    cluster.pods.reserve(pods.len());
    for &entry in &pods {
        let mut shape = layers.shape_of(entry);
        if let Some(placeholder) = replacements.of(entry) {
            shape =
                layers.amend(shape, |requests, spec| placeholders::take_over(placeholder, requests, spec));
        } else if reservations.is_covered(entry) {
            shape = layers.amend(shape, |requests, _| cards::release(requests));
        }
        let id = cluster.add_pod(model!(Pod {
            name: entry.name.clone(),
            uid: entry.uid.clone(),
            shape,
            node: entry.node.as_ref().and_then(|name| nodes.get(name).copied()),
            terminating: entry.terminating,
            started: entry.started,
        }));
        new.extend(entry.new.then_some(id));
    }
    expand::workloads(&owners, &every_pod, &mut layers, &mut cluster, &mut new, &mut warnings)?;
    cluster.daemons = daemons::shapes(&objects, &pods, &cluster, &mut layers, &mut warnings);
    layers.finish(&mut cluster, &mut warnings);

    // The first pods of the cluster are those of `pods`, in the same order.
    cards::assign(&pods, &mut cluster);
    usage::add(&objects, &every_pod, &nodes, &mut cluster, &mut warnings);
    catalog::add_namespaces_and_budgets(&objects, &mut cluster);
    completeness::check(&objects, &owners, notes, &cluster, &mut warnings);
    cluster.warnings = warnings.into_list();
    Ok((cluster, new))
}

/// The pods that wait, or hold a node of the cluster.
fn on_known_nodes<'a>(
    pods: &[&'a PodEntry],
    nodes: &NodeIndex,
    warnings: &mut Warnings,
) -> Vec<&'a PodEntry> {
    let mut kept = Vec::with_capacity(pods.len());
    for &pod in pods.iter().filter(|pod| pod.stage != Stage::Finished) {
        match &pod.node {
            Some(node) if !nodes.contains_key(node) => {
                warnings.about(
                    "unknown-node",
                    "pods bound to nodes that are not in the input were left out",
                    node,
                );
            }
            _ => kept.push(pod),
        }
    }
    kept
}
