//! Free local volumes as dimensions.
//!
//! Where the volumes of a class differ only in size and node, each claim takes the smallest that
//! holds it. Then claims find volumes, in any order, just if for each size no more of them need at
//! least that size than the node has such volumes.

use rustc_hash::FxHashSet;

use super::binding::{Class, Unbound, suits_but_for_size};
use super::catalog::Catalog;
use super::users::Users;
use crate::Rule;
use crate::forms::Forms;
use crate::model::{PodId, TemplateId, Text};

/// With more sizes than this, dimensions would slow every other pod down more than a check slows these.
const MOST_SIZES: usize = 8;

/// By class: the sizes that tell its claims apart, in ascending order, each with its dimension.
/// `None` for a class that is not counted.
pub(super) struct LocalVolumes(Vec<Option<Vec<(u64, usize)>>>);

impl LocalVolumes {
    pub(super) fn new(forms: &mut Forms, catalog: &Catalog, users: &Users) -> Self {
        let (cluster, provisioning) = (forms.cluster, &catalog.provisioning);
        let is_local = |kind: &u32| provisioning.sites.only_node(*kind).is_some();
        let mut requests: Vec<Option<FxHashSet<u32>>> = (provisioning.classes.values())
            .map(|it| !it.has_provisioner() && !it.kinds.is_empty() && it.kinds.iter().all(is_local))
            .map(|is_local| is_local.then(FxHashSet::default))
            .collect();
        let has_any = requests.iter().any(Option::is_some);
        for pod in (0..cluster.pods.len()).map(PodId::new).filter(|_| has_any) {
            for unbound in catalog.mounts(cluster, pod).into_iter().flat_map(|mounts| mounts.unbound()) {
                let is_own = cluster[pod].node.is_none()
                    && catalog.of_template(cluster.shape_of(pod).template).is_some()
                    && !unbound.claim().is_some_and(|claim| users.share_claim(claim));
                match &mut requests[unbound.class as usize] {
                    _ if !unbound.picks_a_volume() => {}
                    Some(known) if is_own => drop(known.insert(unbound.request)),
                    class => *class = None,
                }
            }
        }
        let count = |(requests, (name, class)): (Option<FxHashSet<u32>>, (&Text, &Class))| {
            let requests: Vec<_> =
                requests?.into_iter().map(|at| &provisioning.requests[at as usize]).collect();
            let volumes = || class.kinds.iter().map(|&kind| provisioning.sample(cluster, kind));
            let mut sizes: Vec<u64> = volumes().map(|volume| volume.bytes).collect();
            sizes.sort_unstable();
            let rounded_up = |bytes| sizes.get(sizes.partition_point(|&size| size < bytes)).copied();
            let mut steps: Vec<u64> =
                requests.iter().map(|it| rounded_up(it.bytes).unwrap_or(u64::MAX)).collect();
            steps.sort_unstable();
            steps.dedup();
            let suits_all = |volume| requests.iter().all(|request| suits_but_for_size(volume, request));
            (steps.len() <= MOST_SIZES && volumes().all(suits_all)).then_some(())?;
            let dimension = |least: u64| {
                let mut free = vec![0; cluster.nodes.len()];
                for (&kind, _) in
                    class.kinds.iter().zip(volumes()).filter(|(_, volume)| volume.bytes >= least)
                {
                    if let Some(node) = provisioning.sites.only_node(kind) {
                        free[node.index()] += i64::from(provisioning.kinds[kind as usize].count);
                    }
                }
                (least, forms.dimension(Rule::VolumeBinding, name, free))
            };
            Some(steps.into_iter().map(dimension).collect())
        };
        Self(requests.into_iter().zip(&provisioning.classes).map(count).collect())
    }

    /// Whether dimensions say all about the claim.
    pub(super) fn serve(&self, unbound: &Unbound) -> bool {
        unbound.picks_a_volume() && self.0[unbound.class as usize].is_some()
    }

    /// Returns whether they [serve](Self::serve) the claim.
    pub(super) fn compile(
        &self,
        forms: &mut Forms,
        template: TemplateId,
        catalog: &Catalog,
        unbound: &Unbound,
    ) -> bool {
        let bytes = catalog.provisioning.request(unbound).bytes;
        for &(size, dim) in self.0[unbound.class as usize].iter().flatten().filter(|_| self.serve(unbound)) {
            forms.take(template, dim, 1);
            if size >= bytes {
                break;
            }
        }
        self.serve(unbound)
    }
}
