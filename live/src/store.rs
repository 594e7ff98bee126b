//! The cluster as last heard of, with our own placements counted before they are confirmed.

use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;
use serde_json::value::RawValue;
use stowage_ingest::{Mirror, ReadOptions};
use stowage_solver::model::{Cluster, Text, Warning};
use stowage_solver::{Options, Outcome};

use crate::Error;
use crate::kinds::Collection;
use crate::list::{Named, items, read};
use crate::node::LiveNode;
use crate::place::Placement;
use crate::pod::{Key, LivePod, list_of, on_node};
use crate::survey::Piece;

pub(crate) struct Store {
    mirror: Mirror,
    collections: Vec<Collection>,
    /// What each collection holds.
    keys: Vec<FxHashSet<Key>>,
    /// What a list that is under way has not shown yet.
    unseen: Vec<FxHashSet<Key>>,
    pub(crate) pods: FxHashMap<Key, LivePod>,
    /// The pods for which [`LivePod::is_waiting`] holds.
    waiting: FxHashSet<Key>,
    pub(crate) nodes: FxHashMap<Text, LiveNode>,
    pub(crate) warnings: Vec<Warning>,
    /// When another scheduler last got a new pod, or bound one.
    pub(crate) rival_active_at: Option<Instant>,
    /// The nodes that got a pod which we did not expect there, since this was last cleared.
    pub(crate) disturbed: FxHashSet<Text>,
}

impl Store {
    pub(crate) fn new(collections: &[Collection]) -> Self {
        Self {
            mirror: Mirror::new(ReadOptions::default()),
            collections: collections.to_vec(),
            keys: vec![FxHashSet::default(); collections.len()],
            unseen: vec![FxHashSet::default(); collections.len()],
            pods: FxHashMap::default(),
            waiting: FxHashSet::default(),
            nodes: FxHashMap::default(),
            warnings: Vec::new(),
            rival_active_at: None,
            disturbed: FxHashSet::default(),
        }
    }

    pub(crate) fn cluster(&self) -> Result<Cluster, Error> {
        Ok(self.mirror.cluster()?)
    }

    /// A plan for these pods with the part of the cluster that it was made on, if that will do.
    pub(crate) fn place(&self, pods: &[Key], options: &Options) -> Result<Option<(Cluster, Outcome)>, Error> {
        Ok(self.mirror.place(pods, options)?)
    }

    pub(crate) fn waiting(&self) -> impl Iterator<Item = &LivePod> {
        self.waiting.iter().filter_map(|key| self.pods.get(key))
    }

    /// The pod of that name, unless it has been replaced by a namesake.
    pub(crate) fn pod(&self, key: &Key, uid: &str) -> Option<&LivePod> {
        self.pods.get(key).filter(|pod| &*pod.uid == uid)
    }

    pub(crate) fn take(&mut self, piece: Piece) -> Result<(), Error> {
        match piece {
            Piece::Page(at, page) if self.collections[at].kind.name == "Pod" => {
                self.put_pods(at, &items::<&RawValue>(&page)?)?;
            }
            Piece::Page(at, page) => {
                items::<&RawValue>(&page)?.into_iter().try_for_each(|json| self.note(at, json))?;
                self.mirror.upsert(&self.collections[at].path(), &page)?;
            }
            Piece::Usage(name, json) => {
                if let Err(error) = self.mirror.upsert(&name, &json) {
                    self.warn(Warning::new(
                        "usage-unavailable",
                        1,
                        format!("usage data was left out: {error}"),
                    ));
                }
            }
            Piece::Warning(warning) => self.warn(warning),
        }
        Ok(())
    }

    /// Nothing says when a pod's metrics end, so they would pile up.
    pub(crate) fn drop_metrics(&mut self) {
        self.mirror.clear("NodeMetrics");
        self.mirror.clear("PodMetrics");
    }

    fn warn(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(crate) fn put(&mut self, at: usize, json: &RawValue) -> Result<(), Error> {
        if self.collections[at].kind.name == "Pod" {
            return self.put_pods(at, &[json]);
        }
        self.note(at, json)?;
        Ok(self.mirror.upsert(&self.collections[at].path(), json.get().as_bytes())?)
    }

    pub(crate) fn delete(&mut self, at: usize, json: &RawValue) -> Result<(), Error> {
        self.remove(at, &key_of(json)?);
        Ok(())
    }

    pub(crate) fn begin_list(&mut self, at: usize) {
        self.unseen[at] = self.keys[at].clone();
    }

    /// Drops what was deleted while nobody watched.
    pub(crate) fn end_list(&mut self, at: usize) {
        for key in std::mem::take(&mut self.unseen[at]) {
            self.remove(at, &key);
        }
    }

    /// Counts the pod on its node from now on, until the API server shows it bound or gone.
    pub(crate) fn assume(&mut self, placement: &Placement) -> Result<(), Error> {
        let Some(mut pod) = self.pod(&placement.pod.key, &placement.pod.uid).cloned() else { return Ok(()) };
        let is_refused = pod.steered_to.is_some() && !pod.gated && !pod.ours && pod.unschedulable;
        let Some(json) = pod.json.as_ref().filter(|_| !is_refused) else { return Ok(()) };
        let mut object: Value = read(json.get().as_bytes())?;
        for (key, value) in placement.annotations() {
            object["metadata"]["annotations"][key] = value;
        }
        pod.json = serde_json::value::to_raw_value(&object).ok();
        pod.assumed = Some(placement.node.clone());
        pod.planned_as = placement.planned_as.clone();
        self.mirror_pods(&[&on_node(object, &placement.node)])?;
        self.keep(pod);
        Ok(())
    }

    /// Takes an assumption back.
    pub(crate) fn forget(&mut self, key: &Key) -> Result<(), Error> {
        let Some(mut pod) = self.pods.get(key).cloned() else { return Ok(()) };
        if let Some(json) = &pod.json {
            self.mirror_pods(&[json.get()])?;
        }
        pod.assumed = None;
        self.keep(pod);
        Ok(())
    }

    fn note(&mut self, at: usize, json: &RawValue) -> Result<(), Error> {
        let key = key_of(json)?;
        if self.collections[at].kind.name == "Node" {
            self.nodes.insert(key.1.clone(), LiveNode::parse(json)?);
        }
        self.unseen[at].remove(&key);
        self.keys[at].insert(key);
        Ok(())
    }

    fn put_pods(&mut self, at: usize, objects: &[&RawValue]) -> Result<(), Error> {
        let (mut pods, mut counted) = (Vec::new(), Vec::new());
        for json in objects {
            let mut pod = LivePod::parse(json)?;
            self.note_rivals(&pod);
            // News from before our write lacks its annotations, such as the cards taken.
            match self.pod(&pod.key, &pod.uid).filter(|old| old.assumed.is_some()) {
                _ if pod.node.is_some() => {}
                _ if pod.unschedulable && !pod.gated && !pod.ours => {}
                Some(old) if pod.is_alive() && pod.steered_to.is_none() => {
                    (pod.assumed, pod.planned_as) = (old.assumed.clone(), old.planned_as.clone());
                    pod.json = old.json.clone();
                }
                old => {
                    pod.assumed = pod.handed_over_to().or(old.and_then(|old| old.assumed.as_ref())).cloned()
                }
            }
            counted.push(match pod.assumed.as_ref().zip(pod.json.as_ref()) {
                Some((node, json)) => on_node(read(json.get().as_bytes())?, node).into(),
                None => std::borrow::Cow::from(json.get()),
            });
            pods.push(pod);
        }
        let all_read = self.mirror_pods(&counted.iter().map(|json| &**json).collect::<Vec<_>>()).is_ok();
        for (pod, json) in pods.into_iter().zip(&counted) {
            // One waiting pod that cannot be read takes no room, and must not stop all others.
            match if all_read { Ok(()) } else { self.mirror_pods(&[json]) } {
                Err(error) if pod.place().is_none() => {
                    self.remove(at, &pod.key);
                    self.warn(Warning::new(
                        "unreadable-pod",
                        1,
                        format!("a pending pod is left alone: {error}"),
                    ));
                    continue;
                }
                result => result?,
            }
            self.unseen[at].remove(&pod.key);
            self.keys[at].insert(pod.key.clone());
            self.keep(pod);
        }
        Ok(())
    }

    fn note_rivals(&mut self, pod: &LivePod) {
        let old = self.pod(&pod.key, &pod.uid);
        let is_news = match &pod.node {
            // Our own write may show before it has been counted.
            Some(_) if old.is_some() && (pod.ours || pod.steered_to == pod.node) => false,
            Some(_) => old.is_none_or(|old| old.place() != pod.place()),
            None => old.is_none() && !pod.ours && !pod.gated && !pod.other_gates && pod.refusal.is_none(),
        };
        if is_news && pod.is_alive() {
            self.rival_active_at = Some(Instant::now());
            self.disturbed.extend(pod.node.clone());
        }
    }

    fn mirror_pods(&mut self, pods: &[&str]) -> Result<(), Error> {
        Ok(self.mirror.upsert("/api/v1/pods", &list_of(pods.iter().copied()))?)
    }

    fn keep(&mut self, pod: LivePod) {
        if pod.is_waiting() {
            self.waiting.insert(pod.key.clone());
        } else {
            self.waiting.remove(&pod.key);
        }
        self.pods.insert(pod.key.clone(), pod);
    }

    fn remove(&mut self, at: usize, key: &Key) {
        let kind = self.collections[at].kind.name;
        self.mirror.remove(&self.collections[at].qualified_kind(), &key.0, &key.1);
        self.keys[at].remove(key);
        if kind == "Pod" {
            self.pods.remove(key);
            self.waiting.remove(key);
        } else if kind == "Node" {
            self.nodes.remove(&key.1);
            self.disturbed.remove(&key.1);
        }
    }
}

fn key_of(json: &RawValue) -> Result<Key, Error> {
    let Named { metadata } = read(json.get().as_bytes())?;
    Ok((metadata.namespace.into(), metadata.name.into()))
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds;
    use crate::route::Route;

    const NODES: usize = 0;
    const PODS: usize = 1;

    /// One node, `n1`, and these pods.
    pub(crate) fn store_of(pods: &[Value]) -> Store {
        let mut store = Store::new(&kinds::essential());
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}});
        put(&mut store, NODES, &node);
        pods.iter().for_each(|pod| put(&mut store, PODS, pod));
        store
    }

    pub(crate) fn pod(name: &str) -> Value {
        json!({"metadata": {"namespace": "default", "name": name, "uid": name}, "spec": {"containers": [{"name": "c"}]}})
    }

    fn put(store: &mut Store, at: usize, object: &Value) {
        store.put(at, &serde_json::value::to_raw_value(object).unwrap()).unwrap();
    }

    fn pods_on_nodes(store: &Store) -> usize {
        store.cluster().unwrap().pods.iter().filter(|pod| pod.node.is_some()).count()
    }

    fn assumed() -> Store {
        let mut store = store_of(&[pod("a")]);
        let pod = store.waiting().next().unwrap().clone();
        store.assume(&Placement::new(pod, "n1".into(), Route::Bind)).unwrap();
        store
    }

    #[test]
    fn an_assumed_pod_keeps_its_room_through_stale_events_and_a_new_list() {
        let mut store = assumed();
        store.begin_list(PODS);
        put(&mut store, PODS, &pod("a"));
        store.end_list(PODS);
        assert_eq!((pods_on_nodes(&store), store.waiting().count()), (1, 0));
    }

    #[test]
    fn an_assumption_does_not_pass_to_a_namesake() {
        let mut store = assumed();
        let mut namesake = pod("a");
        namesake["metadata"]["uid"] = "other".into();
        put(&mut store, PODS, &namesake);
        assert_eq!((pods_on_nodes(&store), store.waiting().count()), (0, 1));
    }

    #[test]
    fn a_forgotten_pod_waits_again() {
        let mut store = assumed();
        store.forget(&("default".into(), "a".into())).unwrap();
        assert_eq!((pods_on_nodes(&store), store.waiting().count()), (0, 1));
    }

    #[test]
    fn a_new_list_drops_what_it_does_not_show() {
        let mut store = assumed();
        store.begin_list(PODS);
        store.end_list(PODS);
        assert!(store.pods.is_empty() && store.cluster().unwrap().pods.is_empty());
    }

    #[test]
    fn only_a_pod_that_we_did_not_send_there_disturbs_a_node() {
        let mut store = assumed();
        for (name, disturbed) in [("a", false), ("b", true)] {
            let mut bound = pod(name);
            bound["spec"]["nodeName"] = "n1".into();
            put(&mut store, PODS, &bound);
            assert_eq!(store.disturbed.contains("n1"), disturbed);
        }
    }

    #[test]
    fn a_steered_pod_that_its_scheduler_refuses_gives_its_room_back() {
        let (mut store, mut refused) = (assumed(), pod("a"));
        refused["metadata"]["annotations"] = json!({"stowage/node": "n1"});
        refused["status"] =
            json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
        put(&mut store, PODS, &refused);
        assert_eq!(pods_on_nodes(&store), 0);
    }

    #[test]
    fn a_pod_steered_by_an_earlier_run_holds_its_room() {
        let mut steered = pod("a");
        steered["metadata"]["annotations"] = json!({"stowage/node": "n1"});
        assert_eq!(pods_on_nodes(&store_of(&[steered])), 1);
    }
}
