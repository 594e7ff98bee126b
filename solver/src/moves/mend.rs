//! Moves pods that go without a preference, or sit with their replicas, to where they do not.

use super::{Neighbourhood, Search};
use crate::budget::Budget;
use crate::goals::Incumbent;
use crate::model::PodId;
use crate::placer::{Ask, Placer};
use crate::tables::node_set::Word;

/// A pod that finds no room where it would rather be tries to take that of so many others.
const EXCHANGES: usize = 24;
const TRIAL_WORK: u64 = 700;

pub(super) struct Mend;

impl Neighbourhood for Mend {
    fn share(&self, search: &Search) -> f64 {
        let favours = search.context.problem.profiles.iter().any(|profile| !profile.favoured.is_empty());
        if favours || search.best.state.counters.shortfall() > 0 { 1.0 } else { 0.0 }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        let (best, problem) = (&mut search.best, search.context.problem);
        let mut placer = Placer::for_what_is_taken(&best.state.counters, best.goals);
        placer.rng = search.rng.fork();
        let may_be_discontent = |&class: &_| {
            let profile = problem.profile(class);
            let is_breached =
                profile.parts.iter().any(|part| best.state.counters.tallies[part.tally].breaches > 0);
            is_breached || !profile.wishes.is_empty() || !profile.favoured.is_empty()
        };
        let pods =
            problem.pending_classes().filter(may_be_discontent).flat_map(|class| problem.pending_of(class));
        let mut pods: Vec<PodId> = pods.copied().filter(|&pod| best.state.is_discontent(pod)).collect();
        placer.rng.shuffle(&mut pods);
        for exchanges in [0, EXCHANGES] {
            for &pod in &pods {
                if best.state.is_discontent(pod)
                    && budget.spend(TRIAL_WORK + std::mem::take(&mut placer.work))
                {
                    _ = mend(best, &mut placer, pod, exchanges)
                        || (exchanges == 0 && move_whole_load(best, &mut placer, pod));
                }
            }
        }
    }
}

/// Takes the pod to the node that suits it best, or else to one that suits it in place of another
/// pod. Returns whether the score is better for it.
fn mend<'a>(best: &mut Incumbent<'a>, placer: &mut Placer<'a>, pod: PodId, exchanges: usize) -> bool {
    let (problem, class) = (best.state.problem, best.state.problem.class_of(pod));
    let (profile, home) = (problem.profile(class), best.state.node_of(pod));
    // Those of a gang with a topology stay in their domain.
    let may_move = |pod| {
        problem
            .profile(problem.class_of(pod))
            .gang
            .is_none_or(|it| problem.gangs[it.gang as usize].keys.is_empty())
    };
    if !may_move(pod) {
        return false;
    }
    if exchanges == 0 {
        let favoured = profile.favoured.iter().map(|&nodes| Some(problem.words(nodes)));
        return favoured.chain([None]).any(|within| {
            best.improve(|state| {
                state.remove(pod).is_some()
                    && placer
                        .place(state, pod, Ask { within, ..Ask::default() })
                        .is_some_and(|node| Some(node) != home)
            })
        });
    }
    let mark = best.state.mark();
    let mut rivals = Vec::new();
    if let Some((home, _)) = best.state.remove(pod) {
        let (counters, words) = (&best.state.counters, problem.words(problem.classes[class].preferred));
        let rank = |node| {
            let distance =
                profile.favoured.iter().filter(|&&nodes| !problem.masks[nodes].contains(node)).count();
            (counters.shortfall_of(profile, node), distance)
        };
        let (present, first) = (rank(home), placer.rng.usize(..words.len().max(1)));
        let nodes = words[first..].iter().chain(&words[..first]).flat_map(|&word| Word::nodes(word));
        for node in nodes.take(64 * exchanges) {
            placer.work += 40;
            if rank(node) >= present {
                continue;
            }
            let frees_enough = |&&other: &&PodId| {
                let amounts = problem.demand(class).iter().zip(problem.demand(problem.class_of(other)));
                amounts
                    .enumerate()
                    .all(|(dim, (wanted, held))| wanted - held <= counters.free.get(node, dim).max(0))
            };
            let others =
                best.state.residents(node).iter().filter(frees_enough).filter(|&&other| may_move(other));
            // The smallest that will do is the easiest to house.
            let size =
                |&&other: &&PodId| counters.load(node, |dim| problem.demand(problem.class_of(other))[dim]);
            rivals.extend(others.min_by_key(size).map(|&other| (other, node)));
            placer.work += 20 * best.state.residents(node).len() as u64;
            if rivals.len() >= exchanges {
                break;
            }
        }
    }
    best.state.undo(mark);
    rivals.into_iter().any(|(other, node)| {
        placer.work += TRIAL_WORK;
        best.improve(|state| {
            let is_free = state.remove(pod).is_some()
                && state.remove(other).is_some()
                && state.counters.allows(pod, node);
            is_free && {
                state.place(pod, node);
                placer.place(state, other, Ask::default()).is_some()
            }
        })
    })
}

/// Exchanges a node that this plan opened for an unused one that the pod favours.
fn move_whole_load<'a>(best: &mut Incumbent<'a>, placer: &mut Placer<'a>, pod: PodId) -> bool {
    let (problem, state) = (best.state.problem, &best.state);
    let (Some(from), Some(&favoured)) =
        (state.node_of(pod), problem.profile(problem.class_of(pod)).favoured.first())
    else {
        return false;
    };
    let pods = state.residents(from).to_vec();
    let is_spare = |&node: &usize| !state.is_used(node) && best.goals.price(node) <= best.goals.price(from);
    let is_whole = state.counters.occupants[from] as usize == pods.len();
    let spares: Vec<usize> =
        problem.masks[favoured].iter().take_while(|_| is_whole).filter(is_spare).take(4).collect();
    spares.into_iter().any(|to| {
        placer.work += TRIAL_WORK * pods.len() as u64;
        best.improve(|state| {
            pods.iter().rev().all(|&pod| state.remove(pod).is_some())
                && pods
                    .iter()
                    .all(|&pod| state.counters.allows(pod, to).then(|| state.place(pod, to)).is_some())
        })
    })
}
