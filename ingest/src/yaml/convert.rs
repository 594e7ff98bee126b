//! Rewrites YAML as JSON, line for line, so that a fault in the JSON has its line in the YAML.
//!
//! Every scalar but null becomes a string. YAML's guesses at types would turn a label `no` into
//! false and `1.10` into 1.1, and the JSON reader takes a string wherever it takes a number.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::json::Document;
use crate::{Error, ErrorKind, limits};

/// Converts YAML that starts on line `first_line` of its file, counted from zero.
///
/// Documents follow each other. Those that are neither a mapping nor a list are left out.
pub(crate) fn to_json(file: &str, yaml: &str, first_line: usize) -> Result<Vec<u8>, Error> {
    let alias_budget = limits::ALIAS_FLOOR.max(yaml.len() * limits::ALIAS_RATIO).min(limits::TEXT_BYTES);
    let mut writer = Writer { alias_budget, line: 1, ..Writer::default() };
    for event in Parser::new_from_str(yaml) {
        let (event, span) = event.map_err(|error| {
            let (line, column) = (first_line + error.marker().line(), error.marker().col() + 1);
            Error::invalid(file, format!("invalid YAML: {}", error.info())).at(line, column)
        })?;
        let (line, column) = (span.start.line(), span.start.col() + 1);
        let written = writer.write(event, line);
        written.map_err(|(kind, message)| Error::new(kind, file, message).at(first_line + line, column))?;
    }
    Ok(writer.json)
}

type Refusal = (ErrorKind, String);

/// A mapping or list that has not ended yet.
struct Open {
    start: usize,
    anchor: usize,
    mapping: bool,
    /// Keys and values so far.
    written: usize,
    merges: bool,
}

#[derive(Default)]
struct Writer {
    json: Vec<u8>,
    line: usize,
    open: Vec<Open>,
    /// Without line breaks, so that a copy does not shift the lines after it.
    anchors: FxHashMap<usize, Vec<u8>>,
    alias_budget: usize,
}

impl Writer {
    fn write(&mut self, event: Event, line: usize) -> Result<(), Refusal> {
        match event {
            Event::Scalar { .. } | Event::Alias { .. } if self.open.is_empty() => {}
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_key = self.begin(line);
                let (start, plain) = (self.json.len(), matches!(style, ScalarStyle::Plain { .. }));
                if plain && !is_key && matches!(&*value, "" | "~" | "null" | "Null" | "NULL") {
                    self.json.extend_from_slice(b"null");
                } else {
                    let written = serde_json::to_writer(&mut self.json, &*value);
                    written.map_err(|error| invalid(&error.to_string()))?;
                }
                if let Some(open) = self.open.last_mut() {
                    open.merges |= is_key && plain && value == "<<";
                }
                self.remember(anchor_id, start..self.json.len())?;
            }
            Event::Alias { anchor_id, .. } => {
                let is_key = self.begin(line);
                let copy = self.anchors.get(&anchor_id);
                let copy = copy.ok_or_else(|| invalid("an alias refers to a node that holds it"))?;
                if is_key && !copy.starts_with(b"\"") {
                    return Err(invalid(COMPLEX_KEY));
                }
                spend(&mut self.alias_budget, copy.len())?;
                self.json.extend_from_slice(copy);
            }
            Event::MappingStart { anchor_id, .. } => self.start(true, anchor_id, line)?,
            Event::SequenceStart { anchor_id, .. } => self.start(false, anchor_id, line)?,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                self.json.push(if open.mapping { b'}' } else { b']' });
                if open.merges {
                    self.merge(open.start)?;
                }
                self.remember(open.anchor, open.start..self.json.len())?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Writes what precedes a node, and says whether the node is a key.
    fn begin(&mut self, line: usize) -> bool {
        let mut is_key = false;
        if let Some(open) = self.open.last_mut() {
            is_key = open.mapping && open.written % 2 == 0;
            if open.written > 0 {
                self.json.push(if open.mapping && !is_key { b':' } else { b',' });
            }
            open.written += 1;
        }
        self.json.resize(self.json.len() + line.saturating_sub(self.line), b'\n');
        self.line = self.line.max(line);
        is_key
    }

    fn start(&mut self, mapping: bool, anchor: usize, line: usize) -> Result<(), Refusal> {
        if self.begin(line) {
            return Err(invalid(COMPLEX_KEY));
        }
        if self.open.len() == limits::NESTING {
            return Err((ErrorKind::Limit, format!("nesting is limited to {} levels", limits::NESTING)));
        }
        self.open.push(Open { start: self.json.len(), anchor, mapping, written: 0, merges: false });
        self.json.push(if mapping { b'{' } else { b'[' });
        Ok(())
    }

    fn remember(&mut self, anchor: usize, node: Range<usize>) -> Result<(), Refusal> {
        if anchor != 0 {
            spend(&mut self.alias_budget, node.len())?;
            self.anchors.insert(anchor, without_line_breaks(&self.json[node]).collect());
        }
        Ok(())
    }

    /// Replaces the `<<` entries of the mapping just written with the keys that it lacks.
    fn merge(&mut self, start: usize) -> Result<(), Refusal> {
        let written = self.json.split_off(start);
        spend(&mut self.alias_budget, written.len())?;
        let document = Document::parse(&written).map_err(|problem| (problem.kind, problem.message))?;
        let (merged, own): (Vec<_>, Vec<_>) =
            document.root().pairs().partition(|(key, _)| key.raw() == b"\"<<\"");
        let mut keys: FxHashSet<_> = own.iter().map(|(key, _)| key.raw()).collect();
        let sources = merged.iter().flat_map(|&(_, source)| source.elements().chain([source]));
        let inherited = sources.flat_map(|source| source.pairs()).filter(|(key, _)| keys.insert(key.raw()));
        let entries: Vec<_> = own
            .iter()
            .copied()
            .chain(inherited)
            .map(|(key, value)| [key.raw(), b":", value.raw()].concat())
            .collect();
        let mapping = [b"{", &entries.join(&b',')[..], b"}"].concat();
        self.json.extend(without_line_breaks(&mapping));
        self.json.extend(written.iter().filter(|&&byte| byte == b'\n'));
        Ok(())
    }
}

const COMPLEX_KEY: &str =
    "a key must be a single value; if this is a Helm template, render it with `helm template`";

fn without_line_breaks(json: &[u8]) -> impl Iterator<Item = u8> {
    json.iter().copied().filter(|&byte| byte != b'\n')
}

fn invalid(cause: &str) -> Refusal {
    (ErrorKind::Invalid, format!("invalid YAML: {cause}"))
}

fn spend(budget: &mut usize, bytes: usize) -> Result<(), Refusal> {
    *budget = budget.checked_sub(bytes).ok_or_else(|| {
        let (floor, ratio) = (limits::ALIAS_FLOOR >> 20, limits::ALIAS_RATIO);
        (
            ErrorKind::Limit,
            format!("aliases are limited to {floor} MiB, or {ratio} times the size of the text"),
        )
    })?;
    Ok(())
}
