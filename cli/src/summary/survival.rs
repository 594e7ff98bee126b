//! The summary of `survive`: the worst scenarios, and what does not come back.

use std::cmp::Reverse;

use super::{figures, grouped, purchase};
use crate::survival::{Scenario, Survival};
use crate::text::{Page, Table, count, number, some_of};

const MOST_ROWS: usize = 8;

/// `buying` says that nodes could be added.
pub(crate) fn survival(survival: &Survival, buying: bool) -> Page {
    let (mut page, all) = (Page::default(), &survival.scenarios);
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
    match &survival.added_nodes[..] {
        [] if buying && !survival.survives => {
            page.line("Nodes to add: none, since no type on offer lets a pod in.")
        }
        [] if buying => page.line("Nodes to add: none."),
        [] => {}
        nodes => {
            purchase::total(&mut page, nodes, survival.least_cost.map(|least| (least * 1e6).round() as u64))
        }
    }
    purchase::list(&mut page, &survival.added_nodes);

    let mut worst: Vec<&Scenario> = all.iter().collect();
    worst.sort_by_key(|it| (it.survives, Reverse((it.displaced - it.placed, it.down.len(), it.displaced))));
    let mut table = Table::new(&["LOST", ">NODES", ">DISPLACED", ">PLACED", "DOWN MEANWHILE"]);
    for it in worst.iter().take(MOST_ROWS) {
        table.row([
            &*it.name,
            &number(it.nodes),
            &number(it.displaced),
            &number(it.placed),
            &some_of(&it.down, 2),
        ]);
    }
    page.table(table);
    figures::more(&mut page, all.len(), MOST_ROWS, "more scenario");

    let absences =
        worst.iter().flat_map(|scenario| scenario.not_back.iter().map(move |absence| (scenario, absence)));
    let workloads = grouped(absences, |(_, absence)| (&absence.workload, absence.code));
    let mut table = Table::new(&["CANNOT COME BACK", ">PODS", "AFTER LOSING", "WHY"]);
    for cases in workloads.iter().take(MOST_ROWS) {
        let (absence, pods) = (cases[0].1, cases.iter().map(|case| case.1.pods).max().unwrap_or(0));
        table.row([
            &absence.workload,
            &number(pods),
            &some_of(cases.iter().map(|case| &case.0.name), 2),
            absence.reason,
        ]);
    }
    page.table(table);
    figures::more(&mut page, workloads.len(), MOST_ROWS, "more workload");
    page
}
