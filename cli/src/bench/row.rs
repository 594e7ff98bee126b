//! The result of one run, and the CSV that holds many.

use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::text::{csv_row, csv_text};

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

pub(super) fn write_csv(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    csv_row(out, COLUMNS)?;
    rows.iter().try_for_each(|row| row.write(out))
}

/// Whether a file that starts so holds results.
pub(super) fn is_results(start: &str) -> bool {
    let header = start.lines().next().unwrap_or_default().to_lowercase();
    ["instance", "algorithm", "fingerprint"].iter().all(|column| header.contains(column))
}

pub(super) fn read_csv(name: &str, text: &str) -> Result<Vec<Row>> {
    let table = Table::read(name, text, "instance")?;
    let row = |(line, cells): &(u64, csv::StringRecord)| {
        let cells: csv::StringRecord = cells.iter().map(csv_text).collect();
        cells.deserialize(Some(&table.header)).with_context(|| format!("{name}: line {line}"))
    };
    table.rows.iter().map(row).collect()
}

/// A CSV file as a spreadsheet may have saved it.
pub(super) struct Table {
    /// In lower case, with `_` between words.
    pub(super) header: csv::StringRecord,
    /// Each with its line.
    pub(super) rows: Vec<(u64, csv::StringRecord)>,
}

impl Table {
    /// The header is the first line that has the column; titles may stand above it.
    pub(super) fn read(name: &str, text: &str, column: &str) -> Result<Self> {
        let with = |separator: u8| -> Option<Result<Self>> {
            let mut format = csv::ReaderBuilder::new();
            format.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
            let mut records = format.from_reader(text.as_bytes()).into_records();
            let names = |cells: csv::StringRecord| -> csv::StringRecord {
                cells.iter().map(|cell| cell.to_lowercase().replace([' ', '-'], "_")).collect()
            };
            let mut candidates = records.by_ref().map_while(Result::ok).map(names);
            let header = candidates.find(|names| names.iter().any(|name| name == column))?;
            let numbered =
                |cells: csv::StringRecord| (cells.position().map_or(0, csv::Position::line), cells);
            let filled =
                records.filter(|cells| !cells.as_ref().is_ok_and(|cells| cells.iter().all(str::is_empty)));
            let rows = filled.map(|cells| cells.map(numbered)).collect::<Result<_, _>>();
            Some(rows.map(|rows| Self { header, rows }).context(name.to_owned()))
        };
        b",;\t"
            .iter()
            .find_map(|&separator| with(separator))
            .with_context(|| format!("{name}: there is no column {column}"))?
    }

    pub(super) fn cell<'a>(&self, row: &'a csv::StringRecord, column: &str) -> Option<&'a str> {
        row.get(self.header.iter().position(|name| name == column)?).filter(|cell| !cell.is_empty())
    }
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
