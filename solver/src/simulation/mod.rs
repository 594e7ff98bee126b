//! Plays a trace of jobs through the planner.
//!
//! Time goes from one instant with an arrival or an end to the next. At each, the jobs that end free
//! their room, the new ones join the queue, and then one pass over the queue starts what it can.

mod books;
mod pass;
mod queue;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::books::Books;
pub use self::books::{Played, Sample};
use self::queue::Queue;
use crate::error::Error;
use crate::model::{Amounts, Cluster, Gang, Membership, NodeId, Pod, PodId, ShapeId, Template};
use crate::options::{Goal, Options, Pin, Rebalance};
use crate::outcome::{Binding, Outcome};
use crate::planner::{Breadth, Planner};
use crate::rebalance::rebalance;

/// Jobs in the order of their submission.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub kinds: Vec<JobKind>,
    pub jobs: Vec<Job>,
}

/// Like pods that start together or not at all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JobKind {
    pub template: Template,
    pub requests: Amounts,
    pub pods: u32,
}

/// Times are in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Job {
    /// A position in the trace's kinds.
    pub kind: usize,
    pub submitted: u64,
    /// `None` if it never ends.
    pub duration: Option<u64>,
}

/// What a pass does at a job that does not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// It stops.
    Strict,
    /// It goes on, so a large job may starve.
    #[default]
    Skip,
    /// It goes on with the jobs that do not delay that one.
    Backfill,
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub order: Order,
    /// Passes are only at multiples of so many seconds, unless it is zero.
    pub window: u64,
    /// The algorithm chooses among all waiting jobs at once, where the order and the window allow it.
    pub is_offline: bool,
    /// It is the solver, which needs to see only the likely nodes.
    pub is_solver: bool,
    /// So many seconds pass between rebalances, unless it is zero.
    pub rebalance_every: u64,
    pub max_moves: Option<usize>,
}

/// The cluster's running pods stay throughout, and its pending ones play no part. `solve` places some pods.
///
/// An interrupt ends it early.
pub fn simulate<E: From<Error>>(
    cluster: &Cluster,
    trace: &Trace,
    (policy, options): (&Policy, &Options),
    solve: &mut dyn FnMut(&Cluster) -> Result<Outcome, E>,
) -> Result<Played, E> {
    if trace.jobs.iter().any(|job| job.kind >= trace.kinds.len())
        || !trace.jobs.is_sorted_by_key(|job| job.submitted)
    {
        return Err(Error::Inconsistent("a trace is out of order, or names a kind that it lacks").into());
    }
    let mut base = cluster.clone();
    base.pods.retain(|pod| pod.node.is_some());
    let mut simulation = Simulation {
        trace,
        policy,
        options,
        solve,
        planner: Planner::new(base.clone())?,
        books: Books::new(&base, trace),
        queue: Queue::new(trace.kinds.len()),
        running: BTreeMap::new(),
        ends: BTreeSet::new(),
        now: 0,
    };
    simulation.play()?;
    Ok(simulation.books.close())
}

struct Simulation<'a, E> {
    trace: &'a Trace,
    policy: &'a Policy,
    options: &'a Options,
    solve: &'a mut dyn FnMut(&Cluster) -> Result<Outcome, E>,
    planner: Planner,
    books: Books,
    queue: Queue,
    /// By job.
    running: BTreeMap<usize, Party>,
    /// Times with their jobs.
    ends: BTreeSet<(u64, usize)>,
    now: u64,
}

/// A job's pods in the planner.
struct Party {
    job: usize,
    pods: Vec<PodId>,
    gang: Option<u32>,
}

impl<E: From<Error>> Simulation<'_, E> {
    fn play(&mut self) -> Result<(), E> {
        let (jobs, &Policy { window, rebalance_every, .. }) = (&self.trace.jobs, self.policy);
        let is_possible = self.possible_kinds()?;
        let (mut arrived, mut pass_at, mut rebalance_at) = (0, None, None);
        let tick = |now: u64, step: u64| now.checked_next_multiple_of(step.max(1)).unwrap_or(u64::MAX);
        while !self.options.is_interrupted() {
            let event = jobs
                .get(arrived)
                .map(|job| job.submitted)
                .into_iter()
                .chain(self.ends.first().map(|it| it.0))
                .min();
            let due = rebalance_at.filter(|_| event.is_some() || self.queue.len() > 0);
            let Some(now) = [event, pass_at, due].into_iter().flatten().min() else { break };
            self.now = now;
            while let Some((_, job)) = self.ends.first().copied().filter(|end| end.0 <= now) {
                self.ends.pop_first();
                self.end(job);
            }
            while let Some(job) = jobs.get(arrived).filter(|job| job.submitted <= now) {
                match is_possible[job.kind] {
                    true => self.queue.push(arrived, job.kind),
                    false => self.books.played.too_large += 1,
                }
                arrived += 1;
            }
            if event == Some(now) {
                pass_at = pass_at.or(Some(tick(now, window)));
                rebalance_at = rebalance_at.or((rebalance_every > 0).then(|| tick(now, rebalance_every)));
            }
            if pass_at.take_if(|at| *at <= now).is_some() {
                self.pass()?;
            }
            if rebalance_at.take_if(|at| *at <= now).is_some() && self.rebalance()? {
                self.pass()?;
            }
            self.books.sample(now, self.queue.len());
        }
        self.books.played.never_started = self.queue.len();
        Ok(())
    }

    /// A job that would not fit beside no other would hold up a strict queue for good.
    fn possible_kinds(&mut self) -> Result<Vec<bool>, E> {
        let mut is_possible = vec![None; self.trace.kinds.len()];
        for (at, job) in self.trace.jobs.iter().enumerate() {
            if is_possible[job.kind].is_none() && !self.options.is_interrupted() {
                let party = self.enter(at);
                is_possible[job.kind] = Some(self.seats(&party.pods, &[])?.len() == party.pods.len());
                self.dismiss(party);
            }
        }
        Ok(is_possible.into_iter().map(|known| known == Some(true)).collect())
    }

    fn enter(&mut self, job: usize) -> Party {
        let kind = &self.trace.kinds[self.trace.jobs[job].kind];
        let name = crate::model::Text::from(format!("job-{job}"));
        let gang = Gang { name: name.clone(), min_members: kind.pods, ..Gang::default() };
        let gang = (kind.pods > 1).then(|| self.planner.add_gang(gang));
        let template =
            Template { gang: gang.map(|gang| Membership { gang, role: None }), ..kind.template.clone() };
        let pod = Pod { started: u32::try_from(job).ok(), ..Pod::new(name, ShapeId::default()) };
        let pods =
            (0..kind.pods).map(|_| self.planner.add_pod(pod.clone(), &template, kind.requests.clone()));
        Party { job, pods: pods.collect(), gang }
    }

    fn dismiss(&mut self, party: Party) {
        party.pods.into_iter().for_each(|pod| self.planner.remove_pod(pod));
        party.gang.into_iter().for_each(|gang| self.planner.remove_gang(gang));
    }

    fn seats(&mut self, pods: &[PodId], barred: &[NodeId]) -> Result<Vec<Binding>, E> {
        let breadth =
            if self.policy.is_solver { Breadth::Likely(self.options.objective) } else { Breadth::All };
        let planned = self.planner.plan(pods, (breadth, barred), &mut *self.solve)?;
        Ok(planned.map_or_else(Vec::new, |(part, outcome)| {
            outcome.plan.bindings.iter().map(|it| part.translate(it)).collect()
        }))
    }

    /// Its pods have been bound.
    fn start(&mut self, party: Party) {
        let job = self.trace.jobs[party.job];
        self.queue.remove(party.job, job.kind);
        self.books.start(job, self.now);
        self.count(&party, 1);
        self.ends.extend(job.duration.map(|duration| (self.now.saturating_add(duration), party.job)));
        self.running.insert(party.job, party);
    }

    fn end(&mut self, job: usize) {
        let Some(party) = self.running.remove(&job) else { return };
        self.count(&party, -1);
        self.dismiss(party);
        self.queue.hope();
    }

    fn count(&mut self, party: &Party, sign: i8) {
        let nodes = party.pods.iter().filter_map(|&pod| self.planner.pod(pod).node);
        nodes.for_each(|node| self.books.count(self.trace.jobs[party.job].kind, node, sign));
    }

    /// Makes room for the first waiting job, or else empties nodes. A move takes no time and loses no work.
    fn rebalance(&mut self) -> Result<bool, E> {
        let first = self.queue.jobs().next();
        let head = first.map(|job| self.enter(job));
        let whole = self.planner.snapshot(head.as_ref().map_or(&[], |party| &party.pods));
        let goal = if head.is_some() { Goal::MakeRoom } else { Goal::Consolidate };
        let mut wanted = Rebalance { goal, max_moves: self.policy.max_moves, ..Rebalance::default() };
        wanted.mobility.lifted = vec![Pin::Job, Pin::GangMember, Pin::Ownerless];
        wanted.mobility.namespaces = self
            .trace
            .kinds
            .iter()
            .map(|it| it.template.namespace.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let moves = rebalance(&whole.cluster, self.options, &wanted)?.plan.moves;
        head.into_iter().for_each(|party| self.dismiss(party));
        let parties = std::mem::take(&mut self.running);
        parties.values().for_each(|party| self.count(party, -1));
        for step in &moves {
            self.planner.bind(whole.pods[step.pod.index()], whole.nodes[step.to.index()], &step.cards);
        }
        parties.values().for_each(|party| self.count(party, 1));
        self.running = parties;
        self.books.played.moves += moves.len();
        self.queue.hope();
        Ok(!moves.is_empty())
    }
}
