//! The stored snapshot.
//!
//! A file is the magic, the format version (4 bytes, little-endian) and frames, each holding one
//! value in bincode's standard encoding: from version 2 on the contents, then the objects, the tables,
//! and the blocks of pods. A reader ignores what follows the value in a frame, so a later release can
//! add there what an earlier one may do without.
//!
//! It holds Kubernetes' own JSON, slimmed, and none of the solver's types. So the model can change
//! freely, and a snapshot merges with manifests as the dump that it came from would.

mod contents;
mod frames;
mod read;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;

pub(crate) const MAGIC: &[u8] = b"\x89stowage\r\n\x1a\n";
const VERSION: u32 = 2;

/// Version 2 puts one frame before those of version 1.
mod v2 {
    /// The writer's release, and as JSON an outline of the fields that it kept of each kind that it read.
    pub(super) type Contents<'a> = (&'a str, &'a str);
}

/// The frozen layout of version 1. A change needs a new version, and a reader for each.
mod v1 {
    /// Everything but pods, and the notes.
    pub(super) type Objects<'a> = (Vec<Object<'a>>, Vec<Note<'a>>);
    /// Pod metadata, rules and sizes; the triples of those that pods have; node names; and the
    /// number of blocks.
    pub(super) type Tables<'a> = ([Vec<Part<'a>>; 3], Vec<[u32; 3]>, Vec<&'a str>, u32);
    /// API group, kind, namespace, name, flags and JSON.
    pub(super) type Object<'a> = (&'a str, &'a str, &'a str, &'a str, u32, &'a [u8]);
    /// Namespace and JSON.
    pub(super) type Part<'a> = (&'a str, &'a [u8]);
    /// Code and message.
    pub(super) type Note<'a> = (&'a str, &'a str);
    /// The name and uid of each pod, end to end, and the pods.
    pub(super) type Block<'a> = (&'a str, &'a [u8]);
    /// Little-endian words, which decode several times faster than bincode's numbers: the lengths of
    /// name and uid, the positions of triple and node name, the start time, and flags.
    pub(super) type Pod = [[u8; 4]; 6];

    pub(super) const LISTED: u32 = 1;
    pub(super) const SECONDHAND: u32 = 2;
    pub(super) const TERMINATING: u32 = 4;
    pub(super) const MANIFEST: u32 = 8;
    pub(super) const FINISHED: u32 = 16;
    pub(super) const HAS_NODE: u32 = 32;
    pub(super) const HAS_START: u32 = 64;
}
