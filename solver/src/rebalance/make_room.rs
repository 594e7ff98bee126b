//! Moves running pods so that waiting pods and gangs fit.

use rustc_hash::FxHashSet;

use super::mover::Mover;
use super::usher::Usher;
use super::{Destinations, Scene};
use crate::model::PodId;
use crate::pack::gang::{self, Seater};
use crate::search::{self, Budget};
use crate::solve::{self, Proof};
use crate::state::State;
use crate::tables::node_set::NodeSet;
use crate::{Options, pack};

/// How many sets of pods are tried for one waiting pod, at each number of moves.
const PATIENCE: usize = 400;

pub(super) fn make_room(scene: &Scene, options: &Options, most_moves: usize, clock: &Budget) -> Destinations {
    let (context, problem) = (&scene.context, scene.context.problem);
    let (mut state, _) = pack::construct(context);
    let mut proof = Proof::new(&state, context.aim);
    search::improve(context, &mut state, &mut proof, options, &clock.with_time_share(0.5));
    let mut destinations: Destinations =
        solve::bindings(&state).iter().map(|binding| (binding.pod, Some(binding.node.index()))).collect();

    let mut waiting: Vec<PodId> =
        problem.pending_in_order().filter(|&pod| state.node_of(pod).is_none()).collect();
    waiting.sort_by_cached_key(|&pod| {
        let class = problem.class_of(pod);
        (
            context.aim.tier(problem, class),
            (scene.bulk(pod) / context.aim.value(class) as f64).to_bits(),
            class,
        )
    });
    let mut host = Host { mover: Mover::new(scene, state), marks: Vec::new(), most_moves, preempts: false };
    for preempts in [false, true].into_iter().take(1 + usize::from(scene.wanted.preempt)) {
        host.preempts = preempts;
        let (mut refused_classes, mut tried_gangs) = (FxHashSet::default(), FxHashSet::default());
        for &pod in waiting.iter().take_while(|_| !clock.is_cut_short()) {
            let (class, start) = (problem.class_of(pod), host.mover.steps.len());
            match problem.profile(class).gang.map(|member| member.gang as usize) {
                _ if host.state().node_of(pod).is_some() || refused_classes.contains(&class) => {}
                Some(gang)
                    if tried_gangs.insert(gang)
                        && !gang::attempt_with(&mut host, &context.rosters, gang).is_sound =>
                {
                    host.mover.undo(start)
                }
                None if !host.seat(pod, None) => drop(refused_classes.insert(class)),
                _ => {}
            }
        }
    }
    destinations.extend(host.mover.outcome());
    super::last_of_each(destinations)
}

struct Host<'a> {
    mover: Mover<'a>,
    /// For each pod seated, how many steps came before it.
    marks: Vec<usize>,
    most_moves: usize,
    preempts: bool,
}

impl Host<'_> {
    /// Whether the cluster as a whole has too little free, so that no move can help.
    fn is_hopeless(&self, pod: PodId) -> bool {
        let (state, problem) = (&self.mover.state, self.mover.state.problem);
        let free = pack::totals(state);
        problem.demand(problem.class_of(pod)).iter().zip(free).any(|(&amount, free)| amount as f64 > free)
    }
}

impl<'a> Seater<'a> for Host<'a> {
    fn state(&self) -> &State<'a> {
        &self.mover.state
    }

    fn seat(&mut self, pod: PodId, within: Option<&NodeSet>) -> bool {
        let (start, cluster) = (self.mover.steps.len(), self.mover.state.problem.cluster);
        if self.mover.state.books.veto(pod).is_some() {
            return false;
        }
        let moves = self.mover.steps.iter().filter(|step| cluster[step.pod].node.is_some()).count();
        let most = self.most_moves.saturating_sub(moves);
        let is_seated = (!self.is_hopeless(pod)
            && Usher::new(&mut self.mover, PATIENCE).seat(pod, within, most))
            || (self.preempts && Usher::new(&mut self.mover, PATIENCE).preempt(pod, within, most));
        self.marks.extend(is_seated.then_some(start));
        is_seated
    }

    fn unseat(&mut self, _last: PodId) {
        self.marks.pop().inspect(|&start| self.mover.undo(start));
    }

    fn makes_room(&self) -> bool {
        true
    }
}
