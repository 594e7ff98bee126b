//! Builds the pod templates that controllers make up.

use serde_json::Value::{self, Array, Null, Object};

/// Merges mappings, joins lists and replaces the rest.
pub(in crate::kube) fn merge(base: &mut Value, patch: Value) {
    combine(base, patch, |base, patch| base.extend(patch));
}

/// As [`merge`], but elements of one name are merged, as in a strategic merge patch.
pub(in crate::kube) fn overlay(base: &mut Value, patch: Value) {
    combine(base, patch, |base, patch| {
        for element in patch {
            match base.iter_mut().find(|known| known["name"].is_string() && known["name"] == element["name"])
            {
                Some(known) => overlay(known, element),
                None => base.push(element),
            }
        }
    });
}

fn combine(base: &mut Value, patch: Value, lists: fn(&mut Vec<Value>, Vec<Value>)) {
    match (base, patch) {
        (_, Null) => {}
        (Object(base), Object(patch)) => {
            patch.into_iter().for_each(|(key, value)| combine(base.entry(key).or_insert(Null), value, lists));
        }
        (Array(base), Array(patch)) => lists(base, patch),
        (base, patch) => *base = patch,
    }
}
