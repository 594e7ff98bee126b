//! Exit statuses: 0 done, 1 bad input or a failure, 2 bad usage, 3 the answer is no.

use crate::console;

/// What every command returns.
pub(crate) type Answer = anyhow::Result<Verdict>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Done,
    No,
}

impl Verdict {
    pub(crate) fn no_if(refused: bool) -> Self {
        if refused { Self::No } else { Self::Done }
    }
}

/// Flags that parse but make no sense together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// An error that exits with status 2.
pub(crate) fn usage(message: impl Into<String>) -> anyhow::Error {
    Usage(message.into()).into()
}

pub(crate) fn code(answer: Answer) -> u8 {
    match answer {
        Ok(Verdict::Done) => 0,
        Ok(Verdict::No) => 3,
        Err(error) => {
            console::error(&chain(&error));
            if error.is::<Usage>() { 2 } else { 1 }
        }
    }
}

/// The error and its sources, without those that an outer message already quotes.
fn chain(error: &anyhow::Error) -> String {
    error.chain().skip(1).map(ToString::to_string).fold(error.to_string(), |said, source| {
        if said.contains(&source) { said } else { format!("{said}: {source}") }
    })
}
