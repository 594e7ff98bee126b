//! CSV as a spreadsheet may have saved it. Every table with separated cells is read here.

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::Error;
use crate::source::chatter;

/// Titles may stand above the header, but only so many rows and bytes of them.
const HEADER_WITHIN: (usize, usize) = (10, 64 << 10);
/// Of those that are as frequent, the first is the likeliest: the others also stand inside cells.
const DELIMITERS: [u8; 4] = *b";\t,|";

/// What makes a spreadsheet run a cell as a formula. Writers put an apostrophe before such a cell.
pub const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

pub struct Record {
    /// Counted from 1.
    pub line: usize,
    cells: StringRecord,
    is_comment: bool,
}

impl Record {
    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// Empty past the end of the row.
    pub fn cell(&self, at: usize) -> &str {
        let cell = self.cells.get(at).unwrap_or_default();
        cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(cell)
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.width()).map(|at| self.cell(at))
    }

    fn titles(&self) -> Vec<String> {
        self.cells().map(|cell| cell.to_lowercase().replace([' ', '-'], "_")).collect()
    }
}

pub struct Sheet<'a> {
    /// In lower case, with `_` between words.
    pub titles: Vec<String>,
    header: Option<Record>,
    text: &'a str,
    delimiter: u8,
}

impl<'a> Sheet<'a> {
    /// `None` unless one of the first rows has titles that `is_header` accepts.
    pub fn find(text: &'a str, is_header: impl Fn(&[String]) -> bool) -> Option<Self> {
        likeliest_delimiters(text).into_iter().find_map(|delimiter| {
            let mut top = records(top(text), delimiter).take(HEADER_WITHIN.0).map_while(Result::ok);
            let header = top.find(|record| is_header(&record.titles()))?;
            Some(Self { titles: header.titles(), header: Some(header), text, delimiter })
        })
    }

    /// `None` unless its header has these columns.
    pub fn with_columns(text: &'a str, columns: &[&str]) -> Option<Self> {
        Self::find(text, |titles| columns.iter().all(|column| titles.iter().any(|title| title == column)))
    }

    pub fn without_header(text: &'a str) -> Self {
        Self { titles: Vec::new(), header: None, text, delimiter: likeliest_delimiters(text)[0] }
    }

    /// Zero if there is none.
    pub fn header_line(&self) -> usize {
        self.header.as_ref().map_or(0, |header| header.line)
    }

    /// The rows below the header, without comments, totals and repeats of the header.
    pub fn rows(&self) -> impl Iterator<Item = Result<Record, Error>> {
        let is_data = |record: &Record| {
            let is_total = matches!(record.cells().find(|cell| !cell.is_empty()), Some("Total" | "TOTAL"));
            let follows = |header: &Record| record.line > header.line && record.cells != header.cells;
            !record.is_comment && !is_total && self.header.as_ref().is_none_or(follows)
        };
        records(self.text, self.delimiter).filter(move |record| record.as_ref().map_or(true, is_data))
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.titles.iter().position(|title| title == column)
    }

    /// Empty if there is no such column.
    pub fn cell<'b>(&self, row: &'b Record, column: &str) -> &'b str {
        self.position(column).map_or("", |at| row.cell(at))
    }
}

fn top(text: &str) -> &str {
    &text[..text.floor_char_boundary(HEADER_WITHIN.1)]
}

fn likeliest_delimiters(text: &str) -> [u8; 4] {
    let lines = top(text).lines().filter(|line| !line.starts_with('#')).take(HEADER_WITHIN.0);
    let mut delimiters = DELIMITERS;
    delimiters.sort_by_key(|&mark| lines.clone().filter(|line| !line.contains(char::from(mark))).count());
    delimiters
}

/// Without empty rows and what other programs printed between them.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Record, Error>> {
    let mut format = ReaderBuilder::new();
    format.has_headers(false).flexible(true).trim(Trim::All).delimiter(delimiter);
    let mut records = format.from_reader(text.as_bytes()).into_records();
    std::iter::from_fn(move || {
        loop {
            let before = records.reader().position().clone();
            let cells = match records.next()? {
                Ok(cells) => cells,
                Err(error) => return Some(Err(Error::invalid("", error.to_string()))),
            };
            let end = records.reader().position().byte() as usize;
            // The reader's position is before the line ends that it is yet to skip.
            let read = text.get(before.byte() as usize..end).unwrap_or_default();
            let written = read.trim_start_matches(['\r', '\n']);
            let line = before.line() as usize + read[..read.len() - written.len()].matches('\n').count();
            if end == text.len() && has_open_quote(written, delimiter) {
                let cause = "a quote is never closed; the file may be cut off";
                return Some(Err(Error::invalid("", cause).at(line, 0)));
            }
            if cells.iter().any(|cell| !cell.is_empty()) && !chatter::is_remark(written.as_bytes()) {
                return Some(Ok(Record { line, cells, is_comment: written.starts_with('#') }));
            }
        }
    })
}

fn has_open_quote(row: &str, delimiter: u8) -> bool {
    row.matches('"').count() % 2 == 1 && row.split(char::from(delimiter)).any(|cell| cell.starts_with('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<(usize, String, String)>, Error> {
        let sheet = Sheet::with_columns(text, &["pod_name", "node"]).unwrap();
        let cells =
            |row: Record| (row.line, sheet.cell(&row, "pod_name").into(), sheet.cell(&row, "node").into());
        sheet.rows().map(|row| row.map(cells)).collect()
    }

    #[test]
    fn any_delimiter_and_line_end_gives_the_same_cells_and_lines() {
        let text = "Pods, as of March, 2026\nNode~Pod Name\n\nn~\"a,b|c\"\n# m~x\n~\nNode~Pod Name\nm~ '=1 \nTotal~2\n";
        let expected = [(4, "a,b|c".into(), "n".into()), (8, "=1".into(), "m".into())];
        for delimiter in [",", ";", "\t", "|"] {
            for line_end in ["\n", "\r\n"] {
                let text = text.replace('~', delimiter).replace('\n', line_end);
                assert_eq!(read(&text).unwrap(), expected, "{text}");
            }
        }
    }

    #[test]
    fn a_file_that_ends_inside_a_quote_is_refused() {
        let error = read("pod-name,node\na,n\nb,\"m").unwrap_err().to_string();
        assert!(error.starts_with("line 3: a quote is never closed"), "{error}");
    }
}
