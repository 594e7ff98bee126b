//! How many pods each workload is still to make, and which of its pods they replace.

use rustc_hash::FxHashMap;
use stowage_solver::model::Amounts;

use super::rollout::{self, Rollout};
use super::{Owners, Warnings, changes};
use crate::keys::CANNOT_TELL;
use crate::kube::workloads::autoscalers::Autoscaler;
use crate::kube::workloads::{PodSet, Workload};
use crate::kube::{Body, Object};

pub(super) struct Demand<'a> {
    pub(super) object: &'a Object,
    pub(super) workload: &'a Workload,
    /// Those that are pending from the start.
    pub(super) pods: u64,
    pub(super) rollout: Option<Rollout<'a>>,
    /// None of its pods exist.
    pub(super) is_fresh: bool,
    /// It seems unchanged, but a change that is not read would need room for one more pod.
    pub(super) may_surge: bool,
}

/// By namespace, kind and name of the target.
type Autoscalers<'a> = FxHashMap<(&'a str, &'a str, &'a str), &'a Autoscaler>;

/// In input order, without the workloads that call for nothing.
pub(super) fn all<'a>(
    objects: &[&'a Object],
    owners: &Owners<'a>,
    warnings: &mut Warnings,
) -> Vec<Demand<'a>> {
    let mut autoscalers = Autoscalers::default();
    for object in objects {
        if let Body::Autoscaler(scaler) = &object.body {
            autoscalers.insert((&object.namespace, &scaler.kind, &scaler.name), scaler);
        }
    }
    let demand = |&(object, workload): &(&'a Object, &'a Workload)| {
        let in_dump = object.listed && workload.exists && !object.new;
        let is_over = !object.new && (workload.finished || (workload.recurring && in_dump));
        if is_over || object.secondhand || owners.is_made_by_another(object, workload) {
            return None;
        }
        let seen = owners.seen(object);
        let scaler = autoscalers.get(&(&*object.namespace, object.kind.name, &*object.name));
        let wanted = replicas(workload, seen.active, scaler.copied());
        let mut demand =
            Demand { object, workload, pods: 0, rollout: None, is_fresh: seen.active == 0, may_surge: false };
        if in_dump {
            demand.pods = missing_from_dump(&demand, wanted, owners, warnings);
        } else if demand.is_fresh {
            let has_run = workload.exists && workload.sets.len() > 1 && seen.finished > 0;
            demand.pods = if has_run { 0 } else { wanted };
        } else {
            change(&mut demand, wanted, owners, warnings);
        }
        if demand.pods > 0 || (demand.is_fresh && !workload.exists) {
            report_doubts(&demand, warnings);
        }
        (demand.pods > 0 || !in_dump).then_some(demand)
    };
    owners.workloads.iter().filter_map(demand).collect()
}

fn replicas(workload: &Workload, running: u64, scaler: Option<&Autoscaler>) -> u64 {
    let stated = workload.sets.iter().map(PodSet::total).sum::<u64>();
    let wanted = if workload.keeps_replicas && running > 0 { running } else { stated };
    match scaler.filter(|scaler| workload.strategy.is_some() && (wanted > 0 || scaler.wakes)) {
        Some(scaler) => wanted.min(scaler.most.into()).max(scaler.least.into()),
        None => wanted,
    }
}

fn missing_from_dump(demand: &Demand, wanted: u64, owners: &Owners, warnings: &mut Warnings) -> u64 {
    let (workload, seen) = (demand.workload, owners.seen(demand.object));
    if workload.has_roles() {
        // Its controller is at work, and knows best which role comes when.
        if seen.active + seen.finished > 0 { 0 } else { wanted }
    } else if u64::from(workload.reported_pods) > seen.active {
        warnings.about("partial-dump", super::completeness::PODS_MISSING, &demand.object.title());
        wanted.saturating_sub(workload.reported_pods.into())
    } else {
        wanted.saturating_sub(seen.active)
    }
}

/// A manifest of a workload whose pods exist.
fn change<'a>(demand: &mut Demand<'a>, wanted: u64, owners: &Owners<'a>, warnings: &mut Warnings) {
    let Demand { object, workload, .. } = *demand;
    let (members, seen) = (owners.members(object), owners.seen(object));
    if let (Some(strategy), [set]) = (workload.strategy, &workload.sets[..])
        && let Some((pods, rollout)) = rollout::plan(strategy, set, wanted, members)
    {
        (demand.pods, demand.rollout) = (pods, Some(rollout));
        return;
    }
    let runs = |set: &PodSet| changes::made_from(&set.parts, members).contains(&true);
    let is_changed = match workload.strategy {
        Some(_) if workload.sets.len() == 1 => false,
        // Roles that have ended, or are yet to begin, have no pods to compare with.
        _ if seen.finished > 0 || !workload.later_sets.is_empty() => !workload.all_sets().any(runs),
        _ => {
            (workload.has_roles() && wanted > seen.active)
                || !workload.sets.iter().filter(|set| set.total() > 0).all(runs)
        }
    };
    demand.pods = if workload.has_roles() { 0 } else { wanted.saturating_sub(seen.active) };
    if is_changed {
        let cause = "it differs from its running pods, and how its controller replaces them is not known; \
                     to see whether it fits beside them, use `capacity --of`";
        warnings.about(CANNOT_TELL, cause, &object.title());
    } else if demand.pods == 0 && !workload.exists {
        demand.may_surge = workload.strategy.is_some_and(|strategy| rollout::needs_surge(strategy, wanted));
        let cause =
            "a manifest adds no pods, because its pods exist and nothing that placement reads has changed";
        warnings.about("workload-exists", cause, &object.title());
    }
}

fn report_doubts(&Demand { object, workload, .. }: &Demand, warnings: &mut Warnings) {
    workload.doubts.iter().for_each(|(code, cause)| warnings.about(code, cause, &object.title()));
    if !workload.doubts.is_empty() {
        return;
    }
    let asks = |set: &PodSet| {
        [Amounts::CPU, Amounts::MEMORY].iter().any(|name| set.parts.size.requests.get(name) > 0)
    };
    let mut main = workload.all_sets().filter(|set| !set.minor).peekable();
    if workload.all_sets().next().is_none() && !workload.may_be_empty {
        warnings.about(CANNOT_TELL, "no pod template was found in it", &object.title());
    } else if object.kind.by_operator && main.peek().is_some() && !main.any(asks) {
        let cause = "it states no CPU or memory, so the size of its pods is up to its operator";
        warnings.about(CANNOT_TELL, cause, &object.title());
    }
}
