//! The five public failures of docs/failures.md.

use serde_json::{Value, json};

use crate::harness::{Sandbox, column, node, pod};

fn warning<'a>(plan: &'a Value, code: &str) -> &'a Value {
    let found: Vec<_> =
        plan["warnings"].as_array().unwrap().iter().filter(|warning| warning["code"] == code).collect();
    assert_eq!(found.len(), 1, "{code} in {}", plan["warnings"]);
    found[0]
}

#[test]
fn an_image_does_not_fill_the_disk() {
    let sandbox = Sandbox::new();
    let inputs = "examples/failures/image --image-size example.com/train:2=4.6G";
    let plan = sandbox.run(&format!("plan {inputs} -o json")).json();
    // 18,190,592 KiB are free and the kubelet evicts below 15,720,960, which leaves 2.35 GiB for 4.28.
    let reason = column(&plan["unplaced"], "reason")[0];
    assert!(reason.contains("disk guard") && reason.contains("short by 1.92Gi"), "{reason}");

    sandbox.run(&format!("plan {inputs} --guards none --require-all -o blind.json")).exits(0);
    sandbox.run("verify blind.json examples/failures/image").exits(3).says("disk guard");

    // A node as full that has the image takes the pod, and its list gives the size.
    let twin =
        |file: &str| sandbox.read(&format!("examples/failures/image/{file}")).replace("gpu-1", "gpu-2");
    sandbox.write(
        "twin.yaml",
        twin("node.yaml") + "  images: [{names: ['example.com/train:2'], sizeBytes: 4600000000}]\n",
    );
    sandbox.write("twin.json", twin("summary.json"));
    let plan = sandbox.run("plan examples/failures/image twin.yaml twin.json -o json").json();
    assert_eq!(column(&plan["bindings"], "node"), ["gpu-2"]);
}

#[test]
fn small_pods_do_not_overrun_the_pod_limit() {
    let sandbox = Sandbox::new();
    let plan = sandbox.run("plan examples/failures/slots -o json").json();
    assert_eq!(plan["summary"]["placed"], 7);
    assert!(column(&plan["warnings"], "message").iter().any(|message| message.contains("small-1")));

    let mut dump = sandbox.json("examples/failures/slots/yunikorn-dump.json");
    dump["Nodes"][0]["nodesInfo"][0]["occupied"] = json!({});
    sandbox.write("alone.json", dump.to_string());
    assert_eq!(
        sandbox.run("plan alone.json examples/failures/slots/job.yaml -o json").json()["summary"]["placed"],
        8
    );
}

#[test]
fn a_gang_that_would_die_at_start_draws_one_warning() {
    let sandbox = Sandbox::new();
    let plan = |flags: &str| {
        sandbox.run(&format!("plan examples/cluster.yaml examples/failures/gang.yaml -o json {flags}")).json()
    };
    let warned = plan("");
    assert_eq!(
        (&warned["summary"]["placed"], &warning(&warned, "memory-limit-too-low")["count"]),
        (&json!(15), &json!(15))
    );
    assert_eq!(plan("--strict")["summary"]["placed"], 0);
    let lenient = plan("--strict --min-memory-limit 10M");
    assert_eq!(lenient["summary"]["placed"], 15);
    assert_eq!(crate::harness::column(&lenient["warnings"], "code"), ["missing-queue"]);
}

#[test]
fn requests_do_not_hide_real_use() {
    let sandbox = Sandbox::new();
    let placed = |inputs: &str| {
        sandbox.run(&format!("plan examples/failures/{inputs} -o json")).json()["summary"]["placed"].clone()
    };
    assert_eq!(placed("real-use"), 0);
    assert_eq!(placed("real-use/cluster.yaml"), 1);
    assert_eq!(placed("real-use/cluster.yaml --min-free memory=8Gi"), 1);
    assert_eq!(placed("real-use/cluster.yaml --min-free memory=9Gi"), 0);
    sandbox.run("plan examples/failures/real-use --guards none --require-all -o blind.json").exits(0);
    sandbox.run("verify blind.json examples/failures/real-use").exits(3).says("real-use guard");
    sandbox.run("verify blind.json examples/failures/real-use --guards none").exits(0);
}

#[test]
fn failures_do_not_flood_the_log() {
    let sandbox = Sandbox::new();
    let nodes = (0..5000).map(|at| node(&format!("n{at}"), r#""cpu":4,"memory":"16Gi","pods":110"#));
    let size = |at: u32| match at % 3 {
        0 => format!(r#""cpu":"{}m""#, 4001 + at),
        1 => format!(r#""cpu":1,"memory":"{}Mi""#, 20_000 + at),
        _ => format!(r#""example.com/part-{}":{at}"#, at % 50),
    };
    let pending = (0..10_000).map(|at| pod(&format!("p{at}"), "", &size(at)));
    let lost = (0..500).map(|at| pod(&format!("lost{at}"), &format!("gone{at}"), ""));
    sandbox.write("c.json", nodes.chain(pending).chain(lost).collect::<String>());
    for command in [
        "plan c.json --effort fast -v -o plan.json",
        "explain c.json -v --pod p0,p1,p2,p3,p4,p5,p8,p11,p14,p17,p20,p23",
    ] {
        let ran = sandbox.run(command).exits(0);
        assert!(
            ran.stdout.lines().count() + ran.stderr.lines().count() <= 60,
            "{}{}",
            ran.stdout,
            ran.stderr
        );
    }
    let plan = sandbox.json("plan.json");
    assert_eq!(plan["summary"]["unplaced"], 10_000);
    assert_eq!(
        column(&plan["warnings"], "message").iter().filter(|message| message.contains("gone")).count(),
        1
    );
}

#[test]
fn a_pod_that_requests_nothing_takes_a_slot() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "c.json",
        node("n", r#""cpu":1,"pods":2"#) + &pod("a", "n", "") + &pod("b", "", "") + &pod("c", "", ""),
    );
    sandbox.run("plan c.json").exits(0).says("Placed 1 of 2").says("pod slots");
}
