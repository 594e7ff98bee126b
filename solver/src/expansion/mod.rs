//! What to buy: so that everything fits, to replace dearer nodes, or to survive a loss.
//!
//! An estimate over one sample of each offer proves the bound and draws up a shortlist. Copies of
//! those join the cluster, the cost objective chooses among them, and the empty ones are dropped.

mod buy;
mod catalogue;
mod estimate;
mod insure;
mod needs;
mod replace;
mod shortlist;
mod yard;

pub use self::buy::expand;
pub use self::catalogue::{Catalogue, Offer};
pub use self::insure::{Insurance, insure};
pub use self::replace::replace;
pub use self::yard::{Added, provision};
use crate::outcome::Outcome;

#[derive(Clone, Debug, Default)]
pub struct Expansion {
    pub outcome: Outcome,
    pub added: Vec<Added>,
}

#[cfg(test)]
mod tests;
