//! Traces over time.

use serde_json::json;

use crate::harness::{Sandbox, column, node};

const JOBS: &str = "submit,duration,gpu\n0,100,4\n1,10,8\n2,500,2\n3,50,2\n4,10,64\n";

fn scene() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("nodes.json", node("a", r#""nvidia.com/gpu":8,"pods":110"#));
    sandbox.write("jobs.csv", JOBS);
    sandbox
}

#[test]
fn each_order_is_a_run_with_its_waits() {
    let runs = scene()
        .run("simulate nodes.json jobs.csv --order strict,skip,backfill --algorithm best-fit -o json")
        .json();
    let figures =
        |at: usize| ["order", "waitSum", "waitP99", "tooLarge"].map(|key| runs["runs"][at][key].clone());
    assert_eq!(
        json!([figures(0), figures(1), figures(2)]),
        json!([["strict", 314, 108, 1], ["skip", 501, 501, 1], ["backfill", 207, 108, 1]])
    );
}

#[test]
fn a_trace_as_a_spreadsheet_saves_it_gives_the_same_and_a_bad_one_names_its_line() {
    let sandbox = scene();
    let sum = |file| {
        sandbox.run(&format!("simulate nodes.json {file} -o json")).json()["runs"][0]["waitSum"].take()
    };
    sandbox.write("saved.csv", "\u{feff}GPUs;End;Submit\r\n2;53,0;3\r\n4;100;0\r\n8;11;1\r\n2;502;2\r\n");
    assert_eq!(sum("saved.csv"), sum("jobs.csv"));
    for (row, cause) in [
        ("-1,5,1", "submit must be"),
        ("0,5,many", "gpu must be"),
        ("0,5,0.5", "whole number"),
        ("0,5,1,1", "more cells"),
    ] {
        sandbox.write("bad.csv", format!("submit,duration,gpu\n{row}\n"));
        sandbox.run("simulate nodes.json bad.csv").exits(1).says("bad.csv: line 2").says(cause);
    }
    sandbox.run("simulate jobs.csv").exits(1).says("no nodes");
    sandbox.run("simulate nodes.json").exits(1).says("no input is a trace");
}

#[test]
fn shards_merge_into_one_table_page_or_chart() {
    let sandbox = scene();
    for part in 0..2 {
        sandbox
            .run(&format!(
                "simulate nodes.json jobs.csv --order strict,skip --shard {part}/2 -o part-{part}.csv"
            ))
            .exits(0);
    }
    let merged = |flags: &str| sandbox.run(&format!("simulate part-0.csv part-1.csv part-0.csv {flags}"));
    assert_eq!(column(&merged("-o json").json()["runs"], "order"), ["strict", "skip"]);
    merged("-o markdown").says("| stowage, strict | 5 |");
    merged("-o latex").says("\\begin{tabular}").says("\\%");
    merged("-o csv --totals").says("\"stowage, skip\",5,1,125,");
    merged("-o svg --chart utilisation").says("xmlns").says("Held by jobs");
    merged("-o svg --chart other").exits(1).says("queue, utilisation, fragmentation");
    merged("-o html").says("The queue");
    merged("-o results.pdf").exits(2).says(".svg");
}

#[test]
fn the_limit_on_each_node_of_a_dlrm_application_holds() {
    let sandbox = scene();
    let rows = "a,1,2,,,10\n".repeat(3);
    sandbox.write(
        "dlrm.csv",
        format!(
            "app_name,gpu_request,max_instance_per_node,creation_time,scheduled_time,deletion_time\n{rows}"
        ),
    );
    assert_eq!(sandbox.run("simulate nodes.json dlrm.csv -o json").json()["runs"][0]["waitSum"], 10);
}
