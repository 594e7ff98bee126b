//! How each algorithm did against the best on every instance.

use std::collections::BTreeMap;

use super::row::Row;
use crate::text::{Page, Table, count, number};

/// Up to this many runs, the summary lists each.
const FEW_RUNS: usize = 30;

/// The runs of one algorithm with one set of settings.
pub(super) struct Standing<'a> {
    pub(super) label: String,
    pub(super) rows: Vec<&'a Row>,
    /// For each row, how many times worse it is than the best result of any algorithm or the best
    /// known. Infinite if it failed, or left out items that another placed.
    pub(super) ratios: Vec<f64>,
    /// Likewise against the quickest run.
    pub(super) time_ratios: Vec<f64>,
}

/// Less is better.
fn cost(row: &Row, most_placed: u64) -> f64 {
    match (row.gpu_percent, row.bins) {
        (Some(percent), _) => 1.0 / percent,
        (None, Some(bins)) if row.placed >= most_placed => bins as f64,
        _ => f64::INFINITY,
    }
}

fn known_cost(row: &Row) -> Option<f64> {
    row.gpu_best_known_percent.map(|percent| 1.0 / percent).or(row.best_known.map(|bins| bins as f64))
}

/// A best known number of bins is for all of the items.
fn most_placed(rivals: &[&Row]) -> u64 {
    rivals.iter().map(|row| if row.best_known.is_some() { row.items } else { row.placed }).max().unwrap_or(0)
}

pub(super) fn standings(rows: &[Row]) -> Vec<Standing<'_>> {
    let contest = |row: &Row| (row.folder.clone(), row.instance.clone(), row.seed, row.items);
    let mut contests = BTreeMap::<_, Vec<&Row>>::new();
    rows.iter().for_each(|row| contests.entry(contest(row)).or_default().push(row));
    let mut standings: Vec<Standing> = Vec::new();
    for row in rows {
        let rivals = &contests[&contest(row)];
        let most_placed = most_placed(rivals);
        let costs = rivals.iter().map(|rival| cost(rival, most_placed)).chain(known_cost(row));
        // `min` turns the NaN of two failures into infinity.
        let ratio = |own: f64, best: f64| {
            if own == best && own.is_finite() { 1.0 } else { (own / best).min(f64::INFINITY) }
        };
        let time = |row: &Row| if row.error.is_none() { row.seconds.max(1e-6) } else { f64::INFINITY };

        let is_own = |standing: &Standing| {
            (&standing.rows[0].algorithm, &standing.rows[0].settings) == (&row.algorithm, &row.settings)
        };
        let at = standings.iter().position(is_own).unwrap_or_else(|| {
            let label = row.label();
            standings.push(Standing { label, rows: Vec::new(), ratios: Vec::new(), time_ratios: Vec::new() });
            standings.len() - 1
        });
        standings[at].rows.push(row);
        standings[at].ratios.push(ratio(cost(row, most_placed), costs.fold(f64::INFINITY, f64::min)));
        standings[at]
            .time_ratios
            .push(ratio(time(row), rivals.iter().map(|rival| time(rival)).fold(f64::INFINITY, f64::min)));
    }
    standings
}

impl Standing<'_> {
    pub(super) fn seconds(&self) -> f64 {
        self.rows.iter().map(|row| row.seconds).sum()
    }

    /// In percent, over the runs that can be compared.
    pub(super) fn mean_gap(&self) -> Option<f64> {
        mean(self.ratios.iter().filter(|ratio| ratio.is_finite()).map(|ratio| 100.0 * (ratio - 1.0)))
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Titles, with `>` before those of numbers, and a line of cells for each. Empty columns are left out.
pub(super) struct Grid {
    pub(super) titles: Vec<&'static str>,
    pub(super) lines: Vec<Vec<String>>,
}

type Column<'c, T> = (&'static str, &'c dyn Fn(&T) -> Option<String>);

impl Grid {
    fn new<T>(entries: &[T], columns: &[Column<T>]) -> Self {
        let filled: Vec<_> =
            columns.iter().filter(|(_, cell)| entries.iter().any(|entry| cell(entry).is_some())).collect();
        let line = |entry| filled.iter().map(|(_, cell)| cell(entry).unwrap_or_else(|| "-".into())).collect();
        Self {
            titles: filled.iter().map(|(title, _)| *title).collect(),
            lines: entries.iter().map(line).collect(),
        }
    }

    pub(super) fn of_totals(standings: &[Standing]) -> Self {
        let total = |standing: &Standing, of: fn(&Row) -> Option<u64>| {
            standing.rows.iter().map(|row| of(row)).sum::<Option<u64>>()
        };
        let average = |standing: &Standing, of: fn(&Row) -> Option<f64>| {
            mean(standing.rows.iter().filter_map(|row| of(row))).map(percent)
        };
        let unless_zero = |how_many: u64| (how_many > 0).then(|| number(how_many));
        let left_out =
            |row: &Row| Some(if row.error.is_none() { row.items.saturating_sub(row.placed) } else { 0 });
        Self::new(
            standings,
            &[
                ("Algorithm", &|standing| Some(standing.label.clone())),
                (">Runs", &|standing| Some(number(standing.rows.len()))),
                (">Failed", &|standing| {
                    unless_zero(standing.rows.iter().filter(|row| row.error.is_some()).count() as u64)
                }),
                (">Bins", &|standing| total(standing, |row| row.bins).map(number)),
                (">Bound", &|standing| total(standing, |row| row.lower_bound).map(number)),
                (">Best known", &|standing| total(standing, |row| row.best_known).map(number)),
                (">Left out", &|standing| total(standing, left_out).and_then(unless_zero)),
                (">GPUs", &|standing| average(standing, |row| row.gpu_percent)),
                (">GPU bound", &|standing| average(standing, |row| row.gpu_bound_percent)),
                (">Best known GPUs", &|standing| average(standing, |row| row.gpu_best_known_percent)),
                (">At best", &|standing| {
                    Some(number(standing.ratios.iter().filter(|&&ratio| ratio <= 1.0).count()))
                }),
                (">Mean gap", &|standing| standing.mean_gap().map(percent)),
                (">Seconds", &|standing| Some(format!("{:.3}", standing.seconds()))),
            ],
        )
    }

    pub(super) fn of_runs(rows: &[Row]) -> Self {
        Self::new(
            rows,
            &[
                ("Instance", &|row| Some(row.instance.clone())),
                ("Algorithm", &|row| Some(row.label())),
                (">Seed", &|row| Some(row.seed.to_string())),
                (">Bins", &|row| row.bins.map(number)),
                (">Bound", &|row| row.lower_bound.map(number)),
                (">Best known", &|row| row.best_known.map(number)),
                (">Left out", &|row| {
                    (row.error.is_none() && row.placed < row.items).then(|| number(row.items - row.placed))
                }),
                (">GPUs", &|row| row.gpu_percent.map(percent)),
                (">Seconds", &|row| Some(format!("{:.3}", row.seconds))),
                ("Error", &|row| row.error.clone()),
            ],
        )
    }

    fn into_table(self) -> Table {
        let mut table = Table::new(&self.titles);
        self.lines.into_iter().for_each(|line| table.row(line));
        table
    }
}

fn percent(value: f64) -> String {
    format!("{value:.2}%")
}

pub(super) fn headline(rows: &[Row]) -> String {
    let instances: std::collections::BTreeSet<_> =
        rows.iter().map(|row| (&row.folder, &row.instance)).collect();
    let checked = match rows.iter().filter(|row| row.error.is_some()).count() {
        0 => "every packing verified".into(),
        failed => format!("{} failed", number(failed)),
    };
    // A trace asks for more than fits, on purpose.
    let is_short = |row: &&Row| row.error.is_none() && row.gpu_percent.is_none() && row.placed < row.items;
    let short = match rows.iter().filter(is_short).count() {
        0 => String::new(),
        short => format!("; {} left items out", number(short)),
    };
    format!("{} on {}, {checked}{short}", count(rows.len(), "run"), count(instances.len(), "instance"))
}

pub(super) fn summary(rows: &[Row]) -> Page {
    let (mut page, standings) = (Page::default(), standings(rows));
    page.headline(rows.iter().all(|row| row.error.is_none()), headline(rows));
    if rows.len() <= FEW_RUNS && rows.len() > standings.len() {
        page.table(Grid::of_runs(rows).into_table());
    }
    page.table(Grid::of_totals(&standings).into_table());
    if standings.iter().any(|standing| standing.rows.len() != standings[0].rows.len()) {
        page.heading("The numbers of runs differ, so compare the gaps and not the totals.");
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaving_items_out_is_no_way_to_win() {
        let row = |algorithm: &str, bins, placed| Row {
            algorithm: algorithm.into(),
            bins,
            placed,
            items: 9,
            ..Row::default()
        };
        let rows =
            [row("a", Some(4), 9), row("b", Some(5), 9), row("lazy", Some(1), 2), row("broken", None, 0)];
        let ratios: Vec<f64> = standings(&rows).iter().map(|standing| standing.ratios[0]).collect();
        assert_eq!(ratios, [1.0, 1.25, f64::INFINITY, f64::INFINITY]);
    }
}
