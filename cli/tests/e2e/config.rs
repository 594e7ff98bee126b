//! `--config`.

use crate::harness::Sandbox;

/// How many moves a rebalance of the example cluster makes, of the 3 that it would with no settings.
#[track_caller]
fn moves(settings: &str, flags: &str) -> usize {
    let sandbox = Sandbox::new();
    sandbox.write("stowage.yaml", settings);
    let ran =
        sandbox.run(&format!("--config stowage.yaml rebalance examples/cluster.yaml -o moves.json {flags}"));
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    sandbox.json("moves.json")["moves"].as_array().unwrap().len()
}

#[test]
fn a_flag_overrides_a_section_which_overrides_the_top_level() {
    assert_eq!(moves("max-moves: 1", ""), 1);
    assert_eq!(moves("rebalance: {maxMoves: 0}\nmax_moves: 1\nrun: {window: 1s}", ""), 0);
    assert_eq!(moves("rebalance: {max-moves: 0}", "--max-moves 1"), 1);
    assert_eq!(moves("# None.", "--max-moves 0 --max-moves 1"), 1);
}

#[test]
fn a_list_on_the_command_line_replaces_the_files() {
    let settings = "exclude-namespace: [web, serve]";
    assert_eq!(moves(settings, ""), 0);
    assert_eq!(moves(settings, "--exclude-namespace ml"), moves("# None.", "--exclude-namespace ml"));
}

#[test]
fn maps_switches_and_files_as_windows_saves_them_are_read() {
    assert_eq!(
        moves(
            "\u{feff}---\r\nmin-free:\r\n  memory: 100Ti\r\nstrict: yes\r\napply: false\r\nlisten:\r\n",
            ""
        ),
        0
    );
}

#[test]
fn a_wrong_setting_is_named_with_its_file() {
    let sandbox = Sandbox::new();
    for (settings, words) in [
        ("max-movs: 1", "there is no setting max-movs; did you mean max-moves?"),
        ("run: {max-moves: 1}", "run: there is no setting max-moves"),
        ("max-moves: many", "max-moves: invalid value 'many'"),
        ("goal: [relieve, make-room]", "goal: expected one value"),
        ("preempt: 3", "preempt: expected true or false"),
        ("goal: relieve\n  effort: fast", "line 2"),
    ] {
        sandbox.write("stowage.yaml", settings);
        let ran = sandbox.run("rebalance examples/cluster.yaml --config stowage.yaml");
        assert!(ran.stderr.contains("stowage.yaml: ") && ran.stderr.contains(words), "{}", ran.stderr);
        assert_eq!(ran.status, Some(1));
    }
}
