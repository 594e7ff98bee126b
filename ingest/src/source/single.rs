//! Files other than cluster data, such as plans and benchmarks, as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::chatter;
use super::decode::{Input, text};
use super::format::Format;
use super::members::is_hidden;
use crate::Error;

/// An input's text, after undoing gzip, zstd, a tar archive of one file, UTF-16 and a byte order
/// mark. Warnings above the data become empty lines. `name` is for messages.
pub fn decode_text(name: &str, input: impl Read) -> Result<String, Error> {
    let mut bytes = Input::open(name, input)?.into_bytes(name)?;
    if Format::of(bytes.get(..512).unwrap_or_default()) == Format::Tar {
        bytes = only_member(name, &bytes)?;
    }
    let text = super::without_zeros(name, without_remarks(text(&bytes)))?;
    if text.trim().is_empty() { Err(Error::invalid(name, "the file is empty")) } else { Ok(text) }
}

/// As [`decode_text`], for a file.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let name = path.display().to_string();
    decode_text(&name, File::open(path).map_err(|error| Error::io(&name, &error))?)
}

/// The first few KiB of what [`decode_text`] would give, which are enough to tell a format by. Of an
/// archive it shows the first file, and of what cannot be read nothing.
pub fn decode_start(input: impl Read) -> String {
    let mut head = Input::open("", input).map(|input| input.head).unwrap_or_default();
    if Format::of(&head) == Format::Tar {
        let mut start = Vec::new();
        // The head may end within the file.
        let mut archive = tar::Archive::new(&head[..]);
        let _ = files(&mut archive).map(|mut files| files.next()?.ok()?.read_to_end(&mut start).ok());
        head = start;
    }
    without_remarks(text(&head))
}

fn files<'a, 'b>(
    archive: &'a mut tar::Archive<&'b [u8]>,
) -> io::Result<impl Iterator<Item = io::Result<tar::Entry<'a, &'b [u8]>>>> {
    let is_file = |entry: &tar::Entry<_>| {
        entry.header().entry_type().is_file() && entry.path().is_ok_and(|path| !path.iter().any(is_hidden))
    };
    Ok(archive.entries()?.filter(move |entry| entry.as_ref().map_or(true, is_file)))
}

fn only_member(name: &str, archive: &[u8]) -> Result<Vec<u8>, Error> {
    let (mut archive, failed) = (tar::Archive::new(archive), |error| Error::io(name, &error));
    let mut files = files(&mut archive).map_err(failed)?;
    let first = files.next().ok_or_else(|| Error::invalid(name, "the archive is empty"))?.map_err(failed)?;
    let bytes = Input::open(name, first)?.into_bytes(name)?;
    match files.next().transpose().map_err(failed)? {
        None => Ok(bytes),
        Some(_) => Err(Error::invalid(name, "the archive holds several files; unpack it first")),
    }
}

fn without_remarks(mut text: String) -> String {
    let is_remark = |line: &&str| chatter::is_remark(line.as_bytes());
    let remarks = text.split_inclusive('\n').take_while(is_remark);
    let (lines, bytes) = remarks.fold((0, 0), |(lines, bytes), line| (lines + 1, bytes + line.len()));
    text.replace_range(..bytes, &"\n".repeat(lines));
    // What was copied from Markdown ends with a fence too, and DOS editors end a file with Ctrl-Z.
    let content = ["```", "\x1a"].iter().find_map(|end| text.trim_end().strip_suffix(end));
    text.truncate(content.map_or(text.len(), str::len));
    text
}
