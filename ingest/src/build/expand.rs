//! Makes the pods that workloads will create.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use stowage_solver::model::{
    self, AffinityTerm, Cluster, Operator, Origin, Owner, OwnerKind, Pod, PodId, PodVolume, Requirement,
    Selector, Sequel, SequelKind, Text, Turn,
};

use super::demand::Demand;
use super::gangs::Unit;
use super::layers::{Additions, Layers};
use super::names::Names;
use super::quotas::Sponsor;
use super::rollout::Rollout;
use super::{Owners, owners, spec};
use crate::kube::workloads::{Minimum, PodSet, Workload};
use crate::kube::{Object, PodEntry};
use crate::{Error, ErrorKind, limits};

const JOB_KEY: &str = "jobset.sigs.k8s.io/job-key";
const GROUP_KEY: &str = "leaderworkerset.sigs.k8s.io/group-key";

pub(super) fn workloads<'a>(
    demands: &[Demand],
    owners: &Owners,
    existing: impl Iterator<Item = &'a PodEntry>,
    layers: &mut Layers,
    cluster: &mut Cluster,
    new: &mut Vec<PodId>,
) -> Result<(), Error> {
    if demands.is_empty() {
        return Ok(());
    }
    check_limits(demands, cluster.pods.len())?;
    cluster.pods.reserve_exact(demands.iter().map(|demand| demand.pods as usize).sum());
    let mut names = Names::new(existing);
    for (position, demand @ &Demand { object, workload, .. }) in demands.iter().enumerate() {
        let name = match &workload.name_prefix {
            Some(prefix) if object.name.is_empty() => prefix.trim_end_matches('-').into(),
            _ => object.name.clone(),
        };
        let top = owners.top_of(object);
        let top =
            model::Workload { name: if object.name.is_empty() { name.clone() } else { top.name }, ..top };
        let is_new_revision = demand.is_fresh || demand.rollout.is_some();
        let mut maker =
            Maker { top, object, workload, name, position, is_new_revision, names: &mut names, layers };
        let first = cluster.pods.len();
        maker.add(demand, cluster);
        if object.new {
            new.extend((first..cluster.pods.len()).map(PodId::new));
        }
    }
    Ok(())
}

fn check_limits(demands: &[Demand], existing: usize) -> Result<(), Error> {
    let pods = |demand: &Demand| {
        let stages = demand.workload.later_sets.iter().map(PodSet::total).sum::<u64>();
        demand.pods + stages + demand.rollout.as_ref().map_or(0, |rollout| rollout.later)
    };
    let total = demands.iter().map(pods).fold(0, u64::saturating_add);
    let groups = demands.iter().flat_map(|&Demand { workload, .. }| {
        workload.all_sets().filter(|set| replicas_differ(workload, set)).map(|set| u64::from(set.replicas))
    });
    let name_bytes = demands.iter().map(|demand @ &Demand { object, workload, .. }| {
        let roles = workload.all_sets().filter_map(|set| set.role.as_ref()).map(|role| role.len());
        let own = object.name.len().max(workload.name_prefix.as_ref().map_or(0, |prefix| prefix.len()));
        u128::from(pods(demand)) * (own + roles.max().unwrap_or(0)) as u128
    });
    let message = if total.saturating_add(existing as u64) > limits::PODS as u64 {
        format!("the input is limited to {} pods, and its workloads add {total} to {existing}", limits::PODS)
    } else if groups.sum::<u64>() > limits::ALL_GROUPS {
        format!(
            "the input is limited to {} jobs or groups that are each placed as a unit",
            limits::ALL_GROUPS
        )
    } else if name_bytes.sum::<u128>() > limits::NAME_BYTES as u128 {
        format!(
            "the names of the pods that workloads make are limited to {} MiB in all",
            limits::NAME_BYTES >> 20
        )
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Limit, "", message))
}

/// Whether each replica needs a template of its own.
fn replicas_differ(workload: &Workload, set: &PodSet) -> bool {
    set.exclusive.is_some() || workload.grouped_by_replica
}

struct Maker<'a, 'names, 'layers> {
    top: model::Workload,
    object: &'a Object,
    workload: &'a Workload,
    name: Text,
    /// Tells apart workloads that have only a prefix for a name.
    position: usize,
    /// No existing pod has the template of these.
    is_new_revision: bool,
    names: &'a mut Names<'names>,
    layers: &'a mut Layers<'layers>,
}

impl Maker<'_, '_, '_> {
    fn add(&mut self, demand: &Demand, cluster: &mut Cluster) {
        let (workload, first) = (self.workload, cluster.pods.len());
        let mut spans = Vec::new();
        for set in &workload.sets {
            let start = cluster.pods.len();
            // An autoscaler may ask for more than a lone set states.
            let count = if workload.has_roles() { set.total().min(demand.pods) } else { demand.pods };
            self.add_pods(set, count, &mut cluster.pods);
            spans.push(start..cluster.pods.len());
        }
        let mut sequels = Vec::new();
        if let (Some(rollout), [set]) = (&demand.rollout, &workload.sets[..]) {
            sequels.push((SequelKind::Rollout { window: rollout.window }, self.replacements(set, rollout)));
        }
        if demand.pods > 0 && !workload.later_sets.is_empty() {
            let running =
                spans.into_iter().map(|span| cluster.pods[span].iter().map(|pod| pod.name.clone()).collect());
            sequels.push((SequelKind::Stages, self.stages(running.collect())));
        }
        if demand.is_fresh {
            let idle = workload.sets.iter().filter(|set| set.on_demand);
            sequels.push((
                SequelKind::OnDemand,
                idle.map(|set| Turn { arriving: self.pods(set, 1), ..Turn::default() }).collect(),
            ));
        }
        if let (true, [set]) = (demand.may_surge, &workload.sets[..]) {
            self.is_new_revision = true;
            sequels.push((SequelKind::Surge, vec![Turn { arriving: self.pods(set, 1), ..Turn::default() }]));
        }
        for (kind, turns) in sequels.into_iter().filter(|(_, turns)| !turns.is_empty()) {
            cluster.sequels.push(Sequel {
                namespace: self.object.namespace.clone(),
                workload: model::Workload { kind: self.object.kind.name.into(), name: self.name.clone() },
                kind,
                after: cluster.pods[first..].iter().map(|pod| pod.name.clone()).collect(),
                turns,
            });
        }
    }

    fn replacements(&mut self, set: &PodSet, rollout: &Rollout) -> Vec<Turn> {
        let mut arriving = Vec::new();
        match rollout.in_place {
            true => self.add_named(set, rollout.old.iter().map(|pod| pod.name.clone()), &mut arriving),
            false => self.add_pods(set, rollout.later, &mut arriving),
        }
        let (mut old, mut arriving) = (rollout.old.iter(), arriving.into_iter());
        let turns = std::iter::from_fn(|| {
            let (old, new) =
                Some((old.next(), arriving.next())).filter(|(old, new)| old.is_some() || new.is_some())?;
            Some(Turn {
                leaving: old.iter().map(|pod| pod.name.clone()).collect(),
                refunds: old.map(|pod| self.layers.quotas.refunds(pod)).unwrap_or_default(),
                arriving: new.into_iter().collect(),
            })
        });
        turns.collect()
    }

    /// A turn for each other stage. `running` has the names of the pods of each set of the largest.
    fn stages(&mut self, mut running: Vec<Vec<Text>>) -> Vec<Turn> {
        let workload = self.workload;
        running.resize(workload.all_sets().count(), Vec::new());
        let stages: BTreeSet<u32> = workload.later_sets.iter().map(|set| set.stages.start).collect();
        let turn = |stage: u32| {
            let mut turn = Turn::default();
            for (set, names) in workload.all_sets().zip(&mut running) {
                if !set.stages.contains(&stage) {
                    turn.leaving.append(names);
                } else if names.is_empty() {
                    let pods = self.pods(set, set.total());
                    names.extend(pods.iter().map(|pod| pod.name.clone()));
                    turn.arriving.extend(pods);
                }
            }
            turn
        };
        stages.into_iter().map(turn).collect()
    }

    fn pods(&mut self, set: &PodSet, count: u64) -> Vec<Pod> {
        let mut pods = Vec::new();
        self.add_pods(set, count, &mut pods);
        pods
    }

    fn add_pods(&mut self, set: &PodSet, count: u64, pods: &mut Vec<Pod>) {
        let prefix =
            set.role.as_ref().map_or_else(|| self.name.to_string(), |role| format!("{}-{role}", self.name));
        let names = self.names.series(&self.object.namespace, &prefix, set.first_index, count);
        self.add_named(set, names, pods);
    }

    fn add_named(&mut self, set: &PodSet, names: impl Iterator<Item = Text>, pods: &mut Vec<Pod>) {
        let mut shared = None;
        for (at, name) in (0u32..).zip(names) {
            let replica = if replicas_differ(self.workload, set) { at / set.pods.max(1) } else { 0 };
            let volumes = self.volumes(set, &name);
            let has_own_claim = volumes.iter().any(|(_, volume)| matches!(volume, PodVolume::Claim(_)));
            let shape = match shared {
                Some((of_replica, shape)) if of_replica == replica && !has_own_claim => shape,
                _ => {
                    let additions = Additions { volumes, ..self.additions(set, replica) };
                    self.layers.planned_shape(&set.parts, additions)
                }
            };
            shared = if has_own_claim { shared } else { Some((replica, shape)) };
            pods.push(Pod::new(name, shape));
        }
    }

    /// A StatefulSet's claims outlive its pods, so a new pod may find its own waiting.
    fn volumes(&self, set: &PodSet, pod: &str) -> Vec<(Text, PodVolume)> {
        let volumes = set.claims.iter().map(|(volume, template)| {
            let claim = format!("{volume}-{pod}");
            let claims: &FxHashSet<(&str, &str)> = &self.layers.catalog.claims;
            match !self.object.new && claims.contains(&(&*self.object.namespace, &*claim)) {
                true => (volume.clone(), PodVolume::Claim(claim.into())),
                false => {
                    (volume.clone(), PodVolume::NewClaim(spec::new_claim(template, self.layers.catalog)))
                }
            }
        });
        volumes.collect()
    }

    fn additions(&self, set: &PodSet, replica: u32) -> Additions {
        let (kind, name) = (self.object.kind.name, &self.name);
        let origin = Some(Origin { kind: kind.into(), name: name.clone(), role: set.role.clone() });
        let (kueue, owner) = (&self.layers.quotas.kueue, self.owner_kind(set));
        let sponsor = Sponsor {
            marks: set.parts.meta.marks.clone().under(&self.workload.marks),
            is_admitted: kueue.has_admitted(self.object),
            picks_scheduler: set.is_inferred || !["", "batch", "apps"].contains(&self.object.kind.group),
        };
        if kind == "Pod" {
            return Additions { origin, sponsor, named_node: set.node.clone(), ..Additions::default() };
        }
        let grouped = self.workload.grouped_by_replica;
        let is_queued_whole =
            owner != OwnerKind::ReplicaSet && kueue.has_default_queue(&self.object.namespace);
        let unit = Unit {
            kind: kind.into(),
            name: name.clone(),
            replica: if grouped { replica.to_string().into() } else { Text::default() },
            new: self.object.new,
            copy: if self.object.name.is_empty() { self.position + 1 } else { 0 },
            minimum: self.workload.gang.or(is_queued_whole.then_some(Minimum::All)),
            role: set.role.clone(),
            role_minimum: set.min_members,
            domain: self.workload.domain.clone(),
            role_domain: set.domain.clone(),
            exclusive: set.exclusive.clone().map(|key| match set.role.as_ref().filter(|_| !grouped) {
                Some(role) => (key, format!("{role}-{replica}").into()),
                None => (key, replica.to_string().into()),
            }),
            job_size: set.pods,
        };
        let mut additions = Additions {
            origin,
            owner: Some(Owner::new(owner, name.clone())),
            sponsor,
            workload: Some(self.top.clone()),
            labels: self.labels(set),
            named_node: set.node.clone(),
            refusal: self.layers.gate.counts.refusal(owners::key(self.object)),
            is_inferred: set.is_inferred || self.object.kind.likeness().by_operator,
            ..Additions::default()
        };
        if let Some((topology_key, job)) = unit.exclusive.clone() {
            let label = if grouped { GROUP_KEY } else { JOB_KEY };
            let value = Text::from(format!("{}/{name}-{job}", self.object.namespace));
            let others = [(Operator::Exists, None), (Operator::NotIn, Some(value.clone()))];
            additions.anti_affinity = Some(AffinityTerm {
                selector: others
                    .into_iter()
                    .map(|(operator, value)| Requirement::new(label, operator, value))
                    .collect(),
                namespaces: grouped.then(|| self.object.namespace.clone()).into_iter().collect(),
                namespace_selector: (!grouped).then(Selector::default),
                topology_key,
            });
            additions.labels.push((label.into(), value));
        }
        Additions { unit: Some(unit), ..additions }
    }

    /// Of the controller that its pods will name.
    fn owner_kind(&self, set: &PodSet) -> OwnerKind {
        let kind = self.object.kind.likeness();
        match kind.name {
            "Deployment"
            | "DeploymentConfig"
            | "ReplicaSet"
            | "ReplicationController"
            | "Rollout"
            | "InferenceService" => OwnerKind::ReplicaSet,
            "StatefulSet" | "LeaderWorkerSet" => OwnerKind::StatefulSet,
            "RayCluster" | "RayJob" if set.role.as_deref() != Some("submitter") => OwnerKind::Other,
            _ if kind.by_operator && !set.parts.rules.spec.runs_to_completion => OwnerKind::Other,
            _ => OwnerKind::Job,
        }
    }

    /// The labels that its controller adds and that selectors are known to use.
    fn labels(&self, set: &PodSet) -> Vec<(Text, Text)> {
        let kind = self.object.kind;
        let named_as = if kind.name == "CronJob" { crate::kube::kind(Some("batch"), "Job") } else { None };
        let names = [named_as.unwrap_or(kind), kind.likeness()].into_iter().flat_map(|kind| kind.name_labels);
        let role = kind.likeness().role_label.zip(set.role.clone());
        let revision = match kind.name {
            "Deployment" => Some("pod-template-hash"),
            "Rollout" => Some("rollouts-pod-template-hash"),
            "StatefulSet" => Some("controller-revision-hash"),
            _ => None,
        };
        let revision = revision
            .filter(|_| self.is_new_revision)
            .map(|label| (label, format!("{}-new", self.name).into()));
        let task = set
            .role
            .clone()
            .filter(|_| kind.group.ends_with("volcano.sh"))
            .map(|role| ("volcano.sh/task-spec", role));
        let labels = names.map(|&label| (label, self.name.clone())).chain(role).chain(revision).chain(task);
        labels.map(|(label, value)| (label.into(), value)).collect()
    }
}
