//! Finds slips in a manifest that the API server would refuse, and that would make its pods look easier to place.

use super::Note;
use crate::error::quoted;
use crate::json::Value;

const CODE: &str = "doubtful-manifest";
/// No other field of a pod's spec is spelt nearly like one of these.
const RULES: [&str; 9] = [
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "initContainers",
    "priorityClassName",
    "runtimeClassName",
    "schedulingGates",
    "resourceClaims",
];
const AMOUNTS: [&str; 3] = ["requests", "limits", "claims"];

/// A note for each slip in the pod specs that an object holds.
pub(super) fn notes(kind: &str, name: &str, object: Value) -> impl Iterator<Item = Note> {
    let mut slips = Vec::new();
    search(object.peek("spec"), &mut slips);
    slips.into_iter().map(move |slip| Note::new(CODE, format!("{kind} {name}: {slip}")))
}

fn search(value: Value, slips: &mut Vec<String>) {
    if !value.peek("containers").is_list() {
        return value
            .elements()
            .chain(value.pairs().map(|(_, field)| field))
            .for_each(|part| search(part, slips));
    }
    let keys = |value: Value<'_>| value.pairs().map(|(key, _)| key.lossy().into_owned()).collect::<Vec<_>>();
    slips.extend(keys(value).iter().filter_map(|key| misspelt(key, &RULES)));
    for container in value.peek("containers").elements().chain(value.peek("initContainers").elements()) {
        for key in keys(container) {
            let is_misplaced = RULES.contains(&&*key) || AMOUNTS.contains(&&*key);
            slips.extend(
                is_misplaced.then(|| format!("`{key}` is ignored in a container; check its indentation")),
            );
            slips.extend(misspelt(&key, &["resources"]));
        }
        let resources = container.peek("resources");
        let strays = keys(resources).into_iter().filter(|key| !AMOUNTS.contains(&&**key));
        slips.extend(
            strays.map(|key| format!("{} is ignored; resources has requests and limits", quoted(&key))),
        );
    }
}

fn misspelt(key: &str, known: &[&str]) -> Option<String> {
    let is_near = |known: &&&str| {
        let starts_alike = key.get(..1).is_some_and(|first| first.eq_ignore_ascii_case(&known[..1]));
        let is_alike = starts_alike && key != **known && key.len().abs_diff(known.len()) <= 2;
        is_alike && strsim::osa_distance(key, known) <= 2
    };
    known.iter().find(is_near).map(|meant| format!("{} is ignored; write `{meant}`", quoted(key)))
}
