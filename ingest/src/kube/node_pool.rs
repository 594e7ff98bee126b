//! Karpenter's NodePools.

use stowage_solver::model::{NodePool, Operator, Requirement};

use super::queues::trees::limits;
use super::selectors::OPERATORS;
use super::{Body, Context};
use crate::json::{Keep, Value, keep};

pub(super) const NODE_POOL: Keep =
    keep! { spec { limits, template { metadata { labels }, spec { requirements, taints } } } };

pub(super) fn parse(object: Value, context: &mut Context) -> Body {
    let template = object.path("spec.template");
    let requirements =
        template.path("spec.requirements").items().map(|it| requirement(it, context)).collect();
    Body::NodePool(Box::new(NodePool {
        requirements,
        labels: context.labels(template.path("metadata.labels")),
        taints: context.taints(template.path("spec.taints")),
        limits: limits(object.path("spec.limits"), context),
        ..NodePool::default()
    }))
}

/// Karpenter has two comparisons more than Kubernetes.
fn requirement(test: Value, context: &mut Context) -> Requirement {
    let (key, values) = (context.text(test.get("key")), test.get("values"));
    let (operator, shift) = match &*test.get("operator").str() {
        "Gte" => (Operator::Gt, -1),
        "Lte" => (Operator::Lt, 1),
        _ => {
            let operator = test.get("operator").one_of(&OPERATORS).unwrap_or_default();
            return Requirement::new(key, operator, context.texts(values));
        }
    };
    let bounds = values.items().filter_map(|bound| bound.int::<i64>());
    Requirement::new(key, operator, bounds.map(|bound| bound.saturating_add(shift).to_string()))
}
