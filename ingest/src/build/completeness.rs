//! Notices what a dump lacks. Missing pods read as free capacity.

use rustc_hash::FxHashSet;
use stowage_solver::model::{Cluster, PodVolume, Template};

use super::{Owners, Warnings};
use crate::keys::UNKNOWN_KIND;
use crate::kube::{Body, Note, Object};

/// Codes of notes that only say where the input came from.
pub(crate) const CLUSTER_INFO_DUMP: &str = "from-cluster-info-dump";
pub(crate) const MUST_GATHER: &str = "from-must-gather";

pub(super) const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
pub(super) const PODS_MISSING: &str =
    "workloads report pods that are not in the input, and missing pods read as free capacity";
const UNKNOWN_CAUSE: &str = "its kind is not known and may run pods; `--kinds` can describe it";
const PARTIAL: &str = "partial-dump";

pub(super) fn check(
    objects: &[&Object],
    owners: &Owners,
    notes: &[Note],
    cluster: &Cluster,
    warnings: &mut Warnings,
) {
    for note in notes.iter().filter(|note| ![CLUSTER_INFO_DUMP, MUST_GATHER].contains(&&*note.code)) {
        match &*note.code {
            UNKNOWN_KIND => warnings.about(UNKNOWN_KIND, UNKNOWN_CAUSE, &note.message),
            code => warnings.say(code, &note.message),
        }
    }
    check_pods(objects, owners, notes, cluster, warnings);
    let mut lacking = |absent: bool, needs: fn(&Template) -> bool, code, message| {
        let is_needy: Vec<bool> =
            cluster.templates.iter().map(|template| absent && needs(template)).collect();
        let pods = if is_needy.contains(&true) { &cluster.pods[..] } else { &[] };
        if let pods @ 1.. = pods.iter().filter(|pod| is_needy[cluster[pod.shape].template.index()]).count() {
            warnings.counted(code, pods as u64, message, "");
        }
    };
    lacking(
        cluster.storage.claims.is_empty() && cluster.storage.volumes.is_empty(),
        |template| {
            template
                .spec
                .volumes
                .iter()
                .any(|volume| matches!(volume, PodVolume::Claim(_) | PodVolume::Ephemeral(_)))
        },
        "no-volumes",
        "pods name claims, but the input holds no PersistentVolumes or PersistentVolumeClaims; add the output of \
         `kubectl get pv,pvc,storageclasses,csinodes,csidrivers,csistoragecapacities,volumeattachments -A -o json`",
    );
    lacking(
        cluster.devices.devices.is_empty() && cluster.devices.claims.is_empty(),
        |template| !template.spec.device_claims.is_empty(),
        "no-devices",
        "pods claim devices, but the input holds none; add the output of \
         `kubectl get resourceslices,deviceclasses,resourceclaims,resourceclaimtemplates -A -o json`",
    );
    lacking(
        !objects.iter().any(|object| matches!(object.body, Body::Namespace(_))),
        selects_namespaces_by_label,
        "no-namespaces",
        "pods select namespaces by label, but the input holds none; add the output of `kubectl get namespaces -o json`",
    );
}

fn selects_namespaces_by_label(template: &Template) -> bool {
    let terms = template.spec.pod_affinity.iter().chain(&template.spec.pod_anti_affinity);
    let mut tests =
        terms.filter_map(|term| term.namespace_selector.as_ref()).flat_map(|selector| &selector.requirements);
    tests.any(|test| *test.key != *NAMESPACE_NAME)
}

fn check_pods(
    objects: &[&Object],
    owners: &Owners,
    notes: &[Note],
    cluster: &Cluster,
    warnings: &mut Warnings,
) {
    let came_from = |code: &str| notes.iter().any(|note| *note.code == *code);
    let mut occupied: Vec<_> =
        cluster.nodes.iter().map(|node| node.occupied.iter().next().is_some()).collect();
    let mut namespaces = FxHashSet::<&str>::default();
    for (pod, node) in cluster.pods.iter().filter_map(|pod| Some((pod, pod.node?))) {
        occupied[node.index()] = true;
        namespaces.insert(&cluster[cluster[pod.shape].template].namespace);
    }
    if came_from(MUST_GATHER) {
        warnings.say(PARTIAL, "a must-gather holds only some namespaces, so it may be incomplete, and missing pods read as free capacity");
    } else if came_from(CLUSTER_INFO_DUMP) && namespaces.len() <= 2 {
        let message = "this looks like a partial `kubectl cluster-info dump`, and missing pods read as free capacity; \
                       run it with --all-namespaces";
        warnings.say(PARTIAL, message);
    }
    // A node with a kubelet runs at least its network's pod.
    let nodes = objects
        .iter()
        .filter_map(|object| if let Body::Node(info) = &object.body { Some((object, info)) } else { None });
    for ((object, info), _) in nodes.zip(occupied).filter(|(_, occupied)| !occupied) {
        if info.last_heartbeat.is_some()
            && (namespaces.is_empty() || !info.node.images.is_empty())
            && !object.secondhand
        {
            let cause =
                "the input looks incomplete: live nodes hold no pods, and missing pods read as free capacity";
            warnings.about(PARTIAL, cause, &object.name);
        }
    }
    for object in objects {
        if matches!(&object.body, Body::DaemonSet(set) if object.listed && set.running.map(u64::from) > Some(owners.seen(object).active))
        {
            warnings.about(PARTIAL, PODS_MISSING, &format!("DaemonSet {}", object.name));
        }
    }
}
