//! Ordinary mistakes get a word, and never a confident wrong answer.

use crate::harness::{EXAMPLE, Sandbox, column, node, pod};

const CLUSTER: &str = "examples/cluster.yaml";

fn job(pod_spec: &str) -> String {
    format!("{{kind: Job, metadata: {{name: mine}}, spec: {{template: {{spec: {pod_spec}}}}}}}")
}

#[test]
fn a_manifest_that_kubernetes_would_refuse_draws_a_warning() {
    let sandbox = Sandbox::new();
    for (pod_spec, warning) in [
        ("{containers: [{resources: {request: {cpu: 99}}}]}", "`request` is ignored"),
        ("{containers: [{resource: {requests: {cpu: 99}}}]}", "write `resources`"),
        ("{containers: [{requests: {cpu: 99}}]}", "check its indentation"),
        ("{nodeSelectr: {a: b}, containers: [{name: c}]}", "write `nodeSelector`"),
    ] {
        sandbox.write("job.yaml", job(pod_spec));
        sandbox.run(&format!("plan {CLUSTER} job.yaml")).exits(0).says(warning).says("[doubtful-manifest]");
    }
    sandbox.write("job.yaml", job("{containers: [{resources: {requests: {cpu: 2}, limits: {cpu: 1}}}]}"));
    sandbox.run(&format!("plan {CLUSTER} job.yaml --require-all")).exits(3).says("above its limit");
    assert_eq!(sandbox.run(&format!("plan {EXAMPLE}")).exits(0).stderr, "");
}

#[test]
fn a_changed_manifest_whose_pods_exist_is_planned() {
    let sandbox = Sandbox::new();
    let spec = "{template: {spec: {containers: [{resources: {requests: {cpu: 200}}}]}}}";
    sandbox.write(
        "db.yaml",
        format!("{{kind: StatefulSet, metadata: {{name: db, namespace: web}}, spec: {spec}}}"),
    );
    sandbox.run(&format!("plan {CLUSTER} db.yaml --require-all")).exits(3).says("1 unplaced pod: web/db-0");
}

#[test]
fn a_job_can_be_planned_without_the_other_pending_pods() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("plan {EXAMPLE} --job ml/train --require-all -o p.json")).exits(0);
    assert_eq!(column(&sandbox.json("p.json")["bindings"], "pod"), ["train-0", "train-1", "train-2"]);
    sandbox.run(&format!("verify p.json {EXAMPLE}")).exits(0);
    sandbox.run(&format!("verify p.json {CLUSTER}")).exits(3).says("give the manifests");
    sandbox.run(&format!("plan {EXAMPLE} --job ml/trian")).exits(1).says("did you mean train?");
}

#[test]
fn a_plan_remembers_its_namespace() {
    let sandbox = Sandbox::new();
    sandbox.write("job.yaml", job("{containers: [{name: c}]}"));
    sandbox.run(&format!("plan {CLUSTER} job.yaml -n team -o p.json")).exits(0);
    sandbox.run(&format!("verify p.json {CLUSTER} job.yaml")).exits(0).says("1 binding");
}

#[test]
fn what_a_command_leaves_aside_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("prices.csv", "cpu16,1\ngpu8,9\ncpu-33,0\n");
    for (command, words) in [
        (format!("plan {EXAMPLE} --objective cost --prices prices.csv"), "is called cpu-33"),
        (format!("capacity {EXAMPLE} --of examples/worker.yaml"), "no room for the 10 pending pods"),
        (format!("capacity examples/worker.yaml --of {CLUSTER}"), "holds nodes"),
        (format!("rebalance {EXAMPLE}"), "room kept for a pending pod"),
        (format!("rebalance {CLUSTER} --exclude-namespace wbe"), "did you mean web?"),
        (format!("rebalance {CLUSTER} --max-moves 1"), "--max-moves allows 1"),
        (format!("plan {EXAMPLE} --prices none.csv"), "without --objective cost"),
        (format!("plan {EXAMPLE} --min-free memory=512m"), "did you mean 512Mi?"),
        (format!("plan {EXAMPLE} --add-nodes cpu16"), "no type on offer"),
        (format!("plan {EXAMPLE} -o csv"), "namespace,pod,node"),
        (format!("explain {CLUSTER} --shape nvidia.com/gpus=1"), "no node has any nvidia.com/gpus"),
        (format!("rebalance {CLUSTER} --own-pod a/b"), "no pod a/b"),
        (format!("plan {EXAMPLE} --gang --pod ml/train-0"), "Placed all 3"),
        ("man plan".to_owned(), "effort"),
    ] {
        sandbox.run(&command).exits(0).says(words);
    }
    sandbox.run(&format!("plan {EXAMPLE} -o wide")).exits(2);
}

#[test]
fn a_missing_toleration_is_a_matter_of_rules() {
    let sandbox = Sandbox::new();
    sandbox.write("job.yaml", job("{containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}"));
    let answer = sandbox.run(&format!("explain {CLUSTER} job.yaml -o json")).json();
    assert_eq!(answer["pods"]["default/mine-0"]["cause"], "rules");
}

#[test]
fn the_pod_that_rebalances_keeps_no_node_in_use() {
    let sandbox = Sandbox::new();
    let nodes = ["a", "b"].map(|name| node(name, r#""cpu":4,"pods":9"#)).concat();
    let pods =
        [("big", "a", 4), ("own", "b", 1)].map(|(name, on, cpu)| pod(name, on, &format!(r#""cpu":{cpu}"#)));
    sandbox.write("c.json", nodes + &pods.concat());
    sandbox.run("rebalance c.json").exits(0).says("Nodes in use: 2 of 2");
    sandbox.run("rebalance c.json --own-pod default/own").exits(0).says("Nodes in use: 1 of 2");
}

#[test]
fn extending_or_merging_results_keeps_each_run_once() {
    let sandbox = Sandbox::new();
    sandbox.run("generate new-3 --items 20 -o a.vbp").exits(0);
    sandbox.run("bench a.vbp --algorithm ffd,bfd -o all.csv").exits(0);
    sandbox.run("bench a.vbp --algorithm ffd,wfd --resume -o all.csv").exits(0).says("3 runs");
    sandbox.run("bench a.vbp --algorithm ffd -o one.csv").exits(0);
    sandbox.run("bench all.csv one.csv").exits(0).says("3 runs");
    sandbox.write(
        "saved.csv",
        "Results\n\n".to_owned() + &sandbox.read("all.csv").replace(',', ";").replace(";0.", ";0,"),
    );
    sandbox.run("bench saved.csv").exits(0).says("3 runs");
}

#[test]
fn plans_and_benchmarks_read_from_an_archive_and_below_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("plan {EXAMPLE} -o p.json")).exits(0);
    sandbox.run("generate uniform --items 5 --dims 128 -o a.vbp").exits(0);
    sandbox.write("warned.json", "\u{1b}[33;1mWarning:\u{1b}[0m old\n".to_owned() + &sandbox.read("p.json"));
    sandbox.shell("tar czf p.tgz p.json && tar cf a.tar a.vbp && tar cf two.tar a.vbp p.json").exits(0);
    sandbox.write("fenced.json", format!("```json\n{}```\n", sandbox.read("p.json")));
    for plan in ["p.tgz", "warned.json", "fenced.json"] {
        sandbox.run(&format!("verify {plan} {EXAMPLE}")).exits(0).says("9 bindings");
    }
    sandbox.run("plan a.tar --effort fast").exits(0).says("Placed all 5");
    sandbox.run("bench two.tar").exits(1).says("unpack it first");
    sandbox.write("top.txt", "NAME CPU(cores) MEMORY(bytes)\n\0\0\0");
    sandbox.run(&format!("plan {CLUSTER} top.txt")).exits(1).says("top.txt");
}
