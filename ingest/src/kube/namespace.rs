//! A namespace, and what admission does to the pods that are created in it.

use stowage_solver::model::{Labels, Operator, Requirement, Text, Toleration};

use super::mesh::{self, Wish};
use super::queues::yunikorn::{self, NamespaceQueue};
use super::{Body, Context};
use crate::json::{Keep, Value, keep};

const SELECTORS: [&str; 2] = ["openshift.io/node-selector", "scheduler.alpha.kubernetes.io/node-selector"];
const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";

pub(super) const NAMESPACE: Keep = keep! {
    metadata { labels, deletionTimestamp, annotations: Keep::Keys(&[&SELECTORS, &[TOLERATIONS], mesh::ANNOTATIONS, yunikorn::NAMESPACE_ANNOTATIONS]) }
};

pub(crate) struct Namespace {
    pub(crate) labels: Labels,
    pub(crate) terminating: bool,
    pub(crate) node_selector: Vec<Requirement>,
    pub(crate) tolerations: Vec<Toleration>,
    pub(crate) mesh: Wish,
    pub(crate) queue: NamespaceQueue,
}

pub(super) fn parse(object: Value, context: &mut Context) -> Body {
    let metadata = object.get("metadata");
    let annotations = metadata.get("annotations");
    let pairs: Vec<Text> =
        SELECTORS.iter().flat_map(|key| context.split(annotations.label(key), ',')).collect();
    let equality = |pair: &Text| {
        let (key, value) = pair.split_once('=')?;
        Some(Requirement::new(key.trim(), Operator::In, [value.trim_start_matches('=').trim()]))
    };
    // One namespace's slip must not make the whole cluster unreadable.
    let listed = annotations.label(TOLERATIONS).lossy();
    let tolerations = context.parse_json(listed.as_bytes(), |list, context| context.tolerations(list));
    Body::Namespace(Box::new(Namespace {
        labels: context.labels(metadata.get("labels")),
        terminating: metadata.get("deletionTimestamp").is_set(),
        node_selector: pairs.iter().filter_map(equality).collect(),
        tolerations: tolerations.unwrap_or_default(),
        mesh: Wish::of(metadata),
        queue: yunikorn::of_namespace(annotations, context),
    }))
}
