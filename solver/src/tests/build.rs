//! Short ways to write small clusters and plans.

use std::sync::Arc;

use crate::forms::Scope;
use crate::model::*;
use crate::problem::Problem;
use crate::state::State;
use crate::{Binding, Guards, Plan, Rule, Violation, verify};

pub(super) const GI: u64 = 1 << 30;
pub(super) const HOST: &str = "kubernetes.io/hostname";
pub(super) const ZONE: &str = "topology.kubernetes.io/zone";

/// Nodes `n0`, `n1`, ... of 8 CPUs and 32Gi, two to a zone.
pub(super) fn nodes(count: usize) -> Cluster {
    let node = |at: usize| Node {
        labels: [(HOST, format!("n{at}")), (ZONE, format!("z{}", at / 2))].into_iter().collect(),
        ..Node::new(format!("n{at}"), [("pods", 10), ("cpu", 8000), ("memory", 32 * GI)])
    };
    Cluster { nodes: (0..count).map(node).collect(), ..Cluster::default() }
}

pub(super) fn app(name: &str) -> Selector {
    Selector::equals("app", name)
}

pub(super) fn term(selector: Selector, key: &str) -> AffinityTerm {
    AffinityTerm {
        selector,
        namespaces: vec!["default".into()],
        topology_key: key.into(),
        ..Default::default()
    }
}

pub(super) fn spread(selector: Selector, key: &str) -> Spread {
    Spread { selector, topology_key: key.into(), max_skew: 1, ..Spread::default() }
}

pub(super) fn on(key: &str, value: &str) -> NodeSelector {
    NodeSelector { terms: vec![NodeSelectorTerm { labels: Selector::equals(key, value), names: Vec::new() }] }
}

pub(super) fn port(port: u16, address: Option<&str>) -> HostPort {
    HostPort { port, protocol: "TCP".into(), address: address.map(Into::into) }
}

pub(super) fn card(memory_mib: u32) -> Card {
    Card { memory_mib, cores: 100, max_sharers: 4, ..Card::default() }
}

pub(super) fn share(millionths: u32) -> CardRequest {
    CardRequest { count: 1, share: CardShare::Millionths(millionths), ..CardRequest::default() }
}

impl Cluster {
    /// Adds a pending pod of a ReplicaSet, labelled `app`.
    pub(super) fn pod(
        &mut self,
        app: &str,
        requests: &[(&str, u64)],
        rules: impl FnOnce(&mut PodSpec),
    ) -> PodId {
        let mut spec = PodSpec::default();
        rules(&mut spec);
        let template = self.add_template(Template {
            labels: [("app", app)].into_iter().collect(),
            owner: Some(Owner::new(OwnerKind::ReplicaSet, app)),
            spec: Arc::new(spec),
            ..Template::default()
        });
        let shape = self.add_shape(template, requests.iter().copied().collect::<Amounts>());
        self.add_pod(Pod::new(format!("{app}-{}", self.pods.len()), shape))
    }

    /// Adds another pending pod of the same shape.
    pub(super) fn twin(&mut self, pod: PodId) -> PodId {
        self.add_pod(Pod::new(format!("twin-{}", self.pods.len()), self[pod].shape))
    }

    pub(super) fn run(&mut self, pod: PodId, node: usize) -> PodId {
        self.pods[pod.index()].node = Some(NodeId::new(node));
        pod
    }

    pub(super) fn template_mut(&mut self, pod: PodId) -> &mut Template {
        let template = self.shape_of(pod).template;
        &mut self.templates[template.index()]
    }

    /// Makes the pod and its twins a gang.
    pub(super) fn gang(&mut self, pod: PodId, min_members: u32) -> &mut Gang {
        let gang = self.gangs.len();
        self.template_mut(pod).gang = Some(Membership { gang: gang as u32, role: None });
        self.gangs.push(Gang { name: "gang".into(), min_members, ..Gang::default() });
        &mut self.gangs[gang]
    }
}

pub(super) fn bindings(steps: &[(PodId, usize)]) -> Plan {
    let bindings = steps.iter().map(|&(pod, node)| Binding::new(pod, NodeId::new(node))).collect();
    Plan { bindings, ..Plan::default() }
}

pub(super) fn violations(cluster: &Cluster, plan: &Plan, guards: &Guards) -> Vec<Violation> {
    verify(cluster, plan, guards).unwrap().into_iter().map(|fault| fault.violation).collect()
}

pub(super) fn rule_of(violation: &Violation) -> Rule {
    match violation {
        Violation::Rule(rule) => *rule,
        Violation::Short(shortage) => shortage.rule,
        other => panic!("{other:?} is no rule"),
    }
}

/// The rule that refuses the last binding, on which the verifier and the packers must agree.
#[track_caller]
pub(super) fn verdict_under(guards: &Guards, cluster: &Cluster, steps: &[(PodId, usize)]) -> Option<Rule> {
    let (&(pod, node), earlier) = steps.split_last().unwrap();
    assert_eq!(violations(cluster, &bindings(earlier), guards), []);
    let problem = Problem::new(cluster, Scope::pending(guards)).unwrap();
    let mut state = State::new(cluster, &problem);
    earlier.iter().for_each(|&(pod, node)| state.place(pod, node));
    let rule = violations(cluster, &bindings(steps), guards).first().map(rule_of);
    assert_eq!(state.counters.refusal(pod, node), rule, "the packers disagree with the verifier");
    rule
}

#[track_caller]
pub(super) fn verdict(cluster: &Cluster, steps: &[(PodId, usize)]) -> Option<Rule> {
    verdict_under(&Guards::default(), cluster, steps)
}

/// The nodes that take the pod after the steps.
#[track_caller]
pub(super) fn takers(cluster: &Cluster, steps: &[(PodId, usize)], pod: PodId) -> Vec<usize> {
    (0..cluster.nodes.len())
        .filter(|&node| verdict(cluster, &[steps, &[(pod, node)]].concat()).is_none())
        .collect()
}
