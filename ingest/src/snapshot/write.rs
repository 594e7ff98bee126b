//! Writes the newest version.

use std::hash::Hash;
use std::io::{self, Write};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::contents::Contents;
use super::{MAGIC, VERSION, frames, v1, v2};
use crate::kube::{Batch, PodEntry, Stage};
use crate::{Error, build, limits};

const BLOCK_PODS: usize = 4096;

/// Numbers distinct values in the order first met.
type Numbering<T> = IndexSet<T, FxBuildHasher>;

fn number<T: Hash + Eq>(numbering: &mut Numbering<T>, value: T) -> u32 {
    numbering.insert_full(value).0 as u32
}

fn flags<const N: usize>(bits: [(u32, bool); N]) -> u32 {
    bits.iter().filter(|(_, set)| *set).map(|(bit, _)| bit).sum()
}

/// What pods share.
#[derive(Default)]
struct Tables<'a> {
    parts: [Numbering<v1::Part<'a>>; 3],
    triples: Numbering<[u32; 3]>,
    nodes: Numbering<&'a str>,
}

impl<'a> Tables<'a> {
    fn block(&mut self, pods: &[&'a PodEntry]) -> (String, Vec<v1::Pod>) {
        let mut names = String::new();
        let store = |&pod: &&'a PodEntry| {
            let [metas, rules, sizes] = &mut self.parts;
            let triple = [
                number(metas, (&**pod.namespace(), &*pod.parts.meta.json)),
                number(rules, ("", &*pod.parts.rules.json)),
                number(sizes, ("", &*pod.parts.size.json)),
            ];
            let flags = flags([
                (v1::SECONDHAND, pod.secondhand),
                (v1::TERMINATING, pod.terminating),
                (v1::MANIFEST, pod.stage == Stage::Manifest),
                (v1::FINISHED, pod.stage == Stage::Finished),
                (v1::HAS_NODE, pod.node.is_some()),
                (v1::HAS_START, pod.started.is_some()),
            ]);
            let uid = pod.uid.as_deref().unwrap_or_default();
            names.extend([&*pod.name, uid]);
            let node = pod.node.as_deref().map_or(0, |node| number(&mut self.nodes, node));
            let triple = number(&mut self.triples, triple);
            [pod.name.len() as u32, uid.len() as u32, triple, node, pod.started.unwrap_or(0), flags]
                .map(u32::to_le_bytes)
        };
        let pods = pods.iter().map(store).collect();
        (names, pods)
    }
}

pub(crate) fn write(batch: &Batch, mut output: impl Write) -> Result<(), Error> {
    // Without repeats, which spares every later reader the search for them.
    let secondhand = build::secondhand_pods(batch.all_pods());
    let pods = build::distinct_pods(batch.all_pods(), &secondhand);
    let mut tables = Tables::default();
    let blocks: Vec<_> = pods.chunks(BLOCK_PODS).map(|pods| tables.block(pods)).collect();
    let objects = batch.objects.iter().map(|object| {
        let flags = flags([(v1::LISTED, object.listed), (v1::SECONDHAND, object.secondhand)]);
        (object.kind.group, object.kind.name, &*object.namespace, &*object.name, flags, &*object.json)
    });
    let notes = batch.notes.iter().map(|note| (&*note.code, &*note.message));
    let objects: v1::Objects = (objects.collect(), notes.collect());
    let Tables { parts, triples, nodes } = tables;
    let tables: v1::Tables =
        (parts.map(Vec::from_iter), Vec::from_iter(triples), Vec::from_iter(nodes), blocks.len() as u32);
    let outline = Contents::of(batch).into_json();
    let contents: v2::Contents = (env!("CARGO_PKG_VERSION"), &outline);
    let write_all = || -> io::Result<usize> {
        let start = [MAGIC, &VERSION.to_le_bytes()].concat();
        output.write_all(&start)?;
        let mut bytes = start.len() + frames::write(&mut output, contents)?;
        bytes += frames::write(&mut output, objects)? + frames::write(&mut output, tables)?;
        for (names, pods) in blocks {
            let block: v1::Block = (&names, pods.as_flattened().as_flattened());
            bytes += frames::write(&mut output, block)?;
        }
        output.flush().map(|()| bytes)
    };
    match write_all().map_err(|error| Error::io("", &error))? {
        ..=limits::TEXT_BYTES => Ok(()),
        // It could never be opened.
        _ => Err(frames::too_large("")),
    }
}
