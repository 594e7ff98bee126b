//! The guard that keeps images and ephemeral storage from filling a node's disk, and the leaning
//! towards nodes that have a pod's images already.

mod sizes;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(crate) use self::sizes::{Bytes, Sizes};
use super::counts::Counter;
use crate::Rule;
use crate::forms::{Check, Forms};
use crate::model::{Amounts, Cluster, NodeId, PodId};
use crate::tables::interner::Interner;
use crate::tables::kernel::Columns;
use crate::tables::node_set::NodeSet;

pub(super) fn compile(forms: &mut Forms) {
    let cluster = forms.cluster;
    favour_cached_images(forms);
    let Some(sizes) = Sizes::new(cluster, forms.scope.guards).filter(|sizes| could_fill(cluster, sizes))
    else {
        return;
    };
    let mut images = Interner::default();
    let about: Vec<_> = forms.placed().map(|(id, _)| (id, images.intern(sizes.images(id)))).collect();
    let added = vec![[0; 2]; cluster.nodes.len()];
    forms.ask(Box::new(Disks { sizes: Arc::new(sizes), added, pulls: Counter::default() }), about);
}

fn favour_cached_images(forms: &mut Forms) {
    let nodes = &forms.cluster.nodes;
    if !forms.scope.keeps_availability
        || forms.scope.moves_pods
        || nodes.iter().all(|node| node.images.is_empty())
    {
        return;
    }
    let wanted = forms.placed().flat_map(|(_, template)| &template.spec.images);
    let mut holders: FxHashMap<&str, Vec<usize>> = wanted.map(|name| (&**name, Vec::new())).collect();
    for (at, node) in nodes.iter().enumerate() {
        for name in node.images.iter().flat_map(|image| &image.names) {
            if let Some(holders) = holders.get_mut(&**name) {
                holders.push(at);
            }
        }
    }
    let mut masks = FxHashMap::default();
    for (id, template) in forms.placed() {
        for name in template.spec.images.iter().filter(|name| !holders[&***name].is_empty()) {
            let holding = || forms.masks.add(NodeSet::of(nodes.len(), holders[&**name].iter().copied()));
            let holding = *masks.entry(name).or_insert_with(holding);
            forms.favour(id, holding);
        }
    }
}

/// Whether any plan could fill a disk.
fn could_fill(cluster: &Cluster, sizes: &Sizes) -> bool {
    let pods = (0..cluster.pods.len()).map(PodId::new);
    let most_scratch = pods.map(|pod| i128::from(Sizes::scratch(cluster, pod))).max().unwrap_or(0);
    let (all_images, most_images) = sizes.totals();
    cluster.nodes.iter().zip(&sizes.rooms).any(|(node, room)| {
        let Some(room) = room else { return false };
        let slots = i128::from(node.allocatable.get(Amounts::PODS).min(cluster.pods.len() as u64));
        let mut most = [slots * most_scratch, 0];
        most[room.images_on] += all_images.min(slots.saturating_mul(most_images));
        most.into_iter().zip(room.free).any(|(most, free)| most > free.max(0))
    })
}

/// Only what the plan adds. A running pod that leaves frees nothing: its images stay, and its
/// files go at a time of the kubelet's choosing.
#[derive(Clone)]
struct Disks {
    sizes: Arc<Sizes>,
    added: Vec<Bytes>,
    pulls: Counter<(NodeId, u32)>,
}

impl Check for Disks {
    fn refusal(&self, cluster: &Cluster, _: &Columns, pod: PodId, node: NodeId) -> Option<Rule> {
        self.shortage(cluster, pod, node).map(|_| Rule::Disk)
    }

    /// The bytes that the pod would add to a filesystem that has too few, and the bytes it has.
    fn shortage(&self, cluster: &Cluster, pod: PodId, node: NodeId) -> Option<(u64, u64)> {
        let room = self.sizes.rooms[node.index()].as_ref().filter(|_| cluster[pod].node != Some(node))?;
        let (added, template) = (self.added[node.index()], cluster.shape_of(pod).template);
        let short_with = |images: i128| {
            let mut asked = [i128::from(Sizes::scratch(cluster, pod)), 0];
            asked[room.images_on] += images;
            let both = [0, 1].map(|at| (asked[at], (room.free[at] - added[at]).max(0)));
            both.into_iter().find(|(asked, free)| asked > free)
        };
        // Most nodes have room even if they hold none of the images, which spares the look-ups.
        let bytes = |(_, bytes): (u32, u64)| i128::from(bytes);
        short_with(self.sizes.images(template).iter().copied().map(bytes).sum())?;
        let missing =
            self.sizes.missing(template, node).filter(|&(image, _)| self.pulls.get(&(node, image)) == 0);
        let clamp = |bytes: i128| u64::try_from(bytes).unwrap_or(u64::MAX);
        short_with(missing.map(bytes).sum()).map(|(asked, free)| (clamp(asked), clamp(free)))
    }

    fn count(&mut self, cluster: &Cluster, _: &mut Columns, pod: PodId, node: NodeId, arrives: bool) {
        let Some(room) = self.sizes.rooms[node.index()].filter(|_| cluster[pod].node != Some(node)) else {
            return;
        };
        let (added, sign) = (&mut self.added[node.index()], if arrives { 1 } else { -1 });
        added[0] += sign * i128::from(Sizes::scratch(cluster, pod));
        for (image, bytes) in self.sizes.missing(cluster.shape_of(pod).template, node) {
            if self.pulls.change((node, image), arrives) {
                added[room.images_on] += sign * i128::from(bytes);
            }
        }
    }

    fn duplicate(&self) -> Box<dyn Check> {
        Box::new(self.clone())
    }

    #[cfg(test)]
    fn counters(&self) -> Vec<String> {
        vec![format!("{:?}", (&self.added, &self.pulls))]
    }
}
