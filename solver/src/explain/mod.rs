//! Why a pod fits where it does, and nowhere else.

mod gangs;
mod groups;
mod quotas;
mod refusals;
mod remedies;
mod survey;

use rayon::prelude::*;

use self::gangs::Trials;
use self::survey::Survey;
use crate::explanation::{Cause, Explained, Explanation};
use crate::forms::Scope;
use crate::goals::Goals;
use crate::model::{Cluster, NodeId, PodId};
use crate::problem::Problem;
use crate::state::State;
use crate::{Error, Guards, Options, Unplaced};

/// Explains pending pods, each taken alone against the running ones. Groups come in the order
/// of their first pod.
pub fn explain(cluster: &Cluster, pods: &[PodId], guards: &Guards) -> Result<Vec<Explained>, Error> {
    let problem = Problem::new(cluster, Scope::pending(guards))?;
    require_pending(cluster, pods)?;
    let state = State::new(cluster, &problem);
    let groups = groups::alike(&state, pods);
    let mut explanations: Vec<_> = groups.par_iter().map(|pods| describe(&state, None, pods[0])).collect();
    if !cluster.gangs.is_empty() {
        let goals = Goals::of_plan(cluster, &problem, &Options::default());
        let mut trials = Trials::new(&state, &goals);
        for explanation in &mut explanations {
            explanation.gang = trials.refusal(explanation.pod);
            explanation.cause = explanation.cause.or(explanation.gang.as_ref().map(|_| Cause::Gang));
            trials.judge_nodes(explanation);
        }
    }
    Ok(groups
        .into_iter()
        .zip(explanations)
        .map(|(pods, explanation)| Explained { pods, explanation })
        .collect())
}

pub(crate) fn require_pending(cluster: &Cluster, pods: &[PodId]) -> Result<(), Error> {
    let is_pending = |pod: &PodId| cluster.pods.get(pod.index()).is_some_and(|pod| pod.node.is_none());
    if pods.iter().all(is_pending) {
        Ok(())
    } else {
        Err(Error::Options("a pod is named that is not pending".into()))
    }
}

/// Explains the pods that a plan leaves out, against the state that it ends in.
pub(crate) fn unplaced(state: &State, pods: &[PodId]) -> Vec<Unplaced> {
    if pods.is_empty() {
        return Vec::new();
    }
    let start = State::new(state.cluster, state.problem);
    let groups = groups::by_cause(&start, pods);
    let describe_group = |pods: Vec<PodId>| {
        let explanation = describe(state, Some(&start), groups::smallest(state.problem, &pods));
        Unplaced { pods, explanation }
    };
    let mut unplaced: Vec<Unplaced> = groups.into_par_iter().map(describe_group).collect();
    let in_gang = |group: &&mut Unplaced| state.cluster.template_of(group.explanation.pod).gang.is_some();
    let (goals, mut trials) = (Goals::of_plan(state.cluster, state.problem, &Options::default()), None);
    for Unplaced { explanation, .. } in unplaced.iter_mut().filter(in_gang) {
        let (at_end, at_start) =
            trials.get_or_insert_with(|| (Trials::new(state, &goals), Trials::new(&start, &goals)));
        at_end.add_to(explanation, at_start);
        at_end.judge_nodes(explanation);
    }
    unplaced
}

/// `start` is the state before the batch, if any of it has been placed.
fn describe(state: &State, start: Option<&State>, pod: PodId) -> Explanation {
    let survey = Survey::new(&state.counters, pod);
    let feasible: Vec<NodeId> = survey.feasible().map(NodeId::new).collect();
    let cause = match start {
        _ if !feasible.is_empty() => None,
        Some(start) => Survey::new(&start.counters, pod).cause().or(Some(Cause::Batch)),
        None => survey.cause(),
    };
    Explanation {
        pod,
        requests: state.cluster.shape_of(pod).requests.clone(),
        refusals: refusals::list(&survey),
        remedies: if feasible.is_empty() { remedies::list(&survey) } else { Vec::new() },
        feasible,
        cause,
        gang: None,
        quota: quotas::standing(state, &survey),
    }
}
