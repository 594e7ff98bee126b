//! One reading of everything that placement needs.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use stowage_solver::model::Warning;

use crate::api::Failure;
use crate::kinds::{Collection, Need};
use crate::list::{Pager, items};
use crate::node::LiveNode;
use crate::{Connection, Error, TAINT, Usage, usage};

pub(crate) enum Piece {
    /// A page of the collection at this position in the connection's.
    Page(usize, Bytes),
    /// Measurements, under the name of their node or API.
    Usage(String, Bytes),
    Warning(Warning),
}

/// The collections that were read, each with the version to watch it from.
pub(crate) type Versions = Vec<(usize, String)>;

/// Gives every piece to a sink, and starts over with a new sink if a list expires halfway.
pub(crate) fn survey<S>(
    connection: &Connection,
    usage: Usage,
    start: impl Fn() -> S,
    take: impl Fn(&mut S, Piece) -> Result<(), Error>,
) -> Result<(S, Versions), Error> {
    let mut tries_left = 2;
    loop {
        let mut sink = start();
        match attempt(connection, usage, &mut |piece| take(&mut sink, piece)) {
            Err(Error::Expired(_)) if tries_left > 0 => tries_left -= 1,
            result => return Ok((sink, result?)),
        }
    }
}

type Sink<'a> = &'a mut dyn FnMut(Piece) -> Result<(), Error>;

fn attempt(connection: &Connection, usage: Usage, take: Sink) -> Result<Versions, Error> {
    let all: Vec<_> = connection.collections.iter().enumerate().collect();
    let (mut versions, mut nodes, mut tainted) = (Versions::new(), Vec::new(), 0);
    let is_essential = |collection: &Collection| collection.kind.need == Need::Essential;
    for run in all.chunk_by(|a, b| !is_essential(a.1) && !is_essential(b.1)) {
        let (at, collection) = run[0];
        if !is_essential(collection) {
            versions.extend(read_optional(connection, run, take)?);
            continue;
        }
        let mut pager = Pager::of(&connection.api, collection);
        while let Some(page) = connection.runtime.block_on(pager.next()).map_err(|f| fatal(collection, f))? {
            if collection.kind.name == "Node" {
                for json in items(&page)? {
                    let node = LiveNode::parse(json)?;
                    tainted += u64::from(node.tainted);
                    nodes.push(node.name.to_string());
                }
            }
            take(Piece::Page(at, page))?;
        }
        versions.push((at, pager.version));
    }
    if tainted > 0 {
        let message = format!(
            "the taint {TAINT} is on {tainted} of {} nodes: an apply is moving pods, or was killed and the next will remove it",
            nodes.len()
        );
        take(Piece::Warning(Warning::new("moves-under-way", tainted, message)))?;
    }
    connection.runtime.block_on(usage::measure(&connection.api, usage, &nodes, &mut |piece| take(piece)))?;
    Ok(versions)
}

fn fatal(collection: &Collection, failure: Failure) -> Error {
    if failure.is(410) {
        return Error::Expired(collection.resource());
    }
    let resource = collection.resource();
    failure.during(format!("list all {resource}, and without them the cluster would look emptier than it is"))
}

fn read_optional(
    connection: &Connection,
    run: &[(usize, &Collection)],
    take: Sink,
) -> Result<Versions, Error> {
    let api = connection.api.hurried(Duration::from_secs(10), Duration::from_secs(70));
    // Kinds that belong together keep their order; the others are read beside them.
    let families = run.chunk_by(|a, b| a.1.kind.need == b.1.kind.need).map(async |family| {
        let mut lists = Vec::new();
        for &(at, collection) in family {
            let mut pager = Pager::of(&api, collection);
            lists.push((at, collection, pager.rest().await.map(|pages| (pages, pager.version))));
        }
        lists
    });
    let mut versions = Versions::new();
    for family in connection.runtime.block_on(join_all(families)) {
        // A kind that the server lacks has no objects, so it hides nothing.
        let hidden = family.iter().any(|(.., list)| list.as_ref().is_err_and(|failure| !failure.is(404)));
        for (at, collection, list) in family {
            match list {
                Ok(_) if hidden && matches!(collection.kind.need, Need::Together(_)) => {}
                Ok((pages, version)) => {
                    pages.into_iter().try_for_each(|page| take(Piece::Page(at, page)))?;
                    versions.push((at, version));
                }
                Err(failure) if failure.is(410) => return Err(fatal(collection, failure)),
                Err(failure) if failure.is(404) && collection.kind.is_add_on() => {}
                Err(_) if matches!(collection.kind.need, Need::Named(_)) => {}
                Err(failure) => take(Piece::Warning(missing(collection, &failure)))?,
            }
        }
    }
    Ok(versions)
}

fn missing(collection: &Collection, failure: &Failure) -> Warning {
    let effect = match collection.kind.need {
        Need::Together(effect) | Need::Alone(effect) if !failure.is(404) => effect,
        _ => "none are counted",
    };
    unavailable(&format!("list {}", collection.resource()), failure, effect)
}

/// Names what could not be done, and its effect on the answer.
pub(crate) fn unavailable(action: &str, failure: &Failure, effect: &str) -> Warning {
    match failure.code {
        Some(403) => Warning::new("permission-missing", 1, format!("no permission to {action}, so {effect}")),
        Some(404) => {
            Warning::new("api-missing", 1, format!("the server has no API to {action}, so {effect}"))
        }
        _ => Warning::new("api-missing", 1, format!("cannot {action}, so {effect}: {failure}")),
    }
}
