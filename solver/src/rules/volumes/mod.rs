//! The VolumeRestrictions, NodeVolumeLimits, VolumeZone and VolumeBinding filters.
//!
//! A volume that one pod has to itself is a node set and an attach slot, and free local volumes are
//! dimensions. Only what pods share, and real choices among volumes, need a check.

mod attachment;
mod binding;
mod catalog;
mod local;
mod shared;
mod topology;
mod users;

use rustc_hash::FxHashMap;

use self::binding::{Unbound, nodes_admitting};
pub(crate) use self::catalog::{Attachable, Catalog, Disk};
use self::catalog::{Mounts, has_claims_by_pod};
use self::local::LocalVolumes;
use self::shared::{Shared, Sorting};
use self::topology::{in_zone, zone_labels};
use self::users::Users;
use super::reach::NodeFinder;
use crate::Rule;
use crate::forms::{Forms, Order};
use crate::model::{NodeId, NodeSelector, TemplateId, Text};
use crate::tables::masks::MaskId;
use crate::tables::node_set::NodeSet;

pub(super) fn compile(forms: &mut Forms) {
    let cluster = forms.cluster;
    let Some(catalog) = Catalog::new(cluster) else { return };
    if forms.scope.guards.enabled {
        attachment::compile(forms, &catalog);
    }
    let users = Users::new(cluster, &catalog, forms.scope.moves_pods);
    let local = LocalVolumes::new(forms, &catalog, &users);
    let sorting = Sorting { catalog, users, local };
    let check = Shared::new(forms, sorting);
    let mut compiler = Compiler {
        check: &check,
        finder: NodeFinder::new(cluster),
        reached: FxHashMap::default(),
        provided: FxHashMap::default(),
        order: Order::None,
    };
    let mut asked = Vec::new();
    for (id, template) in forms.present().filter(|(_, template)| !template.spec.volumes.is_empty()) {
        let needs_check = match check.sorting.catalog.of_template(id) {
            Some(mounts) => compiler.compile(forms, id, mounts),
            None => has_claims_by_pod(template),
        };
        asked.extend((needs_check && forms.is_placed(id)).then_some((id, id.index() as u32)));
    }
    let order = compiler.order;
    forms.ask(Box::new(check.with_order(cluster, order)), asked);
}

/// All that decides which nodes reach a bound volume.
type Place<'a> = (&'a Option<NodeSelector>, [Option<&'a Text>; 4]);

struct Compiler<'a, 'c> {
    check: &'c Shared,
    finder: NodeFinder<'a>,
    reached: FxHashMap<Place<'a>, MaskId>,
    /// By request, and by claim for one that is tied to a node or volume.
    provided: FxHashMap<(u32, Option<usize>), MaskId>,
    order: Order,
}

impl<'a> Compiler<'a, '_> {
    /// Returns whether the forms leave something to check.
    fn compile(&mut self, forms: &mut Forms<'a>, id: TemplateId, mounts: Mounts) -> bool {
        let Sorting { catalog, users, local } = &*self.check.sorting;
        let mut needs_check =
            mounts.disks().next().is_some() || mounts.exclusive().any(|it| users.share_claim(it));
        for (driver, volume) in mounts.attachables() {
            match users.share_slot(volume) {
                true => needs_check = true,
                false => forms.take(id, self.check.slot_dims[driver], 1),
            }
        }
        if !forms.is_placed(id) {
            return false;
        }
        if mounts.broken().is_some() {
            forms.veto(id, Rule::VolumeClaim);
        }
        for (volume, is_zoned) in mounts.bound() {
            let nodes = self.nodes_reaching(forms, volume, is_zoned);
            forms.allow(id, Rule::VolumeAffinity, nodes);
        }
        for unbound in mounts.unbound() {
            if local.compile(forms, id, catalog, &unbound) {
                continue;
            }
            let is_shared = unbound.claim().is_some_and(|claim| users.share_claim(claim));
            if is_shared || self.check.sorting.depends_on_stock(&unbound) {
                self.order = self.order.max(catalog.provisioning.order(&unbound, is_shared));
                needs_check = true;
            } else {
                let nodes = self.nodes_providing(forms, &unbound);
                forms.allow(id, Rule::VolumeBinding, nodes);
            }
        }
        needs_check
    }

    fn nodes_reaching(&mut self, forms: &mut Forms<'a>, volume: usize, is_zoned: bool) -> MaskId {
        let (cluster, volume) = (forms.cluster, &forms.cluster.storage.volumes[volume]);
        let zones = if is_zoned { zone_labels(volume) } else { [None; 4] };
        *self.reached.entry((&volume.node_affinity, zones)).or_insert_with(|| {
            let nodes = nodes_admitting(cluster, volume, &mut self.finder).into_iter();
            let nodes = nodes.filter(|&node| !is_zoned || in_zone(volume, &cluster[node]));
            forms.masks.add(NodeSet::of(cluster.nodes.len(), nodes.map(NodeId::index)))
        })
    }

    fn nodes_providing(&mut self, forms: &mut Forms<'a>, unbound: &Unbound) -> MaskId {
        let (cluster, provisioning) = (forms.cluster, &self.check.sorting.catalog.provisioning);
        let provides = |node: usize| provisioning.needs_no_free_volume(cluster, unbound, NodeId::new(node));
        let tie = unbound.claim().filter(|_| !unbound.picks_a_volume());
        *self.provided.entry((unbound.request, tie)).or_insert_with(|| {
            let set = match tie.and_then(|claim| cluster.storage.claims[claim].selected_node.as_ref()) {
                Some(name) => {
                    NodeSet::of(cluster.nodes.len(), forms.masks.index.named(name).filter(|&at| provides(at)))
                }
                None => NodeSet::of(cluster.nodes.len(), (0..cluster.nodes.len()).filter(|&at| provides(at))),
            };
            forms.masks.add(set)
        })
    }
}
