//! What a plan was made under, so that it can be checked the same way later.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stowage_solver::model::{Cluster, Text};
use stowage_solver::{Goal, Guards, Maximize, Objective, Options, Rebalance};

const GOALS: [(Goal, &str); 4] = [
    (Goal::Consolidate, "consolidate"),
    (Goal::Relieve, "relieve"),
    (Goal::MakeRoom, "make-room"),
    (Goal::Repair, "repair"),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub objective: Text,
    pub maximize: Text,
    /// Set by a rebalance.
    #[serde(skip_serializing_if = "Option::is_none")]
    goal: Option<Text>,
    /// The nodes that a rebalance was to empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drain: Vec<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_moves: Option<usize>,
    /// The plan was free to add nodes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub add_nodes: bool,
    /// Each workload that did not exist yet was read as a gang.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gang: bool,
    /// The namespace of manifests that name none, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Text>,
    guards: GuardSet,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    min_free: BTreeMap<Text, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    image_sizes: BTreeMap<Text, u64>,
    min_memory_limit: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum GuardSet {
    All,
    None,
}

impl Settings {
    pub(super) fn of(options: &Options) -> Self {
        let guards = &options.guards;
        let objective = match options.objective {
            Objective::Spread => "spread",
            Objective::Cost => "cost",
            Objective::Pack => "pack",
        };
        let maximize = match &options.maximize {
            Maximize::Gpu => "gpu",
            Maximize::Resource(name) => name,
            Maximize::Pods => "pods",
        };
        Self {
            objective: objective.into(),
            maximize: maximize.into(),
            goal: None,
            drain: Vec::new(),
            max_moves: None,
            add_nodes: false,
            gang: false,
            namespace: None,
            guards: if guards.enabled { GuardSet::All } else { GuardSet::None },
            min_free: guards.min_free.iter().map(|(name, amount)| (name.into(), amount)).collect(),
            image_sizes: guards.image_sizes.iter().cloned().collect(),
            min_memory_limit: guards.min_memory_limit,
            strict: guards.strict,
        }
    }

    pub fn set_rebalance(&mut self, cluster: &Cluster, wanted: &Rebalance) {
        self.goal = GOALS.iter().find(|(goal, _)| *goal == wanted.goal).map(|&(_, name)| name.into());
        self.drain = wanted.drain.iter().map(|&node| cluster[node].name.clone()).collect();
        self.max_moves = wanted.max_moves;
    }

    pub fn goal(&self) -> Option<Goal> {
        GOALS.iter().find(|(_, name)| self.goal.as_deref() == Some(name)).map(|&(goal, _)| goal)
    }

    /// The guards to verify the plan under. A plan that names none gets the defaults.
    pub fn guards(&self) -> Guards {
        let mut guards = Guards::default();
        guards.enabled = self.guards == GuardSet::All;
        guards.min_free = self.min_free.iter().map(|(name, amount)| (name, *amount)).collect();
        guards.image_sizes = self.image_sizes.clone().into_iter().collect();
        guards.min_memory_limit = self.min_memory_limit;
        guards.strict = self.strict;
        guards
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::of(&Options::default())
    }
}
