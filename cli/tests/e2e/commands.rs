//! What each command answers, and with which exit status.

use serde_json::json;

use crate::harness::{EXAMPLE, Sandbox, column, node, pod};

#[test]
fn a_plan_has_the_same_bytes_on_any_number_of_threads_and_from_a_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.run("snapshot examples/cluster.yaml -o cluster.snap").exits(0).says("7 nodes");
    let plan = |arguments: &str| sandbox.run(&format!("plan {arguments} --format json")).exits(0).stdout;
    let first = plan(&format!("{EXAMPLE} --threads 1"));
    assert_eq!(first, plan(&format!("{EXAMPLE} --threads 5")));
    assert_eq!(first, plan("cluster.snap examples/jobs.yaml"));
}

#[test]
fn exit_statuses_tell_bad_input_from_bad_usage_from_no() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("plan {EXAMPLE}")).exits(0).says("Placed 9 of 10");
    sandbox.run(&format!("plan {EXAMPLE} --require-all")).exits(3);
    sandbox.run("plan missing.json").exits(1).says("missing.json");
    sandbox.run("plan examples/jobs.yaml").exits(1).says("no nodes");
    for flags in [
        "--effort most",
        "--threads 0",
        "--min-free mem=1",
        "--min-free memory=4GB",
        "--time-limit soon",
        "- -",
    ] {
        sandbox.run(&format!("plan {EXAMPLE} {flags}")).exits(2);
    }
    sandbox.run("explain examples/cluster.yaml --format bindings").exits(2);
}

#[test]
fn stats_name_every_phase() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("plan {EXAMPLE} --stats stats.json")).exits(0);
    for phase in ["read", "index", "pack", "improve", "verify", "write"] {
        assert!(sandbox.json("stats.json")["seconds"][phase].is_f64(), "{phase}");
    }
}

#[test]
fn a_plan_verifies_in_every_format() {
    let sandbox = Sandbox::new();
    for output in ["p.json", "p.yaml", "p.csv", "p.list --format bindings"] {
        sandbox.run(&format!("plan {EXAMPLE} -o {output}")).exits(0).says("Placed 9 of 10");
        let file = output.split(' ').next().unwrap();
        sandbox.run(&format!("verify {file} {EXAMPLE}")).exits(0).says("valid: 9 bindings");
    }
    assert!(sandbox.read("p.yaml").starts_with("apiVersion: stowage/v1\n"));
    assert!(sandbox.read("p.csv").starts_with("namespace,pod,node,"));
    assert_eq!(column(&sandbox.json("p.list")["items"], "kind"), ["Binding"; 9]);
    sandbox.shell(&format!("stowage plan {EXAMPLE} -o json | gzip | stowage verify - {EXAMPLE}")).exits(0);
}

#[test]
fn verify_names_each_fault_of_a_foreign_plan() {
    let sandbox = Sandbox::new();
    let steps = [
        ("ml", "train-0", "gpu-1"),
        ("data", "etl-0", "gpu-3"),
        ("data", "etl-1", "lost"),
        ("x", "y", "cpu-1"),
    ];
    let bindings =
        steps.map(|(namespace, pod, node)| json!({"namespace": namespace, "pod": pod, "node": node}));
    sandbox.write("theirs.json", json!({"bindings": bindings}).to_string());
    let ran = sandbox.run(&format!("verify theirs.json {EXAMPLE} -o faults.json")).exits(3);
    ran.says("ml/train-0 to gpu-1: too little nvidia.com/gpu (asks 4, free 2, short by 2)");
    let codes = ["unknown-node", "unknown-pod", "resources", "taint"];
    assert_eq!(column(&sandbox.json("faults.json")["faults"], "code"), codes);
    sandbox.run(&format!("verify examples/cluster.yaml {EXAMPLE}")).exits(1).says("not a plan");
}

#[test]
fn explain_lists_feasible_nodes_and_the_smallest_change() {
    let sandbox = Sandbox::new();
    let pods = &sandbox.run(&format!("explain {EXAMPLE} --format json")).json()["pods"];
    assert_eq!(pods.as_object().unwrap().len(), 10);
    assert_eq!(pods["ml/train-2"]["feasible"], json!(["gpu-2", "gpu-3"]));
    assert_eq!(pods["data/index-0"]["requests"], json!({"cpu": 24_000, "memory": 12u64 << 30}));
    sandbox
        .run(&format!("explain {EXAMPLE} --pod data/index-0"))
        .exits(0)
        .says("At 13.5 CPUs instead of 24, 1 node fits");
    sandbox.run(&format!("explain {EXAMPLE} --job train")).exits(0).says("Feasible: gpu-2, gpu-3.");
    sandbox.run("explain examples/cluster.yaml --shape gpu=8").exits(0).says("Feasible: gpu-3.");
    sandbox.run("explain examples/cluster.yaml --shape cpu=12").exits(0).says("Feasible: cpu-4.");
    sandbox.run("explain examples/cluster.yaml --pod web/db-0").exits(1).says("it runs on cpu-1");
    sandbox.run("explain examples/cluster.yaml --pod web/db-9").exits(1).says("web/db-9");
}

#[test]
fn capacity_counts_copies_and_names_what_runs_out() {
    let answer =
        Sandbox::new().run("capacity examples/cluster.yaml --of examples/worker.yaml --format json").json();
    // The four CPU nodes have 5.5, 9.5, 11.5 and 13.5 CPUs free.
    assert_eq!((&answer["fits"], &answer["limitedBy"]), (&json!(2 + 4 + 5 + 6), &json!("cpu")));
}

#[test]
fn a_gang_is_placed_whole_or_not_at_all_and_verified_as_one() {
    let sandbox = Sandbox::new();
    let inputs = "examples/cluster.yaml examples/pretrain.yaml";
    sandbox.run(&format!("plan {inputs} -o part.json")).exits(0).says("Placed 3 of 4");
    sandbox.run(&format!("plan {inputs} --gang")).exits(0).says("Placed 0 of 4").says("only 3 would fit");
    sandbox.run(&format!("verify part.json {inputs} --gang")).exits(3).says("gang below its minimum");
}

#[test]
fn prices_come_from_a_label_or_a_file() {
    let sandbox = Sandbox::new();
    let nodes = ["a", "b"].map(|name| node(name, r#""cpu":4,"pods":9"#)).concat();
    sandbox.write("c.json", nodes + &pod("p", "", r#""cpu":1"#));
    sandbox.run("plan c.json --objective cost").exits(1).says("no node has a price");
    sandbox.write("prices.csv", "name,price\na,2\nb,0.5\n");
    let plan = sandbox.run("plan c.json --objective cost --prices prices.csv -o json").json();
    assert_eq!((column(&plan["bindings"], "node"), &plan["summary"]["cost"]), (vec!["b"], &json!(0.5)));
    sandbox
        .run("plan examples/cluster.yaml --objective cost")
        .exits(0)
        .says("Price of the nodes in use: 51.2");
}

#[test]
fn added_nodes_are_part_of_the_plan() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("plan {EXAMPLE} --add-nodes examples/node-types.yaml --require-all -o p.json"))
        .exits(0);
    assert_eq!(column(&sandbox.json("p.json")["addedNodes"], "type"), ["cpu32"]);
    assert_eq!(sandbox.json("p.json")["summary"]["bounds"]["cost"], 1.5);
    sandbox.run(&format!("verify p.json {EXAMPLE}")).exits(0).says("1 node being added");
    sandbox
        .run("plan examples/cluster.yaml examples/pretrain.yaml --add-nodes gpu8,cpu16")
        .exits(0)
        .says("  1  gpu8");
    // The DaemonSet takes half a CPU of any new node, so this pod needs the larger type.
    sandbox.write("big.json", pod("big", "", r#""cpu":16"#));
    sandbox
        .run("plan examples/cluster.yaml big.json --add-nodes examples/node-types.yaml")
        .exits(0)
        .says("  1  cpu32");
}

#[test]
fn the_program_describes_itself() {
    let sandbox = Sandbox::new();
    sandbox.run("completions bash").exits(0).says("--require-all");
    sandbox.run("man").exits(0).says(".TH stowage 1");
    sandbox.run("man --dir man1").exits(0);
    assert!(sandbox.read("man1/stowage-plan.1").contains("effort"));
    for command in ["", "plan", "explain", "verify", "capacity", "rebalance", "report", "snapshot"] {
        sandbox.run(&format!("{command} --help")).exits(0).says("Example");
    }
}

#[test]
fn a_chosen_pod_does_not_take_the_room_of_a_nominated_one() {
    let sandbox = Sandbox::new();
    let nominated = pod("first", "", r#""cpu":3"#)
        .replace(r#""spec""#, r#""status":{"phase":"Pending","nominatedNodeName":"n"},"spec""#);
    sandbox.write("c.json", node("n", r#""cpu":4,"pods":9"#) + &nominated + &pod("mine", "", r#""cpu":2"#));
    sandbox.run("plan c.json --pod mine --require-all").exits(3).says("Placed 0 of 1 pending pod");
}
