//! A cluster whose objects keep changing.

use serde_json::json;
use stowage_ingest::{Mirror, ReadOptions};
use stowage_solver::{Options, plan};

use crate::support::{node, pending, pod};

#[test]
fn a_mirror_follows_changes() {
    let mut mirror = Mirror::new(ReadOptions::default());
    for object in [node("n"), pod("b", json!({}), json!({})), pod("a", json!({}), json!({}))] {
        mirror.upsert("watch", object.as_bytes()).unwrap();
    }
    assert_eq!(pending(&mirror.cluster().unwrap()), ["a", "b"]);
    mirror.upsert("watch", pod("a", json!({}), json!({ "nodeName": "n" })).as_bytes()).unwrap();
    mirror.remove("Pod", "default", "b");
    let cluster = mirror.cluster().unwrap();
    assert_eq!((cluster.pods.len(), pending(&cluster).len()), (1, 0));
    mirror.clear("Node");
    assert!(mirror.cluster().unwrap().nodes.is_empty());
}

/// Nodes have room for eight pods, and those of the app `lone` for one.
#[test]
fn after_any_events_its_planner_agrees_with_the_whole_cluster() {
    let (mut mirror, mut rng, options) =
        (Mirror::new(ReadOptions::default()), fastrand::Rng::with_seed(1), Options::default());
    let term = json!({ "topologyKey": "host", "labelSelector": { "matchLabels": { "app": "lone" } } });
    let apart = json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [term] } });
    let mut outcomes = [0; 2];
    for step in 0..600 {
        let (host, name) = (format!("n{}", rng.u8(..4)), format!("p{}", rng.u8(..60)));
        let (app, affinity) = if rng.u8(..4) == 0 { ("lone", apart.clone()) } else { ("any", json!({})) };
        let on = |node: &str| {
            pod(&name, json!({ "labels": { "app": app } }), json!({ "nodeName": node, "affinity": affinity }))
        };
        match rng.u8(..20) {
            0 => mirror.remove("Node", "", &host),
            1..4 => {
                let mut node: serde_json::Value = node(&host).parse().unwrap();
                (node["metadata"]["labels"], node["spec"]) =
                    (json!({ "host": host }), json!({ "unschedulable": rng.u8(..4) == 0 }));
                mirror.upsert("watch", node.to_string().as_bytes()).unwrap();
            }
            4..8 => mirror.remove("Pod", "default", &name),
            8 => mirror.upsert("watch", on(&host).as_bytes()).unwrap(),
            _ => {
                mirror.upsert("watch", on("").as_bytes()).unwrap();
                let whole = mirror.cluster().unwrap();
                let placed = mirror.place(&[("default".into(), name.as_str().into())], &options).unwrap();
                assert_eq!(
                    placed.is_some(),
                    plan(&whole, &options).unwrap().unplaced.is_empty(),
                    "step {step}"
                );
                outcomes[usize::from(placed.is_some())] += 1;
                let Some((part, outcome)) = placed else {
                    mirror.remove("Pod", "default", &name);
                    continue;
                };
                let target = &part[outcome.plan.bindings[0].node].name;
                let explained =
                    stowage_solver::explain(&whole, &whole.pending().collect::<Vec<_>>(), &options.guards)
                        .unwrap();
                assert!(
                    explained[0].explanation.feasible.iter().any(|&node| whole[node].name == *target),
                    "step {step}"
                );
                mirror.upsert("watch", on(target).as_bytes()).unwrap();
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 30), "{outcomes:?}");
}
