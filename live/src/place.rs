//! The writes that put pods on nodes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use rustc_hash::FxHashSet;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use stowage_solver::model::Text;

use crate::api::{Api, CONFLICT_TRIES, DRY_RUN, Failure, parse};
use crate::list::Named;
use crate::pod::{Key, LivePod};
use crate::route::{Lane, Route};
use crate::{GATE, PLANNED_AS, Reason, STEERED_TO};

/// How long the next pod of a lane waits for a scheduler's verdict on the last.
const VERDICT: Duration = Duration::from_secs(5);
/// After this many verdicts have not come, no scheduler is taken to be listening.
const MOST_SILENCES: u32 = 3;
/// It chooses nodes without looking at nominations, so its pods get a node affinity instead.
const DEAF_TO_NOMINATIONS: &str = "yunikorn";

pub(crate) struct Placement {
    pub(crate) pod: LivePod,
    pub(crate) node: Text,
    pub(crate) route: Route,
    pub(crate) lane: Option<Lane>,
    pub(crate) cards: Vec<u32>,
    pub(crate) planned_as: Option<Text>,
    pub(crate) gang: Option<Key>,
}

impl Placement {
    pub(crate) fn new(pod: LivePod, node: Text, route: Route) -> Self {
        Self { pod, node, route, lane: None, cards: Vec::new(), planned_as: None, gang: None }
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
        if self.route == Route::Steer && !self.pod.gated {
            return match nominate(api, &self.pod, &self.node, query).await {
                // Its scheduler is at work on it, and where it lands is reported.
                Err(failure) if failure.is(409) || failure.is(422) => fetch(api, &self.pod).await.map(drop),
                result => Ok(result.map(drop)?),
            };
        }
        if self.pod.gated {
            lift_gate(api, &self.pod, Some(self).filter(|_| self.route == Route::Steer), query).await?;
        }
        // A rehearsal leaves the gate in place, and the gate would refuse the binding.
        if self.route == Route::Bind && (!self.pod.gated || query.is_empty()) {
            self.bind(api, query).await?;
        }
        Ok(())
    }

    /// Says whether its scheduler has bound or refused it in time.
    async fn await_verdict(&self, api: &Api) -> bool {
        let began = Instant::now();
        while fetch(api, &self.pod).await.is_ok_and(|pod| pod.node.is_none() && !pod.unschedulable) {
            if began.elapsed() > VERDICT {
                return false;
            }
            tokio::time::sleep(Duration::from_millis(5) + began.elapsed() / 2).await;
        }
        true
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

/// Has the pod's scheduler try `node` first and keep the room there. Returns the pod's new version.
pub(crate) async fn nominate(api: &Api, pod: &LivePod, node: &str, query: &str) -> Result<String, Failure> {
    let mut patch = json!({
        "metadata": {"uid": pod.uid, "resourceVersion": pod.resource_version},
        "status": {"nominatedNodeName": node},
    });
    if pod.gated && pod.unschedulable {
        // That verdict was ours, and would pass for its scheduler's once the gate is lifted.
        let condition =
            json!({"type": "PodScheduled", "status": "False", "reason": "SchedulingGated", "message": ""});
        patch["status"]["conditions"] = json!([condition]);
    }
    let answer = api.merge_by_key(&format!("{}/status{query}", pod.path()), &patch).await?;
    Ok(parse::<Named>(&answer)?.metadata.resource_version)
}

/// Lifts our gate and, given a placement, first steers the pod to its node.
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
        let mut attempt = async || {
            if let Some(placement) = to {
                pod.resource_version = nominate(api, &pod, &placement.node, query).await?;
            }
            api.merge(&format!("{}{query}", pod.path()), &gate_patch(&pod, to)).await
        };
        match attempt().await {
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
    let Some(placement) = to else { return patch };
    patch["metadata"]["annotations"] = placement.annotations().into();
    patch["metadata"]["annotations"][STEERED_TO] = json!(placement.node);
    if &*pod.scheduler == DEAF_TO_NOMINATIONS {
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
    }
    patch
}

/// Writes the placements several at a time, in order but for their lanes, and gives each one's result.
///
/// Gangs are rehearsed as a dry run first, since a binding cannot be undone. `may_write` is asked
/// before each pod, and told whether the pod's gang has started. Once the API server stops
/// answering, nothing more is tried.
pub(crate) async fn place_all(
    api: &Api,
    placements: &[Placement],
    concurrency: usize,
    may_write: impl Fn(&Placement, bool) -> bool,
) -> Vec<Result<(), Reason>> {
    let server_lost = Cell::new(false);
    let write = async |placement: &Placement, query: &str, gang_started: bool| {
        if server_lost.get() || !may_write(placement, gang_started) {
            return Err(Reason::NotReached);
        }
        let result = placement.write(api, query).await;
        server_lost.set(server_lost.get() || matches!(result, Err(Reason::Unanswered(_))));
        result
    };
    let mut results = vec![Ok(()); placements.len()];
    let members = placements.iter().enumerate().filter(|(_, placement)| placement.gang.is_some());
    let rehearse = async |(at, placement)| (at, write(placement, DRY_RUN, false).await);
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
        started.borrow_mut().extend(gang.filter(|_| may_write(&placements[at], gang_started)));
        (at, write(&placements[at], "", gang_started).await)
    };
    let (mut first, mut lanes) = (Vec::new(), BTreeMap::<Lane, Vec<usize>>::new());
    for at in (0..placements.len()).filter(|&at| results[at].is_ok()) {
        match placements[at].lane {
            Some(lane) => lanes.entry(lane).or_default().push(at),
            None => first.push(vec![at]),
        }
    }
    let last: Vec<Vec<usize>> = lanes.split_off(&Lane::Affinity(0)).into_values().collect();
    first.extend(lanes.into_values());

    let silences = Cell::new(0);
    let follow = async |lane: Vec<usize>, has_sequel: bool| {
        let mut results = Vec::new();
        for &at in &lane {
            let (placement, (_, result)) = (&placements[at], perform(at).await);
            let is_awaited = (has_sequel || lane.last() != Some(&at))
                && result.is_ok()
                && placement.route == Route::Steer
                && placement.gang.is_none();
            if is_awaited && silences.get() < MOST_SILENCES && !placement.await_verdict(api).await {
                silences.set(silences.get() + 1);
            }
            results.push((at, result));
        }
        results
    };
    let has_last = !last.is_empty();
    for (stage, has_sequel) in [(first, has_last), (last, false)] {
        let mut lanes =
            stream::iter(stage).map(|lane| follow(lane, has_sequel)).buffer_unordered(concurrency.max(1));
        while let Some(lane) = lanes.next().await {
            lane.into_iter().for_each(|(at, result)| results[at] = result);
        }
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pod::tests::parsed;

    #[test]
    fn a_scheduler_that_reads_no_nominations_gets_every_term_narrowed() {
        let zone = json!({"matchExpressions": [{"key": "zone", "operator": "Exists"}]});
        let not_n2 = json!({"key": "metadata.name", "operator": "NotIn", "values": ["n2"]});
        let affinity = |terms: Value| json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
        let pod = parsed(&json!({"spec": {
            "schedulerName": "yunikorn",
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
