//! A summary for a terminal. All its text passes through [`printable`], and colour is added only here.

use std::fmt::Write as _;
use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};

use super::printable;

/// Longer lines are cut, so that one enormous name cannot fill the screen.
const MOST_LETTERS: usize = 600;

#[derive(Debug, Default)]
pub(crate) struct Page {
    lines: Vec<(Style, String)>,
}

impl Page {
    /// The answer: green if it is all that was asked for, else yellow.
    pub(crate) fn headline(&mut self, good: bool, text: impl AsRef<str>) {
        let colour = if good { AnsiColor::Green } else { AnsiColor::Yellow };
        self.push(colour.on_default().bold(), text.as_ref());
    }

    /// A bold line after an empty one.
    pub(crate) fn heading(&mut self, text: impl AsRef<str>) {
        self.gap();
        self.push(Style::new().bold(), text.as_ref());
    }

    pub(crate) fn line(&mut self, text: impl AsRef<str>) {
        self.push(Style::new(), text.as_ref());
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.gap();
        self.lines.extend(other.lines);
    }

    pub(crate) fn gap(&mut self) {
        if !self.lines.is_empty() {
            self.line("");
        }
    }

    /// Adds the table after an empty line, unless it has no rows.
    pub(crate) fn table(&mut self, table: Table) {
        let mut lines = table.lines().into_iter();
        if let Some(header) = lines.next().filter(|_| lines.len() > 0) {
            self.heading(header);
            lines.for_each(|line| self.line(line));
        }
    }

    pub(crate) fn write(&self, out: &mut dyn Write, coloured: bool) -> io::Result<()> {
        self.lines.iter().try_for_each(|(style, line)| match coloured {
            true => writeln!(out, "{style}{line}{style:#}"),
            false => writeln!(out, "{line}"),
        })
    }

    fn push(&mut self, style: Style, text: &str) {
        let line = match text.char_indices().nth(MOST_LETTERS) {
            Some((end, _)) => format!("{}...", printable(&text[..end])),
            None => printable(text).into_owned(),
        };
        self.lines.push((style, line));
    }
}

#[derive(Debug)]
pub(crate) struct Table {
    right_aligned: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A title that starts with `>` aligns its column to the right.
    pub(crate) fn new(titles: &[&str]) -> Self {
        Self {
            right_aligned: titles.iter().map(|title| title.starts_with('>')).collect(),
            rows: vec![titles.iter().map(|title| title.trim_start_matches('>').to_owned()).collect()],
        }
    }

    pub(crate) fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()).collect());
    }

    fn lines(&self) -> Vec<String> {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0).min(MOST_LETTERS)
        };
        let widths: Vec<usize> = (0..self.right_aligned.len()).map(width).collect();
        let line = |row: &Vec<String>| {
            let mut line = String::new();
            for ((cell, &width), &right) in row.iter().zip(&widths).zip(&self.right_aligned) {
                let _ =
                    if right { write!(line, "{cell:>width$}  ") } else { write!(line, "{cell:width$}  ") };
            }
            line.trim_end().to_owned()
        };
        self.rows.iter().map(line).collect()
    }
}
