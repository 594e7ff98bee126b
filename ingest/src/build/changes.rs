//! Whether a running pod was made from a template, as far as the fields that are kept can tell.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::json::{Document, Value};
use crate::kube::{PodEntry, PodParts};
use crate::quantity;

/// What a template may say and its pods no longer do.
const PASSING: [&str; 3] = ["schedulingGates", "namespace", "creationTimestamp"];

/// For each pod. Admission only adds to a template, so a pod made from one holds all that it says.
pub(super) fn made_from(template: &PodParts, pods: &[&PodEntry]) -> Vec<bool> {
    let mut known = FxHashMap::default();
    let mut holds = |part: &Arc<[u8]>, of_pod: &Arc<[u8]>| {
        *known.entry((part.as_ptr(), of_pod.as_ptr())).or_insert_with(|| {
            let documents = Document::parse(part).ok().zip(Document::parse(of_pod).ok());
            documents.is_some_and(|(part, of_pod)| is_within(part.root(), of_pod.root()))
        })
    };
    let is_made = |pod: &&PodEntry| {
        let PodParts { meta, rules, size } = &*pod.parts;
        // Nothing adds these, so one that the template lacks was taken out of it.
        rules.affinity.len() <= template.rules.affinity.len()
            && holds(&template.meta.json, &meta.json)
            && holds(&template.rules.json, &rules.json)
            && holds(&template.size.json, &size.json)
    };
    pods.iter().map(is_made).collect()
}

fn is_within(part: Value, whole: Value) -> bool {
    if part.is_mapping() {
        part.pairs().filter(|(key, _)| !PASSING.contains(&&*key.lossy())).all(|(key, field)| {
            let key = key.lossy();
            is_within(
                field,
                whole.pairs().find(|(other, _)| other.lossy() == key).map_or(whole.peek(&key), |pair| pair.1),
            )
        })
    } else if part.is_list() {
        part.elements()
            .all(|element| is_blank(element) || whole.elements().any(|other| is_within(element, other)))
    } else if !whole.is_set() || !part.is_set() {
        is_blank(part)
    } else {
        // The API server rewrites `0.5` as `500m`.
        let (part, whole) = (part.str(), whole.str());
        part == whole || quantity::millis(&part).is_ok_and(|amount| quantity::millis(&whole) == Ok(amount))
    }
}

/// What the API server leaves out when it writes an object.
fn is_blank(value: Value) -> bool {
    matches!(value.raw(), b"null" | b"\"\"" | b"false" | b"\"false\"" | b"0" | b"\"0\"" | b"{}" | b"[]")
}
