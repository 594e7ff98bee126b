//! Numbers and quantities, spelled as in a manifest. They round down, so that "most free" is never overstated.

use stowage_solver::Shortfall;
use stowage_solver::model::Amounts;

use crate::usage::CARDS;

/// A whole number with its thousands separated.
pub(crate) fn number(value: impl ToString) -> String {
    let mut digits = value.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// `1 pod`, `1,200 pods`.
pub(crate) fn count(how_many: impl ToString, noun: &str) -> String {
    let how_many = number(how_many);
    format!("{how_many} {noun}{}", if how_many == "1" { "" } else { "s" })
}

/// What the solver counts a resource in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Millicores,
    Thousandths,
    Bytes,
    Whole,
}

pub(crate) fn unit_of(resource: &str) -> Unit {
    match resource.trim_start_matches("requests.").trim_start_matches("limits.") {
        Amounts::CPU => Unit::Millicores,
        CARDS => Unit::Thousandths,
        Amounts::MEMORY | Shortfall::CARD_MEMORY => Unit::Bytes,
        other if other.ends_with("storage") || other.starts_with("hugepages-") => Unit::Bytes,
        _ => Unit::Whole,
    }
}

/// An amount in the solver's unit for `resource`: `250m`, `1.5`, `14Gi`.
pub(crate) fn amount(resource: &str, value: impl Into<u128>) -> String {
    let value = value.into();
    match unit_of(resource) {
        Unit::Millicores if (1..1000).contains(&value) => format!("{value}m"),
        Unit::Millicores | Unit::Thousandths => decimal(value, if value < 1_000_000 { 3 } else { 0 }, 1000),
        Unit::Bytes => bytes(value),
        Unit::Whole => number(value),
    }
}

/// The same with its name: `6 CPUs`, `14Gi of memory`.
pub(crate) fn amount_of(resource: &str, value: u64) -> String {
    let amount = amount(resource, value);
    match resource {
        Amounts::CPU if value <= 1000 => format!("{amount} CPU"),
        Amounts::CPU => format!("{amount} CPUs"),
        _ if amount.ends_with('i') => format!("{amount} of {resource}"),
        _ => format!("{amount} {resource}"),
    }
}

/// A price that is given in millionths.
pub(crate) fn price(millionths: u64) -> String {
    decimal(millionths.into(), 6, 1_000_000)
}

/// A share in whole percent, which shows 0% and 100% only when they are exact.
pub(crate) fn percent(part: u128, whole: u128) -> String {
    match (part * 100).checked_div(whole) {
        None => "-".into(),
        Some(0) if part > 0 => "<1%".into(),
        Some(share) => format!("{share}%"),
    }
}

fn bytes(value: u128) -> String {
    const UNITS: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let power = (value.max(1).ilog2() as usize / 10).min(UNITS.len() - 1);
    let unit = 1 << (10 * power);
    let places = 2u32.saturating_sub((value / unit).max(1).ilog10());
    decimal(value, places, unit).replace(',', "") + UNITS[power]
}

/// `value / unit` to at most `places` decimals.
fn decimal(value: u128, places: u32, unit: u128) -> String {
    let fraction = value % unit * 10u128.pow(places) / unit;
    let text = format!("{}.{fraction:0width$}", number(value / unit), width = places as usize);
    text.trim_end_matches('0').trim_end_matches('.').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_as_in_a_manifest() {
        for (resource, value, text) in [
            ("cpu", 0, "0"),
            ("cpu", 250, "250m"),
            ("limits.cpu", 1500, "1.5"),
            ("cpu", 12_000_999, "12,000"),
            ("memory", (8 << 30) - 1, "7.99Gi"),
            ("memory", 1000 << 20, "1000Mi"),
            ("hugepages-2Mi", 0, "0"),
            ("ephemeral-storage", u64::MAX, "15.9Ei"),
            ("nvidia.com/gpu", 1_234_567, "1,234,567"),
            ("pods", 100, "100"),
        ] {
            assert_eq!(amount(resource, value), text);
        }
        assert_eq!([price(96_000), price(10_000_000)], ["0.096", "10"]);
        assert_eq!([percent(1, 1000), percent(999, 1000), percent(0, 0)], ["<1%", "99%", "-"]);
    }
}
