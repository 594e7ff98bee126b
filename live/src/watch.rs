//! Follows one collection for as long as anyone listens.

use std::sync::mpsc::Sender;
use std::time::Duration;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout_at};

use crate::api::{Api, Backoff, Failure, describe, escaped, parse};
use crate::kinds::Collection;
use crate::list::{Named, Pager};
use crate::survey::{Piece, unavailable};

/// The server ends each watch after this long, so a dead connection shows soon after.
const WATCH_SECONDS: u64 = 50;
const POLLING: Duration = Duration::from_secs(2);

/// Positions are those of the connection's collections.
pub(crate) enum Change {
    Put(usize, Box<RawValue>),
    Deleted(usize, Box<RawValue>),
    /// The collection is out of date until it has been listed again.
    Lost(usize, Failure),
    ListBegins(usize),
    Piece(Piece),
    ListEnds(usize),
    /// Usage data that replaces the last.
    Measured(Vec<Piece>),
}

pub(crate) struct Watcher {
    pub(crate) api: Api,
    pub(crate) at: usize,
    pub(crate) collection: Collection,
    pub(crate) version: String,
    pub(crate) changes: Sender<Change>,
}

#[derive(Deserialize)]
struct Event {
    r#type: String,
    object: Box<RawValue>,
}

impl Watcher {
    pub(crate) async fn follow(mut self) {
        let mut backoff = Backoff::new();
        loop {
            let began = Instant::now();
            let result = self.watch().await;
            if began.elapsed() > Duration::from_secs(10) {
                backoff = Backoff::new();
            }
            match result {
                Ok(()) => {
                    sleep(backoff.next()).await;
                    continue;
                }
                Err(failure) if failure.is(403) || failure.is(405) => {
                    let action = format!("watch {}", self.collection.resource());
                    let warning = unavailable(&action, &failure, "they are listed every few seconds instead");
                    self.send(Change::Piece(Piece::Warning(warning)));
                    sleep(POLLING).await;
                }
                // Resuming would be cheaper, but nothing would say when it has caught up.
                Err(failure) => {
                    self.send(Change::Lost(self.at, failure));
                    sleep(backoff.next()).await;
                }
            }
            while let Err(failure) = self.list().await {
                self.send(Change::Lost(self.at, failure));
                sleep(backoff.next()).await;
            }
        }
    }

    fn send(&self, change: Change) {
        // Whoever dropped the receiver also ends this task.
        let _ = self.changes.send(change);
    }

    async fn list(&mut self) -> Result<(), Failure> {
        let mut pager = Pager::of(&self.api, &self.collection);
        self.send(Change::ListBegins(self.at));
        loop {
            match pager.next().await {
                Ok(Some(page)) => self.send(Change::Piece(Piece::Page(self.at, page))),
                Ok(None) => break,
                // Its definition was removed, and its objects with it.
                Err(failure) if failure.is(404) && self.collection.kind.is_add_on() => {
                    self.send(Change::ListEnds(self.at));
                    return std::future::pending().await;
                }
                Err(failure) => return Err(failure),
            }
        }
        self.version = pager.version;
        self.send(Change::ListEnds(self.at));
        Ok(())
    }

    /// Returns `Ok` when the server ends the watch in good order.
    async fn watch(&mut self) -> Result<(), Failure> {
        let (path, version) = (self.collection.query(), escaped(&self.version).to_string());
        let query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}");
        let mut body = self.api.stream(&format!("{path}{query}&resourceVersion={version}")).await?;
        let deadline = Instant::now() + Duration::from_secs(WATCH_SECONDS + 15);
        let mut unread = Vec::new();
        let silent = |_| Failure::unanswered("the watch fell silent");
        while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(silent)? {
            let frame = frame.map_err(|error| Failure::unanswered(describe(&error)))?;
            let Some(data) = frame.data_ref() else { continue };
            unread.extend_from_slice(data);
            let Some(end) = data.iter().rposition(|&byte| byte == b'\n') else { continue };
            let rest = unread.split_off(unread.len() - data.len() + end + 1);
            for line in unread.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
                self.pass_on(parse(line)?)?;
            }
            unread = rest;
        }
        Ok(())
    }

    fn pass_on(&mut self, Event { r#type, object }: Event) -> Result<(), Failure> {
        if r#type == "ERROR" {
            let status: serde_json::Value = parse(object.get().as_bytes())?;
            return Err(Failure::unanswered(
                status["message"].as_str().unwrap_or("the server ended the watch"),
            ));
        }
        self.version = parse::<Named>(object.get().as_bytes())?.metadata.resource_version;
        match &*r#type {
            "ADDED" | "MODIFIED" => self.send(Change::Put(self.at, object)),
            "DELETED" => self.send(Change::Deleted(self.at, object)),
            _ => {}
        }
        Ok(())
    }
}
