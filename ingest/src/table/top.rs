//! What `kubectl top nodes` and `kubectl top pods` print.

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::kube::{Batch, Context, Note};
use crate::source::chatter;
use crate::{Error, quantity};

const CPU: &str = "CPU(CORES)";
const MEMORY: &str = "MEMORY(BYTES)";

/// Whether a table that starts with this line is one of these.
pub(crate) fn is_top(line: &str) -> bool {
    header(line).or_else(|| implied_header(line)).is_some()
}

fn header(line: &str) -> Option<Vec<String>> {
    let columns: Vec<_> = line.split_whitespace().map(str::to_uppercase).collect();
    ["NAME", CPU, MEMORY].iter().all(|name| columns.iter().any(|column| column == name)).then_some(columns)
}

/// The columns of a row printed with `--no-headers`.
fn implied_header(line: &str) -> Option<Vec<String>> {
    let measured = |cpu: &str, memory: &str| {
        cpu.ends_with('m')
            && memory.ends_with("Mi")
            && [cpu, memory].iter().all(|q| quantity::millis(q).is_ok())
    };
    let columns: &[&str] = match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, cpu, share, memory, _] if share.ends_with('%') && measured(cpu, memory) => {
            &["NAME", CPU, "CPU%", MEMORY, "MEMORY%"]
        }
        [name, cpu, memory] if !name.ends_with(':') && measured(cpu, memory) => &["NAME", CPU, MEMORY],
        [namespace, _, cpu, memory] if !namespace.ends_with(':') && measured(cpu, memory) => {
            &["NAMESPACE", "NAME", CPU, MEMORY]
        }
        _ => return None,
    };
    Some(columns.iter().map(|&name| name.to_owned()).collect())
}

pub(crate) fn read(file: &str, text: &str, context: &mut Context) -> Result<Batch, Error> {
    let (mut batch, mut columns) = (Batch::default(), Vec::new());
    // By kind, namespace and name: with `--containers`, a pod has a row for each.
    let mut measured: IndexMap<(&str, &str, &str), Vec<Value>> = IndexMap::new();
    for (number, line) in text.lines().enumerate() {
        if line.trim().is_empty() || line.starts_with('#') || chatter::skip(line.as_bytes(), &mut batch) {
            continue;
        }
        if let Some(header) = header(line) {
            columns = header;
            continue;
        }
        if columns.is_empty() {
            columns = implied_header(line).unwrap_or_default();
        }
        let refuse = |message| Error::invalid(file, message).at(number + 1, 0);
        let cells: Vec<_> = line.split_whitespace().collect();
        if cells.len() != columns.len() {
            return Err(refuse(format!(
                "the row has {} cells and the header {}",
                cells.len(),
                columns.len()
            )));
        }
        let cell = |name: &str| columns.iter().position(|column| column == name).map_or("", |at| cells[at]);
        let (cpu, memory) = (cell(CPU), cell(MEMORY));
        if cpu == "<unknown>" || memory == "<unknown>" {
            continue;
        }
        quantity::millis(cpu).and(quantity::millis(memory)).map_err(refuse)?;
        if !memory.ends_with('i') && memory != "0" {
            return Err(refuse("the memory has no unit such as Mi; the row may be cut off".into()));
        }
        let kind = match cell("NAMESPACE") {
            _ if columns.iter().any(|column| column.contains('%')) => "NodeMetrics",
            "" => "PodTop",
            _ => "PodMetrics",
        };
        let name = if cell("POD").is_empty() { cell("NAME") } else { cell("POD") };
        let rows = measured.entry((kind, cell("NAMESPACE"), name)).or_default();
        if cell("POD").is_empty() {
            rows.clear();
        }
        rows.push(json!({ "usage": { "cpu": cpu, "memory": memory } }));
    }
    if measured.is_empty() {
        batch.notes.push(Note::new("empty-file", format!("{file} holds no measurement")));
    }
    for ((kind, namespace, name), rows) in measured {
        let metadata = json!({ "namespace": namespace, "name": name });
        let object =
            json!({ "kind": kind, "metadata": metadata, "usage": rows[0]["usage"], "containers": rows });
        context.read_json(&object, &mut batch).map_err(|problem| problem.in_file(file))?;
    }
    batch.recognised = true;
    Ok(batch)
}
