//! The whole snapshot.

use std::collections::BTreeMap;

use super::{
    Amounts, Devices, Flavors, Gang, Labels, Node, NodeId, NodePool, Pod, PodId, Quota, Selector, Sequel,
    Shape, ShapeId, Storage, Template, TemplateId, Text, Workload,
};

/// Nodes, the pods on them, the pods that wait, and the objects that their rules refer to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
    pub shapes: Vec<Shape>,
    pub templates: Vec<Template>,
    /// The labels of every namespace that holds a pod.
    pub namespaces: BTreeMap<Text, Labels>,
    pub gangs: Vec<Gang>,
    pub quotas: Vec<Quota>,
    pub flavors: Vec<Flavors>,
    pub disruption_budgets: Vec<DisruptionBudget>,
    /// The workloads, each with its namespace, that are rolling out or short of ready replicas.
    pub unsettled: Vec<(Text, Workload)>,
    /// One shape for each DaemonSet: what a new node would have to run.
    pub daemons: Vec<ShapeId>,
    pub node_pools: Vec<NodePool>,
    pub sequels: Vec<Sequel>,
    pub rejections: Vec<Rejection>,
    pub storage: Storage,
    pub devices: Devices,
    /// What reading the input had to say about it.
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

/// A node whose kubelet has lately refused to start a workload's pods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rejection {
    pub node: Text,
    pub namespace: Text,
    pub workload: Workload,
}

/// One cause, said once however often it was met.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
}
