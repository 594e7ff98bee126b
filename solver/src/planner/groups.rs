//! What takes a pass over all nodes to learn, kept until a node changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;

use super::Host;
use super::kin::terms;
use crate::model::{Amounts, Gang, Image, Node, Template, Text};
use crate::tables::interner::Interner;

const HOSTNAME: &str = "kubernetes.io/hostname";
const MOST_KEPT: usize = 64;

/// What some pods can tell nodes apart by, besides taints and room.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Lens {
    keys: BTreeSet<Text>,
    /// Each node is unlike all others.
    sees_names: bool,
    pub(super) sees_sizes: bool,
    /// Nodes of one type differ a little in memory.
    sees_types: bool,
}

impl Lens {
    pub(super) fn of_types() -> Self {
        Self { sees_types: true, ..Self::default() }
    }

    pub(super) fn add_terms(&mut self, template: &Template) {
        self.keys.extend(terms(template).map(|term| term.topology_key.clone()));
    }

    pub(super) fn add(&mut self, template: &Template, gang: Option<&Gang>) {
        let spec = &template.spec;
        let required = spec.node_affinity.iter().flat_map(|affinity| &affinity.terms);
        let node_terms = required.chain(spec.preferences.nodes.iter().map(|(_, term)| term));
        self.sees_names |= node_terms.clone().any(|term| !term.names.is_empty());
        for test in
            node_terms.map(|term| &term.labels).chain([&spec.node_selector]).flat_map(|it| &it.requirements)
        {
            self.sees_names |= *test.key == *HOSTNAME;
            self.keys.insert(test.key.clone());
        }
        for rule in spec.spread.iter().chain(&spec.preferences.spread) {
            self.sees_names |= rule.min_domains > 1 && *rule.topology_key == *HOSTNAME;
            self.keys.insert(rule.topology_key.clone());
        }
        self.keys.extend(gang.iter().flat_map(|gang| &gang.topology).map(|rule| rule.key.clone()));
        self.add_terms(template);
    }
}

/// Nodes that look alike through a lens.
pub(super) struct Groups {
    pub(super) of_node: Vec<u32>,
    pub(super) members: Vec<Vec<usize>>,
}

#[derive(Clone, Default)]
pub(super) struct Surveys {
    groups: FxHashMap<Lens, Arc<Groups>>,
    /// By image, the nodes that list it largest: unpacked and compressed.
    images: Option<FxHashMap<Text, [Option<Listing>; 2]>>,
}

/// An image's size, and the node that says so.
type Listing = (u64, usize);

impl Surveys {
    pub(super) fn clear(&mut self) {
        *self = Self::default();
    }

    pub(super) fn groups(&mut self, lens: Lens, hosts: &Slab<Host>) -> Arc<Groups> {
        if self.groups.len() >= MOST_KEPT {
            self.groups.clear();
        }
        self.groups.entry(lens).or_insert_with_key(|lens| Arc::new(group(lens, hosts))).clone()
    }

    /// The nodes from which the guards learn an image's size.
    pub(super) fn sources(&mut self, image: &str, hosts: &Slab<Host>) -> impl Iterator<Item = usize> + use<> {
        let images = self.images.get_or_insert_with(|| {
            let mut images = FxHashMap::<Text, [Option<Listing>; 2]>::default();
            for (at, Host { node, .. }) in hosts {
                for (image, name) in
                    node.images.iter().flat_map(|it| it.names.iter().map(move |name| (it, name)))
                {
                    let largest =
                        &mut images.entry(name.clone()).or_default()[usize::from(node.images_compressed)];
                    *largest = Some((image.bytes, at)).max(*largest);
                }
            }
            images
        });
        images.get(&*Image::full_name(image)).copied().into_iter().flatten().flatten().map(|(_, node)| node)
    }
}

fn group(lens: &Lens, hosts: &Slab<Host>) -> Groups {
    // As a topology, a name that only one node has says no more than that it is a domain of its own.
    let mut names = FxHashSet::default();
    let are_unique =
        hosts.iter().filter_map(|(_, host)| host.node.labels.get(HOSTNAME)).all(|name| names.insert(name));
    let (mut looks, mut groups) = (Interner::default(), Groups { of_node: Vec::new(), members: Vec::new() });
    for (at, Host { node, .. }) in hosts {
        let value =
            |key: &str| node.labels.get(key).map(|it| if are_unique && key == HOSTNAME { "" } else { &**it });
        let values: Vec<_> = lens.keys.iter().map(|key| &**key).chain(Node::ZONES).map(value).collect();
        let state = (node.cordoned, node.leaving, node.health as u8, &node.taints);
        let cards: Vec<_> =
            node.cards.iter().filter(|_| lens.sees_sizes).map(|it| (&it.model, it.memory_mib)).collect();
        let size = lens.sees_sizes.then_some((&node.allocatable, &node.occupied, node.price, cards));
        let rough = lens
            .sees_types
            .then(|| (node.allocatable.get(Amounts::CPU), node.allocatable.get(Amounts::MEMORY) >> 30));
        let group = looks.intern((lens.sees_names.then_some(at), values, state, size, rough));
        groups.of_node.resize(at, 0);
        groups.of_node.push(group);
        groups.members.resize(looks.len(), Vec::new());
        groups.members[group as usize].push(at);
    }
    groups
}
