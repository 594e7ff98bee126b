//! What the guards have to say about a cluster.

use std::collections::BTreeSet;

use crate::Guards;
use crate::forms::ledger::Ledger;
use crate::model::{Cluster, PodId, TemplateId, Warning};
use crate::rules::disk::Sizes;
use crate::rules::holds::LowLimits;

pub(crate) fn warnings(cluster: &Cluster, guards: &Guards) -> Vec<Warning> {
    let disks = Sizes::new(cluster, guards).map_or_else(Vec::new, |sizes| disk_doubts(cluster, &sizes));
    low_limits(cluster, guards).into_iter().chain(disks).collect()
}

/// The queues that a plan takes beyond their own share.
pub(crate) fn borrowing(cluster: &Cluster, ledger: &Ledger) -> Option<Warning> {
    let borrows = |&at: &usize| ledger.taken(at) > 0 && ledger.borrowed(at as u32, 0) > 0;
    let queues: BTreeSet<_> =
        (0..cluster.quotas.len()).filter(borrows).map(|at| &cluster.quotas[at].name).collect();
    let message =
        format!("the plan counts on borrowed quota, which its owners may take back ({})", queues.first()?);
    Some(Warning::new("borrowed-quota", queues.len() as u64, message))
}

/// Where the disk guard had to guess, for the pods that wait.
fn disk_doubts(cluster: &Cluster, sizes: &Sizes) -> Vec<Warning> {
    let mut waits = vec![false; cluster.templates.len()];
    let mut adds_bytes = false;
    for pod in cluster.pending() {
        let template = cluster.shape_of(pod).template;
        waits[template.index()] = true;
        adds_bytes = adds_bytes || !sizes.images(template).is_empty() || Sizes::scratch(cluster, pod) > 0;
    }
    let mut warnings = Vec::new();
    let estimated = sizes.rooms.iter().flatten().filter(|room| room.estimated).count();
    if adds_bytes && estimated > 0 {
        let message =
            "free disk is estimated from allocatable and image lists on nodes that have no kubelet summary";
        warnings.push(Warning::new("disk-estimated", estimated as u64, message));
    }
    let waiting = cluster.templates.iter().zip(waits).filter(|&(_, waits)| waits);
    let images = waiting.flat_map(|(template, _)| &template.spec.images);
    let unknown: BTreeSet<_> = images.filter(|name| sizes.size(name).is_none()).collect();
    if let Some(example) = unknown.first().filter(|_| sizes.rooms.iter().any(Option::is_some)) {
        let message = format!(
            "images that no node lists, such as {example}, are not counted against free disk; give their size with --image-size"
        );
        warnings.push(Warning::new("image-size-unknown", unknown.len() as u64, message));
    }
    warnings
}

fn low_limits(cluster: &Cluster, guards: &Guards) -> Option<Warning> {
    let limits = LowLimits::new(cluster, guards);
    let lowest: Vec<_> = (0..cluster.templates.len()).map(|at| limits.lowest(TemplateId::new(at))).collect();
    lowest.iter().flatten().next()?;
    let low = |pod: PodId| Some((lowest[cluster.shape_of(pod).template.index()]?, pod));
    let count = cluster.pending().filter_map(low).count();
    let (limit, pod) = cluster.pending().filter_map(low).min()?;
    let message = format!(
        "memory limits or task-group sizes under {} may get a container killed as it starts; the lowest is {}, for {}/{}",
        quantity(guards.min_memory_limit),
        quantity(limit),
        cluster.template_of(pod).namespace,
        cluster[pod].name,
    );
    Some(Warning::new("memory-limit-too-low", count as u64, message))
}

/// Bytes as a Kubernetes quantity, exactly.
fn quantity(bytes: u64) -> String {
    let units = [
        ("Gi", 1 << 30),
        ("G", 1_000_000_000),
        ("Mi", 1 << 20),
        ("M", 1_000_000),
        ("Ki", 1 << 10),
        ("k", 1000),
    ];
    match units.into_iter().find(|&(_, unit)| bytes.is_multiple_of(unit)) {
        Some((suffix, unit)) => format!("{}{suffix}", bytes / unit),
        None => format!("{bytes} bytes"),
    }
}
