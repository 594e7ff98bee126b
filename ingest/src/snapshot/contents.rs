//! Which kinds and fields the writer of a snapshot kept, so that a later release can say what it lacks.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use crate::json::is_match;
use crate::kube::pod::{Meta, Rules, Size};
use crate::kube::{self, Batch, Kind, Note, PodPart};
use crate::yaml;

const POD: &str = "Pod";
const MOST_NAMED: usize = 8;

/// An outline of the fields that were kept, by `Kind.group`.
#[derive(Clone)]
pub(super) struct Contents(Map<String, Value>);

/// Version 1 does not record them, and had one writer.
pub(super) static VERSION_1: LazyLock<Option<Contents>> = LazyLock::new(|| {
    let json = yaml::to_json("", include_str!("version-1.yaml"), 0).ok()?;
    serde_json::from_slice(&json).ok().map(Contents)
});

impl Contents {
    /// What this release keeps. Kinds that the batch has none of get no fields, which keeps the file small.
    pub(super) fn of(batch: &Batch) -> Self {
        let held: BTreeSet<_> =
            batch.objects.iter().map(|object| (object.kind.group, object.kind.name)).collect();
        let outline = |kind: &Kind| {
            let mut tree = json!({});
            if held.contains(&(kind.group, kind.name)) {
                kind.keep.outline(&mut tree);
            }
            if name(kind) == POD && batch.pod_count() > 0 {
                [Meta::KEEP, Rules::KEEP, Size::KEEP].iter().for_each(|keep| keep.outline(&mut tree));
            }
            (name(kind), tree)
        };
        // Our own records stand for other formats, which a release either reads or refuses.
        Self(kube::kinds().filter(|kind| kind.group != kube::OURS).map(outline).collect())
    }

    pub(super) fn parse(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json).map(Self)
    }

    pub(super) fn into_json(self) -> String {
        Value::Object(self.0).to_string()
    }

    /// A warning, if this release would have kept more than the writer of the batch did.
    pub(super) fn note(&self, file: &str, writer: &str, batch: &Batch) -> Option<Note> {
        let (mut kinds, mut lacks) = (Vec::new(), Vec::new());
        for (kind, wanted) in Self::of(batch).0 {
            let Some(kept) = self.0.get(&kind) else {
                kinds.push(kind);
                continue;
            };
            let mut fields = Vec::new();
            find_lacking(&wanted, kept, "", &mut fields);
            lacks.extend((!fields.is_empty()).then(|| format!("{} of each {kind}", some_of(&fields))));
        }
        lacks.extend((!kinds.is_empty()).then(|| format!("any {}", some_of(&kinds))));
        let message =
            format!("{file} was stored by {writer} without {}; store the cluster again", lacks.join("; "));
        (!lacks.is_empty()).then(|| Note::new("old-snapshot", message))
    }
}

fn name(kind: &Kind) -> String {
    if kind.group.is_empty() { kind.name.to_owned() } else { format!("{}.{}", kind.name, kind.group) }
}

fn find_lacking(wanted: &Value, kept: &Value, path: &str, lacking: &mut Vec<String>) {
    let Some(kept) = kept.as_object() else { return };
    let Some(wanted) = wanted.as_object() else { return lacking.push(format!("parts of {path}")) };
    for (key, wanted) in wanted {
        let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
        let by_pattern = || kept.iter().find(|(pattern, _)| is_match(pattern, key)).map(|(_, kept)| kept);
        match kept.get(key).or_else(by_pattern) {
            Some(kept) => find_lacking(wanted, kept, &path, lacking),
            None => lacking.push(path),
        }
    }
}

fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_lacking_unless_it_or_all_around_it_was_kept() {
        let kept = json!({ "a": null, "b": { "c": null, "x.io/*": null }, "d": { "e": null } });
        let wanted = json!({ "a": { "new": null }, "b": { "c": null, "x.io/y": null, "z": { "deep": null } }, "d": null });
        let mut lacking = Vec::new();
        find_lacking(&wanted, &kept, "", &mut lacking);
        assert_eq!(lacking, ["b.z", "parts of d"]);
    }

    #[test]
    fn a_kind_that_the_writer_did_not_read_is_named() {
        let mut contents = Contents::of(&Batch::default());
        assert!(contents.note("f", "w", &Batch::default()).is_none());
        contents.0.remove("CSINode.storage.k8s.io");
        let note = contents.note("f", "w", &Batch::default()).unwrap();
        assert_eq!(
            note.message,
            "f was stored by w without any CSINode.storage.k8s.io; store the cluster again"
        );
    }
}
