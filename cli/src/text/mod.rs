//! Text for people: numbers, units, lists and tables, with users' names kept harmless.

mod escape;
mod page;
mod units;

pub(crate) use escape::{csv_row, printable};
pub(crate) use page::{Block, Listing, Page, Table};
pub(crate) use units::{Unit, amount, amount_of, count, number, percent, price, unit_of};

use std::fmt::Display;

/// The first `most` items, and how many are left: `a, b and 7 more`.
pub(crate) fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), number(more)),
    }
}

/// `text` with a capital and a full stop.
pub(crate) fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// `; did you mean ...?` with the first of the nearest names, or nothing if none is near.
pub(crate) fn suggestion<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    const NEAR: usize = 2;
    const MOST_COMPARED: usize = 10_000;
    const LONGEST: usize = 253;
    let alike = names
        .into_iter()
        .filter(|name| name.len() <= LONGEST && name.len().abs_diff(given.len()) <= NEAR)
        .take(MOST_COMPARED);
    match alike.map(|name| (strsim::osa_distance(given, name), name)).min_by_key(|&(distance, _)| distance) {
        Some((1..=NEAR, name)) => format!("; did you mean {name}?"),
        _ => String::new(),
    }
}
