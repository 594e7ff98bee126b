//! The benchmark formats, told apart by their first lines.

mod anti_affinity;
mod numeric;
pub(crate) mod text;

use std::fmt;

use crate::{Error, Instance};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// VPSolver's vector packing format.
    Vbp,
    /// BPPLIB's bin packing format, and its cutting stock format, which adds a count to each size.
    Bpplib,
    /// Virtual machines on one or two kinds of host.
    Vmp,
    /// The table of Alibaba's long-running applications.
    AntiAffinity,
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Vbp => ".vbp",
            Self::Bpplib => "BPPLIB",
            Self::Vmp => "VMP",
            Self::AntiAffinity => "Alibaba anti-affinity",
        })
    }
}

impl Format {
    /// The format of a file that starts with these bytes, if it is a benchmark. A few KiB are enough.
    pub fn detect(start: &[u8]) -> Option<Self> {
        Self::of_text(&stowage_ingest::decode_start(start))
    }

    /// As [`Format::detect`], for text that is decoded already.
    pub fn of_text(text: &str) -> Option<Self> {
        let is_number = |word: &str| text::integer(word).is_some();
        // How many numbers each of the first lines holds, if it holds nothing else.
        let widths: Vec<Option<usize>> = text::lines(text)
            .take(5)
            .map(|(_, line)| text::words(line).all(is_number).then(|| text::words(line).count()))
            .collect();
        let first = text::lines(text).next()?.1;
        let first_number = text::words(first).next().and_then(text::integer);
        match widths[..] {
            _ if anti_affinity::sheet(text).is_some() => Some(Self::AntiAffinity),
            [None, Some(1), Some(1), Some(1), Some(1)] | [None, Some(2), Some(2), Some(2), Some(1)] => {
                Some(Self::Vmp)
            }
            [None, ..] if first.trim_start().starts_with("VMP") && text::words(first).count() == 1 => {
                Some(Self::Vmp)
            }
            [Some(1), Some(1), _, _, ..] if first_number == Some(1) => Some(Self::Vbp),
            [Some(1), Some(1), ..] | [Some(1)] => Some(Self::Bpplib),
            [Some(_), ..] => Some(Self::Vbp),
            _ => None,
        }
    }
}

pub(crate) fn read(text: &str) -> Result<Instance, Error> {
    if text::lines(text).next().is_none() {
        return Err(Error::new("the file is empty"));
    }
    let format = Format::of_text(text)
        .ok_or_else(|| Error::new("this is not a .vbp, BPPLIB, VMP or Alibaba anti-affinity file"))?;
    // The two formats of bare numbers allow any line breaks, so the layout is only a first guess.
    let read = match format {
        Format::Vbp => numeric::vbp(text).or_else(|error| numeric::flowed_bpplib(text).ok_or(error)),
        Format::Bpplib => numeric::bpplib(text).or_else(|error| numeric::vbp(text).or(Err(error))),
        Format::Vmp => numeric::vmp(text),
        Format::AntiAffinity => anti_affinity::read(text),
    };
    read.map_err(|error| Error { cause: format!("{} (read as {format})", error.cause), ..error })
}
