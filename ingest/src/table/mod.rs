//! Inputs that are rows of text. Each row is read as the Kubernetes object that it stands for.

mod describe;
mod openb;
mod sheet;
mod top;

pub(crate) use describe::{is_description, read as read_description};
pub(crate) use openb::read as read_openb;
pub use openb::{OpenbList, list as openb_list};
pub use sheet::{FORMULA_STARTS, Record, Sheet};
pub(crate) use top::{is_top, read as read_top};
