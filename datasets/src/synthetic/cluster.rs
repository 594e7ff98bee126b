//! A generated cluster in the solver's model.

use std::collections::HashMap;
use std::sync::Arc;

use stowage_solver::model::{
    AffinityTerm, Amounts, Cluster, DisruptionBudget, Effect, Gang, Membership, Node, NodeId, Owner,
    OwnerKind, Pod, PodSpec, Selector, Spread, Taint, Template, Toleration,
};

use super::{
    APP, App, Controller, HOST, IMAGE, NODE_STORAGE_GIB, OPT_OUT, Rule, Size, Synthetic, ZONE, node_labels,
    node_name,
};

impl Synthetic {
    /// The same cluster as [`Synthetic::write_json`] describes, without the detour through text.
    pub fn to_cluster(&self) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.namespaces.insert("default".into(), Default::default());
        for (at, pool) in self.nodes.iter().enumerate() {
            let mut node = Node::new(node_name(at), amounts(pool.size));
            node.allocatable.set(Amounts::PODS, pool.slots);
            node.allocatable.set(Amounts::STORAGE, NODE_STORAGE_GIB << 30);
            node.labels = node_labels(at, pool).into_iter().collect();
            if pool.size.gpus > 0 {
                node.taints.push(Taint::new(Amounts::GPU, "present", Effect::NoSchedule));
            }
            cluster.add_node(node);
        }
        self.apps.iter().for_each(|app| add_app(&mut cluster, app));
        cluster
    }
}

fn amounts(size: Size) -> Amounts {
    [(Amounts::CPU, size.millicores), (Amounts::MEMORY, size.mib << 20), (Amounts::GPU, size.gpus)].into()
}

fn add_app(cluster: &mut Cluster, app: &App) {
    let mut template = Template::default();
    template.labels.set(APP, &*app.name);
    template.spec = Arc::new(spec(app));
    let kind = match app.controller {
        Controller::None => None,
        Controller::DaemonSet => Some(OwnerKind::DaemonSet),
        Controller::ReplicaSet => Some(OwnerKind::ReplicaSet),
        Controller::Job | Controller::NewJob => Some(OwnerKind::Job),
    };
    template.owner = kind.map(|kind| Owner::new(kind, &*app.name));
    if app.rule == Rule::Gang {
        let (mut gang, mut membership) = (Gang::default(), Membership::default());
        (gang.namespace, gang.name) = ("default".into(), app.name.as_str().into());
        gang.min_members = app.pods.len() as u32;
        membership.gang = cluster.gangs.len() as u32;
        template.gang = Some(membership);
        cluster.gangs.push(gang);
    }
    if let Rule::Budget(allowed) = app.rule {
        let mut budget = DisruptionBudget::default();
        (budget.namespace, budget.name) = ("default".into(), app.name.as_str().into());
        (budget.selector, budget.disruptions_allowed) = (Selector::equals(APP, &*app.name), allowed as u32);
        cluster.disruption_budgets.push(budget);
    }
    let template = cluster.add_template(template);
    let mut shapes = HashMap::new();
    for (index, &(size, node)) in app.pods.iter().enumerate() {
        let shape = *shapes.entry(size).or_insert_with(|| cluster.add_shape(template, amounts(size)));
        let mut pod = Pod::new(format!("{}-{index}", app.name), shape);
        pod.node = node.map(NodeId::new);
        cluster.add_pod(pod);
    }
}

fn spec(app: &App) -> PodSpec {
    let mut spec = PodSpec::default();
    spec.images.push(IMAGE.into());
    if app.tolerates_gpu_nodes {
        let mut toleration = Toleration::default();
        (toleration.key, toleration.effect) = (Amounts::GPU.into(), Some(Effect::NoSchedule));
        spec.tolerations.push(toleration);
    }
    let own_pods = Selector::equals(APP, &*app.name);
    match &app.rule {
        Rule::NodeSelector(key, value) => spec.node_selector = Selector::equals(*key, &**value),
        Rule::OnePerNode => {
            let mut term = AffinityTerm::default();
            (term.selector, term.topology_key) = (own_pods, HOST.into());
            term.namespaces.push("default".into());
            spec.pod_anti_affinity.push(term);
        }
        Rule::EvenZones => {
            let mut spread = Spread::default();
            (spread.selector, spread.topology_key, spread.max_skew) = (own_pods, ZONE.into(), 1);
            spec.spread.push(spread);
        }
        Rule::OptOut => spec.opt_out = Some(OPT_OUT.into()),
        Rule::None | Rule::Gang | Rule::Budget(_) => {}
    }
    spec
}
