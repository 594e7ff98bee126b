//! Koordinator's Reservations: room on a node that is held for certain pods.

use stowage_solver::model::{Amounts, Selector, Text};

use super::context::amounts;
use super::{Body, Context};
use crate::json::{Keep, Value, keep};

pub(super) const RESERVATION: Keep = keep! {
    spec { owners, allocateOnce, unschedulable }, status { phase, nodeName, allocatable, allocated }
};

pub(crate) struct Reservation {
    pub(crate) node: Text,
    /// What its owners have not taken yet.
    pub(crate) held: Amounts,
    /// A pod must match one. Empty while nobody may use it.
    pub(crate) owners: Vec<OwnerRule>,
    pub(crate) serves_one: bool,
}

/// All that is set must hold.
pub(crate) struct OwnerRule {
    pub(crate) namespace: Option<Text>,
    pub(crate) pod: Option<Text>,
    pub(crate) controller: Option<Text>,
    pub(crate) labels: Selector,
}

pub(super) fn parse(object: Value, context: &mut Context) -> Body {
    let (spec, status) = (object.get("spec"), object.get("status"));
    let phase = status.get("phase").str();
    if !matches!(&*phase, "Available" | "Waiting") {
        return Body::Reservation(None);
    }
    let rule = |owner: Value| OwnerRule {
        namespace: context.some_text(owner.path("object.namespace").or(owner.path("controller.namespace"))),
        pod: context.some_text(owner.path("object.name")),
        controller: context.some_text(owner.path("controller.name")),
        labels: context.selector(owner.get("labelSelector")).unwrap_or_default(),
    };
    let is_open = phase == "Available" && !spec.get("unschedulable").is_true();
    let owners = spec.get("owners").items().filter(|_| is_open).map(rule).collect();
    let (all, taken) = (amounts(status.get("allocatable")), amounts(status.get("allocated")));
    Body::Reservation(Some(Box::new(Reservation {
        node: context.text(status.get("nodeName")),
        held: all.iter().map(|(resource, all)| (resource, all.saturating_sub(taken.get(resource)))).collect(),
        owners,
        serves_one: spec.get("allocateOnce").boolean() != Some(false),
    })))
}
