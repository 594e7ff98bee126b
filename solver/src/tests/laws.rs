//! What must hold on any cluster, tried on seeded random ones.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use super::build::rule_of;
use super::random;
use crate::forms::Scope;
use crate::model::{Cluster, NodeId, PodId, ShapeId};
use crate::order::{bindings, settle};
use crate::problem::Problem;
use crate::state::State;
use crate::{
    Availability, Binding, Change, Effort, Goal, Guards, Mobility, Objective, Options, Pin, Plan, Rebalance,
    Rule, explain, plan, rebalance, verify,
};

/// `STOWAGE_TEST_SEEDS` makes a longer run.
pub(crate) fn seeds(usual: u64) -> std::ops::Range<u64> {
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

/// The nodes that take the pod, as the kernel finds them.
fn feasible(state: &State, pod: PodId) -> Vec<usize> {
    let counters = &state.counters;
    let roomy = counters.roomy(state.problem.class_of(pod));
    roomy.filter(|&node| counters.veto(pod).is_none() && counters.rest_allows(pod, node)).collect()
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
        if let Some(node) = rng.choice(feasible(state, pod)) {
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
    let counters = &state.counters;
    let checks: Vec<_> = counters.checks.iter().map(|check| check.counters()).collect();
    let amounts = (&counters.free, &counters.cards, &counters.quotas);
    (amounts, &counters.tallies, &counters.occupants, counters.unmet_wishes, checks)
}

#[test]
fn the_packers_and_the_verifier_refuse_the_same_bindings() {
    let mut seen = BTreeSet::new();
    for seed in seeds(200) {
        let (cluster, guards) = random::cluster(seed);
        let problem = Problem::new(&cluster, Scope::pending(&guards)).unwrap();
        scatter(&mut State::new(&cluster, &problem), &mut Rng::with_seed(seed), |state, placed, pod| {
            let feasible = feasible(state, pod);
            for node in 0..cluster.nodes.len() {
                let mut steps: Vec<_> = placed.iter().map(|&pod| binding(state, pod)).collect();
                steps.push(Binding::new(pod, NodeId::new(node)));
                let (expected, found) =
                    (refusals(&cluster, &guards, steps), state.counters.refusal(pod, node));
                // A veto is named before the rules that come earlier for single nodes.
                let found = state.counters.veto(pod).and(expected.first().copied()).or(found);
                assert_eq!(Vec::from_iter(found), expected, "seed {seed}, {pod:?} on node {node}");
                assert_eq!(feasible.contains(&node), found.is_none(), "seed {seed}");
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
        let problem = Problem::new(&cluster, Scope::pending(&guards)).unwrap();
        let (mut state, mut history) = (State::new(&cluster, &problem), Vec::new());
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
fn the_journal_undoes_any_steps() {
    for seed in seeds(1000) {
        let (cluster, guards) = random::cluster(seed);
        let scope = Scope { moves_pods: seed % 2 == 0, ..Scope::pending(&guards) };
        let problem = Problem::new(&cluster, scope).unwrap();
        let (start, mut state) = (State::new(&cluster, &problem), State::new(&cluster, &problem));
        let (mark, mut rng) = (state.mark(), Rng::with_seed(seed));
        scatter(&mut state, &mut rng, |_, _, _| {});
        problem.in_scope().filter(|_| rng.bool()).for_each(|pod| drop(state.remove(pod)));
        state.undo(mark);
        assert_eq!(counters(&state), counters(&start), "seed {seed}");
        assert!(problem.in_scope().all(|pod| state.node_of(pod) == start.node_of(pod)), "seed {seed}");
    }
}

#[test]
fn what_is_left_after_any_removals_settles_into_a_valid_order() {
    for seed in seeds(3000) {
        let (cluster, guards) = random::cluster(seed);
        let problem = Problem::new(&cluster, Scope::pending(&guards)).unwrap();
        let (mut state, mut rng) = (State::new(&cluster, &problem), Rng::with_seed(seed));
        let placed = scatter(&mut state, &mut rng, |_, _, _| {});
        assert_eq!(refusals(&cluster, &guards, bindings(&state)), [], "seed {seed}");
        placed.iter().filter(|_| rng.bool()).for_each(|&pod| drop(state.remove(pod)));
        settle(&mut state);
        let plan = Plan { bindings: bindings(&state), ..Plan::default() };
        assert_eq!(verify(&cluster, &plan, &guards).unwrap(), [], "seed {seed}");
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
        let goal = [Goal::Consolidate, Goal::Relieve, Goal::MakeRoom, Goal::Repair][seed as usize / 2 % 4];
        let mobility = Mobility {
            lifted: vec![Pin::GangMember, Pin::LocalData, Pin::SingleReplica, Pin::UnknownOwner],
            ..Mobility::default()
        };
        let thresholds = vec![("cpu".into(), 40), ("memory".into(), 50)];
        let request = Rebalance { goal, thresholds, preempt: seed % 5 > 1, mobility, ..Rebalance::default() };
        let availability = if seed % 3 == 0 { Availability::Keep } else { Availability::Ignore };
        let options = Options { availability, ..briefly(seed, guards) };
        let outcome =
            rebalance(&cluster, &options, &request).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(verify(&cluster, &outcome.plan, &options.guards).unwrap(), [], "seed {seed}");
        steps = [steps[0] + outcome.plan.moves.len(), steps[1] + outcome.plan.evictions.len()];
    }
    assert!(steps[0] > 50 && steps[1] > 0, "the generator must lead to moves and evictions: {steps:?}");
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
