//! A JSON reader built for dumps that are mostly indentation and fields we do not need.
//!
//! `tape` indexes one object, or `likeness` does from the one before it. `value` reads it, `typed`
//! hands it to serde, and `keep` slims it, by
//! masks that are written in code or put together by `masks`. `scan` finds the objects in a text, and `stream` does that on
//! every core without holding the text whole.

mod keep;
mod likeness;
mod masks;
mod scan;
mod stream;
mod tape;
mod typed;
mod value;

pub(crate) use keep::{Keep, is_match, keep};
pub(crate) use scan::{Place, read_items, read_text};
pub(crate) use stream::read_stream;
pub(crate) use value::{Document, Likeness, Value};
