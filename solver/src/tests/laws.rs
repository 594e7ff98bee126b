//! What must hold on any cluster, tried on seeded random ones.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use super::build::rule_of;
use super::random;
use crate::model::{Cluster, NodeId, PodId, ShapeId};
use crate::problem::{Problem, Scope};
use crate::rules::ledgers::Concern;
use crate::solve::bindings;
use crate::state::State;
use crate::{
    Binding, Change, Effort, Goal, Guards, Mobility, Objective, Options, Pin, Plan, Rebalance, Rule, explain,
    plan, rebalance, verify,
};

/// `STOWAGE_TEST_SEEDS` makes a longer run.
pub(super) fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("STOWAGE_TEST_SEEDS").ok().and_then(|count| count.parse().ok()).unwrap_or(usual)
}

/// Half the seeds search for a moment, and may stop anywhere. A few search without a clock, and the rest only construct.
fn briefly(seed: u64, guards: Guards) -> Options {
    let effort = if seed % 50 == 1 { Effort::Normal } else { Effort::Fast };
    let time_limit = seed.is_multiple_of(2).then_some(Duration::from_millis(4));
    Options { guards, effort, time_limit, seed, ..Options::default() }
}

/// The verifier's word on the steps, gangs aside.
fn refusals(cluster: &Cluster, guards: &Guards, bindings: Vec<Binding>) -> Vec<Rule> {
    let faults = verify(cluster, &Plan { bindings, ..Plan::default() }, guards).unwrap();
    let rules = faults.iter().map(|fault| rule_of(&fault.violation));
    rules.filter(|rule| !matches!(rule, Rule::GangMinimum | Rule::GangTopology)).collect()
}

/// Places pending pods on random nodes that take them, and returns them in that order.
fn scatter<'a>(
    state: &mut State<'a>,
    rng: &mut Rng,
    mut before_each: impl FnMut(&State<'a>, &[PodId], PodId),
) -> Vec<PodId> {
    let mut pods = state.problem.pending().to_vec();
    rng.shuffle(&mut pods);
    let mut placed = Vec::new();
    for pod in pods {
        before_each(state, &placed, pod);
        if let Some(node) = rng.choice(state.feasible(pod).iter().collect::<Vec<_>>()) {
            state.place(pod, node);
            placed.push(pod);
        }
    }
    placed
}

fn binding(state: &State, pod: PodId) -> Binding {
    let cards = state.held(pod).iter().map(|held| held.card).collect();
    Binding { pod, node: NodeId::new(state.node_of(pod).unwrap()), cards }
}

fn counters(state: &State) -> impl PartialEq + std::fmt::Debug {
    let books = &state.books;
    let couplings = (&books.presences, &books.skews, &books.anchors);
    (&books.free, couplings, &books.cards, &books.quota_room, &books.occupants, books.ledgers.books())
}

#[test]
fn the_packers_and_the_verifier_refuse_the_same_bindings() {
    let mut seen = BTreeSet::new();
    for seed in seeds(200) {
        let (cluster, guards) = random::cluster(seed);
        let problem = Problem::new(&cluster, &guards, Scope::Pending).unwrap();
        scatter(&mut State::new(&problem), &mut Rng::with_seed(seed), |state, placed, pod| {
            let feasible = state.feasible(pod);
            for node in 0..cluster.nodes.len() {
                let mut steps: Vec<_> = placed.iter().map(|&pod| binding(state, pod)).collect();
                steps.push(Binding::new(pod, NodeId::new(node)));
                let (expected, found) = (refusals(&cluster, &guards, steps), state.books.refusal(pod, node));
                // A veto is named before the rules that come earlier for single nodes.
                let found = state.books.veto(pod).and(expected.first().copied()).or(found);
                assert_eq!(Vec::from_iter(found), expected, "seed {seed}, {pod:?} on node {node}");
                assert_eq!(feasible.contains(node), found.is_none(), "seed {seed}");
                seen.extend(found);
            }
        });
    }
    assert_eq!(seen.len(), 24, "the generator must reach every rule but the gangs' two: {seen:?}");
}

#[test]
fn removing_undoes_placing_for_every_rule() {
    for seed in seeds(1500) {
        let (cluster, guards) = random::cluster(seed);
        let problem = Problem::new(&cluster, &guards, Scope::Pending).unwrap();
        let (mut state, mut history) = (State::new(&problem), Vec::new());
        let placed = scatter(&mut state, &mut Rng::with_seed(seed), |state, _, pod| {
            history.push((pod, state.clone()))
        });
        for (pod, before) in history.iter().rev().filter(|(pod, _)| placed.contains(pod)) {
            state.remove(*pod);
            assert_eq!(counters(&state), counters(before), "seed {seed}");
        }
    }
}

#[test]
fn a_running_pod_can_be_lifted_and_set_down_again() {
    for seed in seeds(1000) {
        let (cluster, guards) = random::cluster(seed);
        let problem = Problem::new(&cluster, &guards, Scope::All).unwrap();
        let (start, mut state) = (State::new(&problem), State::new(&problem));
        let lifted: Vec<_> =
            problem.running.iter().map(|&(pod, _)| (pod, state.lift(pod).unwrap())).collect();
        lifted.into_iter().for_each(|(pod, (node, held))| state.set_down(pod, node, held));
        assert_eq!(counters(&state), counters(&start), "seed {seed}");
    }
}

#[test]
fn pods_outside_chains_can_be_reordered_and_removed() {
    for seed in seeds(3000) {
        let (cluster, guards) = random::cluster(seed);
        let problem = Problem::new(&cluster, &guards, Scope::Pending).unwrap();
        let (mut state, mut rng) = (State::new(&problem), Rng::with_seed(seed));
        let placed = scatter(&mut state, &mut rng, |_, _, _| {});
        assert_eq!(refusals(&cluster, &guards, bindings(&state)), [], "seed {seed}");
        let is_free = |&pod: &PodId| problem.ties.chain(problem.class_of(pod)).is_none();
        for pod in placed.iter().copied().filter(is_free).filter(|_| rng.bool()) {
            state.remove(pod);
        }
        assert_eq!(refusals(&cluster, &guards, bindings(&state)), [], "seed {seed}");

        let is_ordered = |&pod: &PodId| problem.extras(problem.class_of(pod)).concern == Concern::Ordered;
        let (ordered, others): (Vec<_>, Vec<_>) = placed.into_iter().partition(is_ordered);
        others.into_iter().chain(ordered.into_iter().rev()).for_each(|pod| drop(state.remove(pod)));
        let start = State::new(&problem);
        assert_eq!(counters(&state), counters(&start), "seed {seed}");
    }
}

#[test]
fn a_shortlist_holds_every_node_that_takes_the_pod() {
    for seed in seeds(1500) {
        let (cluster, guards) = random::cluster(seed);
        let problem = Problem::new(&cluster, &guards, Scope::Pending).unwrap();
        scatter(&mut State::new(&problem), &mut Rng::with_seed(seed), |state, _, pod| {
            let Some(shortlist) = state.books.ledgers.shortlist(pod) else { return };
            assert!(
                state.feasible(pod).iter().all(|node| shortlist.contains(&NodeId::new(node))),
                "seed {seed}"
            );
        });
    }
}

#[test]
fn every_plan_verifies_and_accounts_for_every_pod() {
    // In the last, honouring a preference makes room for a pod that waits.
    for seed in seeds(1500).chain([4987]) {
        let (cluster, guards) = random::cluster(seed);

        let objective = [Objective::Pack, Objective::Spread, Objective::Cost][seed as usize % 3];
        let options =
            Options { objective, ilp: seed.is_multiple_of(10) || seed % 100 == 1, ..briefly(seed, guards) };
        let outcome = plan(&cluster, &options).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(verify(&cluster, &outcome.plan, &options.guards).unwrap(), [], "seed {seed}");
        let bound = outcome.plan.bindings.iter().map(|binding| binding.pod);
        let mut all: Vec<_> =
            bound.chain(outcome.unplaced.iter().flat_map(|group| group.pods.clone())).collect();
        all.sort_unstable();
        assert_eq!(all, cluster.pending().collect::<Vec<_>>(), "seed {seed}");
        assert!(outcome.plan.bindings.len() <= outcome.bounds.placed, "seed {seed}");
        for group in &outcome.unplaced {
            assert!(group.explanation.cause.is_some(), "seed {seed}: {group:?} could have been placed");
        }
    }
}

#[test]
fn every_rebalance_verifies() {
    let mut steps = [0; 2];
    for seed in seeds(1500) {
        let (cluster, guards) = random::cluster(seed);
        let goal = [Goal::Consolidate, Goal::Relieve, Goal::MakeRoom][seed as usize % 3];
        let mobility = Mobility { lifted: vec![Pin::GangMember, Pin::LocalData], ..Mobility::default() };
        let thresholds = vec![("cpu".into(), 40), ("memory".into(), 50)];
        let request = Rebalance { goal, thresholds, preempt: seed % 5 > 1, mobility, ..Rebalance::default() };
        let options = briefly(seed, guards);
        let outcome =
            rebalance(&cluster, &options, &request).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(verify(&cluster, &outcome.plan, &options.guards).unwrap(), [], "seed {seed}");
        steps = [steps[0] + outcome.plan.moves.len(), steps[1] + outcome.plan.evictions.len()];
    }
    assert!(steps[0] > 100 && steps[1] > 0, "the generator must lead to moves and evictions: {steps:?}");
}

#[test]
fn an_explanation_counts_each_node_once_and_its_remedies_work() {
    for seed in seeds(200) {
        let (cluster, guards) = random::cluster(seed);
        let takers = |cluster: &Cluster, pod| {
            let takes = |&node: &NodeId| refusals(cluster, &guards, vec![Binding::new(pod, node)]).is_empty();
            (0..cluster.nodes.len()).map(NodeId::new).filter(takes).collect::<Vec<_>>()
        };
        for group in explain(&cluster, &cluster.pending().collect::<Vec<_>>(), &guards).unwrap() {
            let told = &group.explanation;
            group
                .pods
                .iter()
                .for_each(|&pod| assert_eq!(told.feasible, takers(&cluster, pod), "seed {seed}"));
            let refused: usize = told.refusals.iter().map(|refusal| refusal.nodes).sum();
            assert_eq!(refused + told.feasible.len(), cluster.nodes.len(), "seed {seed}");
            for remedy in &told.remedies {
                let Change::Request(lowered) = &remedy.change else { continue };
                let mut changed = cluster.clone();

                let mut smaller = cluster.shape_of(told.pod).clone();
                lowered.iter().for_each(|(resource, amount)| smaller.requests.set(resource, *amount));
                changed.pods[told.pod.index()].shape = ShapeId::new(changed.shapes.len());
                changed.shapes.push(smaller);
                assert!(takers(&changed, told.pod).len() >= remedy.nodes.max(1), "seed {seed}: {remedy:?}");
            }
        }
    }
}
