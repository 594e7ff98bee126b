//! Turns stored bytes into UTF-8: compression, UTF-16 and byte order marks.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, ErrorKind, limits};

/// Enough to tell every format by.
pub(super) const HEAD_BYTES: u64 = 16 << 10;

/// A decoded input whose first bytes have been read.
pub(super) struct Input<'a> {
    pub(super) head: Vec<u8>,
    /// The stored size, where it is known.
    pub(super) expected_bytes: usize,
    rest: Box<dyn Read + 'a>,
}

impl<'a> Input<'a> {
    pub(super) fn open(file: &str, input: impl Read + 'a) -> Result<Self, Error> {
        let stored = Rc::new(Cell::new(0));
        let count = stored.clone();
        let mut rest: Box<dyn Read + 'a> = Box::new(Metered::new(input, move |bytes| {
            count.set(count.get() + bytes);
            Ok(())
        }));
        for _ in 0..=limits::WRAPPERS {
            let input = Self::start(file, rest)?;
            rest = match input.head[..] {
                [0x1f, 0x8b, ..] => limited(flate2::read::MultiGzDecoder::new(input.stream()), &stored),
                [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => limited(
                    zstd::Decoder::new(input.stream()).map_err(|error| Error::io(file, &error))?,
                    &stored,
                ),
                _ => return Self::start(file, Box::new(utf8(input.stream()))),
            };
        }
        Err(too_many_wrappers(file))
    }

    fn start(file: &str, mut rest: Box<dyn Read + 'a>) -> Result<Self, Error> {
        let mut head = Vec::new();
        (&mut rest).take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| Error::io(file, &error))?;
        Ok(Self { head, rest, expected_bytes: 0 })
    }

    pub(super) fn stream(self) -> impl Read + 'a {
        Cursor::new(self.head).chain(self.rest)
    }

    pub(super) fn into_bytes(self, file: &str) -> Result<Vec<u8>, Error> {
        let mut bytes = self.head;
        bytes.reserve_exact(self.expected_bytes.min(limits::TEXT_BYTES));
        let room = (limits::TEXT_BYTES + 1 - bytes.len()) as u64;
        self.rest.take(room).read_to_end(&mut bytes).map_err(|error| Error::io(file, &error))?;
        if bytes.len() > limits::TEXT_BYTES {
            let message = format!("only JSON may be larger than {} MiB", limits::TEXT_BYTES >> 20);
            return Err(Error::new(ErrorKind::Limit, file, message));
        }
        Ok(bytes)
    }

    pub(super) fn into_text(self, file: &str) -> Result<String, Error> {
        self.into_bytes(file).map(|bytes| text(&bytes))
    }
}

/// Follows a byte order mark, and passes on whatever has none.
fn utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// With `\n` after every line. Bytes of another encoding are harmless in a comment, a log or a title row.
pub(super) fn text(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(bytes).into_owned();
    // Files that were joined keep their byte order marks.
    for line_end in ["\r\n", "\r", "\n\u{feff}"] {
        if memchr::memmem::find(text.as_bytes(), line_end.as_bytes()).is_some() {
            text = text.replace(line_end, "\n");
        }
    }
    text
}

pub(super) fn too_many_wrappers(file: &str) -> Error {
    Error::new(ErrorKind::Limit, file, format!("archives are limited to {} layers", limits::WRAPPERS))
}

/// Stops a decompressor that has expanded its input beyond anything that real data does.
fn limited<'a>(expanded: impl Read + 'a, stored: &Rc<Cell<usize>>) -> Box<dyn Read + 'a> {
    let (stored, mut total) = (stored.clone(), 0);
    Box::new(Metered::new(expanded, move |bytes| {
        total += bytes;
        if total <= limits::EXPANSION_FLOOR.max(stored.get().saturating_mul(limits::EXPANSION_RATIO)) {
            return Ok(());
        }
        let (floor, ratio) = (limits::EXPANSION_FLOOR >> 20, limits::EXPANSION_RATIO);
        let message = format!("a compressed file may expand to {floor} MiB, or {ratio} times its size");
        Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
    }))
}

/// Tells a callback how much each read returned.
pub(super) struct Metered<R, F> {
    inner: R,
    tell: F,
}

impl<R: Read, F: FnMut(usize) -> io::Result<()>> Metered<R, F> {
    pub(super) fn new(inner: R, tell: F) -> Self {
        Self { inner, tell }
    }
}

impl<R: Read, F: FnMut(usize) -> io::Result<()>> Read for Metered<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.inner.read(buffer)?;
        (self.tell)(bytes).map(|()| bytes)
    }
}
