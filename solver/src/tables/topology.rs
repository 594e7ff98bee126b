//! The nodes divided into domains by their value of one label.

use std::sync::OnceLock;

use super::id::{NONE, id};
use super::lists::Lists;
use super::node_set::{NodeSet, Word};

id! {
    /// A position in the list of [`Topology`] values.
    KeyId
}

/// The key under which each node is a domain, with the node's own number.
pub(crate) const EACH_NODE: KeyId = KeyId(0);

/// Up to this many domains each get a node set, as zones do and racks do not.
const FEW_DOMAINS: usize = 16;

#[derive(Debug)]
pub(crate) struct Topology {
    domain_of: Vec<u32>,
    members: Lists<u32>,
    pub(crate) labelled: NodeSet,
    words: OnceLock<Lists<Word>>,
    sets: OnceLock<Vec<NodeSet>>,
}

impl Topology {
    /// Takes each node's domain, or [`NONE`].
    pub(super) fn new(domain_of: Vec<u32>, domains: usize) -> Self {
        let labelled = || (0..).zip(&domain_of).filter(|&(_, &domain)| domain != NONE);
        Self {
            members: Lists::new(domains, labelled().map(|(node, &domain)| (domain, node))),
            labelled: NodeSet::of(domain_of.len(), labelled().map(|(node, _)| node as usize)),
            domain_of,
            words: OnceLock::new(),
            sets: OnceLock::new(),
        }
    }

    #[inline]
    pub(crate) fn domain(&self, node: usize) -> Option<u32> {
        Some(self.domain_of[node]).filter(|&domain| domain != NONE)
    }

    pub(crate) fn domains(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn nodes(&self, domain: u32) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.members.get(domain as usize).iter().map(|&node| node as usize)
    }

    /// No two nodes share a domain, as with host names.
    pub(crate) fn is_per_node(&self) -> bool {
        self.domains() == self.members.values().len()
    }

    /// The domain's nodes in the form that the fit kernel takes.
    #[inline]
    pub(crate) fn words(&self, domain: u32) -> &[Word] {
        let all = self.words.get_or_init(|| {
            let of_domain = |domain: u32| {
                let blocks = self.members.get(domain as usize).chunk_by(|a, b| a / 64 == b / 64);
                blocks.map(move |nodes| {
                    let bits = nodes.iter().fold(0, |bits, node| bits | 1 << (node % 64));
                    (domain, Word { block: nodes[0] / 64, bits })
                })
            };
            Lists::new(self.domains(), (0..self.domains() as u32).flat_map(of_domain))
        });
        all.get(domain as usize)
    }

    /// By domain, if they are few.
    #[inline]
    pub(crate) fn sets(&self) -> Option<&[NodeSet]> {
        let set = |domain| NodeSet::of(self.domain_of.len(), self.nodes(domain));
        (self.domains() <= FEW_DOMAINS)
            .then(|| &self.sets.get_or_init(|| (0..self.domains() as u32).map(set).collect())[..])
    }
}
