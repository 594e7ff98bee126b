//! Finds room for pods that do not fit: by preemption, or by keeping later pods from taking it.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{OwnerKind, PodId, Text};
use stowage_solver::{Availability, Effort, Goal, Options, Outcome, Pin, Rebalance};

use super::Service;
use super::holds::{Holds, Seat, is_leaving};
use super::model::Model;
use crate::Error;
use crate::api::now;
use crate::pod::LivePod;
use crate::route::Router;
use crate::store::Store;

/// How many overtaken pods or gangs are tried for the one reservation.
const MOST_TRIED: usize = 4;

/// Seats that are free once the victims, and the pods that are going anyway, are gone.
pub(super) struct Room<'a> {
    pub(super) seats: Vec<Seat>,
    pub(super) victims: Vec<&'a LivePod>,
}

fn quick(service: &Service) -> Options {
    let mut options = service.options.solver.clone();
    (options.effort, options.time_limit, options.ilp) = (Effort::Fast, None, false);
    options.availability = Availability::Ignore;
    options
}

/// The outcome's bindings, unless one of them could not be written.
fn seats(model: &Model, outcome: &Outcome) -> Result<Vec<Seat>, Vec<Text>> {
    let (router, mut seats, mut unroutable) = (Router::new(&model.cluster, &[]), Vec::new(), Vec::new());
    for binding in &outcome.plan.bindings {
        let Some(pod) = model.live(binding.pod) else { continue };
        match router.placement(pod, binding.pod, binding.node) {
            Ok(placement) => seats.push(Seat::new(pod, placement.node)),
            Err(_) => unroutable.push(pod.uid.clone()),
        }
    }
    if unroutable.is_empty() { Ok(seats) } else { Err(unroutable) }
}

/// Which pods of lower priority would have to go for the `unplaced`. The `spared` ones, by uid, stay.
pub(super) fn by_preemption<'a>(
    service: &Service,
    store: &'a Store,
    unplaced: &[&LivePod],
    holds: &Holds,
    spared: impl Fn(&Text) -> bool,
) -> Result<Option<Room<'a>>, Error> {
    let running =
        store.pods.values().filter(|pod| pod.place().is_some() && !pod.finished && !pod.belongs_to_node());
    let Some(lowest) = running.map(|pod| pod.priority).min() else { return Ok(None) };
    let nominated: FxHashSet<&Text> = holds.nominations().map(|seat| &seat.uid).collect();
    // Another scheduler may have a queue that would not admit the pod.
    let may_preempt = |pod: &&&LivePod| {
        pod.priority > lowest
            && !pod.never_preempts
            && (pod.ours || pod.scheduler.is_empty())
            && !nominated.contains(&pod.uid)
    };
    let mut uids: FxHashSet<&Text> = unplaced.iter().filter(may_preempt).map(|pod| &pod.uid).collect();
    if uids.is_empty() {
        return Ok(None);
    }
    let (mut model, victims) = (Model::new(store)?, holds.victims().collect::<FxHashSet<_>>());
    model.keep_room(holds.nominations());
    model.open_guarded_nodes(&service.mark);
    model.remove_running(|_, _, pod| is_leaving(pod) || (pod.is_alive() && victims.contains(&pod.uid)));
    // A pod without an owner is never moved, but may be preempted.
    model.cluster.templates.iter_mut().filter(|it| !it.belongs_to_node()).for_each(|it| it.owner = None);
    for pod in model.ids() {
        let is_out_of_reach = |live: &LivePod| live.assumed.is_some() || spared(&live.uid);
        if model.live(pod).is_some_and(is_out_of_reach) {
            raise_above_all(&mut model, pod);
        }
    }

    let mut wanted = Rebalance::default();
    (wanted.goal, wanted.preempt) = (Goal::MakeRoom, true);
    // These protect against consolidation. kube-scheduler preempts such pods too.
    wanted.mobility.lifted = vec![Pin::LocalData, Pin::OptOut, Pin::NodeOptOut];
    loop {
        model.keep_waiting(&uids);
        let outcome = stowage_solver::rebalance(&model.cluster, &quick(service), &wanted)?;
        match seats(&model, &outcome) {
            Err(unroutable) => uids.retain(|uid| !unroutable.contains(uid)),
            Ok(seats) if seats.is_empty() || !outcome.plan.moves.is_empty() => return Ok(None),
            Ok(seats) => {
                let victims = outcome.plan.evictions.iter().filter_map(|it| model.live(it.pod)).collect();
                return Ok(Some(Room { seats, victims }));
            }
        }
    }
}

fn raise_above_all(model: &mut Model, pod: PodId) {
    let cluster = &mut model.cluster;
    let (mut template, requests) = (cluster.template_of(pod).clone(), cluster.shape_of(pod).requests.clone());
    Arc::make_mut(&mut template.spec).priority = i32::MAX;
    let template = cluster.add_template(template);
    cluster.pods[pod.index()].shape = cluster.add_shape(template, requests);
}

/// Seats for the first of the `unplaced`, by priority and age, that has waited too long and would fit
/// but for pods that overtook it and that end by themselves. A gang is seated whole.
pub(super) fn by_waiting(
    service: &Service,
    store: &Store,
    unplaced: &[&LivePod],
    holds: &Holds,
) -> Result<Vec<Seat>, Error> {
    let nominated: FxHashSet<&Text> = holds.nominations().map(|seat| &seat.uid).collect();
    let deadline = now().saturating_sub_unsigned(service.options.reserve_after.as_secs());
    let has_waited = |pod: &&LivePod| pod.created <= deadline && !nominated.contains(&pod.uid);
    let mut starving: Vec<&LivePod> = unplaced.iter().copied().filter(has_waited).collect();
    if starving.is_empty() {
        return Ok(Vec::new());
    }
    starving.sort_by_key(|pod| (std::cmp::Reverse(pod.priority), pod.created, &pod.key));
    let mut whole = Model::new(store)?;
    whole.keep_room(holds.nominations());
    let ids: FxHashMap<&Text, PodId> =
        whole.cluster.pending().filter_map(|pod| Some((whole.cluster[pod].uid.as_ref()?, pod))).collect();
    let mut kinds = FxHashSet::default();
    starving.retain(|pod| {
        ids.get(&pod.uid).is_some_and(|&id| kinds.insert(whole.gang(id).ok_or(whole.cluster[id].shape)))
    });
    // Pods that no node could take must not keep the others from their turn.
    let turn = starving.len().saturating_sub(MOST_TRIED - 1).max(1);
    let later = starving.iter().skip(MOST_TRIED - 1).nth(fastrand::usize(..turn));
    let is_reserved = |pod: &&&LivePod| holds.reservation.iter().any(|seat| seat.uid == pod.uid);
    let tried = starving.iter().take(MOST_TRIED - 1).chain(starving.iter().find(is_reserved)).chain(later);
    for first in tried {
        let gang = whole.gang(ids[&first.uid]);
        let is_member = |pod: PodId| gang.is_some() && whole.gang(pod) == gang;
        let members =
            unplaced.iter().map(|pod| &pod.uid).filter(|uid| ids.get(uid).is_some_and(|&id| is_member(id)));
        let uids: FxHashSet<&Text> = members.chain([&first.uid]).collect();
        let mut model = Model { cluster: whole.cluster.clone(), store };
        let is_overtaken = model.remove_running(|model, id, pod| {
            let ends =
                model.cluster.template_of(id).owner.as_ref().is_none_or(|it| it.kind == OwnerKind::Job);
            let is_own = gang.is_some() && model.gang(id) == gang;
            ends && !is_own && pod.created > first.created && pod.priority <= first.priority
        });
        model.keep_waiting(&uids);
        // Nodes that have been draining are not given up while they will do.
        let draining: FxHashSet<&Text> =
            holds.reservation.iter().filter(|seat| uids.contains(&seat.uid)).map(|seat| &seat.node).collect();
        let cordons: Vec<bool> = model.cluster.nodes.iter().map(|node| node.cordoned).collect();
        for only in
            [(!draining.is_empty()).then_some(true), is_overtaken.then_some(false)].into_iter().flatten()
        {
            for (node, cordoned) in model.cluster.nodes.iter_mut().zip(&cordons) {
                node.cordoned = *cordoned || (only && !draining.contains(&node.name));
            }
            let outcome = stowage_solver::plan(&model.cluster, &quick(service))?;
            if let Some(seats) = seats(&model, &outcome).ok().filter(|seats| !seats.is_empty()) {
                return Ok(seats);
            }
        }
    }
    Ok(Vec::new())
}
