//! Numbers as spreadsheets format them: `$0.80`, `1,234.5`, `1.234,5 €`.

const CURRENCY_SIGNS: &str = "$€£¥₹₩₽₺₪";
const THOUSANDS_MARKS: [char; 7] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// How one column writes its numbers, as far as its cells show.
pub(crate) struct Notation {
    /// Some cell can only have a decimal point, or a decimal comma.
    points: bool,
    commas: bool,
}

impl Notation {
    pub(crate) fn of<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Self {
        let shows = |mark, other| {
            let mut numbers = cells.clone().map(|cell| split_currency(cell).1);
            numbers.any(|number| plain(number, mark).is_some() && plain(number, other).is_none())
        };
        Self { points: shows('.', ','), commas: shows(',', '.') }
    }

    /// The number with a decimal point and no other marks. What is no number comes back as it is.
    pub(crate) fn read(&self, cell: &str) -> Result<String, String> {
        let number = split_currency(cell).1;
        match (plain(number, '.'), plain(number, ',')) {
            (Some(by_point), Some(by_comma)) if by_point != by_comma => match (self.points, self.commas) {
                (true, false) => Ok(by_point),
                (false, false) if number.contains('.') => Ok(by_point),
                (false, true) if number.contains(',') => Ok(by_comma),
                _ => Err(format!(
                    "`{cell}` may be {by_point} or {by_comma}; write it without a thousands mark"
                )),
            },
            (by_point, by_comma) => Ok(by_point.or(by_comma).unwrap_or_else(|| cell.to_owned())),
        }
    }
}

/// The sign or code of the currency, which may be empty, and the rest.
pub(crate) fn split_currency(cell: &str) -> (&str, &str) {
    let is_currency = |letter: char| letter.is_ascii_uppercase() || CURRENCY_SIGNS.contains(letter);
    let (after, before) = (cell.trim_start_matches(is_currency), cell.trim_end_matches(is_currency));
    let (currency, number) = match after.len() < cell.len() {
        true => (&cell[..cell.len() - after.len()], after),
        false => (&cell[before.len()..], before),
    };
    // One or two letters are more likely a factor, as in `5K`.
    let is_one = currency.len() == 3 || currency.contains(|letter| CURRENCY_SIGNS.contains(letter));
    let has_factor = after.len() == cell.len() && currency.starts_with(['K', 'M']) && !currency.is_ascii();
    if is_one && !has_factor { (currency, number.trim()) } else { ("", cell) }
}

/// `None` unless the number is well formed with this decimal mark.
fn plain(number: &str, mark: char) -> Option<String> {
    let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
    let groups: Vec<&str> = whole.split(THOUSANDS_MARKS).collect();
    let is_grouped = match &groups[..] {
        [first, rest @ ..] if !rest.is_empty() => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && rest.iter().all(|group| group.len() == 3)
        }
        _ => true,
    };
    let whole = groups.concat();
    let has_digits_only = whole.bytes().chain(fraction.bytes()).all(|digit| digit.is_ascii_digit());
    (is_grouped && has_digits_only)
        .then(|| if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(column: &[&str]) -> Result<String, String> {
        Notation::of(column.iter().copied()).read(column[0])
    }

    #[test]
    fn a_cell_with_one_reading_gets_it() {
        for cell in [
            "1234.5",
            "1,234.5",
            "$1,234.5",
            "1.234,5 €",
            "1 234,5",
            "CHF 1'234.5",
            "US$ 1234.5",
            "1234,5 EUR",
        ] {
            assert_eq!(read(&[cell]).unwrap(), "1234.5", "{cell}");
        }
        for (cell, number) in
            [("0,096", "0.096"), ("1,234,567", "1234567"), ("1.536", "1.536"), ("1E-3", "1E-3")]
        {
            assert_eq!(read(&[cell]).unwrap(), number);
        }
        for cell in ["5K", "5K€", "-$1", "12,34,5"] {
            assert_eq!(read(&[cell]).unwrap(), cell);
        }
    }

    #[test]
    fn a_cell_with_two_readings_follows_its_column_or_is_refused() {
        assert_eq!(read(&["1,200", "$0.80"]).unwrap(), "1200");
        assert_eq!(read(&["1,200", "0,096"]).unwrap(), "1.200");
        for column in [&["1,200", "1"][..], &["1.200", "0,5"], &["1,200", "0.5", "0,5"]] {
            assert!(read(column).unwrap_err().contains("may be"), "{column:?}");
        }
    }
}
