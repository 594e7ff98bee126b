//! Makes the pods that workloads will create.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{
    self, AffinityTerm, Cluster, Operator, Origin, Owner, OwnerKind, Pod, PodId, PodVolume, Requirement,
    Selector, Text,
};

use super::gangs::Unit;
use super::layers::{Additions, Layers};
use super::owners::{NAME_LABELS, ROLE_LABELS};
use super::{Owners, Warnings, spec};
use crate::kube::workloads::{PodSet, Workload};
use crate::kube::{Object, PodEntry, Stage, model};
use crate::{Error, ErrorKind, limits};

const JOB_KEY: &str = "jobset.sigs.k8s.io/job-key";
const GROUP_KEY: &str = "leaderworkerset.sigs.k8s.io/group-key";

pub(super) fn workloads(
    owners: &Owners,
    existing: &[&PodEntry],
    layers: &mut Layers,
    cluster: &mut Cluster,
    new: &mut Vec<PodId>,
    warnings: &mut Warnings,
) -> Result<(), Error> {
    let wanted = owners
        .workloads
        .iter()
        .map(|&(object, workload)| (object, workload, missing(object, workload, owners, warnings)));
    let (wanted, idle): (Vec<_>, Vec<_>) = wanted.partition(|&(.., pods)| pods > 0);
    for (object, ..) in
        idle.iter().filter(|(object, workload, _)| !workload.exists && owners.seen(object).active > 0)
    {
        let cause = "a manifest adds no pods, because its pods exist; to see whether a changed template fits beside them, use `capacity --of`";
        warnings.about("workload-exists", cause, &format!("{} {}", object.kind.name, object.name));
    }
    let total = wanted.iter().map(|&(.., pods)| pods as usize).fold(0, usize::saturating_add);
    if total.saturating_add(cluster.pods.len()) > limits::PODS {
        let message = format!(
            "the input is limited to {} pods, and its workloads add {total} to {}",
            limits::PODS,
            cluster.pods.len()
        );
        return Err(Error::new(ErrorKind::Limit, "", message));
    }
    let sets = wanted
        .iter()
        .flat_map(|(_, workload, _)| workload.sets.iter().filter(|set| replicas_differ(workload, set)));
    if sets.map(|set| u64::from(set.replicas)).sum::<u64>() > limits::ALL_GROUPS {
        let message = format!(
            "the input is limited to {} jobs or groups that are each placed as a unit",
            limits::ALL_GROUPS
        );
        return Err(Error::new(ErrorKind::Limit, "", message));
    }
    let name_bytes = wanted.iter().map(|&(object, workload, pods)| {
        let roles = workload.sets.iter().filter_map(|set| set.role.as_ref()).map(|role| role.len());
        let own = object.name.len().max(workload.name_prefix.as_ref().map_or(0, |prefix| prefix.len()));
        u128::from(pods) * (own + roles.max().unwrap_or(0)) as u128
    });
    if name_bytes.sum::<u128>() > limits::NAME_BYTES as u128 {
        let message = format!(
            "the names of the pods that workloads make are limited to {} MiB in all",
            limits::NAME_BYTES >> 20
        );
        return Err(Error::new(ErrorKind::Limit, "", message));
    }
    cluster.pods.reserve_exact(total);
    let mut names = Names::new(if wanted.is_empty() { &[] } else { existing });
    for (position, (object, workload, mut left)) in wanted.into_iter().enumerate() {
        let first = cluster.pods.len();
        let name = match &workload.name_prefix {
            Some(prefix) if object.name.is_empty() => prefix.trim_end_matches('-').into(),
            _ => object.name.clone(),
        };
        let top = owners.top_of(object);
        let top =
            model::Workload { name: if object.name.is_empty() { name.clone() } else { top.name }, ..top };
        let maker =
            Maker { top, object, workload, name, position, is_alone: owners.seen(object).active == 0 };
        for set in &workload.sets {
            maker.add_pods(set, &mut left, &mut names, layers, cluster);
        }
        if object.new {
            new.extend((first..cluster.pods.len()).map(PodId::new));
        }
    }
    Ok(())
}

/// Whether each replica needs a template of its own.
fn replicas_differ(workload: &Workload, set: &PodSet) -> bool {
    set.exclusive.is_some() || workload.grouped_by_replica
}

/// How many of a workload's pods the input lacks.
fn missing(object: &Object, workload: &Workload, owners: &Owners, warnings: &mut Warnings) -> u64 {
    let (wanted, seen) = (workload.sets.iter().map(PodSet::total).sum::<u64>(), owners.seen(object));
    let in_dump = object.listed && workload.exists;
    if owners.is_made_by_another(object, workload) {
        0
    } else if object.new {
        wanted
    } else if workload.finished || (workload.recurring && in_dump) {
        0
    } else if workload.sets.len() > 1 {
        // Its controller is at work, and knows best which role comes when.
        if seen.active + seen.finished > 0 { 0 } else { wanted }
    } else if in_dump && u64::from(workload.reported_pods) > seen.active {
        warnings.about(
            "partial-dump",
            super::completeness::PODS_MISSING,
            &format!("{} {}", object.kind.name, object.name),
        );
        wanted.saturating_sub(workload.reported_pods.into())
    } else {
        wanted.saturating_sub(seen.active)
    }
}

/// Gives out `<prefix>-<index>`, passing over names that are in use.
struct Names<'a> {
    /// What follows the last dash in the names of existing pods, by namespace and prefix.
    existing: FxHashMap<(&'a str, &'a str), FxHashSet<&'a str>>,
    /// The next index, by namespace and prefix.
    next: FxHashMap<(Text, String), u64>,
}

impl<'a> Names<'a> {
    fn new(pods: &[&'a PodEntry]) -> Self {
        let mut existing: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
        for pod in pods.iter().filter(|pod| pod.stage != Stage::Finished) {
            if let Some((prefix, index)) = pod.name.rsplit_once('-') {
                existing.entry((&**pod.namespace(), prefix)).or_default().insert(index);
            }
        }
        Self { existing, next: FxHashMap::default() }
    }

    /// The next `count` names, which share one allocation.
    fn series(
        &mut self,
        namespace: &Text,
        prefix: &str,
        first: u32,
        count: u64,
    ) -> impl Iterator<Item = Text> + use<> {
        let existing: &FxHashMap<(&str, &str), FxHashSet<&str>> = &self.existing;
        let taken: FxHashSet<u64> = existing
            .get(&(namespace, prefix))
            .into_iter()
            .flatten()
            .filter_map(|index| index.parse().ok())
            .collect();
        let next = self.next.entry((namespace.clone(), prefix.into())).or_insert(first.into());
        let (mut names, mut spans) = (String::new(), Vec::new());
        for index in (*next..).filter(|index| !taken.contains(index)).take(count as usize) {
            let start = names.len();
            write!(names, "{prefix}-{index}").ok();
            spans.push(start..names.len());
            *next = index + 1;
        }
        let names = Text::from(names);
        spans.into_iter().filter_map(move |span| names.part(span))
    }
}

struct Maker<'a> {
    top: model::Workload,
    object: &'a Object,
    workload: &'a Workload,
    name: Text,
    /// Tells apart workloads that have only a prefix for a name.
    position: usize,
    /// None of its pods exist.
    is_alone: bool,
}

impl Maker<'_> {
    fn add_pods(
        &self,
        set: &PodSet,
        left: &mut u64,
        names: &mut Names,
        layers: &mut Layers,
        cluster: &mut Cluster,
    ) {
        let prefix =
            set.role.as_ref().map_or_else(|| self.name.to_string(), |role| format!("{}-{role}", self.name));
        let count = set.total().min(*left);
        *left -= count;
        let mut names = names.series(&self.object.namespace, &prefix, set.first_index, count);

        let mut shared = None;
        for replica in 0..set.replicas {
            shared = shared.filter(|_| !replicas_differ(self.workload, set));
            for name in names.by_ref().take(set.pods as usize) {
                let volumes = self.volumes(set, &name, layers);
                let has_own_claim = volumes.iter().any(|(_, volume)| matches!(volume, PodVolume::Claim(_)));
                let make = || {
                    layers.planned_shape(&set.parts, Additions { volumes, ..self.additions(set, replica) })
                };
                let shape = if has_own_claim { make() } else { *shared.get_or_insert_with(make) };
                cluster.pods.push(Pod::new(name, shape));
            }
        }
    }

    /// A StatefulSet's claims outlive its pods, so a new pod may find its own waiting.
    fn volumes(&self, set: &PodSet, pod: &str, layers: &Layers) -> Vec<(Text, PodVolume)> {
        let volumes = set.claims.iter().map(|(volume, template)| {
            let claim = format!("{volume}-{pod}");
            let claims: &FxHashSet<(&str, &str)> = &layers.catalog.claims;
            match !self.object.new && claims.contains(&(&*self.object.namespace, &*claim)) {
                true => (volume.clone(), PodVolume::Claim(claim.into())),
                false => (volume.clone(), PodVolume::NewClaim(spec::new_claim(template, layers.catalog))),
            }
        });
        volumes.collect()
    }

    fn additions(&self, set: &PodSet, replica: u32) -> Additions {
        let (kind, name) = (self.object.kind.name, &self.name);
        let origin = Some(model!(Origin { kind: kind.into(), name: name.clone(), role: set.role.clone() }));
        if kind == "Pod" {
            return Additions { origin, node: set.node.clone(), ..Additions::default() };
        }
        let grouped = self.workload.grouped_by_replica;
        let unit = Unit {
            kind: kind.into(),
            name: name.clone(),
            replica: if grouped { replica.to_string().into() } else { Text::default() },
            new: self.object.new,
            copy: if self.object.name.is_empty() { self.position + 1 } else { 0 },
            minimum: self.workload.gang,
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
            owner: Some(Owner::new(self.owner_kind(set), name.clone())),
            workload: Some(self.top.clone()),
            labels: self.labels(set),
            node: set.node.clone(),
            ..Additions::default()
        };
        if let Some((topology_key, job)) = unit.exclusive.clone() {
            let label = if grouped { GROUP_KEY } else { JOB_KEY };
            let value = Text::from(format!("{}/{name}-{job}", self.object.namespace));
            let others = [(Operator::Exists, None), (Operator::NotIn, Some(value.clone()))];
            additions.anti_affinity = Some(model!(AffinityTerm {
                selector: others
                    .into_iter()
                    .map(|(operator, value)| Requirement::new(label, operator, value))
                    .collect(),
                namespaces: grouped.then(|| self.object.namespace.clone()).into_iter().collect(),
                namespace_selector: (!grouped).then(Selector::default),
                topology_key,
            }));
            additions.labels.push((label.into(), value));
        }
        Additions { unit: Some(unit), ..additions }
    }

    /// Of the controller that its pods will name.
    fn owner_kind(&self, set: &PodSet) -> OwnerKind {
        match self.object.kind.name {
            "Deployment" | "DeploymentConfig" | "ReplicaSet" | "ReplicationController" => {
                OwnerKind::ReplicaSet
            }
            "StatefulSet" | "LeaderWorkerSet" => OwnerKind::StatefulSet,
            "RayCluster" | "RayJob" if set.role.as_deref() != Some("submitter") => OwnerKind::Other,
            _ => OwnerKind::Job,
        }
    }

    /// The labels that its controller adds and that selectors are known to use.
    fn labels(&self, set: &PodSet) -> Vec<(Text, Text)> {
        let (kind, is_volcano) = (self.object.kind.name, self.object.kind.group.ends_with("volcano.sh"));
        let named_as = if kind == "CronJob" { "Job" } else { kind };
        let names = NAME_LABELS
            .iter()
            .filter(|(of, label)| *of == named_as && label.starts_with("volcano") == is_volcano);
        let roles = ROLE_LABELS
            .iter()
            .filter(|(of, _)| *of == kind)
            .filter_map(|&(_, label)| Some((label, set.role.clone()?)));
        let revision = match kind {
            "Deployment" if self.is_alone => Some("pod-template-hash"),
            "StatefulSet" if self.is_alone => Some("controller-revision-hash"),
            _ => None,
        };
        let revision = revision.map(|label| (label, format!("{}-new", self.name).into()));
        let task = set.role.clone().filter(|_| is_volcano).map(|role| ("volcano.sh/task-spec", role));
        let labels =
            names.map(|&(_, label)| (label, self.name.clone())).chain(roles).chain(revision).chain(task);
        labels.map(|(label, value)| (label.into(), value)).collect()
    }
}
