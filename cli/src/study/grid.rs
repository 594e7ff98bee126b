//! A table of results, for a terminal, a page, a spreadsheet or a paper.

use std::io::{self, Write};

use maud::Markup;

use crate::text::{Table, csv_row, printable};

/// Titles, with `>` before those of numbers, and a line of cells for each. Empty columns are left out.
pub(crate) struct Grid {
    titles: Vec<&'static str>,
    pub(super) lines: Vec<Vec<String>>,
}

type Column<'c, T> = (&'static str, &'c dyn Fn(&T) -> Option<String>);

const NOTHING: &str = "-";

fn is_number(title: &str) -> bool {
    title.starts_with('>')
}

impl Grid {
    pub(crate) fn new<T>(entries: &[T], columns: &[Column<T>]) -> Self {
        let filled: Vec<_> =
            columns.iter().filter(|(_, cell)| entries.iter().any(|entry| cell(entry).is_some())).collect();
        let line =
            |entry| filled.iter().map(|(_, cell)| cell(entry).unwrap_or_else(|| NOTHING.into())).collect();
        Self {
            titles: filled.iter().map(|(title, _)| *title).collect(),
            lines: entries.iter().map(line).collect(),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.titles.iter().map(|title| title.trim_start_matches('>'))
    }

    pub(super) fn first(&self, lines: usize) -> Self {
        Self { titles: self.titles.clone(), lines: self.lines.iter().take(lines).cloned().collect() }
    }

    pub(super) fn table(&self) -> Table {
        let mut table = Table::new(&self.titles);
        self.lines.iter().for_each(|line| table.row(line));
        table
    }

    /// `lead` goes before the first cell of each line.
    pub(super) fn html(&self, lead: impl Fn(usize) -> Markup) -> Markup {
        crate::report::markup::table(&self.table(), lead)
    }

    /// Numbers are bare, so that a program can read them.
    pub(super) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let bare = |(cell, title): (&String, &&str)| match is_number(title) {
            _ if cell == NOTHING => String::new(),
            true => cell.replace([',', '%'], ""),
            false => cell.clone(),
        };
        csv_row(out, self.names())?;
        self.lines.iter().try_for_each(|line| csv_row(out, line.iter().zip(&self.titles).map(bare)))
    }

    fn escaped(&self, escape: fn(char) -> String) -> impl Iterator<Item = Vec<String>> {
        let cell = move |cell: &str| printable(cell).chars().map(escape).collect::<String>();
        let lines = self.lines.iter().map(move |line| line.iter().map(|it| cell(it)).collect());
        [self.names().map(cell).collect()].into_iter().chain(lines)
    }

    pub(super) fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let escape = |it: char| if "\\|*_`<>[]&~$".contains(it) { format!("\\{it}") } else { it.into() };
        let rule: String =
            self.titles.iter().map(|title| if is_number(title) { "---:|" } else { "---|" }).collect();
        for (at, line) in self.escaped(escape).enumerate() {
            writeln!(out, "| {} |", line.join(" | "))?;
            if at == 0 {
                writeln!(out, "|{rule}")?;
            }
        }
        Ok(())
    }

    pub(super) fn write_latex(&self, out: &mut dyn Write) -> io::Result<()> {
        let escape = |letter: char| match letter {
            '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{letter}"),
            '\\' => "\\textbackslash{}".into(),
            '~' => "\\textasciitilde{}".into(),
            '^' => "\\textasciicircum{}".into(),
            '<' | '>' | '|' => format!("${letter}$"),
            '[' | '*' => format!("{{{letter}}}"),
            _ => letter.into(),
        };
        let alignment: String =
            self.titles.iter().map(|title| if is_number(title) { 'r' } else { 'l' }).collect();
        writeln!(out, "\\begin{{tabular}}{{{alignment}}}\n\\hline")?;
        for (at, line) in self.escaped(escape).enumerate() {
            writeln!(out, "{} \\\\{}", line.join(" & "), if at == 0 { "\n\\hline" } else { "" })?;
        }
        writeln!(out, "\\hline\n\\end{{tabular}}")
    }
}
