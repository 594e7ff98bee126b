//! A summary's blocks as HTML.

use maud::{Markup, html};

use crate::text::{Block, Page, Table, count};

/// Further rows wait in a template, so that a long table costs nothing until it is opened or printed.
const FIRST_ROWS: usize = 12;

/// The blocks before the first section, and then each section's, its title first.
fn parts(page: &Page) -> impl Iterator<Item = &[Block]> {
    page.blocks.chunk_by(|_, next| !matches!(next, Block::Section(_)))
}

pub(super) fn titles(page: &Page) -> impl Iterator<Item = &'static str> {
    page.blocks.iter().filter_map(|block| if let Block::Section(title) = block { Some(*title) } else { None })
}

pub(super) fn anchor(title: &str) -> String {
    title.to_lowercase().replace(' ', "-")
}

/// The headline, its lines, a `verdict` on them, and the tiles.
pub(super) fn lead(page: &Page, verdict: Markup) -> Markup {
    html! {
        header {
            (blocks(parts(page).next().unwrap_or_default()))
            (verdict)
        }
        dl .tiles {
            @for block in &page.blocks {
                @if let Block::Tile([title, figure, note]) = block { div { dt { (title) } dd { (figure) } dd { (note) } } }
            }
        }
    }
}

pub(super) fn sections(page: &Page) -> Markup {
    html! {
        @for part in parts(page) {
            @if let [Block::Section(title), rest @ ..] = part { section id=(anchor(title)) { h2 { (title) } (blocks(rest)) } }
        }
    }
}

fn blocks(blocks: &[Block]) -> Markup {
    html! {
        @for block in blocks {
            @match block {
                Block::Headline(is_good, text) => h1 .warn[!is_good] { (text) },
                Block::Heading(text) => h3 { (prose(text)) },
                Block::Line(text) => p .detail[text.starts_with(' ')] { (prose(text.trim_start())) },
                Block::Setback(text) => p .warn { b { (prose(text)) } },
                Block::Table(content) => (table(content, |_| html! {})),
                Block::Gap | Block::Section(_) | Block::Tile(_) => {},
            }
        }
    }
}

/// Keeps a line from ending at a hyphen within a name.
fn prose(text: &str) -> Markup {
    html! {
        @for word in text.split_inclusive(' ') {
            @if word.contains('-') { span .name { (word.trim_end()) } " " } @else { (word) }
        }
    }
}

/// `lead` goes before the first cell of each row. `tables.js` opens, filters and sorts it.
pub(crate) fn table(table: &Table, lead: impl Fn(usize) -> Markup) -> Markup {
    let (all, first) = (table.rows.len(), table.rows.len().min(FIRST_ROWS));
    let rows = |range: std::ops::Range<usize>| {
        html! { @for at in range { tr {
            @for (place, (cell, column)) in table.rows[at].iter().zip(&table.columns).enumerate() {
                td .number[column.is_number] {
                    @if place == 0 { (lead(at)) }
                    @if column.is_node && !cell.starts_with('(') { button .link .node { (cell) } } @else if place + 1 < table.columns.len() { (cell) } @else { (prose(cell)) }
                }
            }
        } } }
    };
    html! {
        div .listing {
            @if all > first { input type="search" placeholder={ "Filter " (count(all, "row")) } aria-label="Filter the rows"; }
            div .scroll { table {
                thead { tr { @for column in &table.columns { th .number[column.is_number] { (column.title) } } } }
                tbody { (rows(0..first)) }
            } }
            @if all > first {
                template { (rows(first..all)) }
                button .more { "Show more" }
                noscript { p { (count(all - first, "more row")) " need JavaScript." } }
            }
        }
    }
}
