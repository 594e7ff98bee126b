//! The files inside a folder or an archive.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rayon::prelude::*;
use walkdir::WalkDir;

use super::decode::Input;
use super::format::Format;
use super::{Progress, kustomize, metered, read_input};
use crate::build::{CLUSTER_INFO_DUMP, MUST_GATHER};
use crate::kube::{self, Batch, Context, Note};
use crate::{Error, ErrorKind};

/// Files up to this size are read side by side; a larger one has all the cores to itself.
const SMALL_FILE_BYTES: u64 = 1 << 20;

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
            _ if kustomize::is_file(path) => Self::Data,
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
        let path = Path::new(name);
        let mut batch = match wanted.then(|| read_input(name, input, context, depth)) {
            Some(Err(error)) if error.kind() == ErrorKind::Invalid && is_unrelated(path) => {
                let message =
                    format!("a file of a kind that placement does not need was passed over: {error}");
                nothing.notes.push(Note::new("unreadable-file", message));
                nothing
            }
            Some(read) => read?,
            None => nothing,
        };
        batch.mark_as_member();
        if path.iter().any(|folder| folder == "cluster-scoped-resources") {
            batch.came_from(MUST_GATHER);
        } else if path.with_extension("").ends_with("kube-system/pods") {
            batch.came_from(CLUSTER_INFO_DUMP);
        }
        Ok(batch)
    }
}

/// Whether the file's place in a support bundle shows that it holds a kind which is not read.
fn is_unrelated(path: &Path) -> bool {
    let mut parts =
        path.iter().filter_map(|part| part.to_str()).skip_while(|&part| part != "cluster-resources");
    let (Some("custom-resources"), Some(resource)) = (parts.nth(1), parts.next()) else { return false };
    let resource = resource.trim_end_matches(".json").trim_end_matches(".yaml");
    resource.split_once('.').is_some_and(|(_, group)| kube::kinds().all(|kind| kind.group != group))
}

pub(super) fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name != "." && name != ".." && (name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX")
}

pub(super) fn read_folder(folder: &Path, context: &mut Context, progress: Progress) -> Result<Batch, Error> {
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

pub(super) fn read_archive(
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
