//! Priorities and quotas.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{APPS_IN_NAMESPACE, App, Recipe, Replica};
use crate::random::Draw;
use crate::synthetic::objects::object;

fn class_name(priority: u32) -> String {
    format!("priority-{priority}")
}

pub(super) fn priority_class(priority: u32) -> Value {
    object("scheduling.k8s.io/v1", "PriorityClass", "", &class_name(priority), json!({"value": priority}))
}

/// An API server takes a priority only with the class that gives it.
pub(super) fn set_priority(pod: &mut Value, priority: u32) {
    (pod["spec"]["priority"], pod["spec"]["priorityClassName"]) =
        (priority.into(), class_name(priority).into());
}

#[derive(Default)]
pub(super) struct Priorities {
    priority: u32,
    used: BTreeSet<u32>,
}

impl Recipe for Priorities {
    fn begin_app(&mut self, _: &App, _: Option<&App>, _: usize, rng: &mut Rng) {
        self.priority = rng.u32(..300) * 10;
    }

    fn dress_pod(&mut self, pod: &mut Replica, _: &mut Rng) -> Vec<Value> {
        set_priority(&mut pod.json, self.priority);
        Vec::from_iter(self.used.insert(self.priority).then(|| priority_class(self.priority)))
    }
}

pub(super) struct Quotas;

impl Recipe for Quotas {
    /// A pod that exists has passed its quota already.
    fn dress_pod(&mut self, pod: &mut Replica, _: &mut Rng) -> Vec<Value> {
        for (parent, field) in [("/metadata", "uid"), ("", "status")] {
            if let (None, Some(Value::Object(fields))) = (pod.home, pod.json.pointer_mut(parent)) {
                fields.remove(field);
            }
        }
        Vec::new()
    }

    fn other_objects(&self, apps: &[App], rng: &mut Rng) -> Vec<Value> {
        let quota = |apps: &[App]| {
            let share = rng.between(0.6, 1.0);
            let pods = |app: &App| (app.replicas as f64 * share).max(app.homes.len() as f64);
            let total =
                |size: fn(&App) -> u64| apps.iter().map(|app| pods(app) * size(app) as f64).sum::<f64>();
            let hard = json!({
                "requests.cpu": format!("{:.0}m", total(|app| app.millicores)),
                "requests.memory": format!("{:.0}Mi", total(|app| app.mib)),
            });
            object("v1", "ResourceQuota", &apps[0].namespace, "quota", json!({"spec": {"hard": hard}}))
        };
        apps.chunks(APPS_IN_NAMESPACE).map(quota).collect()
    }
}
