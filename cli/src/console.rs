//! Messages on standard error. They are safe for a terminal, and a closed stream is not a failure.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::builder::styling::{AnsiColor, Style};
use stowage_solver::model::Warning;

use crate::text::{self, number};

const MOST_WARNINGS: usize = 10;
const MOST_DEBUG_LINES: usize = 5;

static VERBOSE: AtomicBool = AtomicBool::new(false);

pub(crate) fn set_verbose(verbose: bool) {
    VERBOSE.store(verbose, Ordering::Relaxed);
}

pub(crate) fn error(message: &str) {
    say(AnsiColor::Red.on_default().bold(), "error", message);
}

pub(crate) fn warning(message: &str) {
    say(AnsiColor::Yellow.on_default().bold(), "warning", message);
}

pub(crate) fn note(message: &str) {
    say(Style::new().bold(), "note", message);
}

pub(crate) fn warnings(warnings: &[Warning]) {
    let (shown, rest) = warnings.split_at(warnings.len().min(MOST_WARNINGS));
    for entry in shown {
        warning(&format!("{} [{}]", entry.message, entry.code));
    }
    if !rest.is_empty() {
        let codes = text::some_of(rest.iter().map(|entry| &entry.code), 20);
        warning(&format!("{} more, which a plan file lists in full: {codes}", rest.len()));
    }
}

/// Logs the first few of `items` under `--verbose`, and counts the rest.
pub(crate) fn debug<T>(topic: &str, items: impl IntoIterator<Item = T>, word: impl Fn(T) -> String) {
    if !VERBOSE.load(Ordering::Relaxed) {
        return;
    }
    let log = |line: String| say(Style::new().dimmed(), "debug", &format!("{topic}: {line}"));
    let mut items = items.into_iter();
    items.by_ref().take(MOST_DEBUG_LINES).map(word).for_each(log);
    match items.count() {
        0 => {}
        more => log(format!("{} more lines suppressed", number(more))),
    }
}

fn say(style: Style, level: &str, message: &str) {
    if let Some(host) = crate::host::current() {
        return host.hear(|heard| heard.messages.push((level.into(), text::printable(message).into_owned())));
    }
    let line = format!("{style}{level}:{style:#} {}\n", text::printable(message));
    let _ = anstream::stderr().write_all(line.as_bytes());
}
