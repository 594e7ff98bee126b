//! Paged lists.

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Error;
use crate::api::{Api, Failure, escaped, parse};
use crate::kinds::Collection;

const PAGE_SIZE: usize = 1000;

pub(crate) struct Pager<'a> {
    api: &'a Api,
    /// A path that parameters can follow.
    query: String,
    /// Empty before the first page, and `None` after the last.
    token: Option<String>,
    /// Where a watch should start.
    pub(crate) version: String,
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: ListMeta,
    /// May be null but not absent: any other JSON would pass for an empty list.
    #[serde(deserialize_with = "Option::deserialize", bound = "T: Deserialize<'de>")]
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ListMeta {
    resource_version: String,
    r#continue: Option<String>,
}

impl<'a> Pager<'a> {
    pub(crate) fn new(api: &'a Api, path: &str) -> Self {
        Self::asking(api, format!("{path}?"))
    }

    pub(crate) fn of(api: &'a Api, collection: &Collection) -> Self {
        Self::asking(api, collection.query())
    }

    fn asking(api: &'a Api, query: String) -> Self {
        Self { api, query, token: Some(String::new()), version: String::new() }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let Some(token) = &self.token else { return Ok(None) };
        let rest = if token.is_empty() { String::new() } else { format!("&continue={}", escaped(token)) };
        let json = self.api.get(&format!("{}limit={PAGE_SIZE}{rest}", self.query)).await?;
        let metadata = parse::<Page<IgnoredAny>>(&json)?.metadata;
        self.token = metadata.r#continue.filter(|token| !token.is_empty());
        self.version = metadata.resource_version;
        Ok(Some(json))
    }

    pub(crate) async fn rest(&mut self) -> Result<Vec<Bytes>, Failure> {
        let mut pages = Vec::new();
        while let Some(page) = self.next().await? {
            pages.push(page);
        }
        Ok(pages)
    }
}

pub(crate) fn items<'a, T: Deserialize<'a>>(page: &'a [u8]) -> Result<Vec<T>, Error> {
    Ok(read::<Page<T>>(page)?.items.unwrap_or_default())
}

pub(crate) fn read<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Error> {
    parse(json).map_err(|failure| failure.during("read an object"))
}

/// What tells one object from another.
#[derive(Deserialize)]
pub(crate) struct Named {
    pub(crate) metadata: Name,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Name {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) resource_version: String,
}
