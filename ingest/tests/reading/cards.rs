//! Shared GPUs.

use serde_json::{Value, json};
use stowage_solver::Options;
use stowage_solver::model::{CardShare, Cluster};

use crate::support::*;

pub(crate) fn placed(cluster: &Cluster) -> usize {
    stowage_solver::plan(cluster, &Options::default()).unwrap().plan.bindings.len()
}

fn held(cluster: &Cluster, name: &str) -> Vec<(u32, CardShare)> {
    let details = cluster[id(cluster, name)].details.iter();
    details.flat_map(|details| &details.cards).map(|held| (held.card, held.share)).collect()
}

#[test]
fn hami_cards_read_alike_in_both_spellings() {
    let sharer = pod(
        "sharer",
        json!({ "annotations": { "hami.io/vgpu-devices-allocated": "GPU-b,NVIDIA,3000,30:;" } }),
        json!({ "nodeName": "n" }),
    );
    let limits =
        json!({ "nvidia.com/gpu": 2, "nvidia.com/gpumem-percentage": 40, "nvidia.com/gpucores": 60 });
    let asker = pod("asker", json!({}), json!({ "containers": [{ "resources": { "limits": limits } }] }));
    let clusters = [
        "GPU-a,10,16384,100,T4,0,false:GPU-b,10,16384,100,T4,0,true,1,hami-core:",
        r#"[{"id":"GPU-b","index":1,"count":10,"devmem":16384,"devcore":100,"type":"T4","health":true},
            {"id":"GPU-a","count":10,"devmem":16384,"devcore":100,"type":"T4"}]"#,
    ]
    .map(|register| {
        let metadata = json!({ "name": "n", "annotations": { "hami.io/node-nvidia-register": register } });
        let node =
            json!({ "kind": "Node", "metadata": metadata, "status": { "allocatable": { "pods": 9 } } });
        read(&[&node.to_string(), &sharer, &asker])
    });
    let [cluster, other] = &clusters;
    assert_eq!(cluster, other);
    assert_eq!(cluster.nodes[0].cards.iter().map(|card| card.max_sharers).collect::<Vec<_>>(), [0, 10]);
    assert_eq!(held(cluster, "sharer"), [(1, CardShare::Mib(3000))]);
    let asked = &spec(cluster, "asker").cards[0];
    assert_eq!((asked.count, asked.share, asked.cores), (2, CardShare::Millionths(400_000), 60));
    assert_eq!(request(cluster, "asker", "nvidia.com/gpucores"), 0);
}

#[test]
fn kai_counts_a_shared_card_through_its_fractions_alone() {
    let whole =
        json!({ "nodeName": "n", "containers": [{ "resources": { "limits": { "nvidia.com/gpu": 1 } } }] });
    let group = json!({ "runai-gpu-group": "g" });
    let fraction = |name| {
        pod(
            name,
            json!({ "labels": group, "annotations": { "gpu-fraction": "0.25" } }),
            json!({ "nodeName": "n" }),
        )
    };
    let reservation = pod(
        "reservation",
        json!({ "namespace": "kai-resource-reservation", "labels": group }),
        whole.clone(),
    );
    let cluster =
        read(&[&node("n"), &pod("plain", json!({}), whole), &reservation, &fraction("a"), &fraction("b")]);
    let quarter = vec![(0, CardShare::Millionths(250_000))];
    let expected = [quarter.clone(), quarter, vec![(1, CardShare::WHOLE)], vec![]];
    assert_eq!(["a", "b", "plain", "reservation"].map(|name| held(&cluster, name)), expected);
}

const HAMI: (&str, &str) =
    ("hami.io/node-nvidia-register", "a,10,16000,100,T4,0,true:b,10,16000,100,T4,0,true:");
const VOLCANO: (&str, &str) = (
    "volcano.sh/node-vgpu-register",
    "a,10,16000,NVIDIA-T4,true,hami-core:b,10,16000,NVIDIA-T4,true,hami-core:",
);

fn sharing_node(annotations: &[(&str, &str)]) -> String {
    let annotations: std::collections::BTreeMap<_, _> = annotations.iter().copied().collect();
    let metadata = json!({ "name": "n", "annotations": annotations });
    json!({ "kind": "Node", "metadata": metadata, "status": { "allocatable": { "pods": 99 } } }).to_string()
}

fn limited(limits: Value) -> Value {
    json!({ "resources": { "limits": limits } })
}

fn hami(mib: u32, cores: u32) -> Value {
    limited(json!({ "nvidia.com/gpu": 1, "nvidia.com/gpumem": mib, "nvidia.com/gpucores": cores }))
}

/// How many of twelve such pods fit beside the other objects.
fn fitting(others: &[&str], metadata: Value, spec: Value) -> usize {
    let pods: Vec<_> = (0..12).map(|at| pod(&format!("p{at}"), metadata.clone(), spec.clone())).collect();
    placed(&read(&others.iter().copied().chain(pods.iter().map(|pod| &**pod)).collect::<Vec<_>>()))
}

#[test]
fn hami_counts_the_largest_init_container_and_not_their_sum() {
    let node = sharing_node(&[HAMI]);
    for (inits, main, fit) in [
        (vec![hami(7000, 0); 3], json!({}), 4),
        (vec![hami(17_000, 0)], hami(1000, 0), 0),
        (vec![hami(5000, 0)], hami(4000, 0), 6),
        (vec![hami(1000, 50)], hami(4000, 0), 4),
        (vec![limited(json!({ "nvidia.com/gpu": 1 }))], hami(4000, 0), 2),
    ] {
        let spec = json!({ "initContainers": inits, "containers": [main] });
        assert_eq!(fitting(&[&node], json!({}), spec.clone()), fit, "{spec}");
    }
}

#[test]
fn a_running_pod_holds_its_init_containers_share_until_it_is_ready() {
    for (phase, mib) in [("Pending", 9000), ("Running", 2000)] {
        let annotations = json!({ "hami.io/vgpu-devices-allocated": "a,NVIDIA,9000,0:;a,NVIDIA,2000,0:;" });
        let spec =
            json!({ "nodeName": "n", "initContainers": [hami(9000, 0)], "containers": [hami(2000, 0)] });
        let metadata = json!({ "name": "p", "annotations": annotations });
        let pod = json!({ "kind": "Pod", "metadata": metadata, "spec": spec, "status": { "phase": phase } });
        assert_eq!(held(&read(&[&sharing_node(&[HAMI]), &pod.to_string()]), "p"), [(0, CardShare::Mib(mib))]);
    }
}

#[test]
fn all_cores_of_a_card_exclude_any_other_sharer() {
    let node = sharing_node(&[HAMI, ("hami.io/device-cordon", " b ,")]);
    for (running, asked, fit) in [(100, 0, 0), (0, 100, 0), (99, 0, 9), (50, 50, 1)] {
        let running = pod("old", json!({}), json!({ "nodeName": "n", "containers": [hami(100, running)] }));
        assert_eq!(fitting(&[&node, &running], json!({}), json!({ "containers": [hami(100, asked)] })), fit);
    }
    let mutex = json!({ "annotations": { "hami.io/gpu-scheduler-policy": "binpack, mutex" } });
    assert_eq!(fitting(&[&node], mutex, json!({ "containers": [hami(100, 0)] })), 1);
}

#[test]
fn volcano_shares_go_card_by_card() {
    let node = sharing_node(&[VOLCANO]);
    let annotations = json!({ "volcano.sh/vgpu-ids-new": "b,NVIDIA,6000,0:" });
    let running =
        pod("old", json!({ "annotations": annotations }), json!({ "nodeName": "n", "containers": [{}] }));
    for (limits, fit) in [
        (json!({ "volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 6000 }), 3),
        (json!({ "volcano.sh/vgpu-memory": 9000 }), 2),
        (json!({ "volcano.sh/vgpu-number": 1 }), 1),
        (json!({ "volcano.sh/vgpu-number": 3, "volcano.sh/vgpu-memory": 1 }), 0),
        (json!({ "volcano.sh/vgpu-memory": 1, "volcano.sh/vgpu-memory-percentage": 50 }), 3),
        (json!({ "nvidia.com/gpu": 1 }), 0),
    ] {
        let spec = json!({ "containers": [limited(limits)] });
        assert_eq!(fitting(&[&node, &running], json!({}), spec.clone()), fit, "{spec}");
    }
}

#[test]
fn kai_counts_whole_hundreds_of_mib() {
    for memory in ["40960", "42949672960"] {
        let labelled = format!(r#""labels":{{"nvidia.com/gpu.memory":"{memory}"}},"name""#);
        let sharer = pod("p", json!({ "annotations": { "gpu-memory": "1" } }), json!({}));
        let cluster = read(&[&node("n").replace(r#""name""#, &labelled), &sharer]);
        assert_eq!(cluster.nodes[0].cards[0].memory_mib, 40_900);
    }
}

const NODES: &str =
    "sn,cpu_milli,memory_mib,gpu,model\nn0,32000,1024,2,A10\nn1,8000,512,1,A100\nn2,8000,512,0,\n";
const PODS: &str =
    "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,pod_phase\np0,500,64,1,460,A10|A10,Failed\n";

#[test]
fn every_openb_pod_is_pending_and_names_its_models_exactly() {
    let cluster = read(&[NODES, PODS]);
    assert_eq!(cluster.nodes.iter().map(|node| node.cards.len()).collect::<Vec<_>>(), [2, 1, 0]);
    assert_eq!((pending(&cluster), request(&cluster, "p0", "memory")), (vec!["p0"], 64 * MIB));
    let asked = &spec(&cluster, "p0").cards[0];
    assert_eq!(
        (asked.share, &asked.excluded_models[..]),
        (CardShare::Millionths(460_000), &["A100".into()][..])
    );
}

#[test]
fn openb_tables_read_as_spreadsheets_save_them() {
    let saved = "\u{feff}GPU nodes;;;;\r\n;;;;\r\nModel;SN;CPU_Milli;Memory MiB;GPU\r\n\"A10\";n0;32000;1024;2.0\r\n;;;;\r\n\r\n\
                 A100; n1 ;8000;512;1\r\n;n2;8.000E+03;512;0\r\n;Total;48000;2048;3";
    assert_eq!(read(&[saved]), read(&[NODES]));
    assert!(refusal(NODES.replace("32000", "32.000")).starts_with("input: line 2: cpu_milli: `32.000`"));
    assert!(
        refusal(NODES.replace("n2,8000,512,0,", "n2,8000,5"))
            .starts_with("input: line 4: the row has 3 cells")
    );
}
