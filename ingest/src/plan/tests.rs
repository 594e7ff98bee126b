use stowage_solver::model::{Cluster, Gang, Membership, Node, NodeId, Origin, Pod, PodId, Template};
use stowage_solver::{self as solver, Options, Outcome};

use stowage_solver::Step;

use super::*;

/// Two nodes, a running pod that moves, `bound` pods that are placed and one that is not.
fn example(bound: usize) -> (Cluster, Outcome) {
    let mut cluster = Cluster::default();
    let nodes = ["n1", "no"].map(|name| cluster.add_node(Node::new(name, [("pods", 9)])));
    cluster.gangs.push(Gang::default());
    let (mut template, mut origin) = (Template::default(), Origin::default());
    (origin.kind, origin.name, origin.role) = ("Job".into(), "1e3".into(), Some("a\"\\\n".into()));
    (template.origin, template.gang) = (Some(origin), Some(Membership::default()));
    let shapes = [Template::default(), template].map(|template| {
        let template = cluster.add_template(template);
        cluster.add_shape(template, [])
    });
    let mut outcome = Outcome::default();
    for at in 0..bound + 2 {
        let mut pod = Pod::new(format!("p-{at}"), shapes[at % 2]);
        pod.uid = (at % 3 == 0).then(|| format!("uid-{at}").into());
        let mut binding = solver::Binding::new(cluster.add_pod(pod), nodes[at % 2]);
        binding.cards = (0..at as u32 % 3).collect();
        outcome.plan.bindings.push(binding);
    }
    outcome.plan.bindings.drain(..2);
    cluster.pods[0].node = Some(nodes[0]);
    outcome.plan.moves.push(solver::Move { to: nodes[1], wave: 1, ..Default::default() });
    outcome.unplaced.push(solver::Unplaced { pods: vec![PodId::new(1)], ..Default::default() });
    (cluster, outcome)
}

#[test]
fn a_written_plan_reads_back_as_the_same_steps() {
    let mut options = Options::default();
    options.guards.enabled = false;
    options.guards.min_free.set("memory", 8 << 30);
    for (bound, yaml) in [(0, false), (0, true), (7, true), (20_000, false)] {
        let (cluster, outcome) = example(bound);
        let draft = || Draft::new(&cluster, &outcome, &options, |_| "full: no room".into());
        let mut text = Vec::new();
        if yaml { draft().write_yaml(&mut text) } else { draft().write_json(&mut text) }.unwrap();
        let read = Document::parse(str::from_utf8(&text).unwrap()).unwrap();
        assert_eq!(read, draft().to_document());
        assert_eq!(read.settings.guards(), options.guards);
        assert_eq!(read.resolve(&cluster).plan, outcome.plan);
    }
}

#[test]
fn foreign_plans_need_only_their_steps() {
    for text in [
        r#"{"bindings": [{"pod": "p-1", "node": "n1"}], "moves": null, "summary": {"placed": 1}, "x": 1}"#,
        "\u{feff}bindings:\r\n- {namespace: null, pod: p-1, node: n1}\r\n",
        "{bindings: [{pod: p-1, node: n1},]}",
        r#"{"kind": "Plan", "summary": {}, "settings": {}, "bindings": [{"pod": "p-1", "node": "n1"}]}"#,
        "---\n# empty\n---\nbindings: [{pod: p-1, node: n1}]\nsummary: {placed: 1.0, optimal: true}\n---\n",
        r#"[{"pod": "p-1", "node": "n1", "gang": 7, "devices": null}]"#,
        "Steps\nNode|Pod\nn1|p-1\n",
        r#"{"metadata": {"name": "p-1"}, "target": {"name": "n1"}}"#,
        r#"{"kind": "List", "items": [{"metadata": {"name": "p-1"}, "target": {"name": "n1"}}]}"#,
    ] {
        let resolved = Document::parse(text).unwrap().resolve(&example(0).0);
        assert_eq!(resolved.plan.bindings, [solver::Binding::new(PodId::new(1), NodeId::new(0))], "{text}");
    }
}

#[test]
fn what_is_not_a_plan_is_refused_with_the_cause() {
    for (text, cause) in [
        (" \n", "empty"),
        (r#"{"kind": "List", "items": [{"metadata": {"name": "n1"}}]}"#, "not a plan"),
        (r#"{"apiVersion": "stowage/v2", "bindings": []}"#, "stowage/v2"),
        ("{\"bindings\": [\n{\"pod\": \"a\"", "line 2"),
        (r#"{"bindings": [{"pod": "a"}]}"#, "line 1, column 15: bindings[0]: missing field `node`"),
        (
            "moves:\n- {pod: a, from: b, to: c}\n- {pod: a, from: b, to: c, wave: x}\n",
            "line 3: moves[1].wave: `x`",
        ),
        ("{\"pod\": \"a\", \"node\": \"b\"}\n{\"pod\": \"c\", \"no", "line 2"),
        ("pod,node,action\na,b,bind\na,b,jump\n", "line 3: the action `jump`"),
        ("kind: Plan\n", "cut off"),
        ("bindings: [{pod: a, node: b}]\nbindings: []\n", "duplicate"),
        ("kind: Plan\nsummary: {}\nsettings: {}\nmoves: []\nbindings:\n- {pod: a, node: b}\n", "line 6"),
        ("kind: Job\n---\nkind: Job\n", "several documents"),
    ] {
        let error = Document::parse(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn steps_that_name_nothing_are_reported_and_left_out() {
    let text = "moves: [{pod: p-0, uid: old, from: n1, to: 'no'}]
bindings: [{pod: gone, node: n1}, {pod: p-1, node: n3}]";
    let resolved = Document::parse(text).unwrap().resolve(&example(0).0);
    let found: Vec<_> = resolved.stale.into_iter().map(|stale| (stale.step, stale.mismatch)).collect();
    let expected = [
        (Step::Move(0), Mismatch::RecreatedPod),
        (Step::Binding(0), Mismatch::UnknownPod),
        (Step::Binding(1), Mismatch::UnknownNode("n3".into())),
    ];
    assert_eq!(found, expected);
    assert_eq!(resolved.plan, solver::Plan::default());
}
