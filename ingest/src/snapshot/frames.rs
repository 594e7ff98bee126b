//! A frame is a length and a CRC-32 (4 bytes each, little-endian), then the bytes that they describe.
//!
//! Small frames let a reader reuse its memory: first touching a page costs more than decoding it.

use std::io::{self, Read, Write};

use crate::error::Problem;
use crate::{Error, ErrorKind, limits};

/// A length may be corrupt, so memory beyond this is taken only as bytes arrive.
const TRUSTED_BYTES: usize = 16 << 20;

/// Returns how many bytes it wrote.
pub(super) fn write(output: &mut impl Write, value: impl bincode::Encode) -> io::Result<usize> {
    let body = bincode::encode_to_vec(value, bincode::config::standard()).map_err(io::Error::other)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    output.write_all([length, crc32fast::hash(&body)].map(u32::to_le_bytes).as_flattened())?;
    output.write_all(&body).map(|()| body.len() + 8)
}

pub(super) fn too_large(file: &str) -> Error {
    Error::new(ErrorKind::Limit, file, format!("a snapshot is limited to {} MiB", limits::TEXT_BYTES >> 20))
}

pub(super) struct Frame<'a> {
    file: &'a str,
    /// Where in the file it starts and ends.
    span: (usize, usize),
    checksum: u32,
    body: Vec<u8>,
}

impl Frame<'_> {
    /// Hands the value to `read`, once the checksum is found right.
    pub(super) fn open<'b, V: bincode::BorrowDecode<'b, ()>, T>(
        &'b self,
        read: impl FnOnce(V) -> Result<T, Problem>,
    ) -> Result<T, Error> {
        let config = bincode::config::standard().with_limit::<{ limits::TEXT_BYTES }>();
        let value = match crc32fast::hash(&self.body) == self.checksum {
            true => bincode::borrow_decode_from_slice(&self.body, config).map_err(|error| error.to_string()),
            false => Err("the checksum is wrong".into()),
        };
        let corrupt = |cause: String| {
            let (start, end) = self.span;
            Error::invalid(self.file, format!("the snapshot is corrupt in bytes {start} to {end}: {cause}"))
        };
        read(value.map_err(corrupt)?.0).map_err(|problem| match problem.kind {
            ErrorKind::UnknownFormat => problem.in_file(self.file),
            _ => corrupt(problem.message),
        })
    }
}

pub(super) struct Frames<'a, 'b> {
    file: &'a str,
    input: &'b mut dyn Read,
    /// How many bytes have been read.
    offset: usize,
}

impl<'a, 'b> Frames<'a, 'b> {
    pub(super) fn new(file: &'a str, input: &'b mut dyn Read) -> Self {
        Self { file, input, offset: 0 }
    }

    pub(super) fn take(&mut self, length: usize) -> Result<Vec<u8>, Error> {
        let bytes = self.take_up_to(length)?;
        if bytes.len() < length {
            return Err(Error::invalid(
                self.file,
                format!("the snapshot is cut off at byte {}", self.offset),
            ));
        }
        Ok(bytes)
    }

    pub(super) fn word(&mut self) -> Result<u32, Error> {
        self.take(4).map(|bytes| bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)))
    }

    pub(super) fn frame(&mut self) -> Result<Frame<'a>, Error> {
        let (start, length, checksum) = (self.offset, self.word()?, self.word()?);
        let body = self.take(length as usize)?;
        Ok(Frame { file: self.file, span: (start, self.offset), checksum, body })
    }

    pub(super) fn end(mut self) -> Result<(), Error> {
        let end = self.offset;
        match self.take_up_to(1)?[..] {
            [] => Ok(()),
            _ => Err(Error::invalid(self.file, format!("the snapshot ends at byte {end}, but more follows"))),
        }
    }

    fn take_up_to(&mut self, length: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(length.min(TRUSTED_BYTES));
        let wanted = length.min(limits::TEXT_BYTES + 1 - self.offset) as u64;
        let read = self.input.take(wanted).read_to_end(&mut bytes);
        self.offset += read.map_err(|error| Error::io(self.file, &error))?;
        if self.offset > limits::TEXT_BYTES { Err(too_large(self.file)) } else { Ok(bytes) }
    }
}
