//! Replays a plan against the cluster, with books of its own.

mod cards;
mod devices;
mod disk;
mod disruption;
mod gangs;
mod harm;
mod peers;
mod quotas;
mod room;
mod selection;
mod volumes;
mod world;

use self::disruption::Budgets;
use self::world::World;
use crate::fault::{Fault, Shortage, Step, Violation};
use crate::model::{Cluster, NodeId, PodId};
use crate::{Error, Guards, Move, Plan};

/// The steps of `plan` that are not valid, in the order that they are taken.
///
/// A step that a node refuses is not taken, so later steps are judged without it.
pub fn verify(cluster: &Cluster, plan: &Plan, guards: &Guards) -> Result<Vec<Fault>, Error> {
    cluster.validate()?;
    faults(cluster, plan, guards)
}

/// [`verify`] for a cluster that has been validated.
pub(crate) fn faults(cluster: &Cluster, plan: &Plan, guards: &Guards) -> Result<Vec<Fault>, Error> {
    let exists = |(_, pod, node): (Step, PodId, NodeId)| {
        pod.index() < cluster.pods.len() && node.index() < cluster.nodes.len()
    };
    if !steps(plan).all(exists) {
        return Err(Error::Inconsistent("the plan names a pod or node that does not exist"));
    }
    let mut replay = Replay {
        cluster,
        plan,
        world: World::new(cluster, plan, guards),
        stepped: vec![false; cluster.pods.len()],
        faults: Vec::new(),
    };
    replay.waves();
    let stranding = replay.stranding_moves();
    replay.bindings();

    let mut faults = replay.faults;
    let mut refused: Vec<Step> = faults.iter().map(|fault| fault.step).collect();
    refused.sort_unstable();
    let taken = || steps(plan).filter(|(step, ..)| refused.binary_search(step).is_err());
    faults.extend(stranding);
    if !cluster.gangs.is_empty() {
        faults.extend(gangs::faults(cluster, taken));
    }
    if !plan.evictions.is_empty() {
        faults.extend(disruption::needless_evictions(cluster, taken));
        faults.extend(harm::split_groups(cluster, taken()));
    }
    faults.sort_by_key(|fault| match fault.step {
        Step::Eviction(at) => (u64::from(plan.evictions[at].wave), fault.step),
        Step::Move(at) => (u64::from(plan.moves[at].wave), fault.step),
        Step::Binding(_) => (u64::MAX, fault.step),
    });
    faults.dedup_by_key(|fault| fault.step);
    Ok(faults)
}

/// Each step with its pod and the node that a [`Fault`] would name.
fn steps(plan: &Plan) -> impl Iterator<Item = (Step, PodId, NodeId)> {
    let evictions = plan.evictions.iter().enumerate().map(|(at, it)| (Step::Eviction(at), it.pod, it.from));
    let moves = plan.moves.iter().enumerate().map(|(at, it)| (Step::Move(at), it.pod, it.to));
    let bindings = plan.bindings.iter().enumerate().map(|(at, it)| (Step::Binding(at), it.pod, it.node));
    evictions.chain(moves).chain(bindings)
}

struct Replay<'a> {
    cluster: &'a Cluster,
    plan: &'a Plan,
    world: World<'a>,
    /// By pod: a step of it has been taken.
    stepped: Vec<bool>,
    faults: Vec<Fault>,
}

impl Replay<'_> {
    fn waves(&mut self) {
        let plan = self.plan;
        if plan.evictions.is_empty() && plan.moves.is_empty() {
            return;
        }
        let mut budgets = Budgets::new(self.cluster);
        let mut evictions = plan.evictions.iter().enumerate().peekable();
        let mut moves = plan.moves.iter().enumerate().peekable();
        loop {
            let next = [evictions.peek().map(|it| it.1.wave), moves.peek().map(|it| it.1.wave)];
            let Some(wave) = next.into_iter().flatten().min() else { return };
            let in_order = |own: u32| if own == wave && own > 0 { Ok(()) } else { Err(Violation::WaveOrder) };
            let mut leaving = Vec::new();
            while let Some((at, it)) = evictions.next_if(|it| it.1.wave <= wave) {
                let verdict = in_order(it.wave).and_then(|()| self.may_leave(it.pod, it.from, &mut budgets));
                if self.record(Step::Eviction(at), it.pod, it.from, verdict) {
                    self.world.start_leaving(it.pod, it.from);
                    budgets.spend(it.pod);
                    leaving.push((it.pod, it.from));
                }
            }
            while let Some((at, it)) = moves.next_if(|it| it.1.wave <= wave) {
                let verdict = in_order(it.wave)
                    .and_then(|()| self.may_leave(it.pod, it.from, &mut budgets))
                    .and_then(|()| if it.from == it.to { Err(Violation::Repeated) } else { Ok(()) })
                    .and_then(|()| harm::check_destination(self.cluster, it.pod, it.from, it.to))
                    .and_then(|()| self.world.relocate(it.pod, it.from, it.to, &it.cards));
                if self.record(Step::Move(at), it.pod, it.to, verdict) {
                    budgets.spend(it.pod);
                    leaving.push((it.pod, it.from));
                }
            }
            for (pod, node) in leaving {
                self.world.finish_leaving(pod, node);
            }
            budgets.end_wave();
        }
    }

    /// Judged when the waves are over, since a pod may follow its neighbour.
    fn stranding_moves(&self) -> Vec<Fault> {
        let staying = (0..self.stepped.len()).filter(|&at| !self.plan.moves.is_empty() && !self.stepped[at]);
        let stranded = self.world.peers.stranded(staying.map(PodId::new));
        let moves = self.plan.moves.iter().enumerate().filter(|(_, it)| self.stepped[it.pod.index()]);
        let fault = |(at, it): (usize, &Move)| {
            let other =
                self.world.peers.attractions(it.pod, it.from).find_map(|place| stranded.get(&place))?;
            Some(Fault {
                step: Step::Move(at),
                pod: it.pod,
                node: it.to,
                violation: Violation::Strands(*other),
            })
        };
        moves.take_while(|_| !stranded.is_empty()).filter_map(fault).collect()
    }

    fn may_leave(&self, pod: PodId, from: NodeId, budgets: &mut Budgets) -> Result<(), Violation> {
        if self.stepped[pod.index()] {
            Err(Violation::Repeated)
        } else if self.cluster[pod].node != Some(from) {
            Err(Violation::NotThere)
        } else if self.cluster[pod].terminating || self.cluster.template_of(pod).belongs_to_node() {
            Err(Violation::Immovable)
        } else {
            budgets.allow(pod)
        }
    }

    fn bindings(&mut self) {
        for (at, binding) in self.plan.bindings.iter().enumerate() {
            let pod = &self.cluster[binding.pod];
            let verdict = if pod.node.is_some() || pod.terminating || self.stepped[binding.pod.index()] {
                Err(Violation::NotPending)
            } else {
                self.world.bind(binding.pod, binding.node, &binding.cards)
            };
            self.record(Step::Binding(at), binding.pod, binding.node, verdict);
        }
    }

    /// Returns whether the step is taken.
    #[inline]
    fn record(&mut self, step: Step, pod: PodId, node: NodeId, verdict: Result<(), Violation>) -> bool {
        let taken = verdict.is_ok();
        match verdict {
            Ok(()) => self.stepped[pod.index()] = true,
            Err(violation) => self.faults.push(Fault { step, pod, node, violation }),
        }
        taken
    }
}
