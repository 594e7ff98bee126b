//! The GPUs that a plan leaves free.

use stowage_solver::model::{Cluster, Node};

use super::loads::{Loads, NodeLoad};
use crate::text::{Listing, Page, amount, count, number};
use crate::usage::{CARDS, WHOLE_CARD};

const FREE: Listing = Listing {
    section: "Free GPUs",
    titles: &["@NODE", "MODEL", ">IDLE CARDS", ">OF", ">FREE ON SHARED CARDS", "NOTE"],
    on_screen: 0,
    noun: "node",
};

struct Spare<'a> {
    node: &'a Node,
    cards: u64,
    idle: u64,
    /// Thousandths, on the cards that are in use.
    shares: u64,
    is_stranded: bool,
}

pub(super) fn is_gpu(resource: &str) -> bool {
    resource == CARDS || resource.ends_with("/gpu")
}

pub(super) fn free(page: &mut Page, cluster: &Cluster, loads: &Loads) {
    let columns = || loads.resources.iter().enumerate().filter(|(_, (name, _))| is_gpu(name)).map(|it| it.0);
    let spare = |(node, load): (_, &NodeLoad)| {
        let column = columns().find(|&column| load.offered[column] > 0)?;
        let (offered, taken, tracked) = (load.offered[column], load.after.amounts[column], &load.after.cards);
        let in_use = tracked.iter().filter(|&&share| share > 0);
        let (cards, idle) = match tracked.len() as u64 {
            0 => (offered, offered.saturating_sub(taken)),
            cards => (cards, cards - in_use.clone().count() as u64),
        };
        let shares = in_use.map(|&share| WHOLE_CARD.saturating_sub(share)).sum();
        Some(Spare { node, cards, idle, shares, is_stranded: load.stranded[column] > 0 })
    };
    let mut nodes: Vec<Spare> = cluster.nodes.iter().zip(&loads.nodes).filter_map(spare).collect();
    if nodes.is_empty() {
        return;
    }
    let sum = |part: fn(&Spare) -> u64| nodes.iter().map(|it| u128::from(part(it))).sum::<u128>();
    let hosts = count(nodes.iter().filter(|it| it.idle > 0).count(), "node");
    page.tile(
        "GPUs left idle",
        number(sum(|it| it.idle)),
        format!("of {}, on {hosts}", number(sum(|it| it.cards))),
    );
    nodes.retain(|it| it.idle > 0 || it.shares > 0);
    nodes.sort_by_key(|it| std::cmp::Reverse((it.idle, it.shares)));
    let row = |Spare { node, cards, idle, shares, is_stranded }: Spare| {
        let model = node.cards.first().map(|card| &card.model).or(node.labels.get("nvidia.com/gpu.product"));
        let note = match () {
            () if node.cordoned => "cordoned",
            () if is_stranded => "stranded",
            () => "",
        };
        [&*node.name, model.map_or("-", |it| it), &number(idle), &number(cards), &amount(CARDS, shares), note]
            .map(String::from)
    };
    page.list(&FREE, nodes.into_iter().map(row));
}
