//! Tells an input's format from its first bytes.

use super::{chatter, decode, helm};
use crate::{snapshot, table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Snapshot,
    Tar,
    Json,
    Yaml,
    Helm,
    Top,
    Description,
    Openb,
    /// With advice for the user.
    Unknown(&'static str),
}

pub(super) const EXPECTED: &str = "expected Kubernetes objects as JSON or YAML, a YuniKorn dump, kubelet, \
                                   `kubectl top` or `kubectl describe nodes` output, an openb CSV file or a snapshot";

impl Format {
    pub(super) fn of(head: &[u8]) -> Self {
        if head.starts_with(snapshot::MAGIC) {
            return Self::Snapshot;
        }
        if head.get(257..262) == Some(b"ustar") {
            return Self::Tar;
        }
        if [&b"PK\x03\x04"[..], b"BZh", b"\xfd7zXZ"].iter().any(|magic| head.starts_with(magic)) {
            return Self::Unknown("unpack it first; of archives, tar, gzip and zstd are read");
        }
        let text = decode::text(head);
        let is_data = |line: &&str| {
            !line.trim().is_empty() && !line.starts_with('#') && !chatter::is_chatter(line.as_bytes())
        };
        let lines = text.lines().filter(is_data);
        let Some(first) = lines.clone().next() else { return Self::Yaml };
        let mut marks =
            lines.clone().flat_map(str::chars).filter(|c| !c.is_whitespace()).skip_while(|&c| c == '[');
        let opens = first.trim_start().starts_with(['{', '[']);
        // YAML in flow style has bare keys, or is one of several documents.
        let is_flow =
            marks.next() == Some('{') && marks.next().is_some_and(|c| c.is_alphabetic() || c == '#');
        if opens && !is_flow && !lines.clone().any(|line| line.starts_with("apiVersion:")) {
            Self::Json
        } else if table::is_top(first) {
            Self::Top
        } else if table::is_description(lines.clone()) {
            Self::Description
        } else if helm::is_report(lines.clone()) {
            Self::Helm
        } else if table::openb_list(&text).is_some() {
            Self::Openb
        } else if first.starts_with("NAME ")
            || first.starts_with("NAMESPACE ")
            || first.starts_with("Name:  ")
        {
            Self::Unknown("this is kubectl's output for people; use `kubectl get ... -o json`")
        } else if head.iter().take(64).any(|&byte| byte == 0) {
            Self::Unknown("it is binary, or UTF-16 without a byte order mark")
        } else if opens || lines.take(20).any(looks_like_yaml) {
            Self::Yaml
        } else {
            Self::Unknown(EXPECTED)
        }
    }
}

/// Tells JSON from YAML.
pub(crate) fn is_json(text: &str) -> bool {
    Format::of(&text.as_bytes()[..text.len().min(decode::HEAD_BYTES as usize)]) == Format::Json
}

fn looks_like_yaml(line: &str) -> bool {
    line.starts_with("---") || line.contains(": ") || line.trim_end().ends_with(':')
}
