//! Reads every version.

use std::io::Read;
use std::sync::Arc;

use rayon::prelude::*;
use stowage_solver::model::Text;

use super::contents::{self, Contents};
use super::frames::Frames;
use super::{MAGIC, VERSION, v1, v2};
use crate::error::{Problem, quoted};
use crate::kube::{self, Batch, Context, Note, Object, Part, PodEntry, PodParts, Stage};
use crate::{Error, ErrorKind};

const TASK_ITEMS: usize = 256;

pub(crate) fn read(file: &str, input: &mut dyn Read, context: &Context) -> Result<Batch, Error> {
    let mut frames = Frames::new(file, input);
    frames.take(MAGIC.len())?;
    let (writer, contents) = match frames.word()? {
        1 => ("the first release".to_owned(), contents::VERSION_1.clone()),
        2 => frames.frame()?.open(read_contents)?,
        version => {
            let message =
                format!("the snapshot has format version {version}, and this release reads up to {VERSION}");
            return Err(Error::invalid(file, message));
        }
    };
    let (objects, mut rest) = (frames.frame()?, Ok(Batch::default()));
    let shared = frames.frame()?.open(|tables| Shared::new(tables, context))?;
    let mut batch = rayon::in_place_scope(|scope| {
        scope.spawn(|_| rest = objects.open(|stored| read_objects(stored, context)));
        read_pods(file, frames, &shared)
    })?;
    batch.append(rest?, file)?;
    batch.notes.extend(contents.and_then(|contents| contents.note(file, &writer, &batch)));
    Ok(batch)
}

fn read_contents((release, outline): v2::Contents) -> Result<(String, Option<Contents>), Problem> {
    let contents = Contents::parse(outline).map_err(|error| Problem::invalid(0, error.to_string()))?;
    Ok((format!("release {release}"), Some(contents)))
}

fn read_objects((objects, notes): v1::Objects, context: &Context) -> Result<Batch, Problem> {
    let objects = objects.par_iter().with_min_len(TASK_ITEMS).map_init(|| context.fork(), object);
    let notes = notes.into_iter().map(|(code, message)| Note::new(code, message)).collect();
    Ok(Batch { objects: objects.collect::<Result<_, _>>()?, notes, recognised: true, ..Batch::default() })
}

fn read_pods(file: &str, mut frames: Frames, shared: &Shared) -> Result<Batch, Error> {
    let mut batch = Batch { distinct: true, ..Batch::default() };
    for _ in 0..shared.blocks {
        batch.add_run(frames.frame()?.open(|block| shared.pods(block))?);
        batch.check_size(&Batch::default(), file)?;
    }
    frames.end().map(|()| batch)
}

/// What the pods of the blocks refer to.
struct Shared {
    triples: Vec<Arc<PodParts>>,
    nodes: Vec<Text>,
    blocks: u32,
}

fn object(context: &mut Context, stored: &v1::Object) -> Result<Object, Problem> {
    let &(group, kind, namespace, name, flags, json) = stored;
    let kind = context.kind(Some(group), kind).ok_or_else(|| {
        let kind = quoted(&format!("{kind}.{group}"));
        let message = format!("the snapshot holds a {kind}, so it needs the `--kinds` or the newer release that it was stored with");
        Problem { kind: ErrorKind::UnknownFormat, offset: 0, message }
    })?;
    let object = context.stored_object(kind, namespace, name, json)?;
    Ok(Object { listed: flags & v1::LISTED != 0, secondhand: flags & v1::SECONDHAND != 0, ..object })
}

fn parts<T: kube::PodPart>(stored: &[v1::Part], context: &Context) -> Result<Vec<Arc<Part<T>>>, Problem> {
    let read = |context: &mut Context, &(namespace, json): &v1::Part| context.stored_part(namespace, json);
    stored.par_iter().with_min_len(TASK_ITEMS).map_init(|| context.fork(), read).collect()
}

impl Shared {
    fn new(
        ([metas, rules, sizes], triples, nodes, blocks): v1::Tables,
        context: &Context,
    ) -> Result<Self, Problem> {
        let (metas, rules, sizes) =
            (parts(&metas, context)?, parts(&rules, context)?, parts(&sizes, context)?);
        let triple = |[meta, rule, size]: [u32; 3]| {
            Ok(Arc::new(PodParts {
                meta: nth(&metas, meta)?,
                rules: nth(&rules, rule)?,
                size: nth(&sizes, size)?,
            }))
        };
        let triples = triples.into_iter().map(triple).collect::<Result<_, Problem>>()?;
        Ok(Self { triples, nodes: nodes.into_iter().map(Text::from).collect(), blocks })
    }

    fn pods(&self, (names, stored): v1::Block) -> Result<Vec<PodEntry>, Problem> {
        let stored: &[v1::Pod] = stored.as_chunks().0.as_chunks().0;
        let (names, mut end) = (Text::from(names), 0usize);
        let mut next_name = |length: u32| {
            let start = end;
            end = start.saturating_add(length as usize);
            names.part(start..end).ok_or_else(missing)
        };
        let mut pods = Vec::with_capacity(stored.len());
        for pod in stored {
            let [name, uid, triple, node, started, flags] = pod.map(u32::from_le_bytes);
            pods.push(PodEntry {
                name: next_name(name)?,
                uid: Some(next_name(uid)?).filter(|uid| !uid.is_empty()),
                parts: nth(&self.triples, triple)?,
                node: (flags & v1::HAS_NODE != 0).then(|| nth(&self.nodes, node)).transpose()?,
                stage: match (flags & v1::MANIFEST, flags & v1::FINISHED) {
                    (0, 0) => Stage::Created,
                    (0, _) => Stage::Finished,
                    _ => Stage::Manifest,
                },
                terminating: flags & v1::TERMINATING != 0,
                secondhand: flags & v1::SECONDHAND != 0,
                new: false,
                started: (flags & v1::HAS_START != 0).then_some(started),
            });
        }
        Ok(pods)
    }
}

fn nth<T: Clone>(table: &[T], at: u32) -> Result<T, Problem> {
    table.get(at as usize).cloned().ok_or_else(missing)
}

#[cold]
fn missing() -> Problem {
    Problem::invalid(0, "a pod refers to something that is missing")
}
