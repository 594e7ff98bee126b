//! Why an instance could not be read or made, and the limits on its size.

/// A cause, with the line of the file where one applies.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", line.map_or(String::new(), |line| format!("line {line}: ")))]
pub struct Error {
    /// Counted from 1.
    pub line: Option<usize>,
    pub cause: String,
}

impl Error {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into() }
    }

    pub(crate) fn at(line: usize, cause: impl Into<String>) -> Self {
        Self { line: Some(line), cause: cause.into() }
    }
}

impl From<stowage_ingest::Error> for Error {
    fn from(error: stowage_ingest::Error) -> Self {
        let (line, cause) = error.into_parts();
        Self { line, cause }
    }
}

/// The most of something that an instance may hold.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) what: &'static str,
    pub(crate) most: usize,
}

impl Limit {
    pub(crate) const DIMENSIONS: Self = Self { what: "dimensions", most: 128 };
    pub(crate) const ITEMS: Self = Self { what: "items", most: 1_000_000 };
    /// Items times dimensions.
    pub(crate) const SIZES: Self = Self { what: "sizes", most: 5_000_000 };
    pub(crate) const NODES: Self = Self { what: "nodes", most: 200_000 };
    pub(crate) const PODS: Self = Self { what: "pods", most: 5_000_000 };
    pub(crate) const RULES: Self = Self { what: "rules", most: 2_000_000 };

    pub(crate) fn check(self, found: u64) -> Result<usize, Error> {
        let Self { what, most } = self;
        let within = usize::try_from(found).ok().filter(|&found| found <= most);
        within.ok_or_else(|| Error::new(format!("{found} {what} are more than the limit of {most}")))
    }

    pub(crate) fn check_at(self, line: usize, found: u64) -> Result<usize, Error> {
        self.check(found).map_err(|error| Error::at(line, error.cause))
    }
}
