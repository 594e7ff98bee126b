//! Objects that admit, default or protect pods.

use stowage_solver::model::{DisruptionBudget, Operator, Requirement, Selector, Text, Toleration};

use super::pod::Quantities;
use super::{Body, Context};
use crate::json::{Keep, Value, keep};

pub(super) const PRIORITY_CLASS: Keep = keep! { metadata { uid }, value, globalDefault, preemptionPolicy };
pub(super) const BUDGET: Keep = keep! {
    apiVersion, metadata { generation }, spec { selector, unhealthyPodEvictionPolicy },
    status { disruptionsAllowed, currentHealthy, desiredHealthy, observedGeneration },
};

#[derive(Clone, Copy, Default)]
pub(crate) struct PriorityClass {
    pub(crate) value: i32,
    pub(crate) is_default: bool,
    pub(crate) is_stored: bool,
    pub(crate) never_preempts: bool,
}

pub(crate) struct RuntimeClass {
    pub(crate) overhead: Quantities,
    pub(crate) node_selector: Selector,
    pub(crate) tolerations: Vec<Toleration>,
}

/// An entry of a LimitRange.
pub(crate) struct Limits {
    /// Otherwise it is for each container.
    pub(crate) whole_pod: bool,
    pub(crate) default_requests: Quantities,
    pub(crate) default_limits: Quantities,
    pub(crate) min: Quantities,
    pub(crate) max: Quantities,
    pub(crate) max_ratio: Quantities,
}

pub(crate) struct ResourceQuota {
    pub(crate) hard: Quantities,
    pub(crate) used: Quantities,
    /// Keyed by the scope's name.
    pub(crate) scopes: Vec<Requirement>,
}

pub(super) fn budget(object: Value, context: &mut Context) -> Body {
    let mut selector = context.selector_or_nothing(object.path("spec.selector"));
    if selector.requirements.is_empty() && object.get("apiVersion").str() == "policy/v1beta1" {
        selector = Selector::nothing();
    }
    // The API server refuses every eviction until the status has caught up with the spec.
    let observed = object.path("status.observedGeneration").int::<i64>();
    let stale = observed.is_some() && observed < object.path("metadata.generation").int();
    let count = |key| object.get("status").get(key).int::<i32>().map_or(0, |count| count.max(0) as u32);
    Body::Budget(Box::new(DisruptionBudget {
        selector,
        disruptions_allowed: if stale { 0 } else { count("disruptionsAllowed") },
        current_healthy: count("currentHealthy"),
        desired_healthy: count("desiredHealthy"),
        always_allows_unhealthy: object.path("spec.unhealthyPodEvictionPolicy").str() == "AlwaysAllow",
        ..DisruptionBudget::default()
    }))
}

pub(super) fn priority_class(object: Value, _: &mut Context) -> Body {
    Body::PriorityClass(PriorityClass {
        value: object.get("value").int().unwrap_or(0),
        is_default: object.get("globalDefault").is_true(),
        is_stored: object.path("metadata.uid").is_set(),
        never_preempts: object.get("preemptionPolicy").str() == "Never",
    })
}

pub(super) fn runtime_class(object: Value, context: &mut Context) -> Body {
    Body::RuntimeClass(Box::new(RuntimeClass {
        overhead: Quantities::parse(object.path("overhead.podFixed"), context),
        node_selector: context.equalities(object.path("scheduling.nodeSelector")),
        tolerations: context.tolerations(object.path("scheduling.tolerations")),
    }))
}

pub(super) fn limit_range(object: Value, context: &mut Context) -> Body {
    let read = |entry: Value| {
        let whole_pod = match &*entry.get("type").str() {
            "Pod" => true,
            "Container" => false,
            _ => return None,
        };
        let [mut default_requests, mut default_limits, min, max, max_ratio] =
            ["defaultRequest", "default", "min", "max", "maxLimitRequestRatio"]
                .map(|key| Quantities::parse(entry.get(key), context));
        default_limits.fill(&max);
        default_requests.fill(&default_limits);
        default_requests.fill(&min);
        Some(Limits { whole_pod, default_requests, default_limits, min, max, max_ratio })
    };
    Body::LimitRange(object.path("spec.limits").items().filter_map(read).collect())
}

pub(super) fn resource_quota(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let expressions = spec.path("scopeSelector.matchExpressions");
    let mut scopes = context.requirements(expressions);
    for (scope, written) in scopes.iter_mut().zip(expressions.items()) {
        scope.key = context.text(written.get("scopeName"));
    }
    let plain = context.texts(spec.get("scopes")).into_iter();
    scopes.extend(plain.map(|name| Requirement::new(name, Operator::Exists, Vec::<Text>::new())));
    Body::ResourceQuota(Box::new(ResourceQuota {
        hard: Quantities::parse(spec.get("hard").or(object.path("status.hard")), context),
        used: Quantities::parse(object.path("status.used"), context),
        scopes,
    }))
}
