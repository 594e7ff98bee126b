//! Plans of every released version stay readable, and the schema describes what is written.

use serde_json::Value;
use stowage_ingest::plan::Document;

use crate::harness::{EXAMPLE, Sandbox};

/// Frozen: a later release adds a sample of its own, and changes neither of these.
const PLAN_V1: &str = include_str!("../samples/plan-v1.json");
const CLUSTER_V1: &str = include_str!("../samples/plan-v1-cluster.yaml");

/// Checks the keywords that the schema uses, and also that it describes every field.
fn conforms(value: &Value, schema: &Value, root: &Value, path: &str) {
    if let Some(reference) = schema["$ref"].as_str() {
        return conforms(value, root.pointer(&reference[1..]).unwrap(), root, path);
    }
    let sound = match schema["type"].as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("boolean") => value.is_boolean(),
        Some("number") => value.is_number(),
        Some("integer") => value.as_u64() >= schema["minimum"].as_u64(),
        _ => {
            schema["const"] == *value || schema["enum"].as_array().is_some_and(|known| known.contains(value))
        }
    };
    assert!(sound, "{path} is {value}, which {schema} does not allow");
    for field in schema["required"].as_array().into_iter().flatten() {
        assert!(value.get(field.as_str().unwrap()).is_some(), "{path} lacks {field}");
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let described = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
        conforms(field, described, root, &format!("{path}.{name}"));
    }
    value.as_array().into_iter().flatten().for_each(|entry| conforms(entry, &schema["items"], root, path));
}

#[test]
fn a_version_1_plan_still_verifies_and_loses_no_field() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.json", PLAN_V1);
    sandbox.write("cluster.yaml", CLUSTER_V1);
    sandbox.run("verify plan.json cluster.yaml").exits(0).says("1 eviction, 1 move, 2 bindings");
    sandbox.run("report plan.json cluster.yaml -o plan.html").exits(0);

    let mut read = serde_json::to_value(Document::parse(PLAN_V1).unwrap()).unwrap();
    (read["apiVersion"], read["kind"]) = ("stowage/v1".into(), "Plan".into());
    assert_eq!(read, sandbox.json("plan.json"));
}

#[test]
fn plans_follow_the_schema() {
    let sandbox = Sandbox::new();
    let schema = sandbox.run("schema").json();
    conforms(&serde_json::from_str(PLAN_V1).unwrap(), &schema, &schema, "sample");
    for command in [
        format!("plan {EXAMPLE} --gang --min-free memory=1Gi --maximize gpu"),
        format!("plan {EXAMPLE} --objective spread"),
        format!("plan {EXAMPLE} --add-nodes examples/node-types.yaml"),
        "rebalance examples/cluster.yaml --objective cost".into(),
    ] {
        conforms(&sandbox.run(&format!("{command} --format json")).json(), &schema, &schema, &command);
    }
}
