//! Reads a plan that has a row for each step and each unplaced pod.

use stowage_solver::model::Text;

use super::{Binding, Document, Eviction, Move, Unplaced};
use crate::error::quoted;
use crate::{Error, Sheet};

pub const CSV_COLUMNS: [&str; 9] =
    ["namespace", "pod", "node", "action", "from", "wave", "devices", "uid", "reason"];

pub(super) fn read(sheet: &Sheet) -> Result<Document, Error> {
    let mut plan = Document::default();
    for row in sheet.rows() {
        let row = row?;
        let added = match row.width() < sheet.titles.len() {
            true => Err("fewer cells than the header has; the file may be cut off".into()),
            false => add_row(&mut plan, CSV_COLUMNS.map(|column| sheet.cell(&row, column))),
        };
        added.map_err(|cause| Error::invalid("", cause).at(row.line, 0))?;
    }
    Ok(plan)
}

fn add_row(plan: &mut Document, row: [&str; CSV_COLUMNS.len()]) -> Result<(), String> {
    let [namespace, pod, node, action, from, wave, devices, uid, reason] = row;
    let namespace = Text::from(if namespace.is_empty() { "default" } else { namespace });
    let (pod, reason) = (Text::from(pod), Text::from(reason));
    let uid = (!uid.is_empty()).then(|| uid.into());
    let wave = if wave.is_empty() { 1 } else { wave.parse().or(Err("the wave is not a number"))? };
    let devices: Result<Vec<u32>, _> = devices.split_whitespace().map(str::parse).collect();
    let devices = devices.or(Err("the devices are not numbers with spaces between"))?;
    match (&*action.to_lowercase(), node, from) {
        ("unplaced", ..) | ("", "", "") => match plan.unplaced.last_mut() {
            Some(group) if group.namespace == namespace && group.reason == reason => group.pods.push(pod),
            _ => plan.unplaced.push(Unplaced { group: None, namespace, pods: vec![pod], reason }),
        },
        ("bind", ..) | ("", _, "") => {
            plan.bindings.push(Binding {
                namespace,
                pod,
                uid,
                node: node.into(),
                devices,
                ..Binding::default()
            });
        }
        ("move" | "", ..) => {
            plan.moves.push(Move {
                namespace,
                pod,
                uid,
                from: from.into(),
                to: node.into(),
                wave,
                devices,
                reason,
            });
        }
        ("evict", ..) => plan.evictions.push(Eviction { namespace, pod, uid, from: from.into(), wave }),
        _ => return Err(format!("the action {} is not bind, move, evict or unplaced", quoted(action))),
    }
    Ok(())
}
