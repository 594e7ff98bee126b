//! From a plan's names to a cluster's ids.

use rustc_hash::FxHashMap;
use stowage_solver::model::{Cluster, NodeId, PodId, Text};
use stowage_solver::{self as solver, Plan, Step};

use super::Document;

#[derive(Clone, Debug, Default)]
pub struct Resolved {
    /// The steps whose pod and nodes exist, in their order. It has not been verified.
    pub plan: Plan,
    /// The other steps.
    pub stale: Vec<Stale>,
}

/// A step that names something which the cluster does not hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stale {
    /// A position in the document's lists.
    pub step: Step,
    pub namespace: Text,
    pub pod: Text,
    pub mismatch: Mismatch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mismatch {
    UnknownPod,
    /// The pod of that name has another uid.
    RecreatedPod,
    UnknownNode(Text),
}

struct Names<'a> {
    cluster: &'a Cluster,
    pods: FxHashMap<(&'a str, &'a str), PodId>,
    nodes: FxHashMap<&'a str, NodeId>,
}

impl<'a> Names<'a> {
    fn of(cluster: &'a Cluster) -> Self {
        let pods = (0..cluster.pods.len()).map(PodId::new);
        let nodes = (0..cluster.nodes.len()).map(NodeId::new);
        Self {
            cluster,
            pods: pods.map(|id| ((&*cluster.template_of(id).namespace, &*cluster[id].name), id)).collect(),
            nodes: nodes.map(|id| (&*cluster[id].name, id)).collect(),
        }
    }

    fn pod(&self, namespace: &str, name: &str, uid: &Option<Text>) -> Result<PodId, Mismatch> {
        let pod = *self.pods.get(&(namespace, name)).ok_or(Mismatch::UnknownPod)?;
        match (uid, &self.cluster[pod].uid) {
            (Some(planned), Some(found)) if planned != found && !planned.is_empty() => {
                Err(Mismatch::RecreatedPod)
            }
            _ => Ok(pod),
        }
    }

    fn node(&self, name: &Text) -> Result<NodeId, Mismatch> {
        self.nodes.get(&**name).copied().ok_or_else(|| Mismatch::UnknownNode(name.clone()))
    }

    fn eviction(&self, named: &super::Eviction) -> Result<solver::Eviction, Mismatch> {
        let pod = self.pod(&named.namespace, &named.pod, &named.uid)?;
        Ok(solver::Eviction { pod, from: self.node(&named.from)?, wave: named.wave })
    }

    fn relocation(&self, named: &super::Move) -> Result<solver::Move, Mismatch> {
        let pod = self.pod(&named.namespace, &named.pod, &named.uid)?;
        let (from, to, cards) = (self.node(&named.from)?, self.node(&named.to)?, named.devices.clone());
        Ok(solver::Move { pod, from, to, wave: named.wave, cards, ..solver::Move::default() })
    }

    fn binding(&self, named: &super::Binding) -> Result<solver::Binding, Mismatch> {
        let pod = self.pod(&named.namespace, &named.pod, &named.uid)?;
        let mut step = solver::Binding::new(pod, self.node(&named.node)?);
        step.cards = named.devices.clone();
        Ok(step)
    }
}

impl Document {
    /// Looks every step up in `cluster`, which must already hold the plan's added nodes.
    pub fn resolve(&self, cluster: &Cluster) -> Resolved {
        let names = Names::of(cluster);
        let (mut plan, mut stale) = (Plan::default(), Vec::new());
        let mut report = |step, namespace: &Text, pod: &Text, mismatch| {
            stale.push(Stale { step, namespace: namespace.clone(), pod: pod.clone(), mismatch });
        };
        for (at, named) in self.evictions.iter().enumerate() {
            match names.eviction(named) {
                Ok(step) => plan.evictions.push(step),
                Err(why) => report(Step::Eviction(at), &named.namespace, &named.pod, why),
            }
        }
        for (at, named) in self.moves.iter().enumerate() {
            match names.relocation(named) {
                Ok(step) => plan.moves.push(step),
                Err(why) => report(Step::Move(at), &named.namespace, &named.pod, why),
            }
        }
        for (at, named) in self.bindings.iter().enumerate() {
            match names.binding(named) {
                Ok(step) => plan.bindings.push(step),
                Err(why) => report(Step::Binding(at), &named.namespace, &named.pod, why),
            }
        }
        Resolved { plan, stale }
    }
}
