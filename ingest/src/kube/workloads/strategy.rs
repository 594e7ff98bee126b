//! How a controller replaces its pods when their template changes.

use crate::json::{Keep, Value, keep};

pub(super) const STRATEGY: Keep = keep! {
    type, rollingUpdate { maxSurge, maxUnavailable, partition }, rollingParams { maxSurge, maxUnavailable },
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strategy {
    /// Running pods stay as they are.
    OnDelete,
    Recreate,
    Rolling {
        surge: Share,
        unavailable: Share,
    },
    /// All new pods run before any old one goes.
    BlueGreen,
    /// One at a time under its own name, from the highest ordinal down to the partition.
    InOrder {
        partition: u32,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Share {
    Pods(u32),
    Percent(u32),
}

impl Share {
    fn parse(value: Value) -> Option<Self> {
        value.parsed("a number of pods or a percentage", |text| match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().map(Self::Percent),
            None => text.parse().ok().map(Self::Pods),
        })
    }

    /// In hundredths of a pod, since a surge is rounded up and an unavailability down.
    pub(crate) fn hundredths_of(self, replicas: u32) -> u64 {
        match self {
            Self::Pods(pods) => u64::from(pods) * 100,
            Self::Percent(percent) => u64::from(percent) * u64::from(replicas),
        }
    }
}

impl Strategy {
    pub(super) fn of_deployment(strategy: Value) -> Self {
        match &*strategy.get("type").str() {
            "Recreate" => Self::Recreate,
            _ => Self::rolling(strategy.get("rollingUpdate").or(strategy.get("rollingParams"))),
        }
    }

    pub(super) fn rolling(bounds: Value) -> Self {
        let share = |key| Share::parse(bounds.get(key)).unwrap_or(Share::Percent(25));
        Self::Rolling { surge: share("maxSurge"), unavailable: share("maxUnavailable") }
    }

    pub(super) fn of_stateful_set(strategy: Value) -> Self {
        match &*strategy.get("type").str() {
            "OnDelete" => Self::OnDelete,
            _ => Self::InOrder { partition: strategy.path("rollingUpdate.partition").count().unwrap_or(0) },
        }
    }

    /// What happens on each node.
    pub(super) fn of_daemon_set(strategy: Value) -> Self {
        match Share::parse(strategy.path("rollingUpdate.maxSurge")) {
            _ if strategy.get("type").str() == "OnDelete" => Self::OnDelete,
            Some(Share::Pods(1..) | Share::Percent(1..)) => Self::BlueGreen,
            _ => Self::Recreate,
        }
    }
}
