//! Places the waiting pods for which other moves have made room.

use super::{Neighbourhood, Search};
use crate::budget::Budget;
use crate::pack;

pub(super) struct TopUp;

impl Neighbourhood for TopUp {
    fn share(&self, search: &Search) -> f64 {
        if search.proof.places_most { 0.0 } else { 100.0 }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        pack::top_up(search.context, &mut search.best.state, budget);
    }
}
