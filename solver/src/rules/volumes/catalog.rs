//! Each pod's volumes, followed through claims to what they name. Nothing here changes.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::binding::{Shelves, Unbound};
use super::topology::{admits, in_zone};
use crate::model::{
    Claim, ClaimRequest, Cluster, InlineDisk, NodeId, PersistentVolume, Pod, PodId, PodVolume, Template,
    TemplateId, Text,
};
use crate::rules::reach::{NodeFinder, SHORT, shorter};

/// The CSI drivers that attach the volumes of in-tree provisioners.
const MIGRATED: [(&str, &str); 5] = [
    ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("kubernetes.io/portworx-volume", "pxd.portworx.com"),
];

/// A volume that takes one of a node's attachment slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Attachable<'a> {
    Handle(&'a str),
    /// The volume that a claim will get.
    OfClaim(usize),
    /// The volume that a pod will get, by its position in the pod.
    OfPod(PodId, usize),
}

#[derive(Default)]
pub(crate) struct Mounts<'a> {
    /// A claim that keeps the pod off every node.
    pub(crate) broken: Option<Text>,
    /// ReadWriteOncePod claims.
    pub(crate) exclusive: Vec<usize>,
    pub(crate) disks: Vec<&'a InlineDisk>,
    /// With their drivers; only for drivers that some node limits.
    attachables: Vec<(usize, Attachable<'a>)>,
    /// With whether their zone labels count, as they do unless the volume is ephemeral.
    bound: Vec<(&'a PersistentVolume, bool)>,
    /// Smallest first, as the scheduler binds them.
    pub(crate) unbound: Vec<Unbound<'a>>,
    pub(super) shortlist: Option<Vec<NodeId>>,
}

impl<'a> Mounts<'a> {
    pub(crate) fn attachables(&self, pod: PodId) -> impl Iterator<Item = (usize, Attachable<'a>)> + Clone {
        self.attachables.iter().map(move |&(driver, volume)| match volume {
            Attachable::OfPod(_, at) => (driver, Attachable::OfPod(pod, at)),
            _ => (driver, volume),
        })
    }

    /// A bound volume that the node cannot reach.
    pub(crate) fn out_of_reach(&self, cluster: &Cluster, node: NodeId) -> Option<&'a Text> {
        let node = &cluster[node];
        let reached = |volume, zoned: bool| admits(volume, node) && (!zoned || in_zone(volume, node));
        self.bound.iter().find(|&&(volume, zoned)| !reached(volume, zoned)).map(|(volume, _)| &volume.name)
    }
}

pub(crate) struct Catalog<'a> {
    cluster: &'a Cluster,
    by_template: FxHashMap<TemplateId, Mounts<'a>>,
    /// For pods whose claims are named after them.
    by_pod: FxHashMap<PodId, Mounts<'a>>,
    pub(super) drivers: IndexSet<&'a str, FxBuildHasher>,
    /// By node and driver.
    pub(crate) limits: FxHashMap<(NodeId, usize), u32>,
    /// What VolumeAttachments hold.
    pub(crate) attachments: Vec<(NodeId, usize, Attachable<'a>)>,
    pub(crate) shelves: Shelves<'a>,
}

struct Names<'a> {
    claims: FxHashMap<(&'a str, &'a str), usize>,
    volumes: FxHashMap<&'a str, &'a PersistentVolume>,
    finder: NodeFinder<'a>,
}

impl<'a> Catalog<'a> {
    /// `None` if no pod has a volume.
    pub(crate) fn new(cluster: &'a Cluster) -> Option<Self> {
        cluster.templates.iter().find(|template| !template.spec.volumes.is_empty())?;
        let storage = &cluster.storage;
        let claims = storage.claims.iter().enumerate();
        let mut names = Names {
            claims: claims.map(|(at, claim)| ((&*claim.namespace, &*claim.name), at)).collect(),
            volumes: storage.volumes.iter().map(|volume| (&*volume.name, volume)).collect(),
            finder: NodeFinder::new(cluster),
        };
        let mut drivers = IndexSet::default();
        let limits = (storage.attach_limits.iter())
            .map(|(node, driver, limit)| ((*node, drivers.insert_full(&**driver).0), *limit))
            .collect();
        let attachments = storage.attachments.iter().filter_map(|it| {
            let volume = names.volumes.get(&*it.volume_name).filter(|volume| !volume.migrated)?;
            Some((it.node, drivers.get_index_of(&*it.driver)?, Attachable::Handle(&volume.csi.as_ref()?.1)))
        });
        let mut catalog = Self {
            cluster,
            by_template: FxHashMap::default(),
            by_pod: FxHashMap::default(),
            attachments: attachments.collect(),
            drivers,
            limits,
            shelves: Shelves::new(cluster, &mut names.finder),
        };
        for (at, pod) in cluster.pods.iter().enumerate() {
            let id = cluster[pod.shape].template;
            let volumes = &cluster[id].spec.volumes;
            if volumes.iter().any(|volume| matches!(volume, PodVolume::Ephemeral(_))) {
                catalog.by_pod.insert(PodId::new(at), catalog.resolve(pod, &cluster[id], &mut names));
            } else if !volumes.is_empty() && !catalog.by_template.contains_key(&id) {
                catalog.by_template.insert(id, catalog.resolve(pod, &cluster[id], &mut names));
            }
        }
        Some(catalog)
    }

    #[inline]
    pub(crate) fn mounts(&self, pod: PodId) -> Option<&Mounts<'a>> {
        self.by_template.get(&self.cluster.shape_of(pod).template).or_else(|| self.by_pod.get(&pod))
    }

    fn resolve(&self, pod: &Pod, template: &'a Template, names: &mut Names<'a>) -> Mounts<'a> {
        let mut mounts = Mounts::default();
        for (position, volume) in template.spec.volumes.iter().enumerate() {
            let (name, ephemeral): (Text, _) = match volume {
                PodVolume::Claim(name) => (name.clone(), false),
                PodVolume::Ephemeral(name) => (format!("{}-{name}", pod.name).into(), true),
                PodVolume::NewClaim(request) => {
                    self.add_new_claim(&mut mounts, request, position);
                    continue;
                }
                PodVolume::Inline(disk) => {
                    mounts.disks.push(disk);
                    self.attach(&mut mounts, disk.driver.as_deref(), Attachable::Handle(&disk.handle));
                    continue;
                }
            };
            let usable = names.claims.get(&(&*template.namespace, &*name)).copied().is_some_and(|at| {
                let claim = &self.cluster.storage.claims[at];
                self.add_claim(&mut mounts, at, claim, ephemeral, names)
                    && !(claim.lost || claim.terminating)
                    && (!ephemeral || (claim.owner_uid.is_some() && claim.owner_uid == pod.uid))
            });
            if !usable {
                mounts.broken.get_or_insert(name);
            }
        }
        mounts.unbound.sort_by_key(|unbound| unbound.request.bytes);
        for unbound in &mounts.unbound {
            mounts.shortlist = shorter(mounts.shortlist, self.shelves.shortlist(unbound, &mut names.finder));
        }
        mounts
    }

    /// Returns whether the claim is bound, or waits for its pod to be placed.
    fn add_claim(
        &self,
        mounts: &mut Mounts<'a>,
        at: usize,
        claim: &'a Claim,
        ephemeral: bool,
        names: &mut Names<'a>,
    ) -> bool {
        if claim.request.modes.read_write_once_pod && !ephemeral && !mounts.exclusive.contains(&at) {
            mounts.exclusive.push(at);
        }
        let Some(&volume) = claim.volume_name.as_ref().and_then(|name| names.volumes.get(&**name)) else {
            self.attach(mounts, self.driver_of(&claim.request), Attachable::OfClaim(at));
            let unbound =
                self.shelves.unbound(&claim.request, Some(at)).filter(|_| claim.volume_name.is_none());
            let Some(unbound) = unbound else { return false };
            // The scheduler looks for a volume for each mention of a claim.
            mounts.unbound.push(unbound);
            return true;
        };
        if let Some((driver, handle)) = &volume.csi {
            self.attach(mounts, Some(driver), Attachable::Handle(handle));
        }
        mounts.bound.push((volume, !ephemeral));
        let near =
            volume.node_affinity.as_ref().and_then(|nodes| names.finder.candidates(nodes, false, SHORT));
        mounts.shortlist = shorter(mounts.shortlist.take(), near);
        claim.bind_completed
    }

    fn add_new_claim(&self, mounts: &mut Mounts<'a>, request: &'a ClaimRequest, position: usize) {
        self.attach(mounts, self.driver_of(request), Attachable::OfPod(PodId::default(), position));
        match self.shelves.unbound(request, None) {
            Some(unbound) => mounts.unbound.push(unbound),
            // The volume is made before the pod is placed, in a place that no plan chooses.
            None if !self.shelves.provisions_everywhere(&request.class) => {
                mounts.broken.get_or_insert_with(|| request.class.clone());
            }
            None => {}
        }
    }

    fn driver_of(&self, request: &ClaimRequest) -> Option<&'a str> {
        let provisioner = &*self.shelves.class(&request.class)?.provisioner;
        Some(MIGRATED.iter().find(|(old, _)| *old == provisioner).map_or(provisioner, |(_, new)| new))
    }

    fn attach(&self, mounts: &mut Mounts<'a>, driver: Option<&str>, volume: Attachable<'a>) {
        let entry =
            driver.and_then(|driver| self.drivers.get_index_of(driver)).map(|driver| (driver, volume));
        mounts.attachables.extend(entry.filter(|entry| !mounts.attachables.contains(entry)));
    }
}
