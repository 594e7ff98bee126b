//! A plan as CSV: a row for each step in its order, then one for each unplaced pod.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use stowage_ingest::plan::{Binding, Document, Eviction, Move, Unplaced};
use stowage_solver::model::Text;

use super::{Record, Sheet};
use crate::text::csv_row;

const COLUMNS: [&str; 9] = ["namespace", "pod", "node", "action", "from", "wave", "devices", "uid", "reason"];

pub(crate) fn write_csv(out: &mut dyn Write, plan: &Document) -> io::Result<()> {
    let devices = |cards: &[u32]| cards.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
    let uid = |uid: &Option<Text>| uid.clone().unwrap_or_default();
    csv_row(out, COLUMNS)?;
    for step in &plan.evictions {
        let wave = step.wave.to_string();
        csv_row(out, [&*step.namespace, &step.pod, "", "evict", &step.from, &wave, "", &uid(&step.uid), ""])?;
    }
    for step in &plan.moves {
        let (wave, cards, uid) = (step.wave.to_string(), devices(&step.devices), uid(&step.uid));
        csv_row(
            out,
            [&*step.namespace, &step.pod, &step.to, "move", &step.from, &wave, &cards, &uid, &step.reason],
        )?;
    }
    for step in &plan.bindings {
        let (cards, uid) = (devices(&step.devices), uid(&step.uid));
        csv_row(out, [&*step.namespace, &step.pod, &step.node, "bind", "", "", &cards, &uid, ""])?;
    }
    for group in &plan.unplaced {
        for pod in &group.pods {
            csv_row(out, [&*group.namespace, pod, "", "unplaced", "", "", "", "", &group.reason])?;
        }
    }
    Ok(())
}

/// `None` unless the text has a header with `pod` and `node`.
pub(super) fn read_csv(text: &str) -> Option<Result<Document>> {
    Some(Sheet::with_columns(text, &["pod", "node"])?.and_then(|sheet| {
        let mut plan = Document::default();
        for row @ Record { line, cells } in &sheet.rows {
            if cells.len() < sheet.titles.len() {
                bail!("line {line}: fewer cells than the header has; the file may be cut off");
            }
            add_row(&mut plan, COLUMNS.map(|column| sheet.cell(row, column)))
                .with_context(|| format!("line {line}"))?;
        }
        Ok(plan)
    }))
}

fn add_row(plan: &mut Document, row: [&str; COLUMNS.len()]) -> Result<()> {
    let [namespace, pod, node, action, from, wave, devices, uid, reason] = row;
    let namespace = Text::from(if namespace.is_empty() { "default" } else { namespace });
    let uid = (!uid.is_empty()).then(|| uid.into());
    let wave = if wave.is_empty() { 1 } else { wave.parse().context("the wave is not a number")? };
    let devices: Result<Vec<u32>, _> = devices.split_whitespace().map(str::parse).collect();
    let devices = devices.context("the devices are not numbers with spaces between")?;
    match (&*action.to_lowercase(), node, from) {
        ("unplaced", ..) | ("", "", "") => match plan.unplaced.last_mut() {
            Some(group) if group.namespace == namespace && *group.reason == *reason => {
                group.pods.push(pod.into())
            }
            _ => {
                let mut group = Unplaced::default();
                (group.namespace, group.pods, group.reason) = (namespace, vec![pod.into()], reason.into());
                plan.unplaced.push(group);
            }
        },
        ("bind", ..) | ("", _, "") => {
            let mut step = Binding::default();
            (step.namespace, step.pod, step.uid) = (namespace, pod.into(), uid);
            (step.node, step.devices) = (node.into(), devices);
            plan.bindings.push(step);
        }
        ("move" | "", ..) => {
            let mut step = Move::default();
            (step.namespace, step.pod, step.uid, step.reason) = (namespace, pod.into(), uid, reason.into());
            (step.from, step.to, step.wave, step.devices) = (from.into(), node.into(), wave, devices);
            plan.moves.push(step);
        }
        ("evict", ..) => {
            let mut step = Eviction::default();
            (step.namespace, step.pod, step.uid, step.from, step.wave) =
                (namespace, pod.into(), uid, from.into(), wave);
            plan.evictions.push(step);
        }
        _ => bail!("the action `{action}` is not bind, move, evict or unplaced"),
    }
    Ok(())
}
