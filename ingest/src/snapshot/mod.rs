//! The stored snapshot.
//!
//! A file is the magic, then in little-endian order the format version (4 bytes), the body's
//! length (8) and its CRC-32 (4), then the body in bincode's standard encoding.
//!
//! The body holds Kubernetes' own JSON, slimmed, and none of the solver's types. So the model can
//! change freely, and a snapshot merges with manifests as the dump that it came from would.

use std::io::Write;
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use stowage_solver::model::Text;

use crate::error::Problem;
use crate::kube::{self, Batch, Context, Note, Object, Part, PodEntry, PodParts, Stage};
use crate::{Error, build, limits};

pub(crate) const MAGIC: &[u8] = b"\x89stowage\r\n\x1a\n";
const VERSION: u32 = 1;
/// Pods are stored in blocks that decode side by side.
const BLOCK_PODS: usize = 4096;

/// The frozen layout of version 1. A change needs a new version, and a reader for both.
mod v1 {
    /// Objects, pod metadata, pod rules, pod sizes, node names, encoded `Vec<Pod>`s and notes.
    pub(super) type Body<'a> = (
        Vec<Object<'a>>,
        Vec<Part<'a>>,
        Vec<Part<'a>>,
        Vec<Part<'a>>,
        Vec<&'a str>,
        Vec<&'a [u8]>,
        Vec<Note<'a>>,
    );
    /// API group, kind, namespace, name, flags and JSON.
    pub(super) type Object<'a> = (&'a str, &'a str, &'a str, &'a str, u8, &'a [u8]);
    /// Namespace and JSON.
    pub(super) type Part<'a> = (&'a str, &'a [u8]);
    /// Name, uid, positions of the three parts and of the node name, flags and start time.
    pub(super) type Pod<'a> = (&'a str, Option<&'a str>, [u32; 3], Option<u32>, u8, Option<u32>);
    /// Code and message.
    pub(super) type Note<'a> = (&'a str, &'a str);

    pub(super) const LISTED: u8 = 1;
    pub(super) const SECONDHAND: u8 = 2;
    pub(super) const TERMINATING: u8 = 4;
    pub(super) const MANIFEST: u8 = 8;
    pub(super) const FINISHED: u8 = 16;
}

fn flags<const N: usize>(bits: [(u8, bool); N]) -> u8 {
    bits.iter().filter(|(_, set)| *set).map(|(bit, _)| bit).sum()
}

/// Numbers distinct values in the order first met.
struct Numbering<T>(IndexMap<T, (), FxBuildHasher>);

impl<T: std::hash::Hash + Eq> Numbering<T> {
    fn new() -> Self {
        Self(IndexMap::default())
    }

    fn of(&mut self, value: T) -> u32 {
        self.0.insert_full(value, ()).0 as u32
    }

    fn into_vec(self) -> Vec<T> {
        self.0.into_keys().collect()
    }
}

pub(crate) fn write(batch: &Batch, mut output: impl Write) -> Result<(), Error> {
    let (mut metas, mut rules, mut sizes) = (Numbering::new(), Numbering::new(), Numbering::new());
    let mut nodes = Numbering::new();
    let mut blocks = Vec::new();
    // Without repeats, which spares every later reader the search for them.
    let secondhand = build::secondhand_pods(batch.all_pods());
    for block in build::distinct_pods(batch.all_pods(), &secondhand).chunks(BLOCK_PODS) {
        let mut pods: Vec<v1::Pod> = Vec::new();
        for &pod in block {
            let parts = [
                metas.of((&**pod.namespace(), &*pod.parts.meta.json)),
                rules.of(("", &*pod.parts.rules.json)),
                sizes.of(("", &*pod.parts.size.json)),
            ];
            let flags = flags([
                (v1::SECONDHAND, pod.secondhand),
                (v1::TERMINATING, pod.terminating),
                (v1::MANIFEST, pod.stage == Stage::Manifest),
                (v1::FINISHED, pod.stage == Stage::Finished),
            ]);
            let node = pod.node.as_deref().map(|node| nodes.of(node));
            pods.push((&pod.name, pod.uid.as_deref(), parts, node, flags, pod.started));
        }
        blocks.push(encode(pods)?);
    }
    let objects = batch.objects.iter().map(|object| {
        let flags = flags([(v1::LISTED, object.listed), (v1::SECONDHAND, object.secondhand)]);
        (object.kind.group, object.kind.name, &*object.namespace, &*object.name, flags, &*object.json)
    });
    let body: v1::Body = (
        objects.collect(),
        metas.into_vec(),
        rules.into_vec(),
        sizes.into_vec(),
        nodes.into_vec(),
        blocks.iter().map(Vec::as_slice).collect(),
        batch.notes.iter().map(|note| (&*note.code, &*note.message)).collect(),
    );
    let body = encode(body)?;
    let (length, checksum) = (body.len() as u64, crc32fast::hash(&body));
    let header = [MAGIC, &VERSION.to_le_bytes(), &length.to_le_bytes(), &checksum.to_le_bytes()].concat();
    let written =
        output.write_all(&header).and_then(|()| output.write_all(&body)).and_then(|()| output.flush());
    written.map_err(|error| Error::io("", &error))
}

fn encode(value: impl bincode::Encode) -> Result<Vec<u8>, Error> {
    bincode::encode_to_vec(value, bincode::config::standard())
        .map_err(|error| Error::invalid("", error.to_string()))
}

fn decode<'a, T: bincode::BorrowDecode<'a, ()>>(bytes: &'a [u8]) -> Result<T, Problem> {
    let config = bincode::config::standard().with_limit::<{ limits::TEXT_BYTES }>();
    let decoded = bincode::borrow_decode_from_slice(bytes, config);
    decoded.map(|(value, _)| value).map_err(|error| Problem::invalid(0, error.to_string()))
}

pub(crate) fn read(file: &str, bytes: &[u8], context: &Context) -> Result<Batch, Error> {
    let cut_off = || Error::invalid(file, format!("the snapshot is cut off at byte {}", bytes.len()));
    let (version, rest) = bytes[MAGIC.len()..].split_first_chunk().ok_or_else(cut_off)?;
    let version = u32::from_le_bytes(*version);
    if version != VERSION {
        let message =
            format!("the snapshot has format version {version}, and this release reads up to {VERSION}");
        return Err(Error::invalid(file, message));
    }
    let (length, rest) = rest.split_first_chunk().ok_or_else(cut_off)?;
    let (checksum, body) = rest.split_first_chunk().ok_or_else(cut_off)?;
    if (body.len() as u64) < u64::from_le_bytes(*length) {
        return Err(cut_off());
    }
    if body.len() as u64 != u64::from_le_bytes(*length)
        || crc32fast::hash(body) != u32::from_le_bytes(*checksum)
    {
        let message = format!("the snapshot is corrupt: the checksum of its {} bytes is wrong", bytes.len());
        return Err(Error::invalid(file, message));
    }
    read_v1(body, context)
        .map_err(|problem| Error::invalid(file, format!("the snapshot is corrupt: {}", problem.message)))
}

fn read_v1(body: &[u8], context: &Context) -> Result<Batch, Problem> {
    let (objects, metas, rules, sizes, nodes, blocks, notes): v1::Body = decode(body)?;
    let read_object = |context: &mut Context, &(group, kind, namespace, name, flags, json): &v1::Object| {
        let kind =
            kube::kind(Some(group), kind).ok_or_else(|| Problem::invalid(0, "it holds an unknown kind"))?;
        let object = context.stored_object(kind, namespace, name, json)?;
        Ok(Object { listed: flags & v1::LISTED != 0, secondhand: flags & v1::SECONDHAND != 0, ..object })
    };
    let objects = objects.par_iter().with_min_len(256).map_init(|| context.fork(), read_object);
    let objects = objects.collect::<Result<_, Problem>>()?;
    let (metas, rules, sizes) = (parts(&metas, context)?, parts(&rules, context)?, parts(&sizes, context)?);
    let nodes: Vec<Text> = nodes.into_iter().map(Text::from).collect();
    let read_pod = |(name, uid, [meta, rule, size], node, flags, started): v1::Pod| {
        Ok(PodEntry {
            name: name.into(),
            uid: uid.map(Text::from),
            parts: PodParts { meta: nth(&metas, meta)?, rules: nth(&rules, rule)?, size: nth(&sizes, size)? },
            node: node.map(|node| nth(&nodes, node)).transpose()?,
            stage: match (flags & v1::MANIFEST, flags & v1::FINISHED) {
                (0, 0) => Stage::Created,
                (0, _) => Stage::Finished,
                _ => Stage::Manifest,
            },
            terminating: flags & v1::TERMINATING != 0,
            secondhand: flags & v1::SECONDHAND != 0,
            new: false,
            started,
        })
    };
    let read_block = |block: &&[u8]| {
        let stored: Vec<v1::Pod> = decode(block)?;
        let mut pods = Vec::with_capacity(stored.len());
        stored.into_iter().try_for_each(|pod| read_pod(pod).map(|pod| pods.push(pod))).map(|()| pods)
    };
    let blocks: Vec<Vec<PodEntry>> = blocks.par_iter().map(read_block).collect::<Result<_, Problem>>()?;

    let notes = notes.into_iter().map(|(code, message)| Note::new(code, message)).collect();
    let mut batch = Batch { objects, notes, recognised: true, distinct: true, ..Batch::default() };
    blocks.into_iter().for_each(|block| batch.add_run(block));
    Ok(batch)
}

fn parts<T: kube::PodPart>(stored: &[v1::Part], context: &Context) -> Result<Vec<Arc<Part<T>>>, Problem> {
    let read = |context: &mut Context, &(namespace, json): &v1::Part| context.stored_part(namespace, json);
    stored.par_iter().with_min_len(256).map_init(|| context.fork(), read).collect()
}

fn nth<T: Clone>(table: &[T], at: u32) -> Result<T, Problem> {
    table
        .get(at as usize)
        .cloned()
        .ok_or_else(|| Problem::invalid(0, "a pod refers to a part that is missing"))
}
