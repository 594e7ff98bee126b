//! From files, folders and archives to objects.

pub(crate) mod chatter;
mod decode;
mod format;
mod single;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::build::{CLUSTER_INFO_DUMP, MUST_GATHER};
use crate::error::quoted;
use crate::kube::{Batch, Context, Note};
use crate::{Error, ErrorKind, json, limits, snapshot, table, yaml};
use decode::{Input, Metered};
use format::Format;
pub use single::{decode_start, decode_text, read_text};

/// Files up to this size are read side by side; a larger one has all the cores to itself.
const SMALL_FILE_BYTES: u64 = 1 << 20;

/// Told of every run of stored bytes that has been read.
pub(crate) type Progress<'a> = &'a (dyn Fn(usize) + Sync);

pub(crate) fn read_path(path: &Path, context: &mut Context, progress: Progress) -> Result<Batch, Error> {
    let name = path.display().to_string();
    if path.is_dir() {
        return found(&name, read_folder(path, context, progress)?);
    }
    let file = File::open(path).map_err(|error| Error::io(&name, &error))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    let mut input = Input::open(&name, metered(file, progress))?;
    input.expected_bytes = size.try_into().unwrap_or(0);
    read_named(&name, input, context)
}

pub(crate) fn read(
    name: &str,
    input: impl Read,
    context: &mut Context,
    progress: Progress,
) -> Result<Batch, Error> {
    read_named(name, Input::open(name, metered(input, progress))?, context)
}

/// Reads an input that the user named, and so must hold something.
fn read_named(name: &str, input: Input, context: &mut Context) -> Result<Batch, Error> {
    if input.head.trim_ascii().is_empty() {
        return Err(Error::invalid(name, "the file is empty"));
    }
    let failure = input.head.split(|&byte| byte == b'\n').find(|line| chatter::is_failure(line));
    let failure = failure.map(|line| quoted(String::from_utf8_lossy(line).trim()));
    match (read_input(name, input, context, 0)?, failure) {
        (batch, Some(line)) if !batch.recognised => {
            Err(Error::invalid(name, format!("the file holds an error message and no data: {line}")))
        }
        (batch, _) => found(name, batch),
    }
}

fn metered(input: impl Read, progress: Progress) -> impl Read {
    Metered::new(input, move |bytes| {
        progress(bytes);
        Ok(())
    })
}

fn found(name: &str, batch: Batch) -> Result<Batch, Error> {
    if batch.recognised { Ok(batch) } else { Err(unknown(name, format::EXPECTED)) }
}

fn unknown(name: &str, advice: &str) -> Error {
    Error::new(ErrorKind::UnknownFormat, name, format!("no cluster data found: {advice}"))
}

fn read_input(name: &str, input: Input, context: &mut Context, depth: usize) -> Result<Batch, Error> {
    context.file = name.into();
    // Bytes of another encoding are harmless in a comment, a log or a title row.
    let text = |input: Input| {
        let mut bytes = input.into_bytes(name)?;
        if memchr::memchr(b'\n', &bytes).is_none() {
            bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        // Files that were joined keep their byte order marks.
        let has_marks = memchr::memmem::find(text.as_bytes(), "\u{feff}".as_bytes()).is_some();
        Ok(if has_marks { text.replace("\n\u{feff}", "\n") } else { text })
    };
    let rows = |input| text(input).and_then(|text| refuse_zeros(name, &text).map(|()| text));
    match Format::of(&input.head) {
        Format::Snapshot => snapshot::read(name, &mut input.stream(), context),
        Format::Tar if depth == limits::WRAPPERS => Err(decode::too_many_wrappers(name)),
        Format::Tar => read_archive(name, &mut input.stream(), context, depth + 1),
        Format::Json => json::read_stream(name, &mut input.stream(), context),
        Format::Yaml => yaml::read(name, &text(input)?, context),
        Format::Top => table::read_top(name, &rows(input)?, context),
        Format::Openb => table::read_openb(name, &rows(input)?, context),
        Format::Unknown(advice) => Err(unknown(name, advice)),
    }
}

/// A crash can leave the end of a file filled with zeros.
fn refuse_zeros(name: &str, text: &str) -> Result<(), Error> {
    let Some(at) = memchr::memchr(0, text.as_bytes()) else { return Ok(()) };
    let line = memchr::memchr_iter(b'\n', &text.as_bytes()[..at]).count() + 1;
    Err(Error::invalid(name, "the file is corrupt or binary: it holds a zero byte").at(line, 0))
}

/// How a file inside a folder or an archive is treated, going by its name.
#[derive(Clone, Copy, PartialEq)]
enum Member {
    /// It must be readable.
    Data,
    /// It is read if it looks like data.
    Text,
    Other,
}

impl Member {
    fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let plain = name.trim_end_matches(".gz").trim_end_matches(".zst");
        match plain.rsplit_once('.').map_or("", |(_, extension)| extension) {
            _ if path.iter().any(is_hidden) || plain == "logs.txt" => Self::Other,
            "json" | "jsonl" | "ndjson" | "yaml" | "yml" | "csv" | "tsv" | "snap" => Self::Data,
            "" | "txt" | "out" | "top" | "tar" | "tgz" => Self::Text,
            _ => Self::Other,
        }
    }

    fn read(self, name: &str, input: impl Read, context: &mut Context, depth: usize) -> Result<Batch, Error> {
        let input = Input::open(name, input)?;
        let mut nothing = Batch::default();
        if self == Self::Data && input.head.trim_ascii().is_empty() {
            nothing
                .notes
                .push(Note::new("empty-file", format!("{name} is empty, so objects may be missing")));
            return Ok(nothing);
        }
        let mentions = |word: &str| memchr::memmem::find(&input.head, word.as_bytes()).is_some();
        let wanted = match Format::of(&input.head) {
            Format::Unknown(_) => false,
            Format::Yaml if self == Self::Text => mentions("apiVersion:"),
            Format::Json if self == Self::Text => input.head.trim_ascii_start().starts_with(b"{"),
            _ => true,
        };
        let mut batch = if wanted { read_input(name, input, context, depth)? } else { nothing };
        let path = Path::new(name);
        if path.iter().any(|folder| folder == "cluster-scoped-resources") {
            batch.came_from(MUST_GATHER);
        } else if path.with_extension("").ends_with("kube-system/pods") {
            batch.came_from(CLUSTER_INFO_DUMP);
        }
        Ok(batch)
    }
}

fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name != "." && name != ".." && (name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX")
}

fn read_folder(folder: &Path, context: &mut Context, progress: Progress) -> Result<Batch, Error> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => {
                return Err(Error::new(ErrorKind::Io, &folder.display().to_string(), error.to_string()));
            }
        };
        let member = Member::of(entry.file_name().as_ref());
        if entry.file_type().is_file() && member != Member::Other {
            let small = entry.metadata().is_ok_and(|metadata| metadata.len() <= SMALL_FILE_BYTES);
            files.push((entry.into_path(), member, small));
        }
    }
    let read = |context: &mut Context, (path, member, _): &(std::path::PathBuf, Member, bool)| {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| Error::io(&name, &error))?;
        member.read(&name, metered(file, progress), context, 0)
    };
    let mut batch = Batch::default();
    for run in files.chunk_by(|a, b| a.2 && b.2) {
        let batches: Vec<_> = run.par_iter().map_init(|| context.fork(), read).collect();
        batches.into_iter().try_for_each(|more| batch.append(more?, &folder.display().to_string()))?;
    }
    Ok(batch)
}

fn read_archive(
    name: &str,
    input: &mut dyn Read,
    context: &mut Context,
    depth: usize,
) -> Result<Batch, Error> {
    let failed = |error| Error::io(name, &error);
    let mut archive = tar::Archive::new(input);
    let mut members = Vec::new();
    for entry in archive.entries().map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let path = entry.path().map_err(failed)?.into_owned();
        let member = Member::of(&path);
        if entry.header().entry_type().is_file() && member != Member::Other {
            let batch = member.read(&format!("{name}/{}", path.display()), entry, context, depth)?;
            members.push((path, batch));
        }
    }
    // The end marker is two blocks, of which one has been read. Reading on also checks gzip's checksum.
    if std::io::copy(archive.into_inner(), &mut std::io::sink()).map_err(failed)? == 0 {
        return Err(Error::invalid(name, "the archive is cut off: it has no end marker"));
    }
    // In the order of the unpacked folder.
    members.sort_by(|a, b| a.0.cmp(&b.0));
    let mut batch = Batch::default();
    members.into_iter().try_for_each(|(_, more)| batch.append(more, name))?;
    Ok(batch)
}
