//! The node and pod lists of the openb GPU trace.

use serde_json::{Value, json};

use super::{Record, Sheet};
use crate::Error;
use crate::error::quoted;
use crate::keys::OPENB_COUNT;
use crate::kube::cards::{OPENB_MILLI, OPENB_MODEL};
use crate::kube::{Batch, Context};

/// What the trace's own simulator gives each node.
const POD_SLOTS: u32 = 1001;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenbList {
    Nodes,
    Pods,
}

/// Which list a text that starts so is.
pub fn list(start: &str) -> Option<OpenbList> {
    sheet(start).map(|(_, list)| list)
}

fn sheet(text: &str) -> Option<(Sheet<'_>, OpenbList)> {
    let sheet = Sheet::with_columns(text, &["cpu_milli", "memory_mib"])?;
    let lists_nodes = sheet.position("sn").or(sheet.position("gpu")).is_some();
    Some((sheet, if lists_nodes { OpenbList::Nodes } else { OpenbList::Pods }))
}

pub(crate) fn read(file: &str, text: &str, context: &mut Context) -> Result<Batch, Error> {
    let (sheet, list) = sheet(text).ok_or_else(|| Error::invalid(file, "the header is missing"))?;
    let lists_nodes = list == OpenbList::Nodes;
    let (mut batch, mut names) = (Batch::default(), rustc_hash::FxHashSet::default());
    for record in sheet.rows() {
        let record = record.map_err(|error| error.in_file(file))?;
        let line = record.line;
        let refuse = |message| Error::invalid(file, message).at(line, 0);
        let row = Row { sheet: &sheet, record: &record };
        row.check_width(lists_nodes).map_err(refuse)?;
        let object = if lists_nodes { row.node() } else { row.pod() }.map_err(refuse)?;
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        if !names.insert(name.to_owned()) {
            return Err(refuse(format!("the name {} is used twice", quoted(name))));
        }
        context.read_json(&object, &mut batch).map_err(|problem| problem.in_file(file).at(line, 0))?;
    }
    batch.recognised = true;
    Ok(batch)
}

/// A number such as `1.2000E+04`, unless the spreadsheet that wrote it may have dropped digits.
fn scientific(cell: &str) -> Option<u64> {
    let (mantissa, power) = cell.split_once(['E', 'e'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (digits, surplus) = fraction.split_at_checked(power.parse().ok()?)?;
    surplus.bytes().all(|digit| digit == b'0').then(|| format!("{whole}{digits}").parse().ok())?
}

struct Row<'a> {
    sheet: &'a Sheet<'a>,
    record: &'a Record,
}

impl Row<'_> {
    /// Spreadsheets drop empty cells at the end of a row, but of a node only the model can be empty.
    fn check_width(&self, lists_nodes: bool) -> Result<(), String> {
        let (cells, columns) = (self.record.width(), self.sheet.titles.len());
        let overflows = self.record.cells().skip(columns).any(|cell| !cell.is_empty());
        let needed = ["gpu", "num_gpu", "gpu_milli", "gpu_spec"];
        let lacks = self.sheet.titles.iter().skip(cells).any(|name| needed.contains(&&**name));
        if overflows || (lacks && (lists_nodes || cells + 1 < columns)) {
            return Err(format!("the row has {cells} cells and the header {columns}"));
        }
        Ok(())
    }

    fn cell(&self, column: &str) -> Option<&str> {
        self.sheet.position(column).map(|at| self.record.cell(at))
    }

    fn required(&self, column: &str) -> Result<&str, String> {
        match self.cell(column) {
            None => Err(format!("the header has no column {column}")),
            Some("") => Err(format!("{column} is empty")),
            Some(cell) => Ok(cell),
        }
    }

    fn number(&self, column: &str) -> Result<u64, String> {
        let cell = self.required(column)?;
        // Three zeros after the mark could as well be a thousands separator.
        let whole =
            [".0", ".00", ",0", ",00"].iter().find_map(|zeros| cell.strip_suffix(zeros)).unwrap_or(cell);
        whole.parse().ok().or_else(|| scientific(cell)).ok_or_else(|| {
            format!("{column}: {} is not an exact whole number; write digits only", quoted(cell))
        })
    }

    fn size(&self) -> Result<Value, String> {
        let (cpu, memory) = (self.number("cpu_milli")?, self.number("memory_mib")?);
        Ok(json!({ "cpu": format!("{cpu}m"), "memory": format!("{memory}Mi") }))
    }

    fn node(&self) -> Result<Value, String> {
        let (name, cards, mut allocatable) = (self.required("sn")?, self.number("gpu")?, self.size()?);
        let mut labels = json!({ "kubernetes.io/hostname": name });
        allocatable["pods"] = POD_SLOTS.into();
        if cards > 0 {
            allocatable[OPENB_COUNT] = cards.into();
            labels[OPENB_MODEL] = self.cell("model").unwrap_or_default().into();
        }
        let metadata = json!({ "name": name, "labels": labels });
        Ok(json!({ "kind": "Node", "metadata": metadata, "status": { "allocatable": allocatable } }))
    }

    fn pod(&self) -> Result<Value, String> {
        let mut metadata = json!({ "name": self.required("name")? });
        if let cards @ 1.. = self.number("num_gpu")? {
            let models = self.cell("gpu_spec").unwrap_or_default();
            metadata["annotations"] =
                json!({ OPENB_COUNT: cards, OPENB_MILLI: self.number("gpu_milli")?, OPENB_MODEL: models });
        }
        let spec = json!({ "containers": [{ "resources": { "requests": self.size()? } }] });
        Ok(json!({ "kind": "Pod", "metadata": metadata, "spec": spec, "status": { "phase": "Pending" } }))
    }
}
