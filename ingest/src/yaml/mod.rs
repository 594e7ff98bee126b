//! Reads YAML on every core, by cutting it between documents and between the items of long lists.

mod convert;
mod split;

use rayon::prelude::*;

use crate::Error;
use crate::error::Problem;
use crate::json::{self, Document, Place};
use crate::kube::{Batch, Context, ListType};
pub(crate) use convert::to_json;
use split::Excerpt;

const PIECE_BYTES: usize = 128 << 10;

pub(crate) fn read(file: &str, text: &str, context: &Context) -> Result<Batch, Error> {
    let mut batch = Batch::default();
    let documents = split::documents(text, &mut batch);
    let read = |context: &mut Context, document| read_document(file, document, context);
    let batches: Vec<_> =
        documents.into_par_iter().with_min_len(16).map_init(|| context.fork(), read).collect();
    batches.into_iter().try_for_each(|more| batch.append(more?, file))?;
    Ok(batch)
}

fn read_document(file: &str, document: Excerpt, context: &mut Context) -> Result<Batch, Error> {
    // Parsed whole, a list that was cut wrongly or has aliases across items reads all the same.
    if document.text.len() > PIECE_BYTES
        && let Some(batch) = read_long_list(file, document, context)
    {
        return batch;
    }
    let json = to_json(file, document.text, document.line)?;
    let batch = json::read_text(&json, context).map_err(|problem| locate(file, document, &json, problem))?;
    if document.text.contains("items:") && Document::parse(&json).is_ok_and(|list| lacks_its_end(&list)) {
        return Err(cut_off(file, document));
    }
    Ok(batch)
}

/// `None` if the document cannot be parsed in pieces.
fn read_long_list(file: &str, document: Excerpt, context: &mut Context) -> Option<Result<Batch, Error>> {
    let (frame, pieces) = split::items(document, PIECE_BYTES)?;
    let frame = to_json(file, &frame, document.line).ok()?;
    let frame = Document::parse(&frame).ok()?;
    if lacks_its_end(&frame) {
        return Some(Err(cut_off(file, document)));
    }
    let list = ListType::of(frame.root());
    let mut batch = Batch::default();
    context.read_list_metadata(frame.root().peek("metadata"), &mut batch);
    let read = |context: &mut Context, piece: Excerpt| {
        let json = to_json(file, piece.text, piece.line).ok()?;
        Some(json::read_items(&json, &list, context).map_err(|problem| locate(file, piece, &json, problem)))
    };
    let batches: Vec<_> = pieces.into_par_iter().map_init(|| context.fork(), read).collect::<Option<_>>()?;
    Some(batches.into_iter().try_for_each(|more| batch.append(more?, file)).map(|()| batch))
}

/// YAML that is cut off is mostly still YAML, but kubectl writes a list's `kind` after its items.
fn lacks_its_end(list: &Document) -> bool {
    let keys = list.root().pairs().map(|(key, _)| key.lossy());
    keys.eq(["apiVersion", "items"])
}

fn cut_off(file: &str, document: Excerpt) -> Error {
    let line = document.line + document.text.lines().count();
    Error::invalid(file, "the file is cut off: `kind: List` should follow the items").at(line, 0)
}

fn locate(file: &str, yaml: Excerpt, json: &[u8], problem: Problem) -> Error {
    let line = yaml.line + Place::end_of(&json[..problem.offset.min(json.len())]).line;
    problem.in_file(file).at(line + 1, 0)
}
