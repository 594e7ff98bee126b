//! The whole snapshot.

use std::collections::BTreeMap;

use super::{
    Amounts, Devices, Gang, Labels, Node, NodeId, Pod, PodId, Selector, Shape, ShapeId, Storage, Template,
    TemplateId, Text, Workload,
};
use crate::Error;

/// Nodes, the pods on them, the pods that wait, and the objects that their rules refer to.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
    pub shapes: Vec<Shape>,
    pub templates: Vec<Template>,
    /// The labels of every namespace that holds a pod.
    pub namespaces: BTreeMap<Text, Labels>,
    pub gangs: Vec<Gang>,
    pub quotas: Vec<Quota>,
    pub disruption_budgets: Vec<DisruptionBudget>,
    /// The workloads, each with its namespace, that are rolling out or short of ready replicas.
    pub unsettled: Vec<(Text, Workload)>,
    /// One shape for each DaemonSet: what a new node would have to run.
    pub daemons: Vec<ShapeId>,
    pub storage: Storage,
    pub devices: Devices,
    /// What reading the input had to say about it.
    pub warnings: Vec<Warning>,
}

/// One limit of a ResourceQuota or a queue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quota {
    /// Such as `ResourceQuota ml/compute` or `queue root.ml`.
    pub name: Text,
    /// Such as `limits.cpu`.
    pub resource: Text,
    /// What is left for pods that are charged to it.
    pub room: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DisruptionBudget {
    pub namespace: Text,
    pub name: Text,
    pub selector: Selector,
    /// Zero while the status lags behind the spec, as for the eviction API.
    pub disruptions_allowed: u32,
    /// An unready pod may go without drawing on the budget while `current_healthy` is at least
    /// `desired_healthy`, and that is above zero.
    pub current_healthy: u32,
    pub desired_healthy: u32,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub always_allows_unhealthy: bool,
}

/// One cause, said once however often it was met.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    pub code: Text,
    pub count: u64,
    pub message: String,
}

impl Warning {
    pub fn new(code: &str, count: u64, message: impl Into<String>) -> Self {
        Self { code: code.into(), count, message: message.into() }
    }
}

impl Cluster {
    pub fn add_node(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId::new(self.nodes.len() - 1)
    }

    /// An empty namespace becomes `default`.
    pub fn add_template(&mut self, mut template: Template) -> TemplateId {
        if template.namespace.is_empty() {
            template.namespace = "default".into();
        }
        self.templates.push(template);
        TemplateId::new(self.templates.len() - 1)
    }

    pub fn add_shape(&mut self, template: TemplateId, requests: impl Into<Amounts>) -> ShapeId {
        self.shapes.push(Shape { template, requests: requests.into(), charges: Vec::new() });
        ShapeId::new(self.shapes.len() - 1)
    }

    pub fn add_pod(&mut self, pod: Pod) -> PodId {
        self.pods.push(pod);
        PodId::new(self.pods.len() - 1)
    }

    pub fn shape_of(&self, pod: PodId) -> &Shape {
        &self[self[pod].shape]
    }

    pub fn template_of(&self, pod: PodId) -> &Template {
        &self[self.shape_of(pod).template]
    }

    /// The pods that wait for a node, in input order.
    pub fn pending(&self) -> impl Iterator<Item = PodId> {
        self.pods.iter().enumerate().filter(|(_, pod)| pod.node.is_none()).map(|(at, _)| PodId::new(at))
    }

    pub(crate) fn namespace_labels(&self, namespace: &str) -> &Labels {
        static NONE: std::sync::LazyLock<Labels> = std::sync::LazyLock::new(Labels::default);
        self.namespaces.get(namespace).unwrap_or(&NONE)
    }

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
        let limits = self.storage.attach_limits.iter().map(|limit| limit.0);
        let mut attached = limits.chain(self.storage.attachments.iter().map(|attachment| attachment.node));
        check(attached.all(has_node), "a volume attachment or limit names a node that does not exist")
    }
}
