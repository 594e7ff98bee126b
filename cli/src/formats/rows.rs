//! A plan as CSV: a row for each step in its order, then one for each unplaced pod.

use std::io::{self, Write};

use stowage_ingest::plan::{CSV_COLUMNS, Document};
use stowage_solver::model::Text;

use crate::text::csv_row;

pub(crate) fn write_csv(out: &mut dyn Write, plan: &Document) -> io::Result<()> {
    let devices = |cards: &[u32]| cards.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
    let uid = |uid: &Option<Text>| uid.clone().unwrap_or_default();
    csv_row(out, CSV_COLUMNS)?;
    for step in &plan.evictions {
        let wave = step.wave.to_string();
        csv_row(out, [&*step.namespace, &step.pod, "", "evict", &step.from, &wave, "", &uid(&step.uid), ""])?;
    }
    for step in &plan.moves {
        let (wave, cards, uid) = (step.wave.to_string(), devices(&step.devices), uid(&step.uid));
        csv_row(
            out,
            [&*step.namespace, &step.pod, &step.to, "move", &step.from, &wave, &cards, &uid, &step.reason],
        )?;
    }
    for step in &plan.bindings {
        let (cards, uid) = (devices(&step.devices), uid(&step.uid));
        csv_row(out, [&*step.namespace, &step.pod, &step.node, "bind", "", "", &cards, &uid, ""])?;
    }
    for group in &plan.unplaced {
        for pod in &group.pods {
            csv_row(out, [&*group.namespace, pod, "", "unplaced", "", "", "", "", &group.reason])?;
        }
    }
    Ok(())
}
