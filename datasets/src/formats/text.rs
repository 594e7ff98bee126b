//! From text to lines and whole numbers.

use stowage_solver::model::Amounts;

use crate::Error;
use crate::error::Limit;

/// The lines that hold something other than a `#` comment, with their numbers.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let numbered = (1..).zip(text.lines());
    let uncommented = numbered.map(|(at, line)| (at, line.split_once('#').map_or(line, |parts| parts.0)));
    uncommented.filter(|(_, line)| words(line).next().is_some())
}

pub(crate) fn words(line: &str) -> impl Iterator<Item = &str> + Clone {
    line.split(|c: char| c.is_whitespace() || c == ',' || c == ';').filter(|word| !word.is_empty())
}

/// Spreadsheets write 40 as `40.0`.
pub(crate) fn integer(word: &str) -> Option<i64> {
    let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// A short, printable quotation of the user's text.
pub(crate) fn quoted(word: &str) -> String {
    format!("{:?}", word.chars().take(40).collect::<String>())
}

pub(crate) fn signed(line: usize, word: &str, what: &str) -> Result<i64, Error> {
    integer(word).ok_or_else(|| {
        Error::at(line, format!("{what} must be a whole number up to {}, not {}", Amounts::MAX, quoted(word)))
    })
}

pub(crate) fn unsigned(line: usize, word: &str, what: &str) -> Result<u64, Error> {
    let value = signed(line, word, what)?;
    u64::try_from(value).map_err(|_| Error::at(line, format!("{what} cannot be negative, but is {value}")))
}

/// A stream of numbers that remembers its line.
pub(crate) struct Numbers<'a> {
    words: Box<dyn Iterator<Item = (usize, &'a str)> + 'a>,
    pub(crate) line: usize,
}

impl<'a> Numbers<'a> {
    pub(crate) fn new(lines: impl Iterator<Item = (usize, &'a str)> + 'a) -> Self {
        let words = lines.flat_map(|(at, line)| words(line).map(move |word| (at, word)));
        Self { words: Box::new(words), line: 1 }
    }

    fn word(&mut self, what: &str) -> Result<&'a str, Error> {
        let cut_off = || Error::at(self.line, format!("the file is cut off: {what} is missing"));
        let (line, word) = self.words.next().ok_or_else(cut_off)?;
        self.line = line;
        Ok(word)
    }

    pub(crate) fn signed(&mut self, what: &str) -> Result<i64, Error> {
        let word = self.word(what)?;
        signed(self.line, word, what)
    }

    pub(crate) fn unsigned(&mut self, what: &str) -> Result<u64, Error> {
        let word = self.word(what)?;
        unsigned(self.line, word, what)
    }

    pub(crate) fn count(&mut self, limit: Limit) -> Result<usize, Error> {
        let found = self.unsigned(&format!("the number of {}", limit.what))?;
        limit.check_at(self.line, found)
    }

    pub(crate) fn finish(mut self, announced: usize) -> Result<(), Error> {
        match self.words.next() {
            None => Ok(()),
            Some((line, _)) => Err(Error::at(line, format!("more follows the {announced} items announced"))),
        }
    }
}
