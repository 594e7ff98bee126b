//! Resolves the objects that were read against each other, into one cluster.

mod admission;
mod attachment;
mod cards;
mod catalog;
mod changes;
mod completeness;
mod counts;
mod daemons;
mod demand;
mod devices;
mod distinct;
mod expand;
mod gangs;
mod layers;
mod names;
mod nodes;
mod owners;
mod placeholders;
mod precedents;
mod quotas;
mod reservations;
mod rollout;
mod sidecars;
mod spec;
mod storage;
mod usage;
mod validity;
mod warnings;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use stowage_solver::model::{Cluster, Pod, PodDetails, PodId};

use crate::kube::{Note, Object, PodEntry, PodParts, Stage};
use crate::{Error, ReadOptions};
use catalog::Catalog;
pub(crate) use completeness::{CLUSTER_INFO_DUMP, MUST_GATHER};
pub(crate) use distinct::{pods as distinct_pods, secondhand_pods};
use layers::{Gate, Layers};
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
    pods: Vec<&'a PodEntry>,
    are_distinct: bool,
    objects: impl Iterator<Item = &'a Object>,
    notes: &[Note],
    options: &ReadOptions,
) -> Result<(Cluster, Vec<PodId>), Error> {
    let (mut cluster, mut warnings) = (Cluster::default(), Warnings::default());
    let read: Vec<_> = objects.collect();
    let secondhand = if are_distinct { Vec::new() } else { distinct::secondhand_pods(pods.iter().copied()) };
    let (objects, every_pod) = rayon::join(
        || distinct::objects(read.iter().copied()),
        || if are_distinct { pods } else { distinct::pods(pods.into_iter(), &secondhand) },
    );
    let nodes = nodes::add(&objects, &mut cluster, &mut warnings)?;
    let (mut pods, has_rare_pods) = on_known_nodes(&every_pod, &nodes, &mut warnings);
    nodes::add_unlisted_use(&objects, &pods, &nodes, &mut cluster, &mut warnings);
    storage::add(&objects, &nodes, &mut cluster);
    cluster.devices = devices::collect(&objects);
    attachment::mark_claims(&objects, &mut cluster.storage);

    let joined = owners::joined(&objects)?;
    let owners = Owners::new(&objects, &joined, &every_pod);
    let demands = demand::all(&objects, &owners, &mut warnings);
    let daemon_sets = daemons::arrivals(&objects, &owners, &mut warnings);
    let rollouts = demands.iter().filter_map(|demand| demand.rollout.as_ref());
    let gone = rollouts.flat_map(|rollout| &rollout.gone).chain(daemon_sets.iter().flat_map(|set| &set.gone));
    let gone: Vec<&PodEntry> = gone.copied().collect();
    let replaced: FxHashSet<_> = gone.iter().map(|&pod| std::ptr::from_ref(pod)).collect();
    let stays = |&pod: &&PodEntry| !replaced.contains(&std::ptr::from_ref(pod));
    if !gone.is_empty() {
        pods.retain(stays);
    }
    let catalog = Catalog::new(&objects, &cluster);
    let replacements = match has_rare_pods {
        true => placeholders::settle(&mut pods, &catalog, &nodes, &mut cluster, &mut warnings),
        false => Default::default(),
    };
    let rare = if has_rare_pods { &pods[..] } else { &[] };
    let card_holders = cards::prepare(rare, &owners, &mut cluster);
    let counts = counts::Counts::new(&objects, &read, &owners, &catalog.default_storage_class);
    let is_real = every_pod.iter().any(|pod| pod.uid.is_some());
    let gate = Gate { sidecars: sidecars::Sidecars::new(&every_pod), counts: &counts, is_real };
    let quotas = quotas::Quotas::new(&objects, &catalog, &owners, &counts, &cluster);
    let quotas = quotas.settle(&pods, &gone, &nodes, &cluster);
    let mut layers = Layers::new(&catalog, &owners, quotas, gate, options);
    layers.expect(cluster.storage.claims.len().min(pods.len()));
    let (mut shapes, mut firsts) = (Vec::with_capacity(pods.len()), Vec::new());
    for run in pods
        .chunk_by(|a, b| a.parts.is_same(&b.parts) && (Standing::of(a), a.new) == (Standing::of(b), b.new))
    {
        let (shared, is_reservation) = (layers.shape_of(run[0]), card_holders.is_covered(run[0]));
        firsts.push((run[0], shared));
        if !has_rare_pods {
            shapes.resize(shapes.len() + run.len(), shared);
            continue;
        }
        shapes.extend(run.iter().map(|pod| {
            match (replacements.of(pod), spec::foreign_claim(pod, &catalog)) {
                (Some(placeholder), _) => layers
                    .amend(shared, |requests, spec| placeholders::take_over(placeholder, requests, spec)),
                _ if is_reservation => layers.amend(shared, |requests, _| cards::release(requests)),
                (_, None) => shared,
                (_, refusal) => layers.amend(shared, |_, spec| spec.blocked = refusal),
            }
        }));
    }
    let to_pod = |(entry, shape): (&&PodEntry, _)| {
        let meta = &entry.parts.meta;
        let nominated = meta.nominated.as_ref().filter(|_| entry.node.is_none() && !entry.new);
        let nominated = nominated.and_then(|name| nodes.get(name).copied());
        Pod {
            name: entry.name.clone(),
            uid: entry.uid.clone(),
            shape,
            node: entry.node.as_ref().and_then(|name| nodes.get(name).copied()),
            terminating: entry.terminating,
            unready: meta.unready && entry.node.is_some(),
            started: entry.started,
            details: nominated.map(|_| Box::new(PodDetails { nominated, ..PodDetails::default() })),
        }
    };
    cluster.pods = pods.par_iter().zip(shapes).with_min_len(4096).map(to_pod).collect();
    let mut new = (0..rare.len()).filter(|&at| rare[at].new).map(PodId::new).collect();
    let named = every_pod.iter().copied().filter(stays).filter(|pod| pod.stage != Stage::Finished);
    expand::workloads(&demands, &owners, named, &mut layers, &mut cluster, &mut new)?;
    daemons::add_pods(&daemon_sets, &mut layers, &mut cluster)?;
    cluster.daemons = daemons::shapes(&objects, &firsts, &mut layers);
    cluster.unsettled = owners.unsettled();
    every_pod
        .iter()
        .filter(|pod| pod.stage == Stage::Finished)
        .for_each(|pod| layers.gangs.credit(&pod.parts.meta));
    layers.finish(&mut cluster, &mut warnings);
    catalog.device_resources.offer(&mut cluster)?;

    // The first pods of the cluster are those of `pods`, in the same order.
    cards::assign(&pods, &mut cluster);
    usage::add(&objects, &every_pod, &nodes, &mut cluster, &mut warnings);
    precedents::add_rejections(&every_pod, &owners, &mut cluster);
    catalog::add_namespaces_and_budgets(&objects, &mut cluster);
    nodes::add_pools(&objects, &mut cluster);
    stowage_solver::assign_flavors(&mut cluster).map_err(|error| Error::invalid("", error.to_string()))?;
    reservations::apply(&objects, &nodes, &mut cluster);
    completeness::check(&objects, &owners, notes, &cluster, &mut warnings);
    cluster.warnings = warnings.into_list();
    Ok((cluster, new))
}

/// Whether the pod needs a pass over all pods, which most clusters are spared.
fn is_rare(pod: &PodEntry) -> bool {
    let PodParts { meta, rules, .. } = &*pod.parts;
    pod.new || meta.group.placeholder || meta.cards.dialect.is_some() || !rules.device_claims.is_empty()
}

/// The pods that wait, or hold a node of the cluster, and whether any of them is rare.
fn on_known_nodes<'a>(
    pods: &[&'a PodEntry],
    nodes: &NodeIndex,
    warnings: &mut Warnings,
) -> (Vec<&'a PodEntry>, bool) {
    let (mut kept, mut has_rare) = (Vec::with_capacity(pods.len()), false);
    for &pod in pods.iter().filter(|pod| pod.stage != Stage::Finished) {
        has_rare |= is_rare(pod);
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
    (kept, has_rare)
}
