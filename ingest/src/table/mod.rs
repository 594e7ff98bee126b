//! Inputs that are rows of text. Each row is read as the Kubernetes object that it stands for.

mod openb;
mod top;

pub(crate) use openb::{TITLE_ROWS, is_header as is_openb_header, read as read_openb};
pub(crate) use top::{is_top, read as read_top};
