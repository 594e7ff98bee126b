//! The one measure of GPUs, whole or shared.

use crate::model::{Amounts, CardRequest, CardShare, Cluster, Node, ShapeId};

/// Counts the GPUs of one cluster, of any vendor, in millionths of a card.
#[derive(Clone, Copy)]
pub struct Gpus<'a> {
    cluster: &'a Cluster,
    pub largest_card_mib: u32,
}

impl<'a> Gpus<'a> {
    pub const ONE: u64 = CardShare::MILLION as u64;

    pub fn of(cluster: &'a Cluster) -> Self {
        let cards = cluster.nodes.iter().flat_map(|node| &node.cards);
        Self { cluster, largest_card_mib: cards.map(|card| card.memory_mib).max().unwrap_or(0) }
    }

    /// Whether a resource counts GPUs, whole or as the vendor slices them.
    pub fn are_counted_by(resource: &str) -> bool {
        let Some((vendor, name)) = resource.split_once('/') else { return resource == "gpu" };
        ["gpu", "gpu.shared", "vgpu"].contains(&name)
            || name.starts_with("mig-")
            || (vendor == "gpu.intel.com" && ["i915", "xe"].contains(&name))
    }

    /// The least that a pod takes on any node: a share in MiB is measured on the largest card.
    pub fn asked(&self, shape: ShapeId) -> u64 {
        let shape = &self.cluster[shape];
        Self::taken(&shape.requests, &self.cluster[shape.template].spec.cards, self.largest_card_mib)
    }

    /// What a pod takes of cards of one size. Its shares, if it has any, stand in for its count.
    #[inline]
    pub fn taken(requests: &Amounts, shares: &[CardRequest], card_mib: u32) -> u64 {
        if shares.is_empty() {
            return counted(requests);
        }
        let each =
            shares.iter().map(|request| request.share.of(card_mib).saturating_mul(request.count.into()));
        each.fold(0, u64::saturating_add)
    }

    /// Tracked cards stand in for the node's GPU count, which then counts sharers.
    pub fn offered(node: &Node) -> u64 {
        match node.cards.len() {
            0 => counted(&node.allocatable),
            cards => cards as u64 * Self::ONE,
        }
    }

    /// What all nodes offer.
    pub fn total(&self) -> u64 {
        self.cluster.nodes.iter().map(Self::offered).fold(0, u64::saturating_add)
    }
}

fn counted(amounts: &Amounts) -> u64 {
    let whole =
        amounts.extended.iter().filter(|(name, _)| Gpus::are_counted_by(name)).map(|&(_, amount)| amount);
    whole.fold(0, u64::saturating_add).saturating_mul(Gpus::ONE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Card, PodSpec, Template};

    #[test]
    fn any_vendor_counts_and_mib_are_measured_on_the_largest_card() {
        let mut cluster = Cluster::default();
        cluster.add_node(Node::new("amd", [("amd.com/gpu", 2)]));
        let cards = [8000, 16_000].map(|memory_mib| Card { memory_mib, ..Card::default() }).into();
        cluster.add_node(Node { cards, ..Node::new("shared", [(Amounts::GPU, 20)]) });
        let cards = vec![CardRequest { count: 2, share: CardShare::Mib(4000), ..CardRequest::default() }];
        let sharing =
            Template { spec: PodSpec { cards, ..PodSpec::default() }.into(), ..Template::default() };
        let [plain, sharing] = [Template::default(), sharing].map(|template| cluster.add_template(template));
        let shapes = [(plain, "amd.com/gpu"), (sharing, Amounts::GPU)]
            .map(|(template, resource)| cluster.add_shape(template, [(resource, 2)]));
        let gpus = Gpus::of(&cluster);
        assert_eq!((gpus.total(), shapes.map(|shape| gpus.asked(shape))), (4_000_000, [2_000_000, 500_000]));
    }
}
