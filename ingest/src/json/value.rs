//! Reads indexed JSON the way people write it: numbers for strings, `null` for lists.
//!
//! No accessor fails. The first thing wrong is noted in the document, the accessor returns an
//! empty answer, and the caller asks the document once it is done.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::tape::{self, Stop, Token};
use crate::ErrorKind;
use crate::error::{Problem, quoted};
use crate::quantity::{self, Millis};

/// How an object compares with the one that the same scan met before it.
#[derive(Clone, Copy)]
pub(crate) enum Likeness<'a> {
    /// It was not met by a scan.
    Unrelated,
    Different,
    /// Only the single values at these positions differ.
    Alike(&'a [u32]),
}

pub(crate) struct Document<'a> {
    pub(super) likeness: Likeness<'a>,
    pub(super) text: &'a [u8],
    pub(super) tokens: Cow<'a, [Token]>,
    /// The text again, if all of it is known to be UTF-8, which spares each string that check.
    checked: Option<&'a str>,
    problem: OnceCell<Problem>,
}

impl<'a> Document<'a> {
    pub(super) fn new(text: &'a [u8], tokens: impl Into<Cow<'a, [Token]>>) -> Self {
        Self {
            likeness: Likeness::Unrelated,
            text,
            tokens: tokens.into(),
            checked: None,
            problem: OnceCell::new(),
        }
    }

    /// Reads a text that holds one list or mapping.
    pub(crate) fn parse(text: &'a [u8]) -> Result<Self, Problem> {
        let mut tokens = Vec::with_capacity((text.len() / 8).min(1024));
        match tape::index(text, 0, &mut tokens) {
            Ok(end) if text[end..].trim_ascii().is_empty() => {
                Ok(Self { checked: str::from_utf8(text).ok(), ..Self::new(text, tokens) })
            }
            Ok(end) => Err(tape::expected(text, end, "nothing more")),
            Err(Stop::CutOff) => Err(Problem::invalid(text.len(), "the JSON is cut off")),
            Err(Stop::Wrong(problem)) => Err(problem),
        }
    }

    /// Reads the lists and mappings that follow each other in a text.
    pub(crate) fn each(text: &'a [u8], most_values: usize) -> impl Iterator<Item = Result<Self, Problem>> {
        let mut rest = text;
        std::iter::from_fn(move || {
            let start = text.len() - Some(rest.trim_ascii_start()).filter(|rest| !rest.is_empty())?.len();
            let mut tokens = Vec::new();
            let end = tape::index_up_to(most_values, text, start, &mut tokens);
            rest = end.as_ref().map_or(&[], |&end| &text[end..]);
            Some(end.map(|_| Self::new(text, tokens)).map_err(|stop| match stop {
                Stop::CutOff => Problem::invalid(text.len(), "the file is cut off"),
                Stop::Wrong(problem) => problem,
            }))
        })
    }

    pub(crate) fn root(&self) -> Value<'_> {
        Value { document: self, at: 0, present: true }
    }

    /// The first thing that was wrong.
    pub(crate) fn check(&self) -> Result<(), Problem> {
        self.problem.get().cloned().map_or(Ok(()), Err)
    }

    /// The way to a token, such as `Pod web: spec.containers[0].name: `.
    fn describe(&self, target: u32) -> String {
        let (mut object, mut path, mut value) = (String::new(), String::new(), self.root());
        loop {
            let name = value.peek("metadata").peek("name").lossy();
            let kind = value.peek("kind").lossy();
            if !name.is_empty() && (!kind.is_empty() || object.is_empty()) {
                object = format!("{kind} {}: ", quoted(&name)).trim_start().to_owned();
                path.clear();
            }
            let holds = |child: &Value| (child.at..child.token().next).contains(&target);
            if let Some((key, child)) = value.pairs().find(|(_, child)| holds(child)) {
                path = format!("{path}.{}", String::from_utf8_lossy(key.inner()));
                value = child;
            } else if let Some((at, child)) = value.elements().enumerate().find(|(_, child)| holds(child)) {
                path = format!("{path}[{at}]");
                value = child;
            } else if path.is_empty() {
                return object;
            } else {
                return format!("{object}{}: ", path.trim_start_matches('.'));
            }
        }
    }
}

/// A part of a document. An absent one remembers where it was looked for.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    document: &'a Document<'a>,
    at: u32,
    present: bool,
}

impl<'a> Value<'a> {
    #[inline]
    fn token(self) -> Token {
        self.document.tokens[self.at as usize]
    }

    /// The first byte; absent counts as `null`.
    #[inline]
    fn tag(self) -> u8 {
        if self.present { self.document.text[self.token().start as usize] } else { b'n' }
    }

    /// Of a whole document; its parts are unrelated to anything.
    pub(crate) fn likeness(self) -> Likeness<'a> {
        if self.at == 0 { self.document.likeness } else { Likeness::Unrelated }
    }

    /// Its position in the document, and those of all that it holds.
    pub(crate) fn positions(self) -> std::ops::Range<usize> {
        self.at as usize..self.token().next as usize
    }

    /// Where in the text it starts.
    pub(crate) fn offset(self) -> usize {
        self.token().start as usize
    }

    /// The JSON as written.
    #[inline]
    pub(crate) fn raw(self) -> &'a [u8] {
        let Token { start, end, .. } = self.token();
        if self.present { &self.document.text[start as usize..end as usize] } else { b"null" }
    }

    /// A string as written, without its quotes.
    #[inline]
    pub(super) fn inner(self) -> &'a [u8] {
        let Token { start, end, .. } = self.token();
        &self.document.text[start as usize + 1..end as usize - 1]
    }

    #[inline]
    fn inner_text(self) -> Option<&'a str> {
        let Token { start, end, .. } = self.token();
        match self.document.checked {
            Some(text) => text.get(start as usize + 1..end as usize - 1),
            None => str::from_utf8(self.inner()).ok(),
        }
    }

    /// Neither absent nor `null`.
    #[inline]
    pub(crate) fn is_set(self) -> bool {
        self.tag() != b'n'
    }

    #[inline]
    pub(crate) fn is_mapping(self) -> bool {
        self.tag() == b'{'
    }

    #[inline]
    pub(crate) fn is_list(self) -> bool {
        self.tag() == b'['
    }

    pub(crate) fn if_set(self) -> Option<Self> {
        self.is_set().then_some(self)
    }

    pub(crate) fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    pub(crate) fn fail(self, message: impl AsRef<str>) {
        self.fail_as(ErrorKind::Invalid, message.as_ref());
    }

    #[cold]
    pub(crate) fn fail_as(self, kind: ErrorKind, message: &str) {
        self.document.problem.get_or_init(|| Problem {
            kind,
            offset: self.offset(),
            message: format!("{}{message}", self.document.describe(self.at)),
        });
    }

    pub(crate) fn has_failed(self) -> bool {
        self.document.problem.get().is_some()
    }

    #[inline]
    fn expect(self, tag: u8, what: &str) {
        if self.tag() != tag && self.is_set() {
            self.wrong_type(what);
        }
    }

    #[cold]
    fn wrong_type(self, what: &str) {
        match self.tag() {
            b'{' => self.fail(format!("expected {what}, found a mapping")),
            b'[' => self.fail(format!("expected {what}, found a list")),
            // An empty string is what templates leave of an empty block.
            _ if self.raw() == b"\"\"" => {}
            _ => self.fail(format!("expected {what}, found a single value")),
        }
    }

    /// The elements, if it is a list.
    #[inline]
    pub(crate) fn elements(self) -> impl Iterator<Item = Self> + Clone {
        let (mut at, end) = (self.at + 1, if self.is_list() { self.token().next } else { 0 });
        std::iter::from_fn(move || {
            let element = (at < end).then_some(Self { at, ..self })?;
            at = element.token().next;
            Some(element)
        })
    }

    /// The keys and values, if it is a mapping.
    #[inline]
    pub(crate) fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let (mut at, end) = (self.at + 1, if self.is_mapping() { self.token().next } else { 0 });
        std::iter::from_fn(move || {
            let pair = (at < end).then_some((Self { at, ..self }, Self { at: at + 1, ..self }))?;
            at = pair.1.token().next;
            Some(pair)
        })
    }

    /// The elements of what must be a list, without nulls.
    pub(crate) fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.expect(b'[', "a list");
        self.elements().filter(|item| item.is_set())
    }

    /// The keys and values of what must be a mapping.
    pub(crate) fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.expect(b'{', "a mapping");
        self.pairs().map(|(key, value)| (key.str(), value))
    }

    /// A field of what must be a mapping.
    #[inline]
    pub(crate) fn get(self, key: &str) -> Self {
        self.expect(b'{', "a mapping");
        self.peek(key)
    }

    /// A field of what may be anything. Of a repeated key the last counts, as in Kubernetes.
    #[inline]
    pub(crate) fn peek(self, key: &str) -> Self {
        let mut found = Self { present: false, ..self };
        if !self.is_mapping() {
            return found;
        }
        let (text, tokens) = (self.document.text, &*self.document.tokens);
        let (mut at, last) = (self.at as usize + 1, self.token().next as usize);
        while at < last {
            let Token { start, end, .. } = tokens[at];
            if is_same(&text[start as usize + 1..end as usize - 1], key) {
                found = Self { at: at as u32 + 1, ..self };
            }
            at = tokens[at + 1].next as usize;
        }
        found
    }

    /// A field whose key has a `/`, which some writers escape.
    pub(crate) fn label(self, key: &str) -> Self {
        let found = self.entries().filter(|(name, _)| name == key).last();
        found.map_or(Self { present: false, ..self }, |(_, value)| value)
    }

    /// Follows keys joined by dots.
    pub(crate) fn path(self, keys: &str) -> Self {
        keys.split('.').fold(self, Self::get)
    }

    /// Any single value as text; empty if it is not set.
    pub(crate) fn str(self) -> Cow<'a, str> {
        let text = match self.tag() {
            b'n' => Some("".into()),
            b'{' | b'[' => {
                self.wrong_type("a single value");
                Some("".into())
            }
            b'"' if self.inner().contains(&b'\\') => serde_json::from_slice(self.raw()).ok().map(Cow::Owned),
            b'"' => self.inner_text().map(Cow::Borrowed),
            _ => str::from_utf8(self.raw()).ok().map(Cow::Borrowed),
        };
        text.unwrap_or_else(|| {
            self.fail("the text is not valid Unicode; save the file as UTF-8");
            "".into()
        })
    }

    /// A string's text, and nothing for anything else, without ever failing.
    pub(crate) fn lossy(self) -> Cow<'a, str> {
        match self.tag() {
            b'"' if self.inner().contains(&b'\\') => {
                Cow::Owned(serde_json::from_slice(self.raw()).unwrap_or_default())
            }
            b'"' => Cow::Borrowed(self.inner_text().unwrap_or_default()),
            _ => "".into(),
        }
    }

    /// Reads a single value with `parse`; `None` if it is not set or empty.
    pub(crate) fn parsed<T>(self, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let text = self.str();
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        parse(text).or_else(|| {
            self.fail(format!("{} is not {what}", quoted(text)));
            None
        })
    }

    pub(crate) fn int<T: TryFrom<i128>>(self) -> Option<T> {
        self.parsed("a whole number in the allowed range", |text| {
            // Tools that hold every number as a float write 3 as 3.0 and a million as 1e+06.
            let whole = || text.parse::<f64>().ok().filter(|n| n.fract() == 0.0).map(|n| n as i128);
            T::try_from(text.parse().ok().or_else(whole)?).ok()
        })
    }

    pub(crate) fn count(self) -> Option<u32> {
        self.int()
    }

    pub(crate) fn boolean(self) -> Option<bool> {
        self.parsed("true or false", |text| {
            let among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
            let yes = among(["true", "yes", "on", "y"]);
            (yes || among(["false", "no", "off", "n"])).then_some(yes)
        })
    }

    pub(crate) fn is_true(self) -> bool {
        self.boolean() == Some(true)
    }

    /// The meaning of one of some fixed words.
    pub(crate) fn one_of<T: Copy>(self, words: &[(&str, T)]) -> Option<T> {
        let text = self.str();
        let found = words.iter().find(|(word, _)| *word == text).map(|&(_, meaning)| meaning);
        if found.is_none() && !text.is_empty() {
            let words: Vec<_> = words.iter().map(|&(word, _)| word).collect();
            self.fail(format!("{} is not one of {}", quoted(&text), words.join(", ")));
        }
        found
    }

    pub(crate) fn millis(self) -> Option<Millis> {
        quantity::millis(&self.if_set()?.str()).map_err(|message| self.fail(message)).ok()
    }

    /// A quantity of bytes or units.
    pub(crate) fn quantity(self) -> Option<u64> {
        self.millis().map(|millis| quantity::amount("", millis))
    }

    /// Unix seconds. Times only inform, so one that cannot be read is unknown.
    pub(crate) fn time(self) -> Option<u32> {
        self.if_set()?.lossy().parse::<jiff::Timestamp>().ok()?.as_second().try_into().ok()
    }

    /// A copy to build other JSON from.
    pub(crate) fn to_json(self) -> serde_json::Value {
        serde_json::from_slice(self.raw()).unwrap_or_else(|error| {
            self.fail(error.to_string());
            serde_json::Value::Null
        })
    }

    /// Reads JSON that stands in for this value, and blames this value for what is wrong in it.
    pub(crate) fn with_json<T>(self, json: &[u8], read: impl FnOnce(Value) -> T) -> Option<T> {
        let read = Document::parse(json).and_then(|document| {
            let answer = read(document.root());
            document.check().map(|()| answer)
        });
        read.map_err(|problem| self.fail_as(problem.kind, &problem.message)).ok()
    }
}

/// Nearly all keys differ in length or in their first byte, which saves a call to compare them.
#[inline(always)]
pub(super) fn is_same(written: &[u8], key: &str) -> bool {
    written.len() == key.len() && written.first() == key.as_bytes().first() && written == key.as_bytes()
}
