//! What any API server refuses a pod for, without webhooks.

use crate::json::Document;
use crate::kube::PodParts;
use crate::kube::namespace::Namespace;
use crate::kube::pod::{Resources, security};

/// Whether Kubernetes itself does not define the resource.
pub(super) fn is_extended(resource: &str) -> bool {
    resource.contains('/') && !resource.contains("kubernetes.io/")
}

/// With `needs_limits` false, a request may stand without its limit, as in a cluster that is written by hand.
pub(super) fn of_resources(resources: &Resources, needs_limits: bool) -> Option<String> {
    let mut stated = resources.containers.iter().flat_map(|container| {
        container.requests.iter().map(|(name, request)| (name, request, container.limits.get(name)))
    });
    stated.find_map(|(name, request, limit)| {
        let is_exact = is_extended(name) || name.starts_with("hugepages-");
        let cause = match limit {
            _ if is_extended(name) && request % 1000 != 0 => "is not a whole number",
            Some(limit) if request > limit => "is above its limit",
            Some(limit) if is_exact && request != limit => "must equal its limit",
            None if is_exact && needs_limits => "needs an equal limit",
            _ => return None,
        };
        Some(format!("the API server would refuse it: its request for {name} {cause}"))
    })
}

pub(super) fn in_namespace(parts: &PodParts, namespace: &Namespace, is_whole: bool) -> Option<String> {
    let name = &parts.meta.namespace;
    if namespace.terminating {
        return Some(format!("the API server would refuse it: namespace {name} is being deleted"));
    }
    let level = namespace.labels.get("pod-security.kubernetes.io/enforce")?;
    let breach =
        security::breach(Document::parse(&parts.rules.json).ok()?.root().get("spec"), level, is_whole)?;
    Some(format!(
        "the API server would refuse it: the {level} Pod Security level of namespace {name} forbids {breach}"
    ))
}
