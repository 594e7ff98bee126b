//! What each node has free, of the resources that pods have asked for so far.

use slab::Slab;

use super::{Host, Member};
use crate::model::{Amounts, Text};

#[derive(Clone, Default)]
pub(super) struct Room {
    /// Each by node. A node that is gone has less than nothing.
    columns: Vec<(Text, Vec<i64>)>,
    pub(super) is_used: Vec<bool>,
}

/// No less than the solver would find, so that no node is passed over wrongly.
pub(super) fn free(host: &Host, members: &Slab<Member>, resource: &str) -> i64 {
    let node = &host.node;
    if !node.cards.is_empty() && Amounts::common_slot(resource).is_none() {
        return i64::MAX;
    }
    let asked =
        |&pod: &usize| if resource == Amounts::PODS { 1 } else { members[pod].requests.get(resource) };
    let taken = host.residents.iter().map(asked).fold(node.occupied.get(resource), u64::saturating_add);
    i64::try_from(node.allocatable.get(resource).saturating_sub(taken)).unwrap_or(i64::MAX)
}

impl Room {
    pub(super) fn update(&mut self, node: usize, is_used: bool, free: impl Fn(&str) -> i64) {
        let nodes = self.is_used.len().max(node + 1);
        self.is_used.resize(nodes, false);
        self.is_used[node] = is_used;
        for (resource, column) in &mut self.columns {
            column.resize(nodes, -1);
            column[node] = free(resource);
        }
    }

    /// By node, how many times over it has room for the pod, summed over resources. Infinite if it has none.
    pub(super) fn slack(
        &mut self,
        requests: &Amounts,
        hosts: &Slab<Host>,
        members: &Slab<Member>,
    ) -> Vec<f32> {
        let mut slack = vec![0.0f32; self.is_used.len()];
        let asked = requests.iter().filter(|&(resource, _)| resource != Amounts::PODS);
        for (resource, amount) in asked.chain([(Amounts::PODS, 1)]) {
            let at = self.columns.iter().position(|column| *column.0 == *resource).unwrap_or_else(|| {
                let free = |node| hosts.get(node).map_or(-1, |host| free(host, members, resource));
                self.columns.push((resource.into(), (0..slack.len()).map(free).collect()));
                self.columns.len() - 1
            });
            let (amount, is_slot) = (i64::try_from(amount).unwrap_or(i64::MAX), resource == Amounts::PODS);
            let unit = if is_slot { 0.0 } else { 1.0 / amount as f32 };
            for (slack, &free) in slack.iter_mut().zip(&self.columns[at].1) {
                *slack += if free < amount { f32::INFINITY } else { free as f32 * unit };
            }
        }
        slack
    }
}
