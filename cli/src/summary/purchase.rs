//! The shopping list.

use stowage_ingest::plan::AddedNode;

use super::{figures, grouped};
use crate::text::{Page, Table, count, number, price};

const MOST_ROWS: usize = 12;

/// `least` is the bound on their price, if one is known.
pub(super) fn total(page: &mut Page, nodes: &[AddedNode], least: Option<u64>) {
    const NODE: u64 = 1_000_000;
    let total: Option<u64> = nodes.iter().try_fold(0u64, |sum, node| Some(sum.saturating_add(node.price()?)));
    let gap = |value, unit: u64, show: fn(u64) -> String| {
        least
            .map(|least| format!(" ({})", figures::gap(value, least.div_ceil(unit), show)))
            .unwrap_or_default()
    };
    page.line(match total {
        Some(total) => format!(
            "Adds {}, at a price of {}{}.",
            count(nodes.len(), "node"),
            price(total),
            gap(total, 1, price)
        ),
        None => format!("Adds {}{}.", count(nodes.len(), "node"), gap(nodes.len() as u64, NODE, number)),
    });
}

pub(super) fn list(page: &mut Page, nodes: &[AddedNode]) {
    let lots = grouped(nodes, |node| (&node.node_type, &node.zone, &node.pool));
    let mut table = Table::new(&[">BUY", "TYPE", "ZONE", "POOL", ">EACH", ">PRICE"]);
    for lot in lots.iter().take(MOST_ROWS) {
        let (node, times) = (lot[0], |count: usize| {
            lot[0].price().map_or("-".into(), |each| price(each.saturating_mul(count as u64)))
        });
        let [zone, pool] = [&node.zone, &node.pool].map(|place| place.as_deref().unwrap_or("-"));
        table.row([&number(lot.len()), &*node.node_type, zone, pool, &times(1), &times(lot.len())]);
    }
    page.table(table);
    figures::more(page, lots.len(), MOST_ROWS, "more kind");
}
