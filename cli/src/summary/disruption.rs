//! Whom a plan's moves and evictions touch: by workload, by node, and step by step.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::Plan;
use stowage_solver::model::{Cluster, Node, NodeId, NodePool, PodId};

use super::{Review, grouped};
use crate::text::{Listing, Page, count, number, percent};
use crate::{usage, wording};

const WORKLOADS: Listing = Listing {
    section: "Workloads touched",
    titles: &["NAMESPACE", "WORKLOAD", ">RESTARTS", ">OF", "WAVES", ">NODES", ">ZONES"],
    on_screen: 6,
    noun: "workload",
};
const NODES: Listing = Listing {
    section: "Node by node",
    titles: &["@NODE", "OUTCOME", "TYPE", "ZONE", ">PODS THAT LEAVE", ">LAST WAVE"],
    on_screen: 0,
    noun: "node",
};
const STEPS: Listing =
    Listing { section: "Steps", titles: &[">WAVE", "POD", "@FROM", "@TO"], on_screen: 8, noun: "step" };
const STEPS_WITH_REASONS: Listing = Listing { titles: &[">WAVE", "POD", "@FROM", "@TO", "REASON"], ..STEPS };

#[derive(Clone, Copy)]
struct Restart {
    wave: u32,
    pod: PodId,
    from: NodeId,
    /// `None` for an eviction.
    to: Option<NodeId>,
}

/// By wave.
fn restarts(plan: &Plan) -> Vec<Restart> {
    let evictions =
        plan.evictions.iter().map(|it| Restart { wave: it.wave, pod: it.pod, from: it.from, to: None });
    let moves =
        plan.moves.iter().map(|it| Restart { wave: it.wave, pod: it.pod, from: it.from, to: Some(it.to) });
    let mut all: Vec<_> = evictions.chain(moves).collect();
    all.sort_by_key(|step| step.wave);
    all
}

pub(super) fn last_wave(plan: &Plan) -> Option<u32> {
    plan.moves.iter().map(|step| step.wave).chain(plan.evictions.iter().map(|step| step.wave)).max()
}

pub(super) fn share(page: &mut Page, review: &Review) {
    let Some(waves) = last_wave(review.plan) else { return };
    let (restarted, added) = (review.plan.moves.len() + review.plan.evictions.len(), review.added());
    let running = usage::seats_before(review.cluster, &added).count();
    let share = percent(restarted as u128, running as u128);
    page.line(format!("Disrupts {} of {} ({share}).", number(restarted), count(running, "running pod")));
    page.tile("Pods restarted", number(restarted), format!("{share} of all, in {}", count(waves, "wave")));
}

/// The most restarts first, with over how many nodes and zones each workload is spread before and after.
pub(super) fn workloads(page: &mut Page, &Review { cluster, plan, .. }: &Review) {
    let touched = grouped(restarts(plan), |step| wording::controller(cluster, step.pod));
    let shown = touched.iter().take(page.most(WORKLOADS.on_screen));
    let mut seats: FxHashMap<_, [Vec<NodeId>; 2]> =
        shown.map(|steps| (wording::controller(cluster, steps[0].pod), Default::default())).collect();
    let before = usage::seats_now(cluster).map(|seat| (0, seat));
    for (side, seat) in before.chain(usage::seats_after(cluster, plan).map(|seat| (1, seat))) {
        if let Some(nodes) = seats.get_mut(&wording::controller(cluster, seat.pod)) {
            nodes[side].push(seat.node);
        }
    }
    let row = |steps: &Vec<Restart>| {
        let key @ (namespace, name) = wording::controller(cluster, steps[0].pod);
        let [before, after] = seats.remove(&key).unwrap_or_default();
        let spread = |domain: fn(&Node) -> Option<&str>| match [&before, &after]
            .map(|nodes| domains(cluster, nodes, domain))
        {
            [0, 0] => "-".into(),
            [before, after] => format!("{} to {}", number(before), number(after)),
        };
        let (nodes, zones) = (spread(|node| Some(&node.name)), spread(zone));
        [namespace.into(), name.into(), number(steps.len()), number(before.len()), waves(steps), nodes, zones]
    };
    page.list(&WORKLOADS, touched.iter().map(row));
}

fn domains(cluster: &Cluster, nodes: &[NodeId], domain: fn(&Node) -> Option<&str>) -> usize {
    nodes.iter().filter_map(|&node| domain(&cluster[node])).collect::<FxHashSet<_>>().len()
}

fn zone(node: &Node) -> Option<&str> {
    node.zone().map(|zone| &**zone)
}

/// Such as `1-3, 7`.
fn waves(steps: &[Restart]) -> String {
    let run = |run: &[Restart]| match (run[0].wave, run[run.len() - 1].wave) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    steps.chunk_by(|a, b| b.wave - a.wave <= 1).map(run).collect::<Vec<_>>().join(", ")
}

pub(super) fn nodes(page: &mut Page, review: &Review) {
    let Review { cluster, summary, plan, .. } = *review;
    if !page.is_whole() {
        return;
    }
    let mut leaving: FxHashMap<&str, (usize, u32)> = FxHashMap::default();
    for step in restarts(plan) {
        let (pods, wave) = leaving.entry(&cluster[step.from].name).or_default();
        (*pods, *wave) = (*pods + 1, step.wave);
    }
    let by_name: FxHashMap<&str, &Node> = cluster.nodes.iter().map(|node| (&*node.name, node)).collect();
    let missed = if review.goal() == Some(stowage_solver::Goal::Relieve) {
        "still over a threshold"
    } else {
        "not drained"
    };
    let lists = [
        (missed, &summary.unresolved_nodes),
        ("freed", &summary.freed_nodes),
        ("relieved", &summary.relieved_nodes),
    ];
    let row = |outcome: &str, name: &str| {
        let (node, (pods, wave)) = (by_name.get(name), leaving.get(name).copied().unwrap_or_default());
        let node_type = node.and_then(|node| node.labels.get(NodePool::INSTANCE_TYPE)).map_or("-", |it| it);
        let wave = if pods > 0 { wave.to_string() } else { "-".into() };
        [name, outcome, node_type, node.and_then(|node| zone(node)).unwrap_or("-"), &number(pods), &wave]
            .map(String::from)
    };
    let rows = lists.iter().flat_map(|&(outcome, nodes)| nodes.iter().map(move |name| (outcome, name)));
    page.list(&NODES, rows.collect::<Vec<_>>().into_iter().map(|(outcome, name)| row(outcome, name)));
}

pub(super) fn steps(page: &mut Page, &Review { cluster, document, plan, .. }: &Review) {
    let moves = document.moves.iter().filter(|_| page.is_whole());
    let reasons: FxHashMap<_, _> = moves.map(|step| ((&step.namespace, &step.pod), &*step.reason)).collect();
    let row = |step: Restart| {
        let name = (&cluster.template_of(step.pod).namespace, &cluster[step.pod].name);
        [
            &*step.wave.to_string(),
            &wording::pod_name(cluster, step.pod).to_string(),
            &*cluster[step.from].name,
            step.to.map_or("(evicted)", |to| &cluster[to].name),
            if step.to.is_some() { reasons.get(&name).unwrap_or(&"") } else { "preempted" },
        ]
        .map(String::from)
    };
    page.list(
        if page.is_whole() { &STEPS_WITH_REASONS } else { &STEPS },
        restarts(plan).into_iter().map(row),
    );
    if page.is_whole() && last_wave(plan).is_some() {
        page.line("A wave's steps may run at once. The room that they leave is free from the next wave on.");
    }
}
