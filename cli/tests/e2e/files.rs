//! Output that fails, pipes that close, and names that are not what they seem.
#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::{BINARY, EXAMPLE, Ran, Sandbox, node, pod};

const FLOOD: &str = "examples/cluster.yaml examples/failures/flood.yaml";

#[test]
fn a_failure_leaves_the_existing_file_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.json", "old");
    sandbox.write("cut.json", r#"{"kind": "List", "items": [{"kind": "#);
    sandbox.run("plan cut.json -o plan.json").exits(1).says("cut.json");
    sandbox
        .shell(&format!("ulimit -f 1; stowage plan {FLOOD} -o plan.json"))
        .exits(1)
        .says("cannot write plan.json");
    assert_eq!(sandbox.read("plan.json"), "old");
    assert_eq!(sandbox.shell("ls -A").stdout, "cut.json\nexamples\nplan.json\n");
}

#[test]
fn an_output_that_cannot_be_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("plan {EXAMPLE} -o examples")).exits(1).says("it is a folder");
    sandbox.run(&format!("plan {EXAMPLE} -o nowhere/plan.json")).exits(1).says("nowhere/plan.json");
    sandbox.run(&format!("plan {EXAMPLE} -o ./examples/jobs.yaml")).exits(2).says("is an input");
    sandbox.run("snapshot examples/cluster.yaml -o examples/cluster.yaml").exits(2).says("is an input");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    let sandbox = Sandbox::new();
    for sink in ["-o /dev/full", "> /dev/full", "--format yaml > /dev/full", "--format csv > /dev/full"] {
        sandbox.shell(&format!("stowage plan {EXAMPLE} {sink}")).exits(1).says("No space left");
    }
    sandbox.shell("stowage plan examples/cluster.yaml examples/failures/gang.yaml 2> /dev/full").exits(0);
}

#[test]
fn a_closed_pipe_ends_quietly_and_keeps_the_status() {
    let sandbox = Sandbox::new();
    for (arguments, status) in [
        (format!("plan {FLOOD} --format json"), 0),
        (format!("plan {FLOOD} --format yaml"), 0),
        (format!("plan {FLOOD} --require-all -o plan.json"), 3),
        (format!("explain {FLOOD} --format json"), 0),
        ("completions zsh".into(), 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.program(BINARY).args(arguments.split(' ')).stdout(writer).output().unwrap();
        assert_eq!(Ran::of(output).exits(status).stderr, "", "{arguments}");
    }
    assert_eq!(sandbox.json("plan.json")["summary"]["unplaced"], 10_000);
}

#[test]
fn standard_output_by_name_holds_only_the_result() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("stowage plan {EXAMPLE} -o /dev/stdout > out")).exits(0).says("Placed 9 of 10");
    assert_eq!(sandbox.json("out")["kind"], "Plan");
}

#[test]
fn names_stay_text_in_terminals_and_spreadsheets() {
    let sandbox = Sandbox::new();
    let pods = pod("=SUM(1,2)", "", "") + &pod(r"a\u001b[2Jb", "", r#""cpu":9"#);
    sandbox.write("c.json", node(r"n\u001b]0;x\u0007", r#""cpu":1,"pods":9"#) + &pods);
    for command in ["plan", "plan -v", "explain", "plan --format csv"] {
        let ran = sandbox.run(&format!("{command} c.json")).exits(0).says(r"a\u{1b}[2Jb");
        assert!(!(ran.stdout + &ran.stderr).contains(['\u{1b}', '\u{7}']), "{command}");
    }
    sandbox.run("plan c.json -o p.csv").exits(0);
    assert!(sandbox.read("p.csv").contains(r#"default,"'=SUM(1,2)","#));
}

#[test]
fn colour_obeys_the_environment() {
    let sandbox = Sandbox::new();
    let coloured = |variables: &str| {
        sandbox.shell(&format!("{variables} stowage plan {EXAMPLE}")).stdout.contains('\u{1b}')
    };
    assert_eq!(["", "CLICOLOR_FORCE=1", "CLICOLOR_FORCE=1 NO_COLOR=1"].map(coloured), [false, true, false]);
}

#[test]
fn ctrl_c_returns_the_best_plan_so_far() {
    let sandbox = Sandbox::new();
    let nodes: String =
        (0..150).map(|at| node(&format!("n{at}"), r#""cpu":"1000m","memory":1000,"pods":99"#)).collect();
    let size = |at: u32| format!(r#""cpu":"{}m","memory":{}"#, 150 + at * 97 % 401, 150 + at * 61 % 397);
    let pods: String = (0..300).map(|at| pod(&format!("p{at}"), "", &size(at))).collect();
    sandbox.write("c.json", nodes + &pods);
    let mut command = sandbox.program(BINARY);
    command
        .args("plan c.json --time-limit 1h -v -o plan.json".split(' '))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("search: started")));
    sandbox.shell(&format!("kill -INT {}", child.id()));
    Ran::of(child.wait_with_output().unwrap()).exits(0).says("Placed all 300");
    sandbox.run("verify plan.json c.json").exits(0);
}
