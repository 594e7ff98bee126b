//! Whether a cluster's ids all point at something.

use crate::error::Error;
use crate::model::{Cluster, Gang, Node, NodeId, Pod, Shape, ShapeId};

impl Cluster {
    /// Checks that every id points at something, so that the solver may index freely.
    pub fn validate(&self) -> Result<(), Error> {
        self.validate_tables()?;
        if self.pods.iter().all(|pod| self.is_sound(pod)) { Ok(()) } else { Err(Self::UNSOUND_POD) }
    }

    pub(crate) const UNSOUND_POD: Error =
        Error::Inconsistent("a pod names a shape, node or card that does not exist");

    #[inline]
    pub(crate) fn is_sound(&self, pod: &Pod) -> bool {
        let holds_real_cards = |node: &Node| {
            let held = pod.details.as_ref().map_or(&[][..], |details| &details.cards);
            held.iter().all(|held| (held.card as usize) < node.cards.len())
        };
        let nominated = pod.details.as_ref().and_then(|details| details.nominated);
        pod.shape.index() < self.shapes.len()
            && nominated.is_none_or(|node| node.index() < self.nodes.len())
            && pod.node.is_none_or(|node| self.nodes.get(node.index()).is_some_and(holds_real_cards))
    }

    /// Checks everything but the pods.
    pub(crate) fn validate_tables(&self) -> Result<(), Error> {
        let check = |sound: bool, what| if sound { Ok(()) } else { Err(Error::Inconsistent(what)) };
        let has_node = |node: NodeId| node.index() < self.nodes.len();
        let has_shape = |shape: ShapeId| shape.index() < self.shapes.len();
        let sound_shape = |shape: &Shape| {
            shape.template.index() < self.templates.len()
                && shape.charges.iter().all(|charge| (charge.quota as usize) < self.quotas.len())
        };
        check(self.shapes.iter().all(sound_shape), "a shape names a template or quota that does not exist")?;
        let mut quotas = (0..).zip(&self.quotas);
        check(quotas.all(|(at, quota)| quota.parent < Some(at)), "a quota comes before its parent")?;
        let mut flavors = self.flavors.iter().flat_map(|flavors| &flavors.shapes);
        check(flavors.all(|&(shape, _)| has_shape(shape)), "a flavor names a shape that does not exist")?;
        let has_role = |gang: &Gang, role: u32| (role as usize) < gang.roles.len();
        let members_sound = self.templates.iter().filter_map(|template| template.gang).all(|member| {
            let gang = self.gangs.get(member.gang as usize);
            gang.is_some_and(|gang| member.role.is_none_or(|role| has_role(gang, role)))
        });
        let topology_sound = self.gangs.iter().all(|gang| {
            let mut rules = gang.topology.iter();
            rules
                .all(|rule| rule.slice_size != Some(0) && rule.roles.iter().all(|&role| has_role(gang, role)))
        });
        check(members_sound && topology_sound, "a gang, role or slice is named that does not exist")?;
        check(self.daemons.iter().copied().all(has_shape), "a DaemonSet names a shape that does not exist")?;
        let mut counters = self.devices.devices.iter().flat_map(|device| {
            let shares =
                device.capacity.iter().filter_map(|capacity| Some(capacity.shares.as_ref()?.counter));
            device.consumes.iter().map(|&(counter, _)| counter).chain(shares)
        });
        let has_counter = |counter: u32| (counter as usize) < self.devices.counters.len();
        check(counters.all(has_counter), "a device names a counter that does not exist")?;
        let limits = self.storage.attach_limits.iter().map(|limit| limit.0);
        let mut attached = limits.chain(self.storage.attachments.iter().map(|attachment| attachment.node));
        check(attached.all(has_node), "a volume attachment or limit names a node that does not exist")
    }
}
