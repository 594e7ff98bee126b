//! Writes a plan. JSON has one step to a line, so that `grep` and `diff` work on it.

use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;
use stowage_solver::model::Cluster;

use super::draft::gang_of;
use super::{API_VERSION, Document, Draft, KIND};

/// Bindings that one thread formats at a time, and how many such pieces are held at once.
const PIECE: usize = 2048;
const PIECES_HELD: usize = 8;
const NEXT_ENTRY: &[u8] = b",\n    ";

impl Draft<'_> {
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let plan = &self.rest;
        write!(out, "{{\n  \"apiVersion\": \"{API_VERSION}\",\n  \"kind\": \"{KIND}\"")?;
        field(out, "summary", &plan.summary)?;
        field(out, "settings", &plan.settings)?;
        if !plan.added_nodes.is_empty() {
            list(out, "addedNodes", &plan.added_nodes)?;
        }
        if !plan.evictions.is_empty() {
            list(out, "evictions", &plan.evictions)?;
        }
        list(out, "moves", &plan.moves)?;
        self.write_bindings(out)?;
        list(out, "unplaced", &plan.unplaced)?;
        list(out, "warnings", &plan.warnings)?;
        out.write_all(b"\n}\n")
    }

    pub fn write_yaml(&self, mut out: &mut dyn Write) -> io::Result<()> {
        serde_saphyr::to_io_writer::<_, Document>(&mut out, &self.to_document()).map_err(
            |error| match error {
                serde_saphyr::SerializeError::IO { error } => error,
                other => io::Error::other(other.to_string()),
            },
        )
    }

    fn write_bindings(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(b",\n  \"bindings\": [")?;
        let mut buffers = vec![Vec::new(); PIECES_HELD];
        let mut comma = 1;
        for batch in self.bindings.chunks(PIECE * PIECES_HELD) {
            batch.par_chunks(PIECE).zip(&mut buffers).try_for_each(|(piece, buffer)| {
                // In place, the lengths of neighbouring buffers would share a cache line between threads.
                let mut own = std::mem::take(buffer);
                own.clear();
                piece
                    .iter()
                    .try_for_each(|step| push_binding(&mut own, self.cluster, step))
                    .map(|()| *buffer = own)
            })?;
            for buffer in &buffers[..batch.len().div_ceil(PIECE)] {
                out.write_all(&buffer[std::mem::take(&mut comma)..])?;
            }
        }
        out.write_all(if self.bindings.is_empty() { b"]" } else { b"\n  ]" })
    }
}

/// Appends the bytes that serde would write for a [`Binding`](super::Binding), without building one.
fn push_binding(out: &mut Vec<u8>, cluster: &Cluster, step: &stowage_solver::Binding) -> io::Result<()> {
    let (pod, template) = (&cluster[step.pod], cluster.template_of(step.pod));
    out.extend_from_slice(NEXT_ENTRY);
    push_text(out, "{\"namespace\":", &template.namespace)?;
    push_text(out, ",\"pod\":", &pod.name)?;
    if let Some(uid) = &pod.uid {
        push_text(out, ",\"uid\":", uid)?;
    }
    push_text(out, ",\"node\":", &cluster[step.node].name)?;
    if !step.cards.is_empty() {
        out.extend_from_slice(b",\"devices\":");
        serde_json::to_writer(&mut *out, &step.cards)?;
    }
    if let Some(origin) = &template.origin {
        push_text(out, ",\"workload\":{\"kind\":", &origin.kind)?;
        push_text(out, ",\"name\":", &origin.name)?;
        if let Some(role) = &origin.role {
            push_text(out, ",\"role\":", role)?;
        }
        out.push(b'}');
    }
    if let Some(gang) = gang_of(cluster, template) {
        push_text(out, ",\"gang\":", &gang)?;
    }
    out.push(b'}');
    Ok(())
}

#[inline(always)]
fn push_text(out: &mut Vec<u8>, before: &str, text: &str) -> io::Result<()> {
    out.extend_from_slice(before.as_bytes());
    // No early exit, so that the test is vectorised.
    if text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        return Ok(serde_json::to_writer(out, text)?);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
    Ok(())
}

fn field(out: &mut dyn Write, name: &str, value: &impl Serialize) -> io::Result<()> {
    write!(out, ",\n  \"{name}\": {}", serde_json::to_string(value)?)
}

fn list<T: Serialize>(out: &mut dyn Write, name: &str, entries: &[T]) -> io::Result<()> {
    write!(out, ",\n  \"{name}\": [")?;
    for (at, entry) in entries.iter().enumerate() {
        out.write_all(&NEXT_ENTRY[usize::from(at == 0)..])?;
        out.write_all(&serde_json::to_vec(entry)?)?;
    }
    out.write_all(if entries.is_empty() { b"]" } else { b"\n  ]" })
}
