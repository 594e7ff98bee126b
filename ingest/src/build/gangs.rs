//! Joins pods into gangs, whichever dialect names them and in whatever order they come.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use stowage_solver::model::{Cluster, Gang, Labels, Membership, OwnerKind, Role, Template, Text, Topology};

use super::admission::extend_without_repeats;
use super::{Catalog, Standing, Warnings};
use crate::kube::groups::{Dialect, Domain, Group, GroupName, GroupRole, NETWORK_TIER};
use crate::kube::pod::{Meta, Rules};
use crate::kube::workloads::Minimum;

/// A pod's place in its workload.
#[derive(Default)]
pub(super) struct Unit {
    pub(super) kind: Text,
    pub(super) name: Text,
    /// Set where each replica is a gang of its own.
    pub(super) replica: Text,
    pub(super) new: bool,
    /// Tells apart workloads of one name.
    pub(super) copy: usize,
    pub(super) minimum: Option<Minimum>,
    pub(super) role: Option<Text>,
    pub(super) role_minimum: u32,
    pub(super) domain: Option<Domain>,
    pub(super) role_domain: Option<Domain>,
    /// A node label, and the job that has one of its values to itself.
    pub(super) exclusive: Option<(Text, Text)>,
    pub(super) job_size: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    namespace: Text,
    name: Text,
    replica: Text,
    source: Source,
    new: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Source {
    Group(Dialect),
    Workload(Text, usize),
}

#[derive(Default)]
struct Draft {
    minimum: Option<Minimum>,
    definition: Option<Group>,
    /// With their minimums.
    roles: IndexMap<Text, u32>,
    /// The roles that each rule binds, by the rule and what shares it. None for the whole gang.
    domains: IndexMap<(Domain, Text), Vec<u32>>,
    /// The role of each member that has succeeded, and still counts.
    succeeded: Vec<Option<Text>>,
}

impl Draft {
    fn role(&mut self, name: &Text, minimum: u32) -> u32 {
        let entry = self.roles.entry(name.clone());
        let position = entry.index() as u32;
        let least = entry.or_default();
        *least = minimum.max(*least);
        position
    }

    fn bind(&mut self, domain: Domain, scope: &Text, role: Option<u32>) {
        extend_without_repeats(self.domains.entry((domain, scope.clone())).or_default(), role);
    }

    fn apply_definition(&mut self, group: &Group) {
        group.domains.iter().for_each(|domain| self.bind(domain.clone(), &Text::default(), None));
        let by_name = |name: &Text| group.roles.iter().find(|role| role.name == *name);
        let is_leaf = |name: &Text| !group.roles.iter().any(|role| role.parent.as_ref() == Some(name));
        for leaf in group
            .roles
            .iter()
            .filter(|role| is_leaf(&role.name) && self.minimum.is_none())
            .collect::<Vec<_>>()
        {
            self.role(&leaf.name, leaf.min_members);
        }
        for role in &group.roles {
            let Some(position) = self.roles.get_index_of(&role.name) else { continue };
            let lineage = std::iter::successors(Some(role), |role| by_name(role.parent.as_ref()?));
            for holder in lineage.take(group.roles.len()) {
                holder
                    .domains
                    .iter()
                    .for_each(|domain| self.bind(domain.clone(), &holder.name, Some(position as u32)));
            }
        }
    }
}

pub(super) struct Gangs<'a> {
    catalog: &'a Catalog<'a>,
    every_workload: bool,
    drafts: IndexMap<Key, Draft, FxBuildHasher>,
}

/// A gang, and a role in it with that role's minimum and rules.
struct Seat {
    key: Key,
    minimum: Option<Minimum>,
    role: Option<(Text, u32, Vec<Domain>)>,
}

impl<'a> Gangs<'a> {
    pub(super) fn new(catalog: &'a Catalog, every_workload: bool) -> Self {
        Self { catalog, every_workload, drafts: IndexMap::default() }
    }

    pub(super) fn membership(
        &mut self,
        meta: &Meta,
        rules: &Rules,
        labels: &Labels,
        unit: Option<&Unit>,
        standing: Standing,
    ) -> Option<Membership> {
        let hints = &meta.group;
        let named = rules.group.as_ref().or(hints.name.as_ref());
        let in_group = named.and_then(|name| self.seat_in_group(name, meta, labels, unit));
        let (seat, definition) =
            in_group.or_else(|| Some((self.seat_in_workload(meta, unit?, standing)?, None)))?;
        let definition = definition
            .filter(|_| self.drafts.get(&seat.key).is_none_or(|draft| draft.definition.is_none()))
            .map(Cow::into_owned);
        let entry = self.drafts.entry(seat.key);
        let gang = entry.index() as u32;
        let draft = entry.or_default();
        draft.minimum = if self.every_workload { Some(Minimum::All) } else { draft.minimum.or(seat.minimum) };
        draft.definition = draft.definition.take().or(definition);

        let no_unit = Unit::default();
        let unit = unit.unwrap_or(&no_unit);
        let own_role = || {
            let job = unit.exclusive.as_ref().map(|(_, job)| job.clone());
            Some((job.or(unit.role.clone())?, unit.role_minimum, unit.role_domain.iter().cloned().collect()))
        };
        let role = seat.role.or_else(own_role).map(|(name, minimum, domains)| {
            let role = draft.role(&name, minimum);
            domains.into_iter().for_each(|domain| draft.bind(domain, &name, Some(role)));
            role
        });
        unit.domain.iter().for_each(|domain| draft.bind(domain.clone(), &Text::default(), None));
        unit.exclusive.iter().for_each(|(key, job)| draft.bind(Domain::new(key.clone(), true), job, role));
        let scope = hints.shared_domains.clone().or(unit.role.clone()).unwrap_or_default();
        for mut domain in hints.domains.iter().cloned() {
            domain.slice_size = domain.slice_size.map(|size| if size == 0 { unit.job_size } else { size });
            draft.bind(domain, &scope, role);
        }
        Some(Membership { gang, role })
    }

    /// Names the pods that fail or restart with a running pod.
    pub(super) fn restart_group(&self, meta: &Meta, template: &Template) -> Option<Text> {
        // Kueue admits the pods of a service one by one.
        let is_service = meta.owner.as_ref().is_some_and(|owner| owner.manner == OwnerKind::ReplicaSet);
        let of_gang = || {
            let (key, _) = self.drafts.get_index(template.gang?.gang as usize)?;
            Some(format!("gang={}/{}", key.name, key.replica).into())
        };
        let of_queue = || {
            let workload = template.workload.as_ref().filter(|_| meta.group.admitted_whole && !is_service)?;
            // Each run of a CronJob is admitted apart.
            let name = if *workload.kind == *"CronJob" { &meta.owner.as_ref()?.name } else { &workload.name };
            Some(format!("{}={name}", workload.kind).into())
        };
        meta.group.restart_group.clone().or_else(of_gang).or_else(of_queue)
    }

    fn seat_in_group<'b>(
        &self,
        named: &GroupName,
        meta: &'b Meta,
        labels: &Labels,
        unit: Option<&Unit>,
    ) -> Option<(Seat, Option<Cow<'b, Group>>)>
    where
        'a: 'b,
    {
        let hints = &meta.group;
        let name = if named.name.is_empty() {
            unit.map_or_else(|| "autogen".into(), |unit| unit.name.clone())
        } else {
            named.name.clone()
        };
        let group =
            hints.definition.as_deref().or_else(|| self.catalog.group(named.dialect, &meta.namespace, &name));
        let (namespace, new) = (meta.namespace.clone(), unit.is_some_and(|unit| unit.new));
        let key = Key {
            namespace,
            name,
            replica: named.replica.clone(),
            source: Source::Group(named.dialect),
            new,
        };
        let role = hints.role.clone().map(|role| (role, 0, Vec::new()));
        let Some(group) = group else { return Some((Seat { key, minimum: None, role }, None)) };
        if let Some(linked) = [&hints.linked, &group.linked].into_iter().find(|linked| !linked.is_empty()) {
            let (seat, all) = self.seat_in_linked(key, group.min_members, linked);
            return Some((seat, Some(Cow::Owned(all))));
        }
        let parent = group
            .parent
            .as_ref()
            .and_then(|name| Some((name, self.catalog.group(Dialect::Composite, &meta.namespace, name)?)));
        if let Some((name, parent)) =
            parent.filter(|(_, parent)| parent.min_members > 0 || !parent.domains.is_empty())
        {
            // Stricter than a count of groups: each group that has pods must reach its minimum.
            let role = Some((key.name.clone(), group.min_members, group.domains.clone()));
            let key = Key { name: name.clone(), source: Source::Group(Dialect::Composite), ..key };
            return Some((Seat { key, minimum: None, role }, Some(Cow::Borrowed(parent))));
        }
        if let Some(policy) = group.subgroups.iter().find(|policy| policy.selector.matches(labels)) {
            // Taking every member is the one way to be sure that no subgroup is split.
            let values = policy.label_keys.iter().filter_map(|key| labels.get(key));
            let name = values.fold(policy.name.to_string(), |name, value| format!("{name}-{value}"));
            let role = Some((name.into(), 0, policy.domain.iter().cloned().collect()));
            return Some((Seat { key, minimum: Some(Minimum::All), role }, Some(Cow::Borrowed(group))));
        }
        // Volcano and KAI give every pod a group, most often of one.
        let binds = group.min_members > 1
            || group.dialect == Dialect::YuniKorn
            || !group.domains.is_empty()
            || group.roles.iter().any(|role| role.min_members > 1 || !role.domains.is_empty())
            || group.roles.len() > 1;
        binds.then_some((Seat { key, minimum: None, role }, Some(Cow::Borrowed(group))))
    }

    /// Koordinator starts linked gangs together, so they are one gang with a role for each.
    fn seat_in_linked(&self, key: Key, least: u32, linked: &[Text]) -> (Seat, Group) {
        let own = Text::from(format!("{}/{}", key.namespace, key.name));
        let mut names: Vec<_> = linked.iter().chain([&own]).collect();
        names.sort();
        names.dedup();
        let parts: Vec<_> =
            names.iter().map(|name| name.split_once('/').unwrap_or((&key.namespace, name))).collect();
        let role = |(&name, &(namespace, short)): (&&Text, &(&str, &str))| {
            let known = self.catalog.group(Dialect::Coscheduling, namespace, short);
            let min_members = known.map_or(1, |group| group.min_members);
            GroupRole { name: name.clone(), min_members, parent: None, domains: Vec::new() }
        };
        let group = Group {
            roles: names.iter().zip(&parts).map(role).collect(),
            ..Group::new(Dialect::Composite, 0)
        };
        let name = parts.iter().map(|(_, short)| *short).collect::<Vec<_>>().join("+").into();
        let key = Key {
            namespace: parts[0].0.into(),
            name,
            source: Source::Group(Dialect::Composite),
            ..key.clone()
        };
        (Seat { key, minimum: None, role: Some((own, least, Vec::new())) }, group)
    }

    /// Volcano counts a pod that has succeeded towards its gang's minimum.
    pub(super) fn credit(&mut self, meta: &Meta) {
        let Some(named) =
            meta.group.name.as_ref().filter(|it| meta.succeeded && it.dialect == Dialect::Volcano)
        else {
            return;
        };
        let key = Key {
            namespace: meta.namespace.clone(),
            name: named.name.clone(),
            replica: Text::default(),
            source: Source::Group(named.dialect),
            new: false,
        };
        self.drafts.get_mut(&key).into_iter().for_each(|draft| draft.succeeded.push(meta.group.role.clone()));
    }

    fn seat_in_workload(&self, meta: &Meta, unit: &Unit, standing: Standing) -> Option<Seat> {
        // The option is about what is to be placed, and must not pin what is running.
        let by_option = self.every_workload && standing != Standing::Running;
        let minimum = unit.minimum.or((by_option || !meta.group.domains.is_empty()).then_some(Minimum::All));
        let replica = match (minimum, &unit.exclusive) {
            (Some(_), _) => unit.replica.clone(),
            (None, Some((_, job))) => job.clone(),
            (None, None) => return None,
        };
        let source = Source::Workload(unit.kind.clone(), unit.copy);
        let key = Key {
            namespace: meta.namespace.clone(),
            name: unit.name.clone(),
            replica,
            source,
            new: unit.new,
        };
        Some(Seat { key, minimum: minimum.or(Some(Minimum::Count(0))), role: None })
    }

    pub(super) fn finish(self, cluster: &Cluster, warnings: &mut Warnings) -> Vec<Gang> {
        // Members, and those of them that wait.
        let mut counts = vec![(0u32, 0u32); self.drafts.len()];
        for pod in cluster.pods.iter().filter(|pod| !self.drafts.is_empty() && !pod.terminating) {
            if let Some(member) = cluster[cluster[pod.shape].template].gang {
                let (members, waiting) = &mut counts[member.gang as usize];
                (*members, *waiting) = (*members + 1, *waiting + u32::from(pod.node.is_none()));
            }
        }
        let finish = |((key, mut draft), (members, waiting)): ((Key, Draft), (u32, u32))| {
            let name = if key.replica.is_empty() {
                key.name
            } else {
                format!("{}-{}", key.name, key.replica).into()
            };
            let definition = draft.definition.take();
            definition.iter().for_each(|group| draft.apply_definition(group));
            let own = definition
                .as_ref()
                .filter(|group| group.dialect != Dialect::Composite)
                .map_or(0, |group| group.min_members.saturating_sub(draft.succeeded.len() as u32));
            for role in draft.succeeded.iter().flatten() {
                draft.roles.get_mut(role).into_iter().for_each(|least| *least = least.saturating_sub(1));
            }
            let least = match draft.minimum {
                Some(Minimum::All) => members.max(own),
                Some(Minimum::Count(least)) => least,
                None if definition.is_some() || key.source == Source::Group(Dialect::YuniKorn) => own,
                None => {
                    let cause = "a group that pods name is not in the input, so all of its pods must be placed together";
                    (waiting > 0).then(|| warnings.about("missing-pod-group", cause, &name));
                    members
                }
            };
            let is_unknown_tier = |key: &str| {
                key.starts_with(NETWORK_TIER)
                    && cluster.nodes.iter().all(|node| node.labels.get(key).is_none())
            };
            if waiting > 0
                && draft.domains.keys().any(|(domain, _)| domain.required && is_unknown_tier(&domain.key))
            {
                warnings.about(
                    "missing-hypernodes",
                    "a gang keeps to a network tier for which the input has no HyperNode",
                    &name,
                );
            }
            let topology = draft.domains.into_iter().map(|((domain, _), roles)| Topology {
                key: domain.key,
                required: domain.required,
                roles,
                slice_size: domain.slice_size.filter(|&size| size > 0),
            });
            Gang {
                namespace: key.namespace,
                name,
                min_members: least
                    .max(draft.roles.values().fold(0, |sum: u32, least| sum.saturating_add(*least))),
                topology: topology.collect(),
                roles: draft
                    .roles
                    .into_iter()
                    .map(|(name, min_members)| Role { name, min_members })
                    .collect(),
                lowest_placeholder_memory: definition.and_then(|group| group.placeholder_memory),
            }
        };
        self.drafts.into_iter().zip(counts).map(finish).collect()
    }
}
