//! What the API server would add to a manifest, or refuse it for.

use stowage_solver::model::{Amounts, Effect, PodSpec, Text, Toleration};

use super::sidecars::Sidecars;
use super::{Catalog, Standing, Warnings, validity};
use crate::kube::pod::{Quantities, Resources, Rules};
use crate::kube::policy::{Limits, PriorityClass};
use crate::kube::{Context, PodParts};
use crate::quantity::Millis;

const SYSTEM_PRIORITIES: [(&str, i32); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];
pub(super) const UNHEALTHY_NODE_TAINTS: [&str; 2] =
    ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// A pod's requests and limits container by container, which its size does not keep.
pub(super) fn resources(parts: &PodParts) -> Option<Resources> {
    Context::default().parse_json(&parts.size.json, Resources::parse).ok()
}

/// A manifest's resources with a mesh's proxy, a LimitRange's defaults and a RuntimeClass's overhead, and any refusal.
pub(super) fn resize(
    parts: &PodParts,
    catalog: &Catalog,
    sidecars: &Sidecars,
) -> Option<(Resources, Option<String>)> {
    let limits = catalog.limits.get(&*parts.meta.namespace).map_or(&[][..], Vec::as_slice);
    let class = parts.rules.runtime_class.as_deref().and_then(|name| catalog.runtime_classes.get(name));
    let mut resources = match sidecars.inject(parts, catalog) {
        Some(size) => Context::default().parse_json(&size, Resources::parse).ok()?,
        None => resources(parts)?,
    };
    class.iter().for_each(|class| resources.overhead.fill(&class.overhead));
    let mut refusal = None;
    for (name, entry) in limits.iter().filter(|(_, entry)| !entry.whole_pod) {
        for container in &mut resources.containers {
            let is_below_request = |&(resource, limit): &(&Text, Millis)| {
                container.limits.get(resource).is_none() && container.requests.get(resource) > Some(limit)
            };
            if let Some((resource, _)) = entry.default_limits.iter().find(is_below_request) {
                refusal.get_or_insert((name, format!("its {resource} request is above the default limit")));
            }
            container.limits.fill(&entry.default_limits);
            container.requests.fill(&entry.default_requests);
        }
    }
    let refusal = refusal.or_else(|| {
        limits.iter().find_map(|(name, entry)| {
            let mut containers = resources.containers.iter();
            let cause = match entry.whole_pod {
                true => breach(entry, "pod", &resources.requests(), &resources.limits()),
                false => containers
                    .find_map(|container| breach(entry, "container", &container.requests, &container.limits)),
            };
            Some((name, cause?))
        })
    });
    let namespace = &parts.meta.namespace;
    Some((
        resources,
        refusal.map(|(name, cause)| format!("LimitRange {namespace}/{name} would refuse it: {cause}")),
    ))
}

fn breach(entry: &Limits, scope: &str, requests: &Quantities, limits: &Quantities) -> Option<String> {
    let too_low = |name: &str, least| {
        requests.get(name) < Some(least) || limits.get(name).is_some_and(|limit| limit < least)
    };
    let too_high = |name: &str, most| {
        limits.get(name).is_none_or(|limit| limit > most) || requests.get(name) > Some(most)
    };
    let too_far_apart = |name: &str, ratio: Millis| match (requests.get(name), limits.get(name)) {
        (Some(request @ 1..), Some(limit @ 1..)) => {
            limit.saturating_mul(1000) > request.saturating_mul(ratio)
        }
        _ => true,
    };
    let first = |bounds: &Quantities, broken: &dyn Fn(&str, Millis) -> bool, what: &str| {
        let (name, _) = bounds.iter().find(|&(name, bound)| broken(name, bound))?;
        Some(format!("it is outside the {what} for {name} per {scope}"))
    };
    (first(&entry.min, &too_low, "minimum").or_else(|| first(&entry.max, &too_high, "maximum")))
        .or_else(|| first(&entry.max_ratio, &too_far_apart, "ratio of limit to request"))
}

/// Applies the priority class, and to a manifest also the runtime class and default tolerations.
pub(super) fn admit(
    spec: &mut PodSpec,
    rules: &Rules,
    standing: Standing,
    catalog: &Catalog,
    warnings: &mut Warnings,
) {
    let is_manifest = standing == Standing::Manifest;
    let mut missing =
        |spec: &mut PodSpec, kind: &str, name: &str, others_known: bool| match (is_manifest, others_known) {
            (true, true) => {
                spec.blocked = Some(format!("admission would refuse it: there is no {kind} {name}").into())
            }
            _ => warnings.about(
                "missing-class",
                &format!("a {kind} that is not in the input was not applied"),
                name,
            ),
        };
    let class = match rules.priority_class.as_deref() {
        Some(name) => priority_class(name, catalog).or_else(|| {
            if rules.priority.is_none() {
                // Only a dump has stored or system classes, and it has all of them.
                let is_whole = |(name, class): (&&str, &PriorityClass)| {
                    class.is_stored || *name == SYSTEM_PRIORITIES[0].0
                };
                missing(spec, "PriorityClass", name, catalog.priority_classes.iter().any(is_whole));
            }
            None
        }),
        None if is_manifest => {
            let defaults = catalog.priority_classes.values().filter(|class| class.is_default);
            defaults.min_by_key(|class| (class.value, class.never_preempts)).copied()
        }
        None => None,
    };
    spec.priority = rules.priority.or(class.map(|class| class.value)).unwrap_or(0);
    spec.never_preempts |= rules.priority.is_none() && class.is_some_and(|class| class.never_preempts);
    if !is_manifest {
        return;
    }
    spec.for_default_scheduler = rules.for_default_scheduler;
    if let Some(name) = rules.runtime_class.as_deref() {
        match catalog.runtime_classes.get(name) {
            Some(class) => {
                extend_without_repeats(
                    &mut spec.node_selector.requirements,
                    class.node_selector.requirements.clone(),
                );
                extend_without_repeats(&mut spec.tolerations, class.tolerations.clone());
            }
            None => missing(spec, "RuntimeClass", name, !catalog.runtime_classes.is_empty()),
        }
    }
    for key in UNHEALTHY_NODE_TAINTS {
        let covers = |toleration: &Toleration| {
            (toleration.key.is_empty() || *toleration.key == *key)
                && matches!(toleration.effect, None | Some(Effect::NoExecute))
        };
        if !spec.tolerations.iter().any(covers) {
            spec.tolerations.push(toleration(key, Effect::NoExecute));
        }
    }
}

/// What the namespace and the pod's requests add to a manifest.
pub(super) fn add_node_rules(spec: &mut PodSpec, namespace: &str, requests: &Amounts, catalog: &Catalog) {
    if let Some(namespace) = catalog.namespaces.get(namespace) {
        extend_without_repeats(&mut spec.node_selector.requirements, namespace.node_selector.clone());
        extend_without_repeats(&mut spec.tolerations, namespace.tolerations.clone());
    }
    let extended =
        requests.iter().filter(|&(name, _)| catalog.tolerates_resources && validity::is_extended(name));
    extend_without_repeats(
        &mut spec.tolerations,
        extended.map(|(name, _)| toleration(name, Effect::NoSchedule)),
    );
}

pub(super) fn toleration(key: &str, effect: Effect) -> Toleration {
    Toleration { key: key.into(), effect: Some(effect), ..Toleration::default() }
}

fn priority_class(name: &str, catalog: &Catalog) -> Option<PriorityClass> {
    let system = SYSTEM_PRIORITIES.iter().find(|(system, _)| *system == name);
    let system = system.map(|&(_, value)| PriorityClass { value, ..PriorityClass::default() });
    catalog.priority_classes.get(name).copied().or(system)
}

pub(super) fn extend_without_repeats<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
