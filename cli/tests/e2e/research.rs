//! `generate`, `bench`, the classic and external algorithms, and benchmark files as inputs.

use std::fs;

use serde_json::json;

use crate::harness::{EXAMPLE, Ran, Sandbox, column};

/// In file order first fit needs three bins, and two are enough.
const FOUR_ITEMS: &str = "4\n10\n4\n4\n6\n6\n";
const NODES: &str = "sn,cpu_milli,memory_mib,gpu,model\nn0,64000,9000,2,T4\n";
const PODS: &str = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1000,10,1,700\nb,1000,10,1,500\n";

fn with_instances() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("set")).unwrap();
    sandbox.write("set/four.txt", FOUR_ITEMS);
    sandbox.write("set/two.vbp", "2\n5 5\n1\n3 -1 2\n");
    sandbox.write("set/best-known.csv", "Results\nInstance;Best known\nfour;2\ntwo.vbp;2\n");
    sandbox
}

/// The first six columns of each row.
fn rows(csv: &str) -> Vec<String> {
    csv.lines().skip(1).map(|line| line.split(',').take(6).collect::<Vec<_>>().join(",")).collect()
}

#[test]
fn a_benchmark_is_planned_and_verified_in_file_order() {
    let sandbox = with_instances();
    sandbox.run("plan set/four.txt --algorithm first-fit -o plan.json").exits(0);
    let bindings = &sandbox.json("plan.json")["bindings"];
    assert_eq!(column(bindings, "pod"), ["item-0", "item-1", "item-2", "item-3"]);
    assert_eq!(column(bindings, "node"), ["bin-0", "bin-0", "bin-1", "bin-2"]);
    sandbox.run("verify plan.json set/four.txt").exits(0);
    sandbox.write("bad.json", sandbox.read("plan.json").replace("bin-2", "bin-1"));
    sandbox.run("verify bad.json set/four.txt").exits(3);
    assert_eq!(sandbox.run("plan set/four.txt --ilp --format json").json()["summary"]["nodesUsed"], 2);
    sandbox.run("plan set/two.vbp").exits(0).says("negative-size");
    sandbox.run("plan set/two.vbp set/four.txt").exits(1).says("cannot merge");
}

#[test]
fn generated_clusters_are_seeded_and_can_be_planned() {
    let sandbox = Sandbox::new();
    for flags in ["", "--full --coupled 0.3", "--as-jobs", "--distinct"] {
        sandbox.run(&format!("generate burst --nodes 20 --pods 300 {flags} -o c.json")).exits(0);
        let plan = sandbox.run("plan c.json --effort fast --format json").json();
        assert_eq!(plan["summary"]["pending"], 300, "{flags}");
    }
    let gangs = |seed: u32| sandbox.run(&format!("generate gangs --nodes 4 --seed {seed}")).exits(0).stdout;
    assert!(gangs(1) == gangs(1) && gangs(1) != gangs(2));
    sandbox.run("generate planted --items 5").exits(2).says("--items does not apply");
    sandbox.run("generate pairs --demand 0.5 --density 5").exits(2).says("--density does not apply");
    sandbox.run("generate uniform --items 2000000").exits(2).says("limit");
}

#[test]
fn a_sweep_has_a_row_for_each_instance_algorithm_and_seed() {
    let sandbox = with_instances();
    let csv =
        sandbox.run("bench set --algorithm stowage,ff --no-shuffle --seeds 2 --format csv").exits(0).stdout;
    assert!(csv.starts_with("instance,algorithm,seed,bins,lower_bound,best_known,seconds,"));
    let expected =
        ["four,stowage,0,2,2,2", "four,stowage,1,2,2,2", "four,first-fit,0,3,2,2", "four,first-fit,1,3,2,2"];
    assert_eq!(rows(&csv)[..4], expected);
    assert_eq!(rows(&csv)[7], "two,first-fit,1,2,2,2");
    let shuffled = sandbox.run("bench set/four.txt --algorithm ff --seeds 20 --format csv").stdout;
    assert!(shuffled.contains(",2,2,2,") && shuffled.contains(",3,2,2,"));
}

#[test]
fn shards_make_up_the_sweep_and_merge() {
    let sandbox = with_instances();
    let sweep = "bench set --algorithm ffd,bf --seeds 3";
    for part in 0..4 {
        sandbox.run(&format!("{sweep} --shard {part}/4 -o {part}.csv")).exits(0);
    }
    let mut merged = rows(&sandbox.run("bench 0.csv 1.csv 2.csv 3.csv --format csv").exits(0).stdout);
    let mut whole = rows(&sandbox.run(&format!("{sweep} --format csv")).stdout);
    merged.sort();
    whole.sort();
    assert_eq!((merged.len(), &merged), (12, &whole));
    sandbox.run(&format!("{sweep} --shard 5/4")).exits(2);
}

#[test]
fn a_bad_instance_stops_the_sweep_and_spares_the_output() {
    let sandbox = with_instances();
    sandbox.write("set/cut.vbp", "2\n5 5\n3\n1 1 1\n");
    sandbox.write("out.csv", "old");
    sandbox.run("bench set -o out.csv").exits(1).says("cut.vbp: line 4: the file is cut off");
    assert_eq!(sandbox.read("out.csv"), "old");
}

#[test]
fn a_trace_is_scored_by_the_gpus_that_it_fills() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("arrivals")).unwrap();
    sandbox.write("nodes.csv", NODES);
    sandbox.write("openb_pod_list_tiny.csv", PODS);
    sandbox.write("arrivals/tiny_42.txt", "0\n0\n1\n1\n");
    sandbox.write("best-known.csv", "pod_list,seed,arrived_percent,best_known\ntiny,42,100,70\n");
    let flags = "--arrivals arrivals --seed 42 --gpu-demand 100 --maximize gpu --algorithm fgd --format json";
    let row = &sandbox.run(&format!("bench openb_pod_list_tiny.csv {flags}")).json()[0];
    let figures = ["items", "placed", "gpu_percent", "gpu_best_known_percent"].map(|name| row[name].clone());
    assert_eq!(figures, [json!(3), json!(2), json!(70.0), json!(70.0)]);
}

#[test]
fn every_classic_plans_the_example_cluster() {
    let sandbox = Sandbox::new();
    for name in ["ff", "bf", "wfd", "dot-product", "l2-norm", "least-allocated", "most-allocated", "fgd"] {
        sandbox.run(&format!("plan {EXAMPLE} --algorithm {name} -o plan.json")).exits(0);
        sandbox.run(&format!("verify plan.json {EXAMPLE}")).exits(0);
    }
    sandbox.run(&format!("plan {EXAMPLE} --algorithm guess")).exits(2).says("first-fit-decreasing");
}

#[cfg(unix)]
#[test]
fn benchmarks_come_through_a_pipe_and_compressed() {
    let sandbox = with_instances();
    sandbox.shell("stowage generate triplet-f --items 9 | stowage plan -").exits(0).says("9");
    sandbox
        .shell("gzip set/four.txt && stowage bench set --format csv")
        .exits(0)
        .says("four,stowage,0,2,2,2");
}

#[cfg(unix)]
#[test]
fn an_external_packing_is_checked() {
    let sandbox = with_instances();
    let plan = |command: &str| {
        sandbox.shell(&format!("stowage plan set/four.txt --external '{command}' --format json"))
    };
    assert_eq!(plan("cat > request.json; echo [0,1,0,-1]").json()["summary"]["placed"], 3);
    let request = sandbox.json("request.json");
    assert_eq!(request["items"][2], json!({"name": "item-2", "size": [6]}));
    assert_eq!((&request["resources"], &request["bins"][0]["room"]), (&json!(["size"]), &json!([10])));
    for (command, cause) in [
        ("echo 0 0 0 1", "item-2 cannot go on bin-0: it needs 6 of size, and 2 is left"),
        ("echo 0 1", "printed 2 bins for 4 items"),
        ("echo 0 1 0 99", "not -1 or a bin below 4"),
        ("exit 7", "it failed"),
        ("yes 0", "far more"),
    ] {
        plan(command).exits(1).says(cause);
    }
    let sweep = sandbox.shell("stowage bench set/four.txt --external 'echo 0 0 0 0' --format csv");
    sweep.exits(3).says("four,echo 0 0 0 0,0,,,2,").says("its packing is invalid");
}

#[cfg(unix)]
#[test]
fn a_killed_sweep_takes_up_where_it_stopped() {
    let sandbox = with_instances();
    // The third call kills the sweep that made it.
    sandbox.write("packer", "echo >> calls; [ $(wc -l < calls) -eq 3 ] && kill -9 $PPID; echo 0 1 2 3");
    let sweep = "stowage bench set/four.txt --external '. ./packer' --threads 1 -o out.csv --seeds";
    assert_ne!(sandbox.shell(&format!("{sweep} 4")).status, Some(0));
    assert!(!sandbox.path("out.csv").exists());
    sandbox.write("out.csv.partial", sandbox.read("out.csv.partial") + "four,cut sho");
    sandbox.shell(&format!("{sweep} 4")).exits(0).says("resuming: 2 of 4 runs");
    assert!(!sandbox.path("out.csv.partial").exists());
    sandbox.shell(&format!("{sweep} 5 --resume")).exits(0).says("resuming: 4 of 5 runs");
    assert_eq!((sandbox.read("calls").len(), rows(&sandbox.read("out.csv")).len()), (6, 5));
    sandbox.write("set/four.txt", FOUR_ITEMS.replace('6', "5"));
    sandbox.shell(&format!("{sweep} 5 --resume")).exits(0);
    assert_eq!(sandbox.read("calls").len(), 11, "a changed instance is run again");
}

#[cfg(unix)]
fn results_page() -> Sandbox {
    let sandbox = with_instances();
    sandbox.write("set/<img src=x>.txt", FOUR_ITEMS);
    sandbox.run("bench set --algorithm stowage,ff,wf --seeds 2 -o results.html").exits(0);
    sandbox
}

#[cfg(unix)]
#[test]
fn the_results_page_keeps_names_as_text() {
    let page = results_page().read("results.html");
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img") && !page.contains("NaN"));
}

#[cfg(unix)]
#[test]
#[ignore = "needs Chromium"]
fn each_chart_draws_every_algorithm_within_its_frame() {
    let sandbox = results_page();
    let probe =
        "<script>document.body.textContent = [...document.querySelectorAll('.chart')].map((chart) => {
        const frame = chart.getBoundingClientRect();
        const marks = [...chart.querySelectorAll('circle')].map((mark) => mark.getBoundingClientRect());
        return marks.filter((m) => m.width > 8 && m.left >= frame.left && m.right <= frame.right
            && m.top >= frame.top && m.bottom <= frame.bottom).length;
    })</script></body>";
    sandbox.write("probe.html", sandbox.read("results.html").replace("</body>", probe));
    let mut chromium = sandbox.program("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
        "probe.html",
    ]);
    Ran::of(chromium.output().unwrap()).exits(0).says("<body>3,3,3</body>");
}

fn shares(sandbox: &Sandbox) {
    sandbox.write("nodes.csv", "sn,cpu_milli,memory_mib,gpu,model\nn,8000,8000,2,T4\n");
    let rows: String = (0..3).map(|at| format!("p{at},100,100,1,600\n")).collect();
    sandbox.write("pods.csv", format!("name,cpu_milli,memory_mib,num_gpu,gpu_milli\n{rows}"));
}

#[test]
fn an_online_run_gives_its_whole_curve_and_seeds_give_a_spread() {
    let sandbox = Sandbox::new();
    shares(&sandbox);
    let rows = sandbox.run("bench nodes.csv pods.csv --algorithm fgd-best-fit,stowage -o json").json();
    assert_eq!(crate::harness::column(&rows, "mode"), ["online", "offline"]);
    let at = |curve: &str| [30, 60, 90].map(|percent| rows[0][curve][percent].as_f64().unwrap());
    assert_eq!((at("gpu_curve"), at("fragmentation_curve")), ([30.0, 60.0, 60.0], [20.0, 40.0, 40.0]));
    sandbox.run("bench nodes.csv pods.csv --algorithm fgd --seeds 2 -o markdown").says("GPUs SD");
}

#[test]
fn an_external_heuristic_sees_cards_and_is_stopped_at_the_time_limit() {
    let sandbox = Sandbox::new();
    shares(&sandbox);
    let plan = |command: &str| {
        sandbox.shell(&format!("stowage plan nodes.csv pods.csv --time-limit 1s --external '{command}'"))
    };
    plan("echo 0 0 0").exits(1).says("1 card, and they have [400000, 400000] left");
    plan("python3 examples/first_fit.py").exits(0).says("Placed 2 of 3");
    plan("sleep 600; echo 0").exits(1).says("stopped at the time limit");
}
