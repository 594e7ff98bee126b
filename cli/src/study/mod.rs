//! What `bench` and `simulate` share: sweeps that can be split and resumed, and their tables and charts.

pub(crate) mod chart;
mod flags;
mod grid;
mod journal;
mod page;
mod records;
mod workers;

pub(crate) use self::flags::SweepFlags;
pub(crate) use self::grid::Grid;
pub(crate) use self::journal::Journal;
pub(crate) use self::page::{Figure, Findings};
pub(crate) use self::records::{Record, Series, distinct, is_results, read_csv, write_csv};
pub(crate) use self::workers::run_all;

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// The sample standard deviation of what each seed gave, if there are several.
pub(crate) fn spread(by_seed: impl Iterator<Item = (u64, f64)>) -> Option<f64> {
    let mut totals = std::collections::BTreeMap::<u64, f64>::new();
    by_seed.for_each(|(seed, value)| *totals.entry(seed).or_default() += value);
    let centre = mean(totals.values().copied()).filter(|_| totals.len() > 1)?;
    Some(
        (totals.values().map(|total| (total - centre).powi(2)).sum::<f64>() / (totals.len() - 1) as f64)
            .sqrt(),
    )
}
