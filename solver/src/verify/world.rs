//! The cluster as a plan changes it, and whether a node takes a pod.

use rustc_hash::FxHashMap;

use super::cards::Cards;
use super::devices::Devices;
use super::disk::Disks;
use super::peers::Peers;
use super::quotas::Quotas;
use super::room::Room;
use super::volumes::{Volumes, remove_one};
use super::{Violation, harm};
use crate::model::{Cluster, Effect, Health, HostPort, Node, NodeId, PodId, PodSpec, Rejection, Taint};
use crate::rules::holds::LowLimits;
use crate::{Guards, Plan, Rule};

pub(super) struct World<'a> {
    cluster: &'a Cluster,
    guards: &'a Guards,
    room: Room<'a>,
    cards: Cards<'a>,
    pub(super) peers: Peers<'a>,
    volumes: Option<Volumes<'a>>,
    devices: Option<Devices<'a>>,
    disks: Option<Disks<'a>>,
    ports: FxHashMap<(NodeId, u16), Vec<&'a HostPort>>,
    quotas: Quotas<'a>,
    /// Pods that hold room on a node while their victims leave it.
    nominees: FxHashMap<PodId, NodeId>,
    low_limits: Option<LowLimits<'a>>,
    /// What a pod must tolerate to enter a cordoned node.
    cordon: Taint,
}

#[inline]
pub(super) fn require(holds: bool, rule: Rule) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::Rule(rule)) }
}

pub(super) fn selects(spec: &PodSpec, node: &Node) -> bool {
    spec.node_selector.matches(&node.labels)
        && spec.node_affinity.as_ref().is_none_or(|affinity| affinity.matches(node))
}

pub(super) fn tolerates_all(spec: &PodSpec, node: &Node) -> bool {
    node.taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || spec.tolerates(taint))
}

impl<'a> World<'a> {
    pub(super) fn new(cluster: &'a Cluster, plan: &Plan, guards: &'a Guards) -> Self {
        let mut world = Self {
            cluster,
            guards,
            room: Room::new(cluster, guards),
            cards: Cards::new(cluster),
            peers: Peers::new(cluster, plan),
            volumes: Volumes::new(cluster),
            devices: Devices::new(cluster),
            disks: Disks::new(cluster, guards),
            ports: FxHashMap::default(),
            quotas: Quotas::new(&cluster.quotas),
            nominees: harm::nominees(cluster),
            low_limits: guards.strict.then(|| LowLimits::new(cluster, guards)),
            cordon: Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule),
        };
        for (at, pod) in cluster.pods.iter().enumerate() {
            if let Some(node) = pod.node {
                world.cards.count_running(pod, node, 1);
                world.add(PodId::new(at), node);
            }
        }
        world.nominees.iter().for_each(|(&pod, &node)| world.room.count(pod, node, 1));
        world.room.raise_to_measured_use();
        world
    }

    pub(super) fn bind(&mut self, pod: PodId, node: NodeId, cards: &[u32]) -> Result<(), Violation> {
        let shape = self.cluster.shape_of(pod);
        let spec = &self.cluster[shape.template].spec;
        require(spec.gates.is_empty(), Rule::SchedulingGate)?;
        require(spec.blocked.is_none(), Rule::Blocked)?;
        require(!self.nominees.contains_key(&pod), Rule::Nominated)?;
        let bill = self.quotas.check(&shape.charges)?;
        self.admit(pod, node, cards)?;
        self.quotas.pay(bill);
        Ok(())
    }

    /// A pod that cannot move stays where it was.
    pub(super) fn relocate(
        &mut self,
        pod: PodId,
        from: NodeId,
        to: NodeId,
        cards: &[u32],
    ) -> Result<(), Violation> {
        require(self.cluster.template_of(pod).spec.blocked.is_none(), Rule::Blocked)?;
        self.start_leaving(pod, from);
        // A replacement that only its own old pod keeps out is scheduled once that has stopped.
        self.peers.count_exclusion(pod, from, -1);
        let verdict = self.admit(pod, to, cards);
        self.peers.count_exclusion(pod, from, 1);
        verdict.inspect_err(|_| self.count_presence(pod, from, 1))
    }

    /// From now on the pod attracts no other, and does not count for spread.
    pub(super) fn start_leaving(&mut self, pod: PodId, node: NodeId) {
        self.count_presence(pod, node, -1);
    }

    #[inline]
    fn count_presence(&mut self, pod: PodId, node: NodeId, sign: i8) {
        self.peers.count_presence(pod, node, sign.into());
        self.volumes.iter_mut().for_each(|volumes| volumes.count_attached(pod, node, sign > 0));
    }

    /// The pod's wave is over, and all that it held is free.
    pub(super) fn finish_leaving(&mut self, pod: PodId, node: NodeId) {
        self.room.count(pod, node, -1);
        self.cards.count_running(&self.cluster[pod], node, -1);
        self.peers.count_exclusion(pod, node, -1);
        for port in &self.cluster.template_of(pod).spec.host_ports {
            remove_one(self.ports.entry((node, port.port)).or_default(), &port);
        }
        self.volumes.iter_mut().for_each(|volumes| volumes.unmount(pod, node));
    }

    /// Checks the rules in the order of [`Rule`], and places the pod if all hold.
    fn admit(&mut self, pod: PodId, at: NodeId, cards: &[u32]) -> Result<(), Violation> {
        let (shape, node) = (self.cluster.shape_of(pod), &self.cluster[at]);
        let spec = &*self.cluster[shape.template].spec;
        require(!node.cordoned || spec.tolerates(&self.cordon), Rule::Cordon)?;
        require(tolerates_all(spec, node), Rule::Taint)?;
        require(selects(spec, node), Rule::NodeAffinity)?;
        require(spec.host_ports.iter().all(|port| self.port_is_free(port, at)), Rule::HostPort)?;
        self.room.check_requests(&shape.requests, at)?;
        let cards = self.cards.fit(shape, at, cards)?;
        self.volumes.iter().try_for_each(|volumes| volumes.check(pod, at))?;
        self.peers.check(shape.template, at)?;
        require(self.devices.iter().all(|devices| devices.serve(pod, at)), Rule::Devices)?;
        require(!self.guards.enabled || node.health == Health::Ready, Rule::NodeHealth)?;
        let template = &self.cluster[shape.template];
        let rejects = |it: &Rejection| {
            it.node == node.name
                && it.namespace == template.namespace
                && Some(&it.workload) == template.workload.as_ref()
        };
        require(!self.guards.enabled || !self.cluster.rejections.iter().any(rejects), Rule::Rejected)?;
        let attaches = || self.volumes.iter().all(|volumes| volumes.may_attach(pod, at));
        require(!self.guards.enabled || attaches(), Rule::MultiAttach)?;
        self.room.check_guards(pod, at)?;
        let bytes = self.disks.as_ref().map_or(Ok([0; 2]), |disks| disks.check(pod, at))?;
        let too_low =
            |limits: &LowLimits| self.cluster[pod].node.is_none() && limits.keep_out(shape.template);
        require(!self.low_limits.as_ref().is_some_and(too_low), Rule::MemoryLimit)?;

        if let Some(cards) = cards {
            self.cards.commit(at, cards);
        }
        self.volumes.iter_mut().for_each(|volumes| volumes.bind_claims(pod, at));
        self.devices.iter_mut().for_each(|devices| devices.allocate(pod, at));
        self.disks.iter_mut().for_each(|disks| disks.add(pod, at, bytes));
        self.add(pod, at);
        Ok(())
    }

    fn port_is_free(&self, port: &HostPort, node: NodeId) -> bool {
        let clashes = |other: &&HostPort| {
            other.protocol == port.protocol
                && (other.address.is_none() || port.address.is_none() || other.address == port.address)
        };
        self.ports.get(&(node, port.port)).is_none_or(|used| !used.iter().any(clashes))
    }

    #[inline]
    fn add(&mut self, pod: PodId, node: NodeId) {
        self.room.count(pod, node, 1);
        self.count_presence(pod, node, 1);
        self.peers.count_exclusion(pod, node, 1);
        self.volumes.iter_mut().for_each(|volumes| volumes.mount(pod, node));
        for port in &self.cluster.template_of(pod).spec.host_ports {
            self.ports.entry((node, port.port)).or_default().push(port);
        }
    }
}
