//! Why an input was refused.

use std::{fmt, io};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The input could not be opened or read.
    Io,
    /// The input is in none of the formats that describe a cluster.
    UnknownFormat,
    /// The input is empty, cut off or wrong.
    Invalid,
    /// The input is past a stated limit.
    Limit,
}

/// The file, the place and the cause.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    file: String,
    /// Counted from 1; zero if unknown.
    line: usize,
    column: usize,
    message: String,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The line, where it is known, and the cause.
    pub fn into_parts(self) -> (Option<usize>, String) {
        ((self.line > 0).then_some(self.line), self.message)
    }

    pub(crate) fn new(kind: ErrorKind, file: &str, message: impl Into<String>) -> Self {
        Self { kind, file: file.to_owned(), line: 0, column: 0, message: message.into() }
    }

    pub(crate) fn invalid(file: &str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, file, message)
    }

    pub(crate) fn io(file: &str, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Self::new(ErrorKind::Limit, file, error.to_string()),
            io::ErrorKind::UnexpectedEof => Self::invalid(file, format!("the file is cut off ({error})")),
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => {
                Self::invalid(file, format!("the file is corrupt ({error})"))
            }
            _ => Self::new(ErrorKind::Io, file, error.to_string()),
        }
    }

    pub(crate) fn in_file(self, file: &str) -> Self {
        Self { file: file.to_owned(), ..self }
    }

    pub(crate) fn at(self, line: usize, column: usize) -> Self {
        Self { line, column, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = if self.file.is_empty() { String::new() } else { format!("{}: ", self.file) };
        let place = match (self.line, self.column) {
            (0, _) => file,
            (line, 0) => format!("{file}line {line}: "),
            (line, column) => format!("{file}line {line}, column {column}: "),
        };
        // Names and values come from the input, and must not steer a terminal.
        place.chars().chain(self.message.chars()).try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => write!(f, "{c}"),
        })
    }
}

impl std::error::Error for Error {}

/// A fault at a byte of some text, before the file and the line are known.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) kind: ErrorKind,
    pub(crate) offset: usize,
    pub(crate) message: String,
}

impl Problem {
    pub(crate) fn invalid(offset: usize, message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Invalid, offset, message: message.into() }
    }

    /// For text that the user never saw, where a place would mislead.
    pub(crate) fn in_file(self, file: &str) -> Error {
        Error::new(self.kind, file, self.message)
    }
}

/// A value from the input, cut to a length that suits a message.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}
