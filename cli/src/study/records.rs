//! The results of runs, and the CSV that holds many.

use std::io::{self, Write};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use stowage_ingest::Sheet;

use crate::text::csv_row;

/// The result of one run.
pub(crate) trait Record: Clone + Serialize + DeserializeOwned + Send + Sync {
    /// The first names what was run on.
    const COLUMNS: &[&str];

    fn cells(&self) -> Vec<String>;
    fn subject(&self) -> &str;
    /// Of the input and of all that the run depends on, so that only the same run is ever reused.
    fn fingerprint(&self) -> &str;
    fn error(&self) -> Option<&str>;
}

/// Numbers that CSV holds in one cell, apart by spaces.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Series(pub(crate) Vec<f64>);

impl Series {
    pub(crate) fn rounded(values: Vec<f64>) -> Self {
        Self(values.into_iter().map(|value| (value * 1e4).round() / 1e4).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn cell(&self) -> String {
        self.0.iter().map(f64::to_string).collect::<Vec<_>>().join(" ")
    }

    /// Point by point, as far as all reach.
    pub(crate) fn mean<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Vec<f64> {
        let length = all.clone().map(|series| series.0.len()).min().unwrap_or(0);
        (0..length).filter_map(|at| super::mean(all.clone().map(|series| series.0[at]))).collect()
    }
}

impl<'de> Deserialize<'de> for Series {
    fn deserialize<D: Deserializer<'de>>(cell: D) -> Result<Self, D::Error> {
        let number = |word: &str| word.parse().ok().filter(|it: &f64| it.is_finite());
        let numbers: Option<_> = String::deserialize(cell)?.split_whitespace().map(number).collect();
        numbers.map(Self).ok_or_else(|| D::Error::custom("expected numbers apart by spaces"))
    }
}

/// A run met twice keeps its first place and takes its last result, unless that is a failure.
pub(crate) fn distinct<R: Record>(rows: impl Iterator<Item = R>) -> Vec<R> {
    let (mut places, mut kept) = (FxHashMap::default(), Vec::<R>::new());
    for row in rows {
        let at =
            *places.entry((row.fingerprint().to_owned(), row.subject().to_owned())).or_insert(kept.len());
        match kept.get_mut(at).filter(|_| !row.fingerprint().is_empty()) {
            Some(earlier) if row.error().is_some() && earlier.error().is_none() => {}
            Some(earlier) => *earlier = row,
            None => kept.push(row),
        }
    }
    kept
}

pub(crate) fn write_csv<R: Record>(out: &mut dyn Write, rows: &[R]) -> io::Result<()> {
    csv_row(out, R::COLUMNS)?;
    rows.iter().try_for_each(|row| csv_row(out, row.cells()))
}

fn sheet<R: Record>(text: &str) -> Option<Sheet<'_>> {
    Sheet::with_columns(text, &[R::COLUMNS[0], "algorithm", "fingerprint"])
}

/// Whether a file that starts so holds results.
pub(crate) fn is_results<R: Record>(start: &str) -> bool {
    sheet::<R>(start).is_some()
}

pub(crate) fn read_csv<R: Record>(name: &str, text: &str) -> Result<Vec<R>> {
    const DECIMALS: [&str; 5] = ["seconds", "percent", "mean", "utilisation", "fragmentation"];
    let sheet = sheet::<R>(text).with_context(|| format!("{name}: these are not results"))?;
    let titles = csv::StringRecord::from(&sheet.titles[..]);
    let row = |record: stowage_ingest::Record| {
        let cell = |(cell, title): (&str, &String)| match DECIMALS.iter().any(|end| title.ends_with(end)) {
            true => cell.replace(',', "."),
            false => cell.to_owned(),
        };
        let cells: csv::StringRecord = record.cells().zip(&sheet.titles).map(cell).collect();
        cells.deserialize(Some(&titles)).with_context(|| format!("line {}", record.line))
    };
    sheet.rows().map(|record| row(record?)).collect::<Result<_>>().context(name.to_owned())
}
