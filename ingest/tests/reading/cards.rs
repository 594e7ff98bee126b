//! Shared GPUs.

use serde_json::json;
use stowage_solver::model::{CardShare, Cluster};

use crate::support::*;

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
