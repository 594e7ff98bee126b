//! Volumes among the pods of one plan.

use super::build::*;
use crate::Rule;
use crate::model::*;

pub(super) const DRIVER: &str = "disk.example.com";

/// `local` has only the volumes that exist, and `cloud` makes more.
pub(super) fn add_classes(cluster: &mut Cluster) {
    for (name, provisioner) in [("local", "kubernetes.io/no-provisioner"), ("cloud", DRIVER)] {
        let (name, provisioner) = (name.into(), provisioner.into());
        let class = StorageClass { name, provisioner, waits_for_first_consumer: true, ..Default::default() };
        cluster.storage.classes.push(class);
    }
}

pub(super) fn request(class: &str, gibibytes: u64) -> ClaimRequest {
    ClaimRequest { class: class.into(), bytes: gibibytes * GI, ..ClaimRequest::default() }
}

pub(super) fn add_volume(
    cluster: &mut Cluster,
    class: &str,
    gibibytes: u64,
    reach: Option<NodeSelector>,
) -> usize {
    let name: Text = format!("pv-{}", cluster.storage.volumes.len()).into();
    cluster.storage.volumes.push(PersistentVolume {
        class: class.into(),
        bytes: gibibytes * GI,
        node_affinity: reach,
        available: true,
        csi: (class == "cloud").then(|| (DRIVER.into(), name.clone())),
        name,
        ..PersistentVolume::default()
    });
    cluster.storage.volumes.len() - 1
}

pub(super) fn add_claim(cluster: &mut Cluster, request: ClaimRequest, volume: Option<usize>) -> &mut Claim {
    let Storage { claims, volumes, .. } = &mut cluster.storage;
    let mut claim = Claim {
        namespace: "default".into(),
        name: format!("pvc-{}", claims.len()).into(),
        request,
        ..Claim::default()
    };
    if let Some(volume) = volume.map(|at| &mut volumes[at]) {
        (claim.volume_name, claim.bind_completed, volume.available) =
            (Some(volume.name.clone()), true, false);
    }
    claims.push(claim);
    claims.last_mut().unwrap()
}

fn with_classes(count: usize) -> Cluster {
    let mut cluster = nodes(count);
    add_classes(&mut cluster);
    cluster
}

fn user_of(cluster: &mut Cluster, request: ClaimRequest, volume: Option<usize>) -> PodId {
    let name = add_claim(cluster, request, volume).name.clone();
    cluster.pod("a", &[], |spec| spec.volumes.push(PodVolume::Claim(name)))
}

fn wanting(cluster: &mut Cluster, request: ClaimRequest) -> PodId {
    cluster.pod("a", &[], |spec| spec.volumes.push(PodVolume::NewClaim(request)))
}

#[test]
fn a_missing_claim_or_a_distant_volume_refuses() {
    let mut cluster = with_classes(4);
    let lost = cluster.pod("a", &[], |spec| spec.volumes.push(PodVolume::Claim("absent".into())));
    let volume = add_volume(&mut cluster, "cloud", 1, Some(on(ZONE, "z1")));
    let zonal = user_of(&mut cluster, request("cloud", 1), Some(volume));
    assert_eq!(verdict(&cluster, &[(lost, 0)]), Some(Rule::VolumeClaim));
    assert_eq!(verdict(&cluster, &[(zonal, 0)]), Some(Rule::VolumeAffinity));
    assert_eq!(takers(&cluster, &[], zonal), [2, 3]);
}

#[test]
fn a_read_write_once_pod_claim_serves_one_pod_of_a_plan() {
    let mut cluster = with_classes(2);
    let volume = add_volume(&mut cluster, "cloud", 1, None);
    let first = user_of(&mut cluster, request("cloud", 1), Some(volume));
    cluster.storage.claims[0].request.modes.read_write_once_pod = true;
    let second = cluster.twin(first);
    assert_eq!(verdict(&cluster, &[(first, 0), (second, 1)]), Some(Rule::VolumeConflict));
}

#[test]
fn new_volumes_take_attachment_slots_and_shared_ones_take_one() {
    let mut cluster = with_classes(1);
    cluster.storage.attach_limits.push((NodeId::new(0), DRIVER.into(), 2));
    let shared = user_of(&mut cluster, request("cloud", 1), None);
    let own = wanting(&mut cluster, request("cloud", 1));
    let (sharer, another) = (cluster.twin(shared), cluster.twin(own));
    assert_eq!(verdict(&cluster, &[(shared, 0), (own, 0), (sharer, 0)]), None);
    assert_eq!(verdict(&cluster, &[(shared, 0), (own, 0), (another, 0)]), Some(Rule::AttachLimit));
}

#[test]
fn a_claim_takes_the_smallest_volume_and_no_two_get_the_same() {
    let mut cluster = with_classes(1);
    for size in [10, 50] {
        add_volume(&mut cluster, "local", size, None);
    }
    let [small, large] = [5, 20].map(|size| wanting(&mut cluster, request("local", size)));
    let second_large = cluster.twin(large);
    assert_eq!(verdict(&cluster, &[(small, 0), (large, 0)]), None);
    assert_eq!(verdict(&cluster, &[(large, 0), (second_large, 0)]), Some(Rule::VolumeBinding));
}

#[test]
fn a_plan_holds_whichever_of_two_equal_volumes_is_taken() {
    let mut cluster = with_classes(2);
    for reach in [on(HOST, "n0"), on(ZONE, "z0")] {
        add_volume(&mut cluster, "local", 10, Some(reach));
    }
    let first = wanting(&mut cluster, request("local", 10));
    let second = cluster.twin(first);
    assert_eq!(takers(&cluster, &[(first, 0)], second), [0]);
    assert_eq!(takers(&cluster, &[(first, 1)], second), [0]);
}

#[test]
fn pods_that_share_an_unbound_claim_follow_the_first() {
    let mut cluster = with_classes(4);
    add_volume(&mut cluster, "local", 10, Some(on(ZONE, "z0")));
    let [provisioned, existing] =
        ["cloud", "local"].map(|class| user_of(&mut cluster, request(class, 1), None));
    let twins = [provisioned, existing].map(|pod| cluster.twin(pod));
    assert_eq!(takers(&cluster, &[(provisioned, 0)], twins[0]), [0]);
    assert_eq!(takers(&cluster, &[(existing, 0)], twins[1]), [0, 1]);
}

#[test]
fn a_new_claim_that_binds_at_once_needs_evidence_that_any_node_will_do() {
    let mut cluster = with_classes(1);
    cluster.storage.classes[1].waits_for_first_consumer = false;
    let pod = wanting(&mut cluster, request("cloud", 1));
    assert_eq!(verdict(&cluster, &[(pod, 0)]), Some(Rule::VolumeClaim));
    add_volume(&mut cluster, "cloud", 1, None);
    assert_eq!(verdict(&cluster, &[(pod, 0)]), None);
    add_volume(&mut cluster, "cloud", 1, Some(on(ZONE, "z0")));
    assert_eq!(verdict(&cluster, &[(pod, 0)]), Some(Rule::VolumeClaim));
}
