//! The table of Alibaba's long-running applications, with limits on which may share a node.

use std::collections::HashMap;

use stowage_ingest::Sheet;

use super::text::{self, quoted};
use crate::error::Limit;
use crate::instance::{BinKind, Items};
use crate::{Error, Instance};

/// The set gives no nodes; these are the cores and memory that its authors assume.
const NODE: [u64; 2] = [64, 128];
const COLUMNS: [&str; 5] = ["app_id", "nb_instances", "core", "memory", "inter_aff"];

pub(super) fn sheet(text: &str) -> Option<Sheet<'_>> {
    Sheet::with_columns(text, &COLUMNS)
}

pub(super) fn read(text: &str) -> Result<Instance, Error> {
    let sheet = sheet(text).ok_or_else(|| Error::new("the header is missing"))?;
    let (mut items, mut rules, mut positions) = (Vec::new(), Vec::new(), HashMap::new());
    let mut total = 0;
    for row in sheet.rows() {
        let row = row?;
        let line = row.line;
        if COLUMNS.iter().any(|column| sheet.position(column) >= Some(row.width())) {
            let cause = format!("the row has {} of the header's {} columns", row.width(), sheet.titles.len());
            return Err(Error::at(line, cause));
        }
        let number = |column: usize| text::unsigned(line, sheet.cell(&row, COLUMNS[column]), COLUMNS[column]);
        let (id, count) = (number(0)?, Limit::ITEMS.check_at(line, number(1)?)?);
        if positions.insert(id, items.len()).is_some() {
            return Err(Error::at(line, format!("application {id} is listed twice")));
        }
        total = Limit::ITEMS.check_at(line, (total + count.max(1)) as u64)?;
        let pairs = pairs(line, sheet.cell(&row, COLUMNS[4]))?;
        rules.extend(pairs.into_iter().map(|(other, most)| (line, items.len(), other, most)));
        Limit::RULES.check_at(line, rules.len() as u64)?;
        items.push(Items::new(vec![number(2)?, number(3)?], count));
    }
    if items.is_empty() {
        return Err(Error::at(sheet.header_line(), "no application follows the header"));
    }
    for (line, at, other, most) in rules {
        let unknown = || Error::at(line, format!("application {other} is not listed; is the file cut off?"));
        items[at].limits.push((*positions.get(&other).ok_or_else(unknown)?, most));
    }
    let bins = vec![BinKind { capacity: NODE.to_vec(), count: None }];
    Ok(Instance { resources: vec!["cores".into(), "ram".into()], bins, items, warnings: Vec::new() })
}

/// Reads `[(8382, 2), (7998, 0)]`.
fn pairs(line: usize, list: &str) -> Result<Vec<(u64, u32)>, Error> {
    let malformed =
        || Error::at(line, format!("inter_aff must look like [(7, 2), (9, 0)], not {}", quoted(list)));
    let inner = list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).ok_or_else(malformed)?;
    let pair = |pair: &str| {
        let numbers = pair.trim_start_matches([',', ' ']).strip_prefix('(')?.strip_suffix(')')?;
        let (other, most) = numbers.split_once(',')?;
        Some((other.trim().parse().ok()?, most.trim().parse().ok()?))
    };
    inner.trim().split_inclusive(')').map(|text| pair(text).ok_or_else(malformed)).collect()
}
