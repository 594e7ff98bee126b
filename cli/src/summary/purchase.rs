//! The shopping list.

use stowage_ingest::plan::{AddedNode, millionths};

use super::figures::{aside, gap};
use super::grouped;
use crate::text::{Listing, Page, count, number, price};

const PURCHASE: Listing = Listing {
    section: "Nodes to buy",
    titles: &[">BUY", "TYPE", "ZONE", "POOL", ">EACH", ">PRICE"],
    on_screen: 12,
    noun: "kind",
};

/// `least` is the bound on their price, or on their number if they have none.
pub(super) fn total(page: &mut Page, nodes: &[AddedNode], least: Option<f64>, is_enough: bool) {
    if nodes.is_empty() {
        let cause = if is_enough { "" } else { ", since no type on offer lets a pod in" };
        return page.line(format!("Nodes to add: none{cause}."));
    }
    let total: Option<u64> = nodes.iter().try_fold(0u64, |sum, node| Some(sum.saturating_add(node.price()?)));
    let (cost, gap) = match total {
        Some(total) => {
            (format!(", at a price of {}", price(total)), gap(total, least.map(millionths), price))
        }
        None => (String::new(), gap(nodes.len() as u64, least.map(|least| least.ceil() as u64), number)),
    };
    page.line(format!("Adds {}{cost}{}.", count(nodes.len(), "node"), aside(&gap)));
    page.tile(
        "Nodes to buy",
        number(nodes.len()),
        format!("{cost}{}", aside(&gap)).trim_start_matches([',', ' ']),
    );
}

pub(super) fn list(page: &mut Page, nodes: &[AddedNode]) {
    let row = |lot: Vec<&AddedNode>| {
        let node = lot[0];
        let times =
            |count: usize| node.price().map_or("-".into(), |each| price(each.saturating_mul(count as u64)));
        let [zone, pool] = [&node.zone, &node.pool].map(|place| place.as_deref().unwrap_or("-").to_owned());
        [number(lot.len()), node.node_type.to_string(), zone, pool, times(1), times(lot.len())]
    };
    page.list(
        &PURCHASE,
        grouped(nodes, |node| (&node.node_type, &node.zone, &node.pool)).into_iter().map(row),
    );
}
