//! What a plan was made under, so that it can be checked the same way later.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stowage_solver::model::Text;
use stowage_solver::{Goal, Guards, Maximize, Objective, Options};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Settings {
    pub objective: Text,
    pub maximize: Text,
    /// Set by a rebalance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<Text>,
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
            _ => "pack",
        };
        let maximize = match &options.maximize {
            Maximize::Gpu => "gpu",
            Maximize::Resource(name) => name,
            _ => "pods",
        };
        Self {
            objective: objective.into(),
            maximize: maximize.into(),
            goal: None,
            gang: false,
            namespace: None,
            guards: if guards.enabled { GuardSet::All } else { GuardSet::None },
            min_free: guards.min_free.iter().map(|(name, amount)| (name.into(), amount)).collect(),
            image_sizes: guards.image_sizes.iter().cloned().collect(),
            min_memory_limit: guards.min_memory_limit,
            strict: guards.strict,
        }
    }

    #[doc(hidden)]
    pub fn set_goal(&mut self, goal: Goal) {
        let name = match goal {
            Goal::Relieve => "relieve",
            Goal::MakeRoom => "make-room",
            Goal::Consolidate => "consolidate",
            Goal::Repair => "repair",
        };
        self.goal = Some(name.into());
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
