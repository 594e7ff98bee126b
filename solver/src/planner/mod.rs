//! A cluster that is kept up to date by events, and places a few pods without looking at all the others.
//!
//! It keeps each node's room and an index of who selects whom. From those it cuts an [`Excerpt`]: a few
//! likely nodes with their pods, and whatever else the rules of the new pods can see. A plan for the
//! excerpt is valid for the whole. If it leaves something to be wished, the excerpt grows.

mod excerpt;
mod groups;
mod kin;
mod room;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use slab::Slab;

pub use self::excerpt::{Breadth, Excerpt};
use self::groups::Surveys;
use self::kin::Kin;
use self::room::Room;
use crate::error::Error;
use crate::forms::cards::requests_of;
use crate::model::{
    Amounts, CardUse, Cluster, DisruptionBudget, Gang, Labels, Node, NodeId, Pod, PodId, Rejection, Template,
    Text,
};

/// Ids are those of the first cluster, and one that is given up may be used again. The methods panic on
/// an id that is not in use.
///
/// It follows no volumes, devices or quotas, so it places only the pods that it [`accepts`](Self::accepts).
#[derive(Clone)]
pub struct Planner {
    hosts: Slab<Host>,
    members: Slab<Member>,
    gangs: Slab<Gang>,
    kin: Kin,
    room: Room,
    surveys: Surveys,
    /// Some pod has been measured.
    has_usage: bool,
    namespaces: BTreeMap<Text, Labels>,
    budgets: Vec<DisruptionBudget>,
    rejections: Vec<Rejection>,
}

#[derive(Clone)]
struct Host {
    node: Node,
    residents: Vec<usize>,
}

#[derive(Clone)]
struct Member {
    /// Its shape is not read.
    pod: Pod,
    template: usize,
    requests: Amounts,
}

impl Planner {
    pub fn new(cluster: Cluster) -> Result<Self, Error> {
        cluster.validate()?;
        let host = |node| Host { node, residents: Vec::new() };
        let mut planner = Self {
            hosts: cluster.nodes.into_iter().map(host).enumerate().collect(),
            members: Slab::with_capacity(cluster.pods.len()),
            gangs: cluster.gangs.into_iter().enumerate().collect(),
            kin: Kin::default(),
            room: Room::default(),
            surveys: Surveys::default(),
            has_usage: false,
            namespaces: cluster.namespaces,
            budgets: cluster.disruption_budgets,
            rejections: cluster.rejections,
        };
        let mut known = vec![None; cluster.templates.len()];
        for pod in cluster.pods {
            let shape = &cluster.shapes[pod.shape.index()];
            let template = known[shape.template.index()]
                .get_or_insert_with(|| planner.kin.intern(&cluster.templates[shape.template.index()]));
            planner.enrol(Member { pod, template: *template, requests: shape.requests.clone() });
        }
        (0..planner.hosts.len()).for_each(|node| planner.recount(node));
        Ok(planner)
    }

    /// Whether it knows all that decides where this pending pod of the cluster may go.
    pub fn accepts(cluster: &Cluster, pod: PodId) -> bool {
        let spec = &cluster.template_of(pod).spec;
        spec.volumes.is_empty()
            && spec.device_claims.is_empty()
            && cluster.shape_of(pod).charges.is_empty()
            && cluster[pod].details.as_ref().is_none_or(|details| details.nominated.is_none())
    }

    pub fn node(&self, node: NodeId) -> &Node {
        &self.hosts[node.index()].node
    }

    pub fn pod(&self, pod: PodId) -> &Pod {
        &self.members[pod.index()].pod
    }

    pub fn add_node(&mut self, node: Node) -> NodeId {
        let at = self.hosts.insert(Host { node, residents: Vec::new() });
        self.surveys.clear();
        self.recount(at);
        NodeId::new(at)
    }

    /// Its pods stay, so it must keep the cards that they hold.
    pub fn update_node(&mut self, id: NodeId, node: Node) {
        if node != *self.node(id) {
            self.hosts[id.index()].node = node;
            self.surveys.clear();
            self.recount(id.index());
        }
    }

    /// Its pods go with it.
    pub fn remove_node(&mut self, node: NodeId) {
        self.hosts[node.index()]
            .residents
            .clone()
            .into_iter()
            .for_each(|pod| self.remove_pod(PodId::new(pod)));
        self.hosts.remove(node.index());
        self.surveys.clear();
        self.recount(node.index());
    }

    /// Returns the number by which templates join it.
    pub(crate) fn add_gang(&mut self, gang: Gang) -> u32 {
        self.gangs.insert(gang) as u32
    }

    /// Its pods must have been removed.
    pub(crate) fn remove_gang(&mut self, gang: u32) {
        self.gangs.remove(gang as usize);
    }

    /// Adds a pod that waits, or runs on a node of the planner. Its shape is not read.
    pub fn add_pod(&mut self, pod: Pod, template: &Template, requests: Amounts) -> PodId {
        let (node, template) = (pod.node, self.kin.intern(template));
        let id = self.enrol(Member { pod, template, requests });
        node.inspect(|node| self.recount(node.index()));
        PodId::new(id)
    }

    pub fn remove_pod(&mut self, pod: PodId) {
        self.unbind(pod);
        let member = self.members.remove(pod.index());
        self.kin.leave(member.template, pod.index());
    }

    /// Binds or moves the pod, with `cards` as in a plan. Nothing is checked.
    pub fn bind(&mut self, pod: PodId, node: NodeId, cards: &[u32]) {
        self.unbind(pod);
        let member = &mut self.members[pod.index()];
        member.pod.node = Some(node);
        if !cards.is_empty() {
            let requests = requests_of(&self.kin.template(member.template).spec, &member.requests);
            let each =
                requests.iter().flat_map(|request| std::iter::repeat_n(request, request.count as usize));
            let held = each.zip(cards).map(|(it, &card)| CardUse { card, share: it.share, cores: it.cores });
            member.pod.details.get_or_insert_default().cards = held.collect();
        }
        self.hosts[node.index()].residents.push(pod.index());
        self.recount(node.index());
    }

    /// Makes it wait again.
    pub(crate) fn unbind(&mut self, id: PodId) {
        let pod = &mut self.members[id.index()].pod;
        let Some(node) = pod.node.take() else { return };
        pod.details.iter_mut().for_each(|details| details.cards.clear());
        self.hosts[node.index()].residents.retain(|&resident| resident != id.index());
        self.recount(node.index());
    }

    fn enrol(&mut self, mut member: Member) -> usize {
        member.pod.details.iter_mut().for_each(|details| details.nominated = None);
        self.has_usage |= member.pod.details.as_ref().is_some_and(|details| details.usage.is_some());
        let (node, template) = (member.pod.node, member.template);
        let id = self.members.insert(member);
        self.kin.join(template, id);
        node.inspect(|node| self.hosts[node.index()].residents.push(id));
        id
    }

    fn recount(&mut self, node: usize) {
        let host = self.hosts.get(node);
        let residents = host.iter().flat_map(|host| &host.residents).map(|&pod| &self.members[pod]);
        let is_used =
            residents.into_iter().any(|member| !self.kin.template(member.template).belongs_to_node());
        self.room.update(node, is_used, |resource| {
            host.map_or(-1, |host| room::free(host, &self.members, resource))
        });
    }
}
