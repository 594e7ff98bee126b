//! How each algorithm did against the best on every instance.

use std::collections::BTreeMap;

use super::row::Row;
use crate::study::{Grid, mean, spread};
use crate::text::{count, number, some_of};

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

/// A record below a proven bound is for other data, as where negative sizes were read as zero.
fn known_cost(row: &Row, rivals: &[&Row]) -> Option<f64> {
    let proven =
        rivals.iter().filter(|rival| rival.placed == rival.items).filter_map(|rival| rival.lower_bound).max();
    let bins = row.best_known.map(|bins| bins.max(proven.unwrap_or(0)) as f64);
    row.gpu_best_known_percent.map(|percent| 1.0 / percent).or(bins)
}

/// A best known number of bins is for all of the items.
fn most_placed(rivals: &[&Row]) -> u64 {
    rivals.iter().map(|row| if row.best_known.is_some() { row.items } else { row.placed }).max().unwrap_or(0)
}

fn standings(rows: &[Row]) -> Vec<Standing<'_>> {
    let contest = |row: &Row| (row.folder.clone(), row.instance.clone(), row.seed, row.items);
    let mut contests = BTreeMap::<_, Vec<&Row>>::new();
    rows.iter().for_each(|row| contests.entry(contest(row)).or_default().push(row));
    let mut standings: Vec<Standing> = Vec::new();
    for row in rows {
        let rivals = &contests[&contest(row)];
        let most_placed = most_placed(rivals);
        let costs = rivals.iter().map(|rival| cost(rival, most_placed)).chain(known_cost(row, rivals));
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

/// The best comes first.
pub(super) fn ranked(rows: &[Row]) -> Vec<Standing<'_>> {
    let mut standings = standings(rows);
    standings.sort_by(|a, b| a.merit().partial_cmp(&b.merit()).unwrap_or(std::cmp::Ordering::Equal));
    standings
}

impl Standing<'_> {
    /// The share of its runs that cannot be compared, then its gap. Lower is better.
    fn merit(&self) -> (f64, f64) {
        let failed = self.ratios.iter().filter(|ratio| !ratio.is_finite()).count();
        (failed as f64 / self.ratios.len() as f64, self.mean_gap().unwrap_or(f64::INFINITY))
    }

    pub(super) fn seconds(&self) -> f64 {
        self.rows.iter().map(|row| row.seconds).sum()
    }

    /// In percent, over the runs that can be compared.
    pub(super) fn mean_gap(&self) -> Option<f64> {
        mean(self.ratios.iter().filter(|ratio| ratio.is_finite()).map(|ratio| 100.0 * (ratio - 1.0)))
    }
}

pub(super) fn totals(standings: &[Standing]) -> Grid {
    let total = |standing: &Standing, of: fn(&Row) -> Option<u64>| {
        standing.rows.iter().map(|row| of(row)).sum::<Option<u64>>()
    };
    let average = |standing: &Standing, of: fn(&Row) -> Option<f64>| {
        mean(standing.rows.iter().filter_map(|row| of(row))).map(percent)
    };
    let unless_zero = |how_many: u64| (how_many > 0).then(|| number(how_many));
    let left_out =
        |row: &Row| Some(if row.error.is_none() { row.items.saturating_sub(row.placed) } else { 0 });
    Grid::new(
        standings,
        &[
            ("Algorithm", &|standing| Some(standing.label.clone())),
            ("Mode", &|standing| Some(standing.rows[0].mode.clone()).filter(|mode| !mode.is_empty())),
            (">Runs", &|standing| Some(number(standing.rows.len()))),
            (">Failed", &|standing| {
                unless_zero(standing.rows.iter().filter(|row| row.error.is_some()).count() as u64)
            }),
            (">Bins", &|standing| total(standing, |row| row.bins).map(number)),
            (">SD", &|standing| {
                let bins = standing.rows.iter().filter(|row| row.gpu_percent.is_none());
                spread(bins.filter_map(|row| Some((row.seed, row.bins? as f64)))).map(|sd| format!("{sd:.1}"))
            }),
            (">Bound", &|standing| total(standing, |row| row.lower_bound).map(number)),
            (">Best known", &|standing| total(standing, |row| row.best_known).map(number)),
            (">Left out", &|standing| total(standing, left_out).and_then(unless_zero)),
            (">GPUs", &|standing| average(standing, |row| row.gpu_percent)),
            (">GPUs SD", &|standing| {
                let lists =
                    standing.rows.iter().filter(|row| row.seed == standing.rows[0].seed).count() as f64;
                spread(standing.rows.iter().filter_map(|row| Some((row.seed, row.gpu_percent? / lists))))
                    .map(percent)
            }),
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

pub(super) fn runs(rows: &[Row]) -> Grid {
    Grid::new(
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

/// Of standings that are ranked.
pub(super) fn remarks(standings: &[Standing]) -> Vec<String> {
    let [first, _, ..] = standings else { return Vec::new() };
    let best = standings.iter().filter(|it| it.merit() == first.merit()).map(|it| &it.label);
    let mut remarks = Vec::from_iter(first.mean_gap().map(|_| format!("Tightest: {}.", some_of(best, 4))));
    if standings.iter().any(|standing| standing.rows.len() != first.rows.len()) {
        remarks.push("The numbers of runs differ, so compare the gaps and not the totals.".into());
    }
    remarks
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

    #[test]
    fn a_proven_optimum_is_at_best_even_above_the_record_and_ranks_first() {
        let row = |algorithm: &str, bins| Row {
            algorithm: algorithm.into(),
            bins: Some(bins),
            lower_bound: Some(21),
            best_known: Some(20),
            ..Row::default()
        };
        let rows = [row("loose", 22), row("tight", 21)];
        let ranked = ranked(&rows);
        assert_eq!(
            (&ranked[0].ratios[..], &remarks(&ranked)[..]),
            (&[1.0][..], &["Tightest: tight.".to_owned()][..])
        );
    }
}
