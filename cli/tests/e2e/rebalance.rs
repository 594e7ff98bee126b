//! `rebalance`, goal by goal, and the flags that say which pods may move.

use serde_json::json;

use crate::harness::{Sandbox, column, node, pod};

#[test]
fn consolidating_frees_nodes_and_names_what_keeps_the_rest() {
    let sandbox = Sandbox::new();
    sandbox
        .run("rebalance examples/cluster.yaml -o moves.json")
        .exits(0)
        .says("Frees 3 nodes")
        .says("ml/notebook");
    let plan = sandbox.json("moves.json");
    assert_eq!(plan["summary"]["nodesUsed"], 3);
    assert!(column(&plan["moves"], "reason").iter().all(|reason| reason.starts_with("to ")));
    sandbox.run("verify moves.json examples/cluster.yaml").exits(0);
    sandbox.run("rebalance examples/cluster.yaml -o moves.csv").exits(0);
    sandbox.run("verify moves.csv examples/cluster.yaml").exits(0).says("moves");
}

#[test]
fn flags_narrow_what_moves() {
    let sandbox = Sandbox::new();
    let moves = |flags: &str| {
        sandbox.run(&format!("rebalance examples/cluster.yaml -o json {flags}")).json()["moves"].take()
    };
    for flags in [
        "-n serve",
        "--only-namespace serve",
        "--exclude-namespace web",
        "-l app=embed",
        "--exclude-selector app!=embed",
    ] {
        assert_eq!(column(&moves(flags), "pod"), ["embed-5f6c-k2"], "{flags}");
    }
    assert_eq!(column(&moves("--max-moves 1"), "pod").len(), 1);
    assert_eq!(moves("--min-gain 4"), json!([]));
    assert_eq!(column(&moves("--objective cost --max-moves 1 --min-gain 23.5"), "from"), ["gpu-2"]);
}

#[test]
fn a_drain_says_what_prevents_it() {
    let sandbox = Sandbox::new();
    let drain =
        |flags: &str| sandbox.run(&format!("rebalance examples/cluster.yaml --require-all --drain {flags}"));
    drain("cpu-1").exits(3).says("Cannot be drained: cpu-1").says("--allow opt-outs");
    drain("cpu-1 --allow opt-outs,single-replicas").exits(0).says("Freed: cpu-1");
    drain("cpu-9").exits(1).says("no node cpu-9");
    drain("cpu-1 --preempt").exits(2);
}

#[test]
fn relieving_goes_by_real_use() {
    let sandbox = Sandbox::new();
    sandbox.write("spare.json", node("node-2", r#""cpu":8,"memory":"32Gi","pods":110"#));
    let relieve = |flags: &str| {
        sandbox.run(&format!(
            "rebalance examples/failures/real-use spare.json --goal relieve --allow ownerless {flags}"
        ))
    };
    relieve("").exits(0).says("Relieves 1 node with 1 move");
    relieve("--threshold memory=90%").exits(0).says("no node is over a threshold");
}

#[test]
fn two_moves_make_room_for_four_gpus() {
    let sandbox = Sandbox::new();
    let gpus = |count: u32| format!(r#""nvidia.com/gpu":{count}"#);
    let mut cluster = pod("waiting", "", &gpus(4));
    for (name, held) in [("a", &[4, 2, 1][..]), ("b", &[4, 2]), ("c", &[4, 2, 1])] {
        cluster += &node(name, r#""cpu":64,"nvidia.com/gpu":8,"pods":110"#);
        cluster.extend(held.iter().map(|&count| pod(&format!("{name}{count}"), name, &gpus(count))));
    }
    sandbox.write("c.json", cluster);
    sandbox.run("plan c.json").exits(0).says("Fragmentation");
    sandbox
        .run("rebalance c.json --goal make-room --availability ignore -o p.json")
        .exits(0)
        .says("Lets in 1 of 1 pending pod with 2 moves");
    sandbox.run("verify p.json c.json").exits(0).says("2 moves, 1 binding");
}

#[test]
fn preemption_is_listed_and_verified() {
    let sandbox = Sandbox::new();
    let urgent = pod("urgent", "", r#""cpu":4"#).replace(r#""spec":{"#, r#""spec":{"priority":9,"#);
    sandbox.write("c.json", node("n", r#""cpu":4,"pods":9"#) + &pod("idle", "n", r#""cpu":1"#) + &urgent);
    sandbox.run("rebalance c.json --goal make-room --require-all").exits(3).says("Nothing to move");
    sandbox.run("rebalance c.json --goal make-room --preempt -o p.json").exits(0).says("(evicted)");
    assert_eq!(column(&sandbox.json("p.json")["evictions"], "pod"), ["idle"]);
    sandbox.run("verify p.json c.json").exits(0).says("1 eviction, 1 binding");
}
