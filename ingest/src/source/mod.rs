//! From files, folders and archives to objects.

pub(crate) mod chatter;
mod decode;
mod format;
mod helm;
mod kustomize;
mod members;
mod single;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::quoted;
use crate::kube::{Batch, Context};
use crate::{Error, ErrorKind, json, limits, snapshot, table, yaml};
use decode::{Input, Metered};
use format::Format;
pub(crate) use format::is_json;
use members::{read_archive, read_folder};
pub use single::{decode_start, decode_text, read_text};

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
    let rows = |input: Input| input.into_text(name).and_then(|text| without_zeros(name, text));
    match Format::of(&input.head) {
        Format::Snapshot => snapshot::read(name, &mut input.stream(), context),
        Format::Tar if depth == limits::WRAPPERS => Err(decode::too_many_wrappers(name)),
        Format::Tar => read_archive(name, &mut input.stream(), context, depth + 1),
        Format::Json => json::read_stream(name, &mut input.stream(), context),
        Format::Yaml => read_yaml(name, input.into_text(name)?, context),
        Format::Helm => helm::read(name, &input.into_text(name)?, context),
        Format::Description => table::read_description(name, &rows(input)?, context),
        Format::Top => table::read_top(name, &rows(input)?, context),
        Format::Openb => table::read_openb(name, &rows(input)?, context),
        Format::Unknown(advice) => Err(unknown(name, advice)),
    }
}

fn read_yaml(name: &str, mut text: String, context: &Context) -> Result<Batch, Error> {
    // What a support bundle puts in the place of an address, without quotes, would be an alias.
    const REDACTED: &str = "***HIDDEN***";
    if memchr::memmem::find(text.as_bytes(), REDACTED.as_bytes()).is_some() {
        text = text.replace(REDACTED, "___HIDDEN___");
    }
    let kustomization = kustomize::is_file(name.as_ref()).then(|| kustomize::read(name, &text));
    kustomization.flatten().unwrap_or_else(|| yaml::read(name, &text, context))
}

/// A crash can leave the end of a file filled with zeros.
fn without_zeros(name: &str, text: String) -> Result<String, Error> {
    let Some(at) = memchr::memchr(0, text.as_bytes()) else { return Ok(text) };
    let line = memchr::memchr_iter(b'\n', &text.as_bytes()[..at]).count() + 1;
    let cause = "it holds a zero byte, so it is corrupt, binary, or UTF-16 without a byte order mark";
    Err(Error::invalid(name, cause).at(line, 0))
}
