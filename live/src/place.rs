//! The writes that put pods on nodes.

use std::cell::{Cell, RefCell};

use futures_util::{StreamExt, stream};
use rustc_hash::FxHashSet;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use stowage_solver::model::Text;

use crate::api::{Api, Failure};
use crate::pod::{Key, LivePod};
use crate::route::Route;
use crate::{GATE, PLANNED_AS, Reason, STEERED_TO};

/// How often a write is rebuilt for an object that keeps changing.
pub(crate) const CONFLICT_TRIES: usize = 8;

pub(crate) struct Placement {
    pub(crate) pod: LivePod,
    pub(crate) node: Text,
    pub(crate) route: Route,
    pub(crate) cards: Vec<u32>,
    pub(crate) planned_as: Option<Text>,
    pub(crate) gang: Option<Key>,
}

impl Placement {
    pub(crate) fn new(pod: LivePod, node: Text, route: Route) -> Self {
        Self { pod, node, route, cards: Vec::new(), planned_as: None, gang: None }
    }

    pub(crate) fn annotations(&self) -> Map<String, Value> {
        let mut annotations = Map::new();
        if let Some(name) = &self.planned_as {
            annotations.insert(PLANNED_AS.into(), json!(name));
        }
        if self.pod.gpu_annotations && !self.cards.is_empty() {
            let cards: Vec<String> = self.cards.iter().map(u32::to_string).collect();
            annotations.insert("alibabacloud.com/gpu-index".into(), cards.join("-").into());
        }
        annotations
    }

    async fn write(&self, api: &Api, query: &str) -> Result<(), Reason> {
        if self.route != Route::Bind {
            lift_gate(api, &self.pod, Some(self), query).await?;
        }
        // A rehearsal leaves the gate in place, and the gate would refuse the binding.
        if self.route == Route::Bind || (self.route == Route::SteerThenBind && query.is_empty()) {
            self.bind(api, query).await?;
        }
        Ok(())
    }

    async fn bind(&self, api: &Api, query: &str) -> Result<(), Reason> {
        let LivePod { key: (namespace, name), uid, .. } = &self.pod;
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"namespace": namespace, "name": name, "uid": uid, "annotations": self.annotations()},
            "target": {"apiVersion": "v1", "kind": "Node", "name": self.node},
        });
        match api.post(&format!("{}/binding{query}", self.pod.path()), &binding).await {
            Ok(_) => Ok(()),
            // Perhaps an earlier try went through, and only its answer was lost.
            Err(failure) if failure.is(409) => match fetch(api, &self.pod).await?.node {
                Some(node) if node == self.node => Ok(()),
                Some(node) => Err(Reason::Elsewhere(node)),
                None => Err(failure.into()),
            },
            Err(failure) => Err(failure.into()),
        }
    }
}

impl From<Failure> for Reason {
    fn from(failure: Failure) -> Self {
        if failure.by_budget {
            Self::Budget(failure.message)
        } else if failure.is_transient() {
            Self::Unanswered(failure.to_string())
        } else if failure.is(404) {
            Self::Gone
        } else {
            Self::Refused(failure.to_string())
        }
    }
}

/// The same pod as it is now, if it is still alive.
pub(crate) async fn fetch(api: &Api, pod: &LivePod) -> Result<LivePod, Reason> {
    let json: Box<RawValue> = api.get_json(&pod.path()).await?;
    match LivePod::parse(&json).map_err(|error| Reason::Unanswered(error.to_string()))? {
        now if now.uid != pod.uid => Err(Reason::Recreated),
        now if now.terminating => Err(Reason::Gone),
        now => Ok(now),
    }
}

/// Lifts our gate and, given a placement, narrows the pod to its node in the same write.
pub(crate) async fn lift_gate(
    api: &Api,
    pod: &LivePod,
    to: Option<&Placement>,
    query: &str,
) -> Result<(), Reason> {
    let mut pod = pod.clone();
    for _ in 0..CONFLICT_TRIES {
        if !pod.gated {
            return match (to, pod.node.or(pod.steered_to)) {
                (Some(placement), Some(node)) if node != placement.node => Err(Reason::Elsewhere(node)),
                (Some(_), None) => Err(Reason::Refused("someone else lifted the gate".into())),
                _ => Ok(()),
            };
        }
        match api.merge(&format!("{}{query}", pod.path()), &gate_patch(&pod, to)).await {
            Ok(_) => return Ok(()),
            Err(failure) if failure.is(409) => pod = fetch(api, &pod).await?,
            // A changed uid is refused as an invalid change, before versions are compared.
            Err(failure) if failure.is(422) => return fetch(api, &pod).await.and(Err(failure.into())),
            Err(failure) => return Err(failure.into()),
        }
    }
    Err(Reason::Refused("the pod keeps changing".into()))
}

fn gate_patch(pod: &LivePod, to: Option<&Placement>) -> Value {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    let object: Value =
        pod.json.as_ref().and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default();
    let list = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut gates = list(&object["spec"]["schedulingGates"]);
    gates.retain(|gate| gate["name"] != GATE);
    let mut patch = json!({
        "metadata": {"uid": pod.uid, "resourceVersion": pod.resource_version},
        "spec": {"schedulingGates": gates},
    });
    if let Some(placement) = to {
        // Terms are alternatives, and the API server lets each only gain requirements at its end.
        let mut terms = list(&object["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]);
        if terms.is_empty() {
            terms.push(json!({}));
        }
        for term in terms.iter_mut().filter(|term| term.is_object()) {
            let mut fields = list(&term["matchFields"]);
            fields.push(json!({"key": "metadata.name", "operator": "In", "values": [placement.node]}));
            term["matchFields"] = fields.into();
        }
        patch["spec"]["affinity"] = json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}});
        patch["metadata"]["annotations"] = placement.annotations().into();
        patch["metadata"]["annotations"][STEERED_TO] = json!(placement.node);
    }
    patch
}

/// Writes the placements in order, several at a time, and gives each one's result.
///
/// Gangs are rehearsed as a dry run first, since a binding cannot be undone. `may_write` is asked
/// before each pod, and told whether the pod's gang has started. Once the API server stops
/// answering, nothing more is tried.
pub(crate) async fn place_all(
    api: &Api,
    placements: &[Placement],
    concurrency: usize,
    may_write: impl Fn(bool) -> bool,
) -> Vec<Result<(), Reason>> {
    let server_lost = Cell::new(false);
    let write = async |placement: &Placement, query: &str, gang_started: bool| {
        if server_lost.get() || !may_write(gang_started) {
            return Err(Reason::NotReached);
        }
        let result = placement.write(api, query).await;
        server_lost.set(server_lost.get() || matches!(result, Err(Reason::Unanswered(_))));
        result
    };
    let mut results = vec![Ok(()); placements.len()];
    let members = placements.iter().enumerate().filter(|(_, placement)| placement.gang.is_some());
    let rehearse = async |(at, placement)| (at, write(placement, "?dryRun=All", false).await);
    let mut held_back = FxHashSet::default();
    let mut rehearsals = stream::iter(members).map(rehearse).buffer_unordered(concurrency.max(1));
    while let Some((at, result)) = rehearsals.next().await {
        held_back.extend(placements[at].gang.as_ref().filter(|_| result.is_err()));
        results[at] = result;
    }

    let started = RefCell::new(FxHashSet::default());
    let perform = async |at: usize| {
        let gang = placements[at].gang.as_ref();
        if gang.is_some_and(|gang| held_back.contains(gang)) {
            return (at, Err(Reason::Gang));
        }
        let gang_started = gang.is_some_and(|gang| started.borrow().contains(gang));
        started.borrow_mut().extend(gang.filter(|_| may_write(gang_started)));
        (at, write(&placements[at], "", gang_started).await)
    };
    let rehearsed: Vec<usize> = (0..placements.len()).filter(|&at| results[at].is_ok()).collect();
    let mut performances = stream::iter(rehearsed).map(perform).buffer_unordered(concurrency.max(1));
    while let Some((at, result)) = performances.next().await {
        results[at] = result;
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pod::tests::parsed;

    #[test]
    fn steering_narrows_every_term_and_keeps_other_gates() {
        let zone = json!({"matchExpressions": [{"key": "zone", "operator": "Exists"}]});
        let not_n2 = json!({"key": "metadata.name", "operator": "NotIn", "values": ["n2"]});
        let affinity = |terms: Value| json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
        let pod = parsed(&json!({"spec": {
            "schedulingGates": [{"name": "other"}, {"name": GATE}],
            "affinity": affinity(json!([zone, {"matchFields": [not_n2]}])),
        }}));
        let patch = gate_patch(&pod, Some(&Placement::new(pod.clone(), "n1".into(), Route::Steer)));

        let n1 = json!({"key": "metadata.name", "operator": "In", "values": ["n1"]});
        let terms = json!([
            {"matchExpressions": zone["matchExpressions"], "matchFields": [n1]},
            {"matchFields": [not_n2, n1]},
        ]);
        assert_eq!(
            patch["spec"],
            json!({"schedulingGates": [{"name": "other"}], "affinity": affinity(terms)})
        );
    }
}
