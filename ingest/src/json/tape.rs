//! Checks one JSON value and lists where its parts are.

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

use crate::error::Problem;
use crate::{ErrorKind, limits};

pub(super) const LANES: usize = 32;
const NO_PARENT: u32 = u32::MAX;

/// A key or a value. Its first byte tells its type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) start: u32,
    pub(super) end: u32,
    /// The token after this one and all that it holds. While it is still open, its parent.
    pub(super) next: u32,
}

#[derive(Debug)]
pub(super) enum Stop {
    /// The text ends inside the value.
    CutOff,
    Wrong(Problem),
}

/// Replaces `tokens` with those of the value at `start`, and returns where it ends.
pub(super) fn index(text: &[u8], start: usize, tokens: &mut Vec<Token>) -> Result<usize, Stop> {
    index_up_to(limits::OBJECT_VALUES, text, start, tokens)
}

pub(super) fn index_up_to(
    most: usize,
    text: &[u8],
    start: usize,
    tokens: &mut Vec<Token>,
) -> Result<usize, Stop> {
    tokens.clear();
    if text.len() >= NO_PARENT as usize {
        return Err(past_limit(start, "a text is limited to 4 GiB".into()));
    }
    dispatch!(Level::new(), simd => Indexer { simd, text }.value(start, tokens, most))
}

#[derive(Clone, Copy)]
pub(super) struct Indexer<'a, S> {
    pub(super) simd: S,
    pub(super) text: &'a [u8],
}

impl<S: Simd> Indexer<'_, S> {
    #[inline(always)]
    fn value(self, start: usize, tokens: &mut Vec<Token>, most: usize) -> Result<usize, Stop> {
        let token =
            |start: usize, end: usize, next: u32| Token { start: start as u32, end: end as u32, next };
        let (mut open, mut depth, mut in_mapping) = (NO_PARENT, 0, false);
        let (mut at, mut byte) = self.skip_space(start)?;
        loop {
            if in_mapping {
                if byte != b'"' {
                    return Err(self.expected(at, "a key in double quotes"));
                }
                let end = self.string_end(at)?;
                tokens.push(token(at, end, tokens.len() as u32 + 1));
                (at, byte) = self.after_colon(end)?;
            }
            if byte == b'{' || byte == b'[' {
                if depth == limits::NESTING {
                    return Err(past_limit(at, format!("nesting is limited to {} levels", limits::NESTING)));
                }
                tokens.push(token(at, at, open));
                (open, depth, in_mapping) = (tokens.len() as u32 - 1, depth + 1, byte == b'{');
                (at, byte) = self.skip_space(at + 1)?;
                if byte != closer(in_mapping) {
                    continue;
                }
            } else {
                let end = if byte == b'"' { self.string_end(at)? } else { self.literal_end(at)? };
                tokens.push(token(at, end, tokens.len() as u32 + 1));
                if depth == 0 {
                    return Ok(end);
                }
                (at, byte) = self.skip_space(end)?;
            }
            while byte != b',' {
                if byte != closer(in_mapping) {
                    return Err(self.expected(at, if in_mapping { "`,` or `}`" } else { "`,` or `]`" }));
                }
                let next = tokens.len() as u32;
                let closed = &mut tokens[open as usize];
                closed.end = at as u32 + 1;
                open = std::mem::replace(&mut closed.next, next);
                depth -= 1;
                if depth == 0 {
                    return Ok(at + 1);
                }
                in_mapping = self.text[tokens[open as usize].start as usize] == b'{';
                (at, byte) = self.skip_space(at + 1)?;
            }
            if tokens.len() > most {
                let message = format!("one object is limited to {most} keys and values");
                return Err(past_limit(start, message));
            }
            (at, byte) = self.skip_space(at + 1)?;
        }
    }

    #[inline(always)]
    fn lanes(self, at: usize) -> Option<u8x32<S>> {
        self.text.get(at..at + LANES).map(|bytes| self.load(bytes))
    }

    #[inline(always)]
    pub(super) fn load(self, bytes: &[u8]) -> u8x32<S> {
        u8x32::from_slice(self.simd, bytes)
    }

    /// The next byte that is not white space, and where it is.
    #[inline(always)]
    pub(super) fn skip_space(self, mut at: usize) -> Result<(usize, u8), Stop> {
        loop {
            let Some(&byte) = self.text.get(at) else { return Err(Stop::CutOff) };
            if byte > b' ' || !matches!(byte, b'\n' | b' ' | b'\r' | b'\t') {
                return Ok((at, byte));
            }
            at += 1;
            if let Some(lanes) = self.lanes(at) {
                at += lanes.simd_eq(b' ').to_bitmask().trailing_ones() as usize;
            }
        }
    }

    #[inline(always)]
    fn after_colon(self, key_end: usize) -> Result<(usize, u8), Stop> {
        if let Some(&[b':', b' ', byte @ b'!'..=u8::MAX]) = self.text.get(key_end..key_end + 3) {
            return Ok((key_end + 2, byte));
        }
        match self.skip_space(key_end)? {
            (at, b':') => self.skip_space(at + 1),
            (at, _) => Err(self.expected(at, "`:`")),
        }
    }

    #[inline(always)]
    pub(super) fn string_end(self, quote: usize) -> Result<usize, Stop> {
        let mut at = quote + 1;
        loop {
            if let Some(lanes) = self.lanes(at) {
                let special = (lanes.simd_eq(b'"') | lanes.simd_eq(b'\\') | lanes.simd_le(0x1f)).to_bitmask();
                if special == 0 {
                    at += LANES;
                    continue;
                }
                at += special.trailing_zeros() as usize;
            }
            match self.text.get(at) {
                Some(b'"') => return Ok(at + 1),
                Some(b'\\') => match self.text.get(at + 1) {
                    Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' | b'u') => at += 2,
                    Some(_) => return Err(self.expected(at + 1, "an escape after `\\`")),
                    None => return Err(Stop::CutOff),
                },
                Some(..0x20) => return Err(self.expected(at, "the closing `\"` of a string")),
                Some(_) => at += 1,
                None => return Err(Stop::CutOff),
            }
        }
    }

    /// The end of a number, `true`, `false` or `null`.
    #[inline(always)]
    pub(super) fn literal_end(self, start: usize) -> Result<usize, Stop> {
        let rest = &self.text[start..];
        let in_literal = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let Some(length) = rest.iter().position(|byte| !in_literal(byte)) else { return Err(Stop::CutOff) };
        let word = &rest[..length];
        let sound = match word {
            b"true" | b"false" | b"null" => true,
            [b'0'..=b'9' | b'-', ..] => word.iter().all(u8::is_ascii_digit) || is_float(word),
            _ => false,
        };
        if sound { Ok(start + length) } else { Err(self.expected(start, "a value")) }
    }

    #[cold]
    fn expected(self, at: usize, what: &str) -> Stop {
        Stop::Wrong(expected(self.text, at, what))
    }
}

fn is_float(word: &[u8]) -> bool {
    str::from_utf8(word).is_ok_and(|word| word.parse::<f64>().is_ok())
}

fn closer(in_mapping: bool) -> u8 {
    if in_mapping { b'}' } else { b']' }
}

pub(super) fn expected(text: &[u8], at: usize, what: &str) -> Problem {
    let found = match text.get(at) {
        Some(b'\n' | b'\r') | None => "the end of the line".to_owned(),
        Some(byte) if byte.is_ascii_graphic() => format!("`{}`", *byte as char),
        Some(byte) => format!("byte {byte:#04x}"),
    };
    Problem::invalid(at, format!("invalid JSON: expected {what}, found {found}"))
}

#[cold]
fn past_limit(offset: usize, message: String) -> Stop {
    Stop::Wrong(Problem { kind: ErrorKind::Limit, offset, message })
}
