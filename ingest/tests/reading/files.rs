//! Files as people save them, broken ones, long ones, and limits.

use std::io::Write;

use serde_json::{Value, json};
use stowage_ingest::ErrorKind;
use stowage_solver::model::Cluster;

use crate::support::*;

fn objects(pods: usize) -> Vec<Value> {
    // The text looks like the start of an item, to mislead whatever cuts the list.
    let env = json!([{ "apiVersion": "},{\"apiVersion\":" }, { "apiVersion": "\n- x\n---\n" }]);
    let pods = (0..pods).map(|at| {
        let container = json!({ "env": env, "resources": { "requests": { "cpu": format!("{}m", at % 7) } } });
        pod(
            &format!("p{at}"),
            json!({ "labels": { "group": (at / 50).to_string() } }),
            json!({ "containers": [container] }),
        )
    });
    [node("n")].into_iter().chain(pods).map(|text| serde_json::from_str(&text).unwrap()).collect()
}

fn list(items: &[Value]) -> Value {
    json!({ "apiVersion": "v1", "items": items, "kind": "List" })
}

fn each(items: &[Value], before: &str) -> String {
    items.iter().map(|item| format!("{before}{item}\n")).collect()
}

fn yaml_list(items: &[Value]) -> String {
    format!("apiVersion: v1\nitems:\n{}kind: List\n", each(items, "- "))
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn a_file_as_saved_gives_the_cluster_of_the_clean_one() {
    let items = objects(2);
    let (json, yaml) = (format!("{:#}\n", list(&items)), yaml_list(&items));
    let clean = read_bytes(&json).unwrap();
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let warning = "Warning: v1 ComponentStatus is deprecated\nW0102 15:04:05.000 1 x.go:1] {a: b\n";
    for (at, saved) in [
        format!("\u{feff}{}", json.replace('\n', "\r\n")).into_bytes(),
        yaml.replace('\n', "\r\n").into_bytes(),
        yaml.replace('\n', "\r").into_bytes(),
        format!("```json\n{json}```\n").into_bytes(),
        utf16(&json),
        gzip(&utf16(&yaml)),
        zstd::encode_all(json.as_bytes(), 1).unwrap(),
        each(&items, "").into_bytes(),
        json!(items).to_string().into_bytes(),
        format!("{warning}{json}").into_bytes(),
        format!("{warning}{yaml}").into_bytes(),
        format!("---\n# Source: empty.yaml\n---\n{}---\n", each(&items, "---\n")).into_bytes(),
        format!("{}{}", yaml_list(&items[..1]), yaml_list(&items[1..])).into_bytes(),
        json.replace('/', "\\/").into_bytes(),
        json.replace("\"110\"", "110").replace("\"env\"", "\"ports\": null, \"env\"").into_bytes(),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(read_bytes(saved).as_ref().map_err(ToString::to_string), Ok(&clean), "variant {at}");
    }
}

#[test]
fn anchors_and_merge_keys_are_followed() {
    let cluster = read(&["kind: Pod
metadata: {name: p}
spec:
  containers:
  - resources:
      requests: &small {cpu: 1, memory: 1Gi}
  - resources:
      requests: {cpu: 2, <<: [*small, {memory: 9Gi}]}"]);
    assert_eq!((request(&cluster, "p", "cpu"), request(&cluster, "p", "memory")), (3000, 2 * GIB));
}

#[test]
fn long_inputs_read_alike_in_any_layout_on_any_number_of_threads() {
    let items = objects(6000);
    let expected = on_threads(1, || read_bytes(json!(items).to_string())).unwrap();
    assert_eq!((expected.pods.len(), &*expected.pods[5999].name), (6000, "p5999"));
    let halves = items.chunks(3500).map(|half| format!("{:#}", list(half))).collect();
    let aliased = yaml_list(&items[..1000]).replacen("\"Pod\"", "&kind Pod", 1).replace("\"Pod\"", "*kind")
        + &each(&items[1000..], "---\n");
    for (at, text) in
        [halves, list(&items).to_string(), each(&items, ""), yaml_list(&items), aliased].iter().enumerate()
    {
        let cluster: Cluster = on_threads(3, || read_bytes(text)).unwrap();
        assert!(cluster == expected, "layout {at}");
    }
}

#[test]
fn a_fault_deep_in_a_long_input_has_its_line() {
    let mut items = objects(6000);
    items[5000]["spec"]["priority"] = "high".into();
    let indented = format!("{:#}", list(&items));
    let deep = indented.lines().position(|line| line.contains("high")).unwrap() + 1;
    for (text, line) in [(indented, deep), (each(&items, ""), 5001), (yaml_list(&items), 5003)] {
        let message = on_threads(3, || refusal(text));
        assert!(
            message.starts_with(&format!("input: line {line}")) && message.contains("`p4999`: spec.priority"),
            "{message}"
        );
    }
}

#[test]
fn json_that_is_cut_off_anywhere_is_refused() {
    let text = format!("{:#}", list(&objects(1)));
    for end in 0..text.len() {
        assert!(read_bytes(&text[..end]).is_err(), "{end}");
    }
    let packed = gzip(text.as_bytes());
    assert!((0..packed.len()).all(|end| read_bytes(&packed[..end]).is_err()));
}

#[test]
fn broken_input_is_refused_with_its_cause() {
    for (text, message) in [
        ("\n", "input: the file is empty"),
        ("{\"items\": [\n{}", "input: line 2, column 3: the file is cut off"),
        ("{\"kind\": \"Pod\",\n \0 \"spec\": {}}", "input: line 2, column 2: invalid JSON: expected a key"),
        ("apiVersion: v1\nitems:\n- kind: Secret\n", "input: line 3: the file is cut off"),
        (
            "kind: Job\nmetadata: {name: j}\nspec:\n  template: {}\n",
            "input: line 4: Job `j`: spec.template: the pod has no",
        ),
        ("kind: Pod\nmetadata:\n  name: {{ .Name }}\n", "helm template"),
        ("kind: Node\nmetadata: {name: n}\nspec: {taints: none}\n", "spec.taints: expected a list"),
        ("kind: node\nmetadata: {name: n}\n", "kind: write `Node`"),
        ("Error from server (Forbidden): no\n", "holds an error message"),
        ("NAME   STATUS   ROLES\nn1   Ready   none\n", "-o json"),
        ("kind: Node\nmetadata: {name: \"\\e[2J\"}\nspec: 1\n", "`\\u{1b}[2J`"),
    ] {
        assert!(refusal(text).contains(message), "{text}: {}", refusal(text));
    }
    for text in ["3\n100 100 100\n2\n1 2 3 1\n", "title: notes\n", "{\"name\": \"package\"}"] {
        assert_eq!(read_bytes(text).unwrap_err().kind(), ErrorKind::UnknownFormat);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs = (1..12).fold("a0: &a0 [x, x]\n".to_owned(), |text, at| {
        format!("{text}a{at}: &a{at} [{}]\n", vec![format!("*a{}", at - 1); 9].join(", "))
    });
    let job = |name, pods| {
        format!(
            "---\n{{kind: Job, metadata: {{name: {name}}}, spec: {{parallelism: {pods}, template: {TEMPLATE}}}}}\n"
        )
    };
    let scaled = |name| {
        format!(
            "---\n{{kind: ScaledJob, metadata: {{name: s{name}}}, spec: {{maxReplicaCount: 10000, jobTargetRef: {{template: {TEMPLATE}}}}}}}\n"
        )
    };
    let resources: serde_json::Map<_, _> = (0..300).map(|at| (format!("x/{at}"), json!(1))).collect();
    for text in [
        "[".repeat(100_000).into_bytes(),
        format!("a: {}{}", "[".repeat(210), "]".repeat(210)).into_bytes(),
        laughs.into_bytes(),
        (0..11).map(scaled).collect::<String>().into_bytes(),
        job("a", 99_999_999_999u64).into_bytes(),
        ["a", "b", "c", "d"].map(|name| job(name, 1_000_000)).concat().into_bytes(),
        pod("p", json!({}), json!({ "overhead": resources })).into_bytes(),
        (0..6).fold(node("n").into_bytes(), |bytes, _| gzip(&bytes)),
        zstd::encode_all(&[b'#'; 1 << 24][..], 1).unwrap().repeat(20),
    ] {
        let error = read_bytes(text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    }
}
