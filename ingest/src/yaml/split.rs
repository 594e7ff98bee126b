//! Finds documents and list items by the look of their lines, without parsing.

use crate::build::CLUSTER_INFO_DUMP;
use crate::kube::Batch;
use crate::source::chatter::{self, LOG_END, LOG_START};

/// Whole lines of a file.
#[derive(Clone, Copy)]
pub(super) struct Excerpt<'a> {
    pub(super) text: &'a str,
    /// The first one's number, from zero.
    pub(super) line: usize,
}

/// A line's number and where it starts.
type Mark = (usize, usize);

impl<'a> Excerpt<'a> {
    fn lines(self) -> impl Iterator<Item = (Mark, &'a str)> {
        let ends = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1).chain([self.text.len()]);
        ends.enumerate().scan(0, move |start, (number, end)| {
            let start = std::mem::replace(start, end);
            Some(((number, start), &self.text[start..end]))
        })
    }

    fn between(self, (line, start): Mark, end: usize) -> Self {
        Self { text: &self.text[start..end], line: self.line + line }
    }
}

/// The documents of a file, without the logs and messages that kubectl mixes in.
pub(super) fn documents<'a>(text: &'a str, batch: &mut Batch) -> Vec<Excerpt<'a>> {
    let file = Excerpt { text, line: 0 };
    let (mut documents, mut start, mut in_log) = (Vec::new(), (0, 0), false);
    let (mut has_content, mut has_version) = (false, false);
    for ((number, at), line) in file.lines() {
        let next = (number + 1, at + line.len());
        let resume = if in_log {
            in_log = !line.contains(LOG_END);
            next
        } else if line.starts_with([' ', '#', '\r', '\n', '%']) {
            has_content |= line.starts_with(' ');
            continue;
        } else if line.starts_with(LOG_START) {
            batch.came_from(CLUSTER_INFO_DUMP);
            in_log = true;
            next
        } else if chatter::skip(line.as_bytes(), batch) {
            next
        } else if line.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
            // Outputs joined with `cat` or `>>` have no separator, and repeat this key instead.
            || (line.starts_with("apiVersion:") && has_version)
        {
            (number, at)
        } else {
            has_content = true;
            has_version |= line.starts_with("apiVersion:");
            continue;
        };
        if has_content {
            documents.push(file.between(start, at));
        }
        has_content = resume != next && line.trim_end() != "---";
        has_version = has_content && line.starts_with("apiVersion:");
        start = resume;
    }
    if has_content {
        documents.push(file.between(start, text.len()));
    }
    documents
}

/// A list without its items, and the items in runs of about `size` bytes.
pub(super) fn items(document: Excerpt<'_>, size: usize) -> Option<(String, Vec<Excerpt<'_>>)> {
    let is_blank = |line: &str| line.trim_start().chars().next().is_none_or(|first| first == '#');
    let mut lines = document.lines().skip_while(|(_, line)| line.trim_end() != "items:").skip(1);
    let (first, line) = lines.find(|(_, line)| !is_blank(line))?;
    let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
    let starts_item = |line: &str| {
        let dash = line.strip_prefix(indent).and_then(|rest| rest.strip_prefix('-'));
        dash.is_some_and(|rest| rest.starts_with([' ', '\r', '\n']))
    };
    if !starts_item(line) {
        return None;
    }
    let (mut pieces, mut start, mut end) = (Vec::new(), first, document.text.len());
    for (mark @ (_, at), line) in lines {
        if starts_item(line) {
            if at - start.1 >= size {
                pieces.push(document.between(std::mem::replace(&mut start, mark), at));
            }
        } else if !line.starts_with(' ') && !is_blank(line) {
            end = at;
            break;
        }
    }
    pieces.push(document.between(start, end));
    Some(([&document.text[..first.1], &document.text[end..]].concat(), pieces))
}
