//! The result of one run, and the CSV that holds many.

use std::io::{self, Write};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use stowage_ingest::{Record, Sheet};

use crate::text::csv_row;

pub(super) const COLUMNS: [&str; 16] = [
    "instance",
    "algorithm",
    "seed",
    "bins",
    "lower_bound",
    "best_known",
    "seconds",
    "items",
    "placed",
    "gpu_percent",
    "gpu_bound_percent",
    "gpu_best_known_percent",
    "folder",
    "settings",
    "error",
    "fingerprint",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Row {
    pub(super) instance: String,
    pub(super) algorithm: String,
    pub(super) seed: u64,
    /// Absent if the run failed.
    pub(super) bins: Option<u64>,
    /// Proven by this run, for the items that it placed.
    pub(super) lower_bound: Option<u64>,
    pub(super) best_known: Option<u64>,
    /// Without reading and verifying.
    pub(super) seconds: f64,
    pub(super) items: u64,
    pub(super) placed: u64,
    /// The share of all GPUs that a trace's pods got.
    pub(super) gpu_percent: Option<f64>,
    pub(super) gpu_bound_percent: Option<f64>,
    pub(super) gpu_best_known_percent: Option<f64>,
    pub(super) folder: String,
    /// The flags that bore on the run.
    pub(super) settings: String,
    pub(super) error: Option<String>,
    /// Of the input and of all that the run depends on, so that only the same run is ever reused.
    pub(super) fingerprint: String,
}

impl Row {
    /// The algorithm with its settings.
    pub(super) fn label(&self) -> String {
        match &*self.settings {
            "" => self.algorithm.clone(),
            settings => format!("{} ({settings})", self.algorithm),
        }
    }

    pub(super) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let whole = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
        let percent = |share: Option<f64>| share.map(|share| format!("{share:.3}")).unwrap_or_default();
        let cells: [&str; COLUMNS.len()] = [
            &self.instance,
            &self.algorithm,
            &self.seed.to_string(),
            &whole(self.bins),
            &whole(self.lower_bound),
            &whole(self.best_known),
            &format!("{:.6}", self.seconds),
            &self.items.to_string(),
            &self.placed.to_string(),
            &percent(self.gpu_percent),
            &percent(self.gpu_bound_percent),
            &percent(self.gpu_best_known_percent),
            &self.folder,
            &self.settings,
            self.error.as_deref().unwrap_or_default(),
            &self.fingerprint,
        ];
        csv_row(out, cells)
    }
}

/// A run met twice keeps its first place and takes its last result, unless that is a failure.
pub(super) fn distinct(rows: impl Iterator<Item = Row>) -> Vec<Row> {
    let (mut places, mut kept) = (FxHashMap::default(), Vec::<Row>::new());
    for row in rows {
        let at = *places.entry((row.fingerprint.clone(), row.instance.clone())).or_insert(kept.len());
        match kept.get_mut(at).filter(|_| !row.fingerprint.is_empty()) {
            Some(earlier) if row.error.is_some() && earlier.error.is_none() => {}
            Some(earlier) => *earlier = row,
            None => kept.push(row),
        }
    }
    kept
}

pub(super) fn write_csv(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    csv_row(out, COLUMNS)?;
    rows.iter().try_for_each(|row| row.write(out))
}

/// The columns by which results are known.
const KEY_COLUMNS: [&str; 3] = ["instance", "algorithm", "fingerprint"];

/// Whether a file that starts so holds results.
pub(super) fn is_results(start: &str) -> bool {
    Sheet::with_columns(start, &KEY_COLUMNS).is_some()
}

pub(super) fn read_csv(name: &str, text: &str) -> Result<Vec<Row>> {
    let sheet =
        Sheet::with_columns(text, &KEY_COLUMNS).with_context(|| format!("{name}: these are not results"))?;
    let titles = csv::StringRecord::from(&sheet.titles[..]);
    let row = |record: Record| {
        let cell = |(cell, title): (&str, &String)| match title == "seconds" || title.ends_with("percent") {
            true => cell.replace(',', "."),
            false => cell.to_owned(),
        };
        let cells: csv::StringRecord = record.cells().zip(&sheet.titles).map(cell).collect();
        cells.deserialize(Some(&titles)).with_context(|| format!("line {}", record.line))
    };
    sheet.rows().map(|record| row(record?)).collect::<Result<_>>().context(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_back_from_csv_as_they_were() {
        let (instance, algorithm) = ("=1+1".into(), "sh -c \"a, b\"".into());
        let rows = [Row {
            instance,
            algorithm,
            bins: Some(3),
            gpu_percent: Some(9.5),
            seconds: 0.25,
            ..Row::default()
        }];
        let mut text = Vec::new();
        write_csv(&mut text, &rows).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(is_results(&text) && text.contains("'=1+1"));
        assert_eq!(read_csv("results.csv", &text).unwrap(), rows);
    }
}
