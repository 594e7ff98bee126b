//! Inputs that are rows of text. Each row is read as the Kubernetes object that it stands for.

mod openb;
mod top;

pub use openb::header as openb_header;
pub(crate) use openb::read as read_openb;
pub(crate) use top::{is_top, read as read_top};
