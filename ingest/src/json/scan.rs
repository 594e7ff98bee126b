//! Finds the objects in JSON text, which may begin or end in the middle of a list.

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::likeness::Comparer;
use super::tape::{self, Stop, Token};
use super::{Document, Likeness};
use crate::Error;
use crate::build::CLUSTER_INFO_DUMP;
use crate::error::Problem;
use crate::kube::{Batch, Context, ListType};
use crate::source::chatter::{self, LOG_END, LOG_START};

/// What comes next.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum State {
    #[default]
    Document,
    /// An item, or the end of an empty list. A bare array has no list type.
    FirstItem(Option<ListType>),
    Item(Option<ListType>),
    AfterItem(Option<ListType>),
    /// The fields that follow a list's items.
    Trailer,
    /// A container's log in `kubectl cluster-info dump`.
    Log,
}

impl State {
    /// The state in which the next object will most likely start.
    pub(super) fn before_next_object(&self) -> Self {
        match self {
            Self::FirstItem(list) | Self::Item(list) | Self::AfterItem(list) => Self::Item(list.clone()),
            _ => Self::Document,
        }
    }
}

/// Lines and bytes into a text, counted from zero.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub(crate) line: usize,
    column: usize,
}

impl Place {
    pub(crate) fn end_of(text: &[u8]) -> Self {
        Self { line: memchr_iter(b'\n', text).count(), column: Self::last_line(text) }
    }

    fn last_line(text: &[u8]) -> usize {
        text.len() - memrchr(b'\n', text).map_or(0, |at| at + 1)
    }

    pub(super) fn then(self, more: Self) -> Self {
        let column = if more.line == 0 { self.column + more.column } else { more.column };
        Self { line: self.line + more.line, column }
    }

    /// Words a problem in `text`, which starts here.
    pub(crate) fn error(self, file: &str, text: &[u8], problem: Problem) -> Error {
        let place = self.then(Self::end_of(&text[..problem.offset.min(text.len())]));
        problem.in_file(file).at(place.line + 1, place.column + 1)
    }
}

pub(super) struct Scan {
    pub(super) state: State,
    /// The bytes from here on belong to something that is not complete yet.
    pub(super) consumed: usize,
    /// The lines and bytes before `consumed`.
    pub(super) length: Place,
    /// Where the last object began.
    pub(super) last_object: Option<usize>,
    pub(super) batch: Batch,
}

/// Reads a whole text.
pub(crate) fn read_text(text: &[u8], context: &mut Context) -> Result<Batch, Problem> {
    scan(text, State::Document, true, context).map(|scan| scan.batch)
}

/// Reads a JSON array that holds some of a list's items.
pub(crate) fn read_items(text: &[u8], list: &ListType, context: &mut Context) -> Result<Batch, Problem> {
    let document = Document::parse(text)?;
    let mut batch = Batch::default();
    document.root().items().for_each(|item| context.read(item, Some(list), &mut batch));
    document.check().map(|()| batch)
}

/// Reads as much of `text` as is complete. If it is the `last` of its input, that must be all.
pub(super) fn scan(text: &[u8], state: State, last: bool, context: &mut Context) -> Result<Scan, Problem> {
    let scan =
        Scan { state, consumed: 0, length: Place::default(), last_object: None, batch: Batch::default() };
    let mut scanner = Scanner {
        text,
        last,
        context,
        tokens: Vec::new(),
        object: Vec::new(),
        object_length: Place::default(),
        measured: 0,
        comparer: Comparer::default(),
        scan,
    };
    loop {
        let at = scanner.skip_space(scanner.scan.consumed);
        scanner.scan.consumed = at;
        let step = if at == text.len() { Err(Stop::CutOff) } else { scanner.step(at) };
        match step {
            Ok(end) => scanner.scan.consumed = end,
            Err(Stop::Wrong(problem)) => return Err(problem),
            Err(Stop::CutOff) if !last || (at == text.len() && scanner.scan.state == State::Document) => {
                scanner.measure(at);
                return Ok(scanner.scan);
            }
            Err(Stop::CutOff) => {
                let inside = if scanner.scan.state == State::Log { "a log" } else { "the JSON" };
                return Err(Problem::invalid(
                    text.len(),
                    format!("the file is cut off: it ends inside {inside}"),
                ));
            }
        }
    }
}

struct Scanner<'a> {
    text: &'a [u8],
    last: bool,
    context: &'a mut Context,
    tokens: Vec<Token>,
    /// The tokens of the last object, if it was complete.
    object: Vec<Token>,
    object_length: Place,
    /// How far `scan.length` has been brought.
    measured: usize,
    comparer: Comparer,
    scan: Scan,
}

impl Scanner<'_> {
    /// Reads what starts at `at`, and returns where it ends.
    fn step(&mut self, at: usize) -> Result<usize, Stop> {
        let (state, end) = match (&self.scan.state, self.text[at]) {
            (State::Document, b'[') => (State::FirstItem(None), at + 1),
            (State::Document, b'{') => match self.object(at, None) {
                Err(Stop::CutOff) => self.list_header(at)?,
                end => (State::Document, end?),
            },
            (State::Document, _) => self.line(at)?,
            (State::FirstItem(list) | State::AfterItem(list), b']') => {
                (if list.is_some() { State::Trailer } else { State::Document }, at + 1)
            }
            (State::FirstItem(list) | State::Item(list), _) => {
                let list = list.clone();
                let end = self.object(at, Some(list.as_ref().unwrap_or(&ListType::UNKNOWN)))?;
                (State::AfterItem(list), end)
            }
            (State::AfterItem(list), b',') => (State::Item(list.clone()), at + 1),
            (State::AfterItem(_), _) => return Err(self.expected(at, "`,` or `]`")),
            (State::Trailer, b'}') => (State::Document, at + 1),
            (State::Trailer, b',') => {
                let (key, value) = self.key(at + 1)?;
                let end = tape::index(self.text, value, &mut self.tokens)?;
                if self.text[key].eq(b"\"metadata\"") {
                    let metadata = Document::new(self.text, &self.tokens);
                    self.context.read_list_metadata(metadata.root(), &mut self.scan.batch);
                }
                (State::Trailer, end)
            }
            (State::Trailer, _) => return Err(self.expected(at, "`,` or `}`")),
            (State::Log, _) => match memmem::find(&self.text[at..], LOG_END.as_bytes()) {
                Some(marker) => (State::Document, self.line_end(at + marker)?),
                // The marker may lie across the end of this piece.
                None if self.text.len() - at > LOG_END.len() => (State::Log, self.text.len() - LOG_END.len()),
                None => return Err(Stop::CutOff),
            },
        };
        self.scan.state = state;
        Ok(end)
    }

    fn object(&mut self, at: usize, list: Option<&ListType>) -> Result<usize, Stop> {
        self.measure(at);
        let (end, likeness) = match self.comparer.follow(self.text, at, &mut self.object) {
            Some(end) => (end, Likeness::Alike(&self.comparer.changed)),
            None => {
                let end =
                    tape::index(self.text, at, &mut self.object).inspect_err(|_| self.object.clear())?;
                (end, Likeness::Different)
            }
        };
        // Like objects have as many lines, which saves reading every byte again.
        self.object_length = match likeness {
            Likeness::Alike(_) => {
                Place { column: Place::last_line(&self.text[at..end]), ..self.object_length }
            }
            _ => Place::end_of(&self.text[at..end]),
        };
        (self.scan.length, self.measured) = (self.scan.length.then(self.object_length), end);
        self.scan.last_object = Some(at);
        let mut document = Document::new(self.text, &self.object);
        document.likeness = likeness;
        self.context.next_object();
        self.context.read(document.root(), list, &mut self.scan.batch);
        document.check().map(|()| end).map_err(Stop::Wrong)
    }

    /// Reads an object that is too long for this piece up to its items, if it has any.
    fn list_header(&mut self, brace: usize) -> Result<(State, usize), Stop> {
        let mut at = brace;
        loop {
            let (key, value) = self.key(at + 1)?;
            if self.text[key].eq(b"\"items\"") && self.text.get(value) == Some(&b'[') {
                let header = [&self.text[brace..value], b"[]}"].concat();
                let header = Document::parse(&header).map_err(Stop::Wrong)?;
                self.context.read_list_metadata(header.root().peek("metadata"), &mut self.scan.batch);
                return Ok((State::FirstItem(Some(ListType::of(header.root()))), value + 1));
            }
            let end = tape::index(self.text, value, &mut self.tokens)?;
            at = self.skip_space(end);
        }
    }

    /// Where the next key is, and where its value starts.
    fn key(&mut self, at: usize) -> Result<(std::ops::Range<usize>, usize), Stop> {
        let start = self.skip_space(at);
        if self.text.get(start).is_some_and(|&byte| byte != b'"') {
            return Err(self.expected(start, "a key in double quotes"));
        }
        let end = tape::index(self.text, start, &mut self.tokens)?;
        let colon = self.skip_space(end);
        match self.text.get(colon) {
            Some(b':') => Ok((start..end, self.skip_space(colon + 1))),
            Some(_) => Err(self.expected(colon, "`:`")),
            None => Err(Stop::CutOff),
        }
    }

    /// Reads text between documents.
    fn line(&mut self, at: usize) -> Result<(State, usize), Stop> {
        let byte_order_mark = "\u{feff}".as_bytes();
        if self.text[at..].starts_with(byte_order_mark) {
            return Ok((State::Document, at + byte_order_mark.len()));
        }
        let end = self.line_end(at)?;
        let line = self.text[at..end].trim_ascii();
        if line.starts_with(LOG_START.as_bytes()) {
            self.scan.batch.came_from(CLUSTER_INFO_DUMP);
            Ok((State::Log, end))
        } else if line == b"---" || line.starts_with(b"#") || chatter::skip(line, &mut self.scan.batch) {
            Ok((State::Document, end))
        } else {
            Err(self.expected(at, "an object or a list"))
        }
    }

    fn measure(&mut self, end: usize) {
        let start = std::mem::replace(&mut self.measured, end);
        self.scan.length = self.scan.length.then(Place::end_of(&self.text[start..end]));
    }

    fn line_end(&self, at: usize) -> Result<usize, Stop> {
        let end = memchr(b'\n', &self.text[at..]).map(|length| at + length);
        end.or(self.last.then_some(self.text.len())).ok_or(Stop::CutOff)
    }

    fn skip_space(&self, at: usize) -> usize {
        self.text.len() - self.text.get(at..).unwrap_or_default().trim_ascii_start().len()
    }

    fn expected(&self, at: usize, what: &str) -> Stop {
        Stop::Wrong(tape::expected(self.text, at, what))
    }
}
