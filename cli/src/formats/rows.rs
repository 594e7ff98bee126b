//! A plan as CSV: a row for each step in its order, then one for each unplaced pod.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use stowage_ingest::plan::{Binding, Document, Eviction, Move, Unplaced};
use stowage_solver::model::Text;

use crate::text::{csv_row, csv_text};

const COLUMNS: [&str; 9] = ["namespace", "pod", "node", "action", "from", "wave", "devices", "uid", "reason"];
/// A title and empty rows may stand above the header.
const HEADER_WITHIN: usize = 10;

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

/// The rows that are not empty, each with its line number. Commas, semicolons or tabs separate cells.
pub(crate) fn csv_records(text: &str) -> Result<Vec<(u64, Vec<String>)>> {
    let lines_with =
        |mark: &u8| text.lines().take(HEADER_WITHIN).filter(|line| line.contains(*mark as char)).count();
    let delimiter = [b',', b'\t', b';'].into_iter().max_by_key(lines_with).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter);
    let mut rows = Vec::new();
    for record in reader.from_reader(text.as_bytes()).records() {
        let record = record?;
        if record.iter().any(|cell| !cell.is_empty()) {
            let line = record.position().map_or(0, csv::Position::line);
            rows.push((line, record.iter().map(|cell| csv_text(cell).to_owned()).collect()));
        }
    }
    Ok(rows)
}

/// `None` unless the text has a header with `pod` and `node`.
pub(super) fn read_csv(text: &str) -> Option<Result<Document>> {
    let find =
        |titles: &[String], name: &str| titles.iter().position(|title| title.eq_ignore_ascii_case(name));
    let is_header = |titles: &[String]| find(titles, "pod").and(find(titles, "node")).is_some();
    let top: String = text.split_inclusive('\n').take(HEADER_WITHIN).collect();
    let header = csv_records(&top).ok()?.iter().position(|(_, cells)| is_header(cells))?;
    Some(csv_records(text).and_then(|records| {
        let titles = &records.get(header).context("the header is missing")?.1;
        let columns = COLUMNS.map(|name| find(titles, name));
        let mut plan = Document::default();
        for (line, cells) in &records[header + 1..] {
            if cells.len() < titles.len() {
                bail!("line {line}: fewer cells than the header has; the file may be cut off");
            }
            let row = columns.map(|column| column.map_or("", |at| &*cells[at]));
            add_row(&mut plan, row).with_context(|| format!("line {line}"))?;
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
