//! Random input for the parsers that are ours. Set `PROPTEST_CASES` for a longer run.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use stowage_ingest::parse_quantity;

use crate::snapshots::{SOURCE, VERSION_2, with_frames};
use crate::support::*;

/// One object of many kinds, whose values are replaced at random.
const OBJECTS: &str = include_str!("data/objects.json");

const TWIN: &str = r#"{"kind": "Pod", "metadata": {"name": "twin", "namespace": "a", "labels": {"k": "v\"w"}},
    "spec": {"priority": 10, "hostNetwork": true, "containers": [{"name": "c", "ports": [{"containerPort": 80}],
    "resources": {"requests": {"cpu": "9m"}}}]}, "status": {"conditions": [{"type": "Ready", "reason": "Infeasible"}],
    "containerStatuses": [{"name": "c", "resources": {"requests": {"cpu": "2m"}}}]}}"#;
const SWAPS: [(&str, &str); 9] = [
    ("10", "1"),
    ("10", "100"),
    ("true", "null"),
    ("9m", "99m"),
    ("Ready", "PodResizePending"),
    ("Infeasible", "Deferred"),
    ("\"a\"", "\"\""),
    ("\"k\"", "\"j\""),
    ("\"Pod\"", "\"Secret\""),
];

fn edits() -> impl Strategy<Value = Vec<(Index, u8, u8)>> {
    let byte = prop_oneof![any::<u8>(), proptest::sample::select(&b"{}[]\",:\\ \n-0e&*#%"[..])];
    proptest::collection::vec((any::<Index>(), byte, 0..3u8), 1..4)
}

fn edited(original: &[u8], edits: &[(Index, u8, u8)]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for &(at, byte, how) in edits {
        let at = at.index(bytes.len());
        match how {
            0 => bytes[at] = byte,
            1 => bytes.insert(at, byte),
            _ => drop(bytes.remove(at)),
        }
    }
    bytes
}

/// Reading ends in a sound cluster or in a message.
fn survives(bytes: impl AsRef<[u8]>) -> Result<(), TestCaseError> {
    match read_bytes(bytes) {
        Ok(cluster) => prop_assert!(cluster.validate().is_ok()),
        Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
    }
    Ok(())
}

fn pointers(value: &Value, path: &str, found: &mut Vec<String>) {
    found.push(path.to_owned());
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, item)| pointers(item, &format!("{path}/{at}"), found))
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| {
                pointers(field, &format!("{path}/{}", key.replace('/', "~1")), found)
            });
        }
        _ => {}
    }
}

#[test]
fn any_value_may_be_of_any_type() {
    let objects: Vec<Value> = serde_json::from_str(OBJECTS).unwrap();
    assert!(read(&[OBJECTS]).pods.len() > 10);
    let odd =
        [json!(null), json!(""), json!(-1), json!(u64::MAX), json!([[]]), json!({ "a": {} }), json!("9Ei")];
    for object in &objects {
        let mut paths = Vec::new();
        pointers(object, "", &mut paths);
        for (path, value) in paths.iter().flat_map(|path| odd.iter().map(move |value| (path, value))) {
            let mut changed = object.clone();
            *changed.pointer_mut(path).unwrap() = value.clone();
            survives(json!([objects[0], objects[1], changed]).to_string()).unwrap();
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_quantity_is_its_exact_value_rounded_up(whole in 0..1_000_000u128, fraction in 0..10_000u128, unit in 0..7usize) {
        let (suffix, factor) = [("", 1), ("k", 1000), ("e2", 100), ("G", 1_000_000_000), ("Ki", 1 << 10), ("Mi", 1 << 20), ("Ti", 1 << 40)][unit];
        let exact = ((whole * 10_000 + fraction) * factor).div_ceil(10_000);
        prop_assert_eq!(u128::from(parse_quantity("memory", &format!("{whole}.{fraction:04}{suffix}")).unwrap()), exact);
    }

    #[test]
    fn no_quantity_passes_the_largest(text in "[-+]?[0-9.]{0,45}([eE][-+]?[0-9]{0,11}|[mnukKMGE]i?|.)?") {
        prop_assert!(parse_quantity("cpu", &text).unwrap_or(0) <= i64::MAX as u64);
    }

    #[test]
    fn what_serde_json_refuses_is_refused(edits in edits()) {
        let bytes = edited(OBJECTS.as_bytes(), &edits);
        let text = String::from_utf8_lossy(&bytes);
        let mut values = serde_json::Deserializer::from_str(&text).into_iter::<serde::de::IgnoredAny>();
        // Leading zeros and escapes in skipped text cannot change what is read.
        let matters = |error: serde_json::Error| !["invalid number", "invalid escape"].iter().any(|cause| error.to_string().contains(cause));
        if bytes.starts_with(&OBJECTS.as_bytes()[..8]) && values.next().is_some_and(|value| value.is_err_and(matters)) {
            prop_assert!(read_bytes(&bytes).is_err());
        }
        survives(bytes)?;
    }

    #[test]
    fn a_pod_reads_alike_after_its_near_twin(edits in edits(), swaps in proptest::collection::vec(0..SWAPS.len(), 0..4)) {
        let varied = swaps.iter().fold(TWIN.to_owned(), |text, &at| text.replace(SWAPS[at].0, SWAPS[at].1)).replace("twin", "other");
        for middle in [edited(varied.as_bytes(), &edits), varied.into_bytes()] {
            let last = TWIN.replace("twin", "last").replace("2m", "7m");
            let read = |between: &str| {
                let pods = [TWIN.as_bytes(), &middle, last.as_bytes()].join(between.as_bytes());
                read_bytes([b"[", &pods[..], b"]"].concat()).ok()
            };
            prop_assert_eq!(read(","), read(",null,"));
        }
    }

    #[test]
    fn damaged_text_is_survived(edits in edits()) {
        for text in [
            SOURCE,
            "sn,cpu_milli,memory_mib,gpu,model\nn0,32000,1024,2,A10\n",
            "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\np0,500,64,1,460,A10|T4\n",
            "NAMESPACE POD NAME CPU(cores) MEMORY(bytes)\nml p a 1m 4096Mi\n",
        ] {
            survives(edited(text.as_bytes(), &edits))?;
        }
    }

    #[test]
    fn a_damaged_snapshot_with_right_checksums_is_survived(edits in edits(), damaged in 0..4usize) {
        survives(with_frames(VERSION_2, |frame, body| edited(body, if frame == damaged { &edits } else { &[] })))?;
    }
}
