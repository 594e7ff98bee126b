//! The summary of `survive`: the worst scenarios, and what does not come back.

use std::cmp::Reverse;

use super::{grouped, purchase};
use crate::survival::{Absence, Scenario, Survival};
use crate::text::{Listing, Page, count, number, some_of};

const SCENARIOS: Listing = Listing {
    section: "Scenarios",
    titles: &["LOST", ">NODES", ">DISPLACED", ">PLACED", "DOWN MEANWHILE"],
    on_screen: 8,
    noun: "scenario",
};
const ABSENCES: Listing = Listing {
    section: "What does not come back",
    titles: &["CANNOT COME BACK", ">PODS", "AFTER LOSING", "WHY"],
    on_screen: 8,
    noun: "workload",
};

/// `buying` says that nodes could be added.
pub(crate) fn survival(mut page: Page, survival: &Survival, buying: bool) -> Page {
    let (all, named) = (&survival.scenarios, page.most(2));
    let failed = all.iter().filter(|scenario| !scenario.survives).count();
    page.headline(
        survival.survives,
        match (&all[..], failed) {
            ([only], 0) => format!(
                "Survives losing {}: {} can run again.",
                only.name,
                count(only.displaced, "displaced pod")
            ),
            ([only], _) => format!("Does not survive losing {}.", only.name),
            (_, 0) => format!("Survives all {}.", count(all.len(), "scenario")),
            _ => format!("Does not survive {} of {}.", number(failed), count(all.len(), "scenario")),
        },
    );
    if let open @ 1.. = all.iter().filter(|scenario| !scenario.survives && !scenario.proven).count() {
        page.line(format!("In {}, a better placement is not ruled out.", count(open, "scenario")));
    }
    let down = all.iter().flat_map(|scenario| &scenario.down);
    page.tile("Scenarios survived", format!("{} of {}", number(all.len() - failed), number(all.len())), "");
    page.tile(
        "Services that may go down",
        number(grouped(down, |&name| name).len()),
        "until a new replica starts",
    );
    if buying {
        purchase::total(&mut page, &survival.added_nodes, survival.least_cost, survival.survives);
    }
    purchase::list(&mut page, &survival.added_nodes);

    let mut worst: Vec<&Scenario> = all.iter().collect();
    worst.sort_by_key(|it| (it.survives, Reverse((it.displaced - it.placed, it.down.len(), it.displaced))));
    let row = |it: &&Scenario| {
        [
            it.name.to_string(),
            number(it.nodes),
            number(it.displaced),
            number(it.placed),
            some_of(&it.down, named),
        ]
    };
    page.list(&SCENARIOS, worst.iter().map(row));

    let absences =
        worst.iter().flat_map(|&scenario| scenario.not_back.iter().map(move |absence| (scenario, absence)));
    let row = |cases: Vec<(&Scenario, &Absence)>| {
        let (absence, pods) = (cases[0].1, cases.iter().map(|case| case.1.pods).max().unwrap_or(0));
        let losses = some_of(cases.iter().map(|case| &case.0.name), named);
        [absence.workload.clone(), number(pods), losses, absence.reason.into()]
    };
    page.list(
        &ABSENCES,
        grouped(absences, |(_, absence)| (&absence.workload, absence.code)).into_iter().map(row),
    );
    page
}
