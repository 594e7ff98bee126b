//! A summary, as blocks that a terminal or the report can show. All its text passes through [`printable`].

use std::fmt::Write as _;
use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};

use super::{count, printable};

/// Longer lines are cut, so that one enormous name cannot fill the screen.
const MOST_LETTERS: usize = 600;

#[derive(Debug, Default)]
pub(crate) struct Page {
    pub(crate) blocks: Vec<Block>,
    /// It is for the report, which has room for every row.
    is_whole: bool,
}

#[derive(Debug)]
pub(crate) enum Block {
    /// With whether it is all that was asked for.
    Headline(bool, String),
    Heading(String),
    Line(String),
    /// A line that tells of something not done.
    Setback(String),
    Gap,
    Table(Table),
    /// The title of what follows. Only the report shows it.
    Section(&'static str),
    /// A title, a figure and a note. Only the report shows it, so a line must say the same.
    Tile([String; 3]),
}

/// A table of which a terminal shows only the first rows.
pub(crate) struct Listing {
    pub(crate) section: &'static str,
    /// See [`Table::new`].
    pub(crate) titles: &'static [&'static str],
    /// With none, only the report has the table.
    pub(crate) on_screen: usize,
    /// What a row is.
    pub(crate) noun: &'static str,
}

impl Page {
    pub(crate) fn whole() -> Self {
        Self { is_whole: true, ..Self::default() }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// How many entries of a list to show.
    pub(crate) fn most(&self, on_screen: usize) -> usize {
        if self.is_whole { usize::MAX } else { on_screen }
    }

    pub(crate) fn headline(&mut self, good: bool, text: impl AsRef<str>) {
        self.blocks.push(Block::Headline(good, shown(text)));
    }

    /// A bold line after an empty one.
    pub(crate) fn heading(&mut self, text: impl AsRef<str>) {
        self.blocks.extend([Block::Gap, Block::Heading(shown(text))]);
    }

    pub(crate) fn line(&mut self, text: impl AsRef<str>) {
        self.blocks.push(Block::Line(shown(text)));
    }

    pub(crate) fn setback(&mut self, text: impl AsRef<str>) {
        self.blocks.push(Block::Setback(shown(text)));
    }

    pub(crate) fn gap(&mut self) {
        self.blocks.push(Block::Gap);
    }

    pub(crate) fn section(&mut self, title: &'static str) {
        self.blocks.extend([Block::Gap, Block::Section(title)]);
    }

    pub(crate) fn tile(&mut self, title: &str, figure: impl AsRef<str>, note: impl AsRef<str>) {
        self.blocks.push(Block::Tile([shown(title), shown(figure), shown(note)]));
    }

    /// Adds the table after an empty line, unless it has no rows.
    pub(crate) fn table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.blocks.extend([Block::Gap, Block::Table(table)]);
        }
    }

    /// Makes only the rows that are shown.
    pub(crate) fn list<R: IntoIterator<Item: AsRef<str>>>(
        &mut self,
        listing: &Listing,
        rows: impl ExactSizeIterator<Item = R>,
    ) {
        let (all, most, mut table) = (rows.len(), self.most(listing.on_screen), Table::new(listing.titles));
        if all.min(most) > 0 {
            rows.take(most).for_each(|row| table.row(row));
            self.section(listing.section);
            self.table(table);
            self.more(all, most, listing.noun);
        }
    }

    /// Says how many of `all` entries a list of at most `most` leaves out.
    pub(crate) fn more(&mut self, all: usize, most: usize, noun: &str) {
        if all > most {
            self.line(format!("and {}", count(all - most, &format!("more {noun}"))));
        }
    }

    pub(crate) fn write(&self, out: &mut dyn Write, coloured: bool) -> io::Result<()> {
        let (plain, bold) = (Style::new(), Style::new().bold());
        let (green, yellow) = (AnsiColor::Green.on_default(), AnsiColor::Yellow.on_default());
        let (mut has_begun, mut gap) = (false, "");
        for block in &self.blocks {
            let (mut style, lines) = match block {
                Block::Headline(good, text) => {
                    (if *good { green } else { yellow }.bold(), vec![text.clone()])
                }
                Block::Heading(text) => (bold, vec![text.clone()]),
                Block::Line(text) => (plain, vec![text.clone()]),
                Block::Setback(text) => (yellow, vec![text.clone()]),
                Block::Table(table) => (bold, table.lines()),
                Block::Gap if has_begun => {
                    gap = "\n";
                    continue;
                }
                Block::Gap | Block::Section(_) | Block::Tile(_) => continue,
            };
            for line in lines {
                let own = if coloured { std::mem::replace(&mut style, plain) } else { plain };
                writeln!(out, "{}{own}{line}{own:#}", std::mem::take(&mut gap))?;
            }
            has_begun = true;
        }
        Ok(())
    }
}

fn shown(text: impl AsRef<str>) -> String {
    let text = text.as_ref();
    match text.char_indices().nth(MOST_LETTERS) {
        Some((end, _)) => format!("{}...", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: Vec<Vec<String>>,
}

#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) title: String,
    pub(crate) is_number: bool,
    pub(crate) is_node: bool,
}

impl Table {
    /// A title starts with `>` for a column of numbers, and with `@` for one of nodes' names.
    pub(crate) fn new(titles: &[&str]) -> Self {
        let column = |title: &&str| Column {
            title: title.trim_start_matches(['>', '@']).to_owned(),
            is_number: title.starts_with('>'),
            is_node: title.starts_with('@'),
        };
        Self { columns: titles.iter().map(column).collect(), rows: Vec::new() }
    }

    pub(crate) fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()).collect());
    }

    fn lines(&self) -> Vec<String> {
        let titles: Vec<String> = self.columns.iter().map(|column| column.title.clone()).collect();
        let rows = || [&titles].into_iter().chain(&self.rows);
        let width = |column: usize| {
            let cells = rows().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0).min(MOST_LETTERS)
        };
        let widths: Vec<usize> = (0..titles.len()).map(width).collect();
        let line = |row: &Vec<String>| {
            let mut line = String::new();
            for ((cell, &width), column) in row.iter().zip(&widths).zip(&self.columns) {
                let _ = match column.is_number {
                    true => write!(line, "{cell:>width$}  "),
                    false => write!(line, "{cell:width$}  "),
                };
            }
            shown(line.trim_end())
        };
        rows().map(line).collect()
    }
}
