//! Names and labels come from other people's files, and must stay text wherever they are shown.

use std::borrow::Cow;
use std::io::{self, Write};

use stowage_ingest::FORMULA_STARTS;

/// `text` on one line, with whatever a terminal would act on spelled out.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let acts = |letter: char| {
        letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    let mut safe = String::new();
    for letter in text.chars() {
        if acts(letter) { safe.extend(letter.escape_default()) } else { safe.push(letter) }
    }
    safe.into()
}

/// Writes one CSV record. A cell that would be a formula gets a leading apostrophe.
pub(crate) fn csv_row<S: AsRef<str>>(
    out: &mut dyn Write,
    cells: impl IntoIterator<Item = S>,
) -> io::Result<()> {
    let mut line = String::new();
    for (at, cell) in cells.into_iter().enumerate() {
        let cell = cell.as_ref();
        let is_formula =
            cell.trim_start_matches(' ').starts_with(FORMULA_STARTS) && cell.parse::<f64>().is_err();
        let (mark, cell) = (if is_formula { "'" } else { "" }, printable(cell));
        let comma = if at == 0 { "" } else { "," };
        if cell.contains([',', ';', '"']) || cell.starts_with('#') {
            line.extend([comma, "\"", mark, &cell.replace('"', "\"\""), "\""]);
        } else {
            line.extend([comma, mark, &cell]);
        }
    }
    line.push('\n');
    out.write_all(line.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_direction_marks_are_spelled_out() {
        assert_eq!(printable("a\u{1b}[2J\n\u{9b}\u{202e}é"), "a\\u{1b}[2J\\n\\u{9b}\\u{202e}é");
    }

    #[test]
    fn cells_are_quoted_and_formulas_disarmed() {
        let mut out = Vec::new();
        csv_row(&mut out, ["=1+1", "-2.5", "a,\"b\"", "x;@y", ""]).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "'=1+1,-2.5,\"a,\"\"b\"\"\",\"x;@y\",\n");
    }
}
