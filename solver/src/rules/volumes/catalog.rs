//! Each pod's volumes, followed through claims to what they name. Nothing here changes.

use std::ops::Range;

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::binding::{Provisioning, Reserved, Unbound};
use super::topology::{admits, in_zone};
use crate::model::{Claim, ClaimRequest, Cluster, NodeId, Pod, PodId, PodVolume, Template, TemplateId, Text};
use crate::rules::reach::NodeFinder;
use crate::tables::interner::Interner;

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
pub(crate) enum Attachable {
    /// By the number of its handle.
    Handle(u32),
    /// The volume that a claim will get.
    OfClaim(u32),
    /// The volume that a pod will get, by its position in the pod.
    OfPod(PodId, u32),
}

/// An in-tree disk that a pod names itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Disk {
    pub(crate) id: u32,
    pub(crate) shareable: bool,
}

/// One way in which a pod's volumes bear on its place.
#[derive(Clone)]
enum Mount {
    /// A claim that keeps the pod off every node.
    Broken(Text),
    /// A ReadWriteOncePod claim.
    Exclusive(u32),
    /// A claim whose volume attaches to one node at a time.
    OnOneNode(u32),
    Disk(Disk),
    /// With its driver; only for drivers that some node limits.
    Attached(u32, Attachable),
    /// With whether its zone labels count, as they do unless the volume is ephemeral.
    Bound(u32, bool),
    Unbound(Unbound),
}

#[derive(Clone, Copy)]
pub(crate) struct Mounts<'a> {
    pod: PodId,
    list: &'a [Mount],
}

/// Picks the mounts of one sort.
macro_rules! those {
    ($mounts:ident, $sort:pat => $value:expr) => {
        $mounts.list.iter().filter_map(move |mount| if let $sort = *mount { Some($value) } else { None })
    };
}

impl<'a> Mounts<'a> {
    pub(crate) fn broken(self) -> Option<&'a Text> {
        those!(self, Mount::Broken(ref name) => name).next()
    }

    pub(crate) fn exclusive(self) -> impl Iterator<Item = usize> {
        those!(self, Mount::Exclusive(claim) => claim as usize)
    }

    pub(crate) fn on_one_node(self) -> impl Iterator<Item = usize> {
        those!(self, Mount::OnOneNode(claim) => claim as usize)
    }

    pub(crate) fn disks(self) -> impl Iterator<Item = Disk> {
        those!(self, Mount::Disk(disk) => disk)
    }

    /// With their drivers.
    pub(crate) fn attachables(self) -> impl Iterator<Item = (usize, Attachable)> + Clone {
        those!(self, Mount::Attached(driver, volume) => match volume {
            Attachable::OfPod(_, at) => (driver as usize, Attachable::OfPod(self.pod, at)),
            _ => (driver as usize, volume),
        })
    }

    /// Positions in the cluster's volumes, with whether their zone labels count.
    pub(super) fn bound(self) -> impl Iterator<Item = (usize, bool)> {
        those!(self, Mount::Bound(volume, is_zoned) => (volume as usize, is_zoned))
    }

    /// Smallest first, as the scheduler binds them.
    pub(crate) fn unbound(self) -> impl Iterator<Item = Unbound> + Clone {
        those!(self, Mount::Unbound(unbound) => unbound)
    }

    /// A bound volume that the node cannot reach.
    pub(crate) fn out_of_reach(self, cluster: &Cluster, node: NodeId) -> Option<&Text> {
        let mut bound = self.bound().map(|(at, is_zoned)| (&cluster.storage.volumes[at], is_zoned));
        let node = &cluster[node];
        let lost =
            bound.find(|&(volume, is_zoned)| !admits(volume, node) || (is_zoned && !in_zone(volume, node)));
        lost.map(|(volume, _)| &volume.name)
    }
}

pub(crate) struct Catalog {
    mounts: Vec<Mount>,
    /// Empty for a template whose claims are named after its pods.
    by_template: Vec<Range<u32>>,
    by_pod: FxHashMap<PodId, Range<u32>>,
    pub(super) drivers: IndexSet<Text, FxBuildHasher>,
    /// By node and driver.
    pub(crate) limits: FxHashMap<(NodeId, usize), u32>,
    /// What VolumeAttachments hold.
    pub(crate) attachments: Vec<(NodeId, usize, Attachable)>,
    /// How many handles have a number.
    pub(super) handles: usize,
    pub(crate) provisioning: Provisioning,
}

impl Catalog {
    /// `None` if no pod has a volume.
    pub(crate) fn new(cluster: &Cluster) -> Option<Self> {
        cluster.templates.iter().find(|template| !template.spec.volumes.is_empty())?;
        let storage = &cluster.storage;
        let mut drivers = IndexSet::default();
        let limits = (storage.attach_limits.iter())
            .map(|(node, driver, limit)| ((*node, drivers.insert_full(driver.clone()).0), *limit))
            .collect();
        let claims = || {
            let named = storage.claims.iter().map(|claim| (&*claim.namespace, &*claim.name));
            named.zip(0..).collect()
        };
        let volumes = || {
            let volumes: FxHashMap<&str, u32> = storage.volumes.iter().map(|it| &*it.name).zip(0..).collect();
            (volumes, Provisioning::new(cluster, &mut NodeFinder::new(cluster)))
        };
        let (claims, (volumes, provisioning)) = rayon::join(claims, volumes);
        let (mounts, by_pod, attachments) = Default::default();
        let by_template = vec![0..0; cluster.templates.len()];
        let catalog =
            Self { mounts, by_template, by_pod, drivers, limits, attachments, handles: 0, provisioning };
        let (handles, disks, reserved) = Default::default();
        Some(Resolver { cluster, catalog, claims, volumes, reserved, handles, disks, first: 0 }.resolve_all())
    }

    #[inline]
    pub(crate) fn mounts(&self, cluster: &Cluster, pod: PodId) -> Option<Mounts<'_>> {
        let range =
            self.by_pod.get(&pod).unwrap_or(&self.by_template[cluster.shape_of(pod).template.index()]);
        self.within(range, pod)
    }

    /// What all pods of the template mount; `None` if that is nothing, or differs from pod to pod.
    pub(super) fn of_template(&self, template: TemplateId) -> Option<Mounts<'_>> {
        self.within(&self.by_template[template.index()], PodId::default())
    }

    pub(super) fn pods_with_own_claims(&self) -> impl Iterator<Item = PodId> {
        self.by_pod.keys().copied()
    }

    fn within(&self, range: &Range<u32>, pod: PodId) -> Option<Mounts<'_>> {
        (!range.is_empty())
            .then(|| Mounts { pod, list: &self.mounts[range.start as usize..range.end as usize] })
    }
}

pub(super) fn has_claims_by_pod(template: &Template) -> bool {
    template.spec.volumes.iter().any(|volume| matches!(volume, PodVolume::Ephemeral(_)))
}

struct Resolver<'a> {
    cluster: &'a Cluster,
    catalog: Catalog,
    claims: FxHashMap<(&'a str, &'a str), u32>,
    volumes: FxHashMap<&'a str, u32>,
    reserved: Reserved<'a>,
    handles: Interner<&'a str>,
    disks: Interner<&'a str>,
    /// Where the mounts of the pod in hand start.
    first: usize,
}

impl<'a> Resolver<'a> {
    fn resolve_all(mut self) -> Catalog {
        let (cluster, storage) = (self.cluster, &self.cluster.storage);
        let mut is_bound = vec![false; storage.volumes.len()];
        let volume_of: Vec<Option<u32>> = storage
            .claims
            .par_iter()
            .with_min_len(1024)
            .map(|claim| self.volumes.get(&**claim.volume_name.as_ref()?).copied())
            .collect();
        for (claim, volume) in storage.claims.iter().zip(&volume_of) {
            if let Some(at) = volume.map(|at| at as usize) {
                let names_it = |it: &(Text, Text, _)| it.0 == claim.namespace && it.1 == claim.name;
                is_bound[at] |= storage.volumes[at].claim.as_ref().is_some_and(names_it);
            }
        }
        for (volume, at) in
            storage.volumes.iter().zip(0..).filter(|it| !it.0.terminating && !is_bound[it.1 as usize])
        {
            if let Some((namespace, name, _)) = &volume.claim {
                self.reserved.entry((namespace, name)).or_default().push(at);
            }
        }
        let attachments = storage.attachments.iter().filter_map(|it| {
            let volume = Some(&storage.volumes[*self.volumes.get(&*it.volume_name)? as usize])
                .filter(|it| !it.migrated)?;
            let handle = Attachable::Handle(self.handles.intern(&volume.csi.as_ref()?.1));
            Some((it.node, self.catalog.drivers.get_index_of(&*it.driver)?, handle))
        });
        self.catalog.attachments = attachments.collect();
        // These lookups miss the cache, and unlike the rest they can share threads.
        let first_claim = |template: &Template| {
            let (namespace, name) = template.claims().next()?;
            self.claims.get(&(&**namespace, &**name)).copied()
        };
        let first_claims: Vec<_> = cluster.templates.par_iter().with_min_len(1024).map(first_claim).collect();
        for (at, pod) in cluster.pods.iter().enumerate() {
            let id = cluster[pod.shape].template;
            if cluster[id].spec.volumes.is_empty() || !self.catalog.by_template[id.index()].is_empty() {
                continue;
            }
            let range = self.resolve(pod, &cluster[id], first_claims[id.index()], &volume_of);
            if has_claims_by_pod(&cluster[id]) {
                self.catalog.by_pod.insert(PodId::new(at), range);
            } else {
                self.catalog.by_template[id.index()] = range;
            }
        }
        Catalog { handles: self.handles.len(), ..self.catalog }
    }

    fn resolve(
        &mut self,
        pod: &Pod,
        template: &'a Template,
        mut first_claim: Option<u32>,
        volume_of: &[Option<u32>],
    ) -> Range<u32> {
        self.first = self.catalog.mounts.len();
        for (volume, position) in template.spec.volumes.iter().zip(0..) {
            let own_name: Text;
            let (name, is_ephemeral) = match volume {
                PodVolume::Claim(name) => (name, false),
                PodVolume::Ephemeral(name) => {
                    own_name = format!("{}-{name}", pod.name).into();
                    (&own_name, true)
                }
                PodVolume::NewClaim(request) => {
                    self.add_new_claim(request, position);
                    continue;
                }
                PodVolume::Inline(disk) => {
                    let (id, handle) = (self.disks.intern(&disk.id), self.handles.intern(&disk.handle));
                    self.catalog.mounts.push(Mount::Disk(Disk { id, shareable: disk.shareable }));
                    self.attach(self.driver(disk.driver.as_deref()), Attachable::Handle(handle));
                    continue;
                }
            };
            let claims: &FxHashMap<(&str, &str), u32> = &self.claims;
            let found = first_claim.take_if(|_| !is_ephemeral);
            let is_usable =
                found.or_else(|| claims.get(&(&*template.namespace, &**name)).copied()).is_some_and(|at| {
                    let claim = &self.cluster.storage.claims[at as usize];
                    (self.add_claim(at, claim, volume_of[at as usize], is_ephemeral)
                        || (pod.uid.is_none() && self.binds_when_created(claim, volume_of[at as usize])))
                        && !(claim.lost || claim.terminating)
                        && (!is_ephemeral || (claim.owner_uid.is_some() && claim.owner_uid == pod.uid))
                });
            self.catalog.mounts.extend((!is_usable).then(|| Mount::Broken(name.clone())));
        }
        let Catalog { mounts, provisioning, .. } = &mut self.catalog;
        mounts[self.first..].sort_by_key(|mount| match mount {
            Mount::Unbound(unbound) => Some(provisioning.request(unbound).bytes),
            _ => None,
        });
        self.first as u32..mounts.len() as u32
    }

    /// Returns whether the claim is bound, or waits for its pod to be placed.
    fn add_claim(&mut self, at: u32, claim: &'a Claim, volume: Option<u32>, is_ephemeral: bool) -> bool {
        let storage = &self.cluster.storage;
        let is_listed = || self.own().exclusive().any(|claim| claim == at as usize);
        if claim.request.modes.read_write_once_pod && !is_ephemeral && !is_listed() {
            self.catalog.mounts.push(Mount::Exclusive(at));
        }
        if claim.attaches_once && !is_ephemeral && self.own().on_one_node().all(|own| own != at as usize) {
            self.catalog.mounts.push(Mount::OnOneNode(at));
        }
        let Some(volume) = volume else {
            self.attach(self.driver_of(&claim.request), Attachable::OfClaim(at));
            let unbound =
                self.catalog.provisioning.unbound(storage, &self.reserved, &claim.request, Some(at));
            let unbound = unbound.filter(|_| claim.volume_name.is_none());
            // The scheduler looks for a volume for each mention of a claim.
            self.catalog.mounts.extend(unbound.map(Mount::Unbound));
            return unbound.is_some();
        };
        if let Some((driver, handle)) = &storage.volumes[volume as usize].csi
            && let driver @ Some(_) = self.driver(Some(driver))
        {
            let handle = self.handles.intern(handle);
            self.attach(driver, Attachable::Handle(handle));
        }
        self.catalog.mounts.push(Mount::Bound(volume, !is_ephemeral));
        claim.bind_completed
    }

    /// Whether a claim that comes with its pod has a volume by the time that the pod needs a node.
    fn binds_when_created(&self, claim: &Claim, volume: Option<u32>) -> bool {
        claim.is_new
            && match volume {
                Some(at) => self.cluster.storage.volumes[at as usize].available,
                None => {
                    claim.volume_name.is_none()
                        && self.catalog.provisioning.provisions_everywhere(&claim.request.class)
                }
            }
    }

    fn add_new_claim(&mut self, request: &ClaimRequest, position: u32) {
        self.attach(self.driver_of(request), Attachable::OfPod(PodId::default(), position));
        let Catalog { mounts, provisioning, .. } = &mut self.catalog;
        match provisioning.unbound(&self.cluster.storage, &self.reserved, request, None) {
            Some(unbound) => mounts.push(Mount::Unbound(unbound)),
            // The volume is made before the pod is placed, in a place that no plan chooses.
            None if !provisioning.provisions_everywhere(&request.class) => {
                mounts.push(Mount::Broken(request.class.clone()));
            }
            None => {}
        }
    }

    fn driver_of(&self, request: &ClaimRequest) -> Option<usize> {
        let provisioner = &*self.catalog.provisioning.classes.get(&*request.class)?.class.provisioner;
        self.driver(Some(
            MIGRATED.iter().find(|(old, _)| *old == provisioner).map_or(provisioner, |(_, new)| new),
        ))
    }

    fn driver(&self, name: Option<&str>) -> Option<usize> {
        self.catalog.drivers.get_index_of(name?)
    }

    fn attach(&mut self, driver: Option<usize>, volume: Attachable) {
        let is_new = |&driver: &usize| self.own().attachables().all(|known| known != (driver, volume));
        let mount = driver.filter(is_new).map(|driver| Mount::Attached(driver as u32, volume));
        self.catalog.mounts.extend(mount);
    }

    fn own(&self) -> Mounts<'_> {
        Mounts { pod: PodId::default(), list: &self.catalog.mounts[self.first..] }
    }
}
