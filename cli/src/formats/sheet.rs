//! CSV as a spreadsheet may have saved it.

use anyhow::{Result, ensure};

use crate::text::csv_text;

/// Titles and empty rows may stand above the header.
const HEADER_WITHIN: usize = 10;

pub(crate) struct Record {
    pub(crate) line: u64,
    pub(crate) cells: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Sheet {
    /// In lower case, with `_` between words.
    pub(crate) titles: Vec<String>,
    /// Without empty rows and totals.
    pub(crate) rows: Vec<Record>,
}

impl Sheet {
    /// `None` unless one of the first rows has titles that `is_header` accepts.
    pub(crate) fn read(text: &str, is_header: impl Fn(&[String]) -> bool) -> Option<Result<Self>> {
        let titles = |record: &Record| -> Vec<String> {
            record.cells.iter().map(|cell| cell.to_lowercase().replace([' ', '-'], "_")).collect()
        };
        let mut top = records(text).take(HEADER_WITHIN).map_while(Result::ok).map(|record| titles(&record));
        let (at, titles) = top.by_ref().enumerate().find(|(_, titles)| is_header(titles))?;
        Some(records(text).skip(at + 1).collect::<Result<_>>().map(|rows| Self { titles, rows }))
    }

    /// With the columns in its header.
    pub(crate) fn with_columns(text: &str, columns: &[&str]) -> Option<Result<Self>> {
        Self::read(text, |titles| columns.iter().all(|column| titles.iter().any(|title| title == column)))
    }

    pub(crate) fn without_header(text: &str) -> Result<Self> {
        Ok(Self { rows: records(text).collect::<Result<_>>()?, ..Self::default() })
    }

    /// Empty if there is no such column.
    pub(crate) fn cell<'a>(&self, row: &'a Record, column: &str) -> &'a str {
        let at = self.titles.iter().position(|title| title == column);
        at.and_then(|at| row.cells.get(at)).map_or("", |cell| cell)
    }
}

/// Commas, semicolons or tabs separate cells.
fn records(text: &str) -> impl Iterator<Item = Result<Record>> {
    let lines_with =
        |mark: &u8| text.lines().take(HEADER_WITHIN).filter(|line| line.contains(*mark as char)).count();
    let delimiter = [b',', b'\t', b';'].into_iter().max_by_key(lines_with).unwrap_or(b',');
    let mut format = csv::ReaderBuilder::new();
    format.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter);
    let mut records = format.from_reader(text.as_bytes()).into_records();
    let next = move || {
        let cells = records.next()?;
        let end = records.reader().position().byte() as usize;
        Some(cells.map_err(Into::into).and_then(|cells| {
            let (line, start) = cells.position().map_or((0, 0), |at| (at.line(), at.byte() as usize));
            let has_open_quote = |last: &str| {
                last.matches('"').count() % 2 == 1
                    && last.split(char::from(delimiter)).any(|cell| cell.starts_with('"'))
            };
            let is_open = end == text.len() && text.get(start..).is_some_and(has_open_quote);
            ensure!(!is_open, "line {line}: a quote is never closed; the file may be cut off");
            Ok(Record { line, cells: cells.iter().map(|cell| csv_text(cell).to_owned()).collect() })
        }))
    };
    let is_data = |record: &Record| {
        record
            .cells
            .iter()
            .find(|cell| !cell.is_empty())
            .is_some_and(|first| !["Total", "TOTAL"].contains(&&**first))
    };
    std::iter::from_fn(next).filter(move |record| record.as_ref().map_or(true, is_data))
}

/// Reads a decimal comma, unless it might separate thousands.
pub(crate) fn with_decimal_point(number: &str) -> String {
    match number.split_once(',') {
        Some((whole, fraction)) if !number.contains('.') && (whole == "0" || fraction.len() != 3) => {
            format!("{whole}.{fraction}")
        }
        _ => number.into(),
    }
}
