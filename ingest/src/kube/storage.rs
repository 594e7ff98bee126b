//! Volumes, claims, storage classes and the CSI objects.

use stowage_solver::model::{
    AccessModes, Claim, ClaimRequest, InlineDisk, Operator, PersistentVolume, PodVolume, Requirement,
    Selector, StorageCapacity, StorageClass, Text,
};

use super::pod::Volume;
use super::{Body, Context};
use crate::json::{Keep, Value, keep};

const BETA_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const IS_DEFAULT: [&str; 2] =
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];

/// In-tree types that have migrated to CSI: the field, the field of the disk's id, and the driver.
const MIGRATED: [(&str, &str, &str); 6] = [
    ("awsElasticBlockStore", "volumeID", "ebs.csi.aws.com"),
    ("gcePersistentDisk", "pdName", "pd.csi.storage.gke.io"),
    ("azureDisk", "diskURI", "disk.csi.azure.com"),
    ("cinder", "volumeID", "cinder.csi.openstack.org"),
    ("vsphereVolume", "volumePath", "csi.vsphere.vmware.com"),
    ("portworxVolume", "volumeID", "pxd.portworx.com"),
];

const METADATA: Keep = keep! {
    name, uid, labels, creationTimestamp, deletionTimestamp, ownerReferences { uid, controller },
    annotations: Keep::Keys(&[&[BETA_CLASS, BIND_COMPLETED, SELECTED_NODE], &IS_DEFAULT]),
};
pub(super) const CLAIM: Keep = keep! {
    metadata: METADATA,
    spec { storageClassName, accessModes, resources, volumeMode, selector, volumeAttributesClassName, volumeName },
    status { phase },
};
/// The others, such as the token volume whose name differs in every pod, must not tell pods apart.
pub(super) const POD_VOLUMES: Keep = Keep::Beyond(
    &["name", "projected", "configMap", "secret", "downwardAPI"],
    &keep! {
        name, persistentVolumeClaim { claimName }, ephemeral { volumeClaimTemplate: CLAIM },
        csi {}, hostPath {}, emptyDir { medium }, image { reference },
        awsElasticBlockStore, gcePersistentDisk, azureDisk, cinder, vsphereVolume, portworxVolume,
        iscsi { iqn, readOnly }, rbd { monitors, pool, image, readOnly },
    },
);
pub(super) const VOLUME: Keep = keep! {
    metadata: METADATA,
    spec {
        storageClassName, capacity, accessModes, volumeMode, volumeAttributesClassName, nodeAffinity,
        claimRef { namespace, name, uid }, csi { driver, volumeHandle }, local {}, hostPath {},
        awsElasticBlockStore, gcePersistentDisk, azureDisk, cinder, vsphereVolume, portworxVolume,
    },
    status { phase },
};
pub(super) const CLASS: Keep =
    keep! { metadata: METADATA, provisioner, volumeBindingMode, allowedTopologies };
pub(super) const CAPACITY: Keep = keep! { storageClassName, nodeTopology, capacity, maximumVolumeSize };
pub(super) const ATTACHMENT: Keep = keep! { spec { attacher, nodeName, source { persistentVolumeName } } };

/// Whether a claim leaves its class to admission.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Class {
    Given,
    Default,
}

/// Set for a default class. Of several, the newest wins.
pub(crate) type DefaultRank = Option<u32>;

#[derive(Clone)]
pub(crate) struct ClaimTemplate {
    pub(crate) request: ClaimRequest,
    pub(crate) class: Class,
}

pub(crate) struct AttachmentInfo {
    pub(crate) node: Text,
    pub(crate) driver: Text,
    pub(crate) volume: Option<Text>,
}

pub(super) fn pod_volumes(list: Value, context: &mut Context) -> Vec<(Text, Volume)> {
    let mut volumes = Vec::with_capacity(list.items().count());
    for volume in list.items() {
        let name = context.text(volume.get("name"));
        let mut add = |read| volumes.push((name.clone(), read));
        if let Some(claim) = volume.get("persistentVolumeClaim").if_set() {
            add(Volume::Known(PodVolume::Claim(claim.get("claimName").str().into())));
        } else if let Some(ephemeral) = volume.get("ephemeral").if_set() {
            add(Volume::Ephemeral(claim_template(ephemeral.get("volumeClaimTemplate"), context)));
        } else if let Some(directory) = volume.get("emptyDir").or(volume.get("hostPath")).if_set() {
            if directory.get("medium").str().is_empty() {
                add(Volume::Local);
            }
        } else {
            inline_disks(volume).into_iter().for_each(|disk| add(Volume::Known(PodVolume::Inline(disk))));
        }
    }
    volumes
}

fn inline_disks(volume: Value) -> Vec<InlineDisk> {
    let read_only = |source: Value| source.get("readOnly").is_true();
    let plain = |id: String, source| InlineDisk {
        id: id.into(),
        shareable: read_only(source),
        ..InlineDisk::default()
    };
    if let Some((field, driver, handle)) = migrated(volume) {
        let shareable = match field {
            "awsElasticBlockStore" => false,
            "gcePersistentDisk" => read_only(volume.get(field)),
            _ => true,
        };
        vec![InlineDisk { id: format!("{field}/{handle}").into(), shareable, driver: Some(driver), handle }]
    } else if let Some(iscsi) = volume.get("iscsi").if_set() {
        vec![plain(format!("iscsi/{}", iscsi.get("iqn").str()), iscsi)]
    } else {
        // Two uses of an image clash if they have a monitor in common.
        let rbd = volume.get("rbd");
        let (pool, image) =
            (rbd.get("pool").if_set().map_or("rbd".into(), Value::str), rbd.get("image").str());
        rbd.get("monitors")
            .items()
            .map(|monitor| plain(format!("rbd/{}/{pool}/{image}", monitor.str()), rbd))
            .collect()
    }
}

/// The field, the CSI driver and the handle of an in-tree disk.
fn migrated(source: Value) -> Option<(&'static str, Text, Text)> {
    let (field, id, driver) = MIGRATED.into_iter().find(|(field, ..)| source.get(field).is_set())?;
    let id = source.get(field).get(id).str();
    let handle = if id.starts_with("aws://") { id.rsplit('/').next().unwrap_or_default() } else { &id };
    Some((field, driver.into(), handle.into()))
}

fn access_modes(spec: Value) -> AccessModes {
    let listed: Vec<_> = spec.get("accessModes").items().map(Value::str).collect();
    let has = |mode| listed.iter().any(|listed| listed == mode);
    AccessModes {
        read_write_once: has("ReadWriteOnce"),
        read_only_many: has("ReadOnlyMany"),
        read_write_many: has("ReadWriteMany"),
        read_write_once_pod: has("ReadWriteOncePod"),
    }
}

fn class_name(object: Value) -> Value {
    object.path("metadata.annotations").label(BETA_CLASS).or(object.path("spec.storageClassName"))
}

pub(super) fn claim_template(claim: Value, context: &mut Context) -> ClaimTemplate {
    let (spec, class) = (claim.get("spec"), class_name(claim));
    let request = ClaimRequest {
        class: context.text(class),
        bytes: spec.path("resources.requests.storage").quantity().unwrap_or(0),
        modes: access_modes(spec),
        block: spec.get("volumeMode").str() == "Block",
        selector: context.selector(spec.get("selector")).unwrap_or_default(),
        attributes_class: context.text(spec.get("volumeAttributesClassName")),
    };
    ClaimTemplate { request, class: if class.is_set() { Class::Given } else { Class::Default } }
}

pub(super) fn claim(object: Value, context: &mut Context) -> Body {
    let (metadata, phase) = (object.get("metadata"), object.path("status.phase").str());
    let ClaimTemplate { request, class } = claim_template(object, context);

    let mut claim = Claim {
        uid: Context::own_text(metadata.get("uid")),
        request,
        volume_name: Context::own_text(object.path("spec.volumeName")),
        bind_completed: metadata.get("annotations").label(BIND_COMPLETED).is_set(),
        lost: phase == "Lost",
        terminating: metadata.get("deletionTimestamp").is_set(),
        selected_node: context.some_text(metadata.get("annotations").label(SELECTED_NODE)),
        owner_uid: context.controller_uid(metadata),
        ..Claim::default()
    };
    claim.is_new = claim.uid.is_none() && phase.is_empty() && !claim.bind_completed;
    let class = if claim.is_new { class } else { Class::Given };
    Body::Claim(Box::new((claim, class)))
}

pub(super) fn volume(object: Value, context: &mut Context) -> Body {
    let (metadata, spec) = (object.get("metadata"), object.get("spec"));
    let in_tree = migrated(spec).map(|(_, driver, handle)| (driver, handle));
    let csi = spec
        .get("csi")
        .if_set()
        .map(|csi| (context.text(csi.get("driver")), csi.get("volumeHandle").str().into()));
    let claim = spec.get("claimRef").if_set().map(|claim| {
        (
            context.text(claim.get("namespace")),
            claim.get("name").str().into(),
            Context::own_text(claim.get("uid")),
        )
    });
    Body::Volume(Box::new(PersistentVolume {
        labels: context.labels(metadata.get("labels")),
        class: context.text(class_name(object)),
        bytes: spec.path("capacity.storage").quantity().unwrap_or(0),
        modes: access_modes(spec),
        block: spec.get("volumeMode").str() == "Block",
        attributes_class: context.text(spec.get("volumeAttributesClassName")),
        node_affinity: context.node_selector(spec.path("nodeAffinity.required")),
        claim,
        // A manifest has no phase, and becomes available as soon as it is created.
        available: matches!(&*object.path("status.phase").str(), "Available" | ""),
        terminating: metadata.get("deletionTimestamp").is_set(),
        migrated: in_tree.is_some(),
        csi: csi.or(in_tree),
        node_local: spec.get("local").or(spec.get("hostPath")).is_set(),
        ..PersistentVolume::default()
    }))
}

pub(super) fn class(object: Value, context: &mut Context) -> Body {
    let metadata = object.get("metadata");
    let topology = |term: Value| {
        let test = |test: Value| {
            Requirement::new(context.text(test.get("key")), Operator::In, context.texts(test.get("values")))
        };
        let selector: Selector = term.get("matchLabelExpressions").items().map(test).collect();
        if selector.requirements.is_empty() { Selector::nothing() } else { selector }
    };
    let class = StorageClass {
        allowed_topologies: object.get("allowedTopologies").items().map(topology).collect(),
        provisioner: context.text(object.get("provisioner")),
        waits_for_first_consumer: object.get("volumeBindingMode").str() == "WaitForFirstConsumer",
        ..StorageClass::default()
    };
    let is_default = IS_DEFAULT.iter().any(|key| metadata.get("annotations").label(key).str() == "true");
    Body::StorageClass(
        Box::new(class),
        is_default.then(|| metadata.get("creationTimestamp").time().unwrap_or(u32::MAX)),
    )
}

pub(super) fn capacity(object: Value, context: &mut Context) -> Body {
    let largest = object.get("maximumVolumeSize").or(object.get("capacity")).quantity();
    Body::StorageCapacity(largest.map(|largest_volume| {
        Box::new(StorageCapacity {
            class: context.text(object.get("storageClassName")),
            nodes: context.selector_or_nothing(object.get("nodeTopology")),
            largest_volume,
        })
    }))
}

pub(super) fn driver(object: Value, _: &mut Context) -> Body {
    Body::CsiDriver {
        attaches: object.path("spec.attachRequired").boolean() != Some(false),
        publishes_capacity: object.path("spec.storageCapacity").is_true(),
        must_be_present: object.path("spec.preventPodSchedulingIfMissing").is_true(),
    }
}

pub(super) fn attach_limits(object: Value, context: &mut Context) -> Body {
    let limit = |driver: Value| (context.text(driver.get("name")), driver.path("allocatable.count").count());
    Body::AttachLimits(object.path("spec.drivers").items().map(limit).collect())
}

pub(super) fn attachment(object: Value, context: &mut Context) -> Body {
    Body::Attachment(Box::new(AttachmentInfo {
        node: context.text(object.path("spec.nodeName")),
        driver: context.text(object.path("spec.attacher")),
        volume: context.some_text(object.path("spec.source.persistentVolumeName")),
    }))
}
