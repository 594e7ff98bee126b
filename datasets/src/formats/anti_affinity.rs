//! The table of Alibaba's long-running applications, with limits on which may share a node.

use std::collections::HashMap;

use super::text::{self, quoted};
use crate::error::Limit;
use crate::instance::{BinKind, Items};
use crate::{Error, Instance};

/// The set gives no nodes; these are the cores and memory that its authors assume.
const NODE: [u64; 2] = [64, 128];
const COLUMNS: [&str; 5] = ["app_id", "nb_instances", "core", "memory", "inter_aff"];

pub(super) struct Header {
    line: usize,
    separator: char,
    /// Where each of `COLUMNS` is.
    positions: [usize; 5],
    width: usize,
}

/// A title may stand above the header.
pub(super) fn header(text: &str) -> Option<Header> {
    text::lines(text).take(4).find_map(|(line, names)| {
        let separator = ['\t', ';', ',', '|'].into_iter().find(|&separator| names.contains(separator))?;
        let names = cells(names, separator);
        let mut positions = [0; 5];
        for (position, column) in positions.iter_mut().zip(COLUMNS) {
            *position = names.iter().position(|name| name.eq_ignore_ascii_case(column))?;
        }
        Some(Header { line, separator, positions, width: names.len() })
    })
}

/// The list of rules holds commas, whether or not it was quoted.
fn cells(line: &str, separator: char) -> Vec<&str> {
    let mut in_list = false;
    let ends_cell = |c: char| {
        in_list = c == '[' || (in_list && c != ']');
        c == separator && !in_list
    };
    line.split(ends_cell).map(|cell| cell.trim().trim_matches('"').trim()).collect()
}

pub(super) fn read(text: &str) -> Result<Instance, Error> {
    let header = header(text).ok_or_else(|| Error::new("the header is missing"))?;
    let (mut items, mut rules, mut positions) = (Vec::new(), Vec::new(), HashMap::new());
    let mut total = 0;
    for (line, row) in text::lines(text).skip_while(|&(line, _)| line <= header.line) {
        let cells = cells(row, header.separator);
        if cells.iter().all(|cell| cell.is_empty()) {
            continue;
        }
        if header.positions.iter().any(|&position| position >= cells.len()) {
            let cause = format!("the row has {} of the header's {} columns", cells.len(), header.width);
            return Err(Error::at(line, cause));
        }
        let number = |column: usize| text::unsigned(line, cells[header.positions[column]], COLUMNS[column]);
        let (id, count) = (number(0)?, Limit::ITEMS.check_at(line, number(1)?)?);
        if positions.insert(id, items.len()).is_some() {
            return Err(Error::at(line, format!("application {id} is listed twice")));
        }
        total = Limit::ITEMS.check_at(line, (total + count.max(1)) as u64)?;
        let pairs = pairs(line, cells[header.positions[4]])?;
        rules.extend(pairs.into_iter().map(|(other, most)| (line, items.len(), other, most)));
        Limit::RULES.check_at(line, rules.len() as u64)?;
        items.push(Items::new(vec![number(2)?, number(3)?], count));
    }
    if items.is_empty() {
        return Err(Error::at(header.line, "no application follows the header"));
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
