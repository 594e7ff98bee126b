//! Lines that kubectl, helm and shells print beside the data.

use crate::error::quoted;
use crate::kube::{Batch, Note};

pub(crate) const LOG_START: &str = "==== START logs for container";
pub(crate) const LOG_END: &str = "==== END logs for container";

const REMARKS: [&str; 15] = [
    "```",
    "// ",
    "Warning:",
    "WARNING:",
    "warning:",
    "No resources found",
    "Cluster info dumped",
    "Flag --",
    "Pulled: ",
    "coalesce.go:",
    "walk.go:",
    "Digest: ",
    "Using project ",
    "$ ",
    "PS ",
];
const FAILURES: [&str; 5] = [
    "Error from server",
    "error: ",
    "Error: ",
    "Unable to connect to the server",
    "The connection to the server",
];

/// Without the code that colours it.
fn plain(line: &[u8]) -> &[u8] {
    let end = line.starts_with(b"\x1b[").then(|| memchr::memchr(b'm', line)).flatten();
    end.map_or(line, |end| &line[end + 1..])
}

pub(crate) fn is_failure(line: &[u8]) -> bool {
    FAILURES.iter().any(|start| plain(line).starts_with(start.as_bytes()))
}

pub(crate) fn is_chatter(line: &[u8]) -> bool {
    let klog = line.get(..6).is_some_and(
        |head| matches!(head, [b'I' | b'W' | b'E', date @ .., b' '] if date.iter().all(u8::is_ascii_digit)),
    );
    klog || is_failure(line) || REMARKS.iter().any(|start| plain(line).starts_with(start.as_bytes()))
}

/// Chatter that tells of no failure.
pub(crate) fn is_remark(line: &[u8]) -> bool {
    is_chatter(line) && !is_failure(line)
}

/// Whether the line is not data. If it says that a command failed, the batch gets a warning.
pub(crate) fn skip(line: &[u8], batch: &mut Batch) -> bool {
    if is_failure(line) {
        let line = quoted(String::from_utf8_lossy(line).trim());
        let message = format!("the input holds an error message, so objects may be missing: {line}");
        batch.notes.push(Note::new("partial-dump", message));
    }
    is_chatter(line)
}
