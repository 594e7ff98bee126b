//! How large images are, which nodes have them, and how much disk those have left.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::Guards;
use crate::model::{Amounts, Cluster, Disk, Image, Node, NodeId, PodId, TemplateId, Text};

/// How much an image grows when it is unpacked.
const EXPANSION: u64 = 3;

/// Bytes on a node's own filesystem, and on a separate one for images.
pub(crate) type Bytes = [i128; 2];

#[derive(Clone, Copy)]
pub(crate) struct Room {
    /// Above the eviction threshold.
    pub(crate) free: Bytes,
    /// The position in `free` that images count against.
    pub(crate) images_on: usize,
    pub(crate) estimated: bool,
}

/// The best report of an image's size so far: a more reliable one outranks a larger one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Size {
    #[default]
    Unknown,
    Expanded(u64),
    Unpacked(u64),
    Given(u64),
}

pub(crate) struct Sizes {
    /// The images that pods name.
    images: IndexMap<Text, Size, FxBuildHasher>,
    /// By template: its images of known size, with their bytes.
    needs: Vec<Vec<(u32, u64)>>,
    cached: FxHashSet<(NodeId, u32)>,
    /// By node; `None` where nothing is known of the disk.
    pub(crate) rooms: Vec<Option<Room>>,
}

fn unpacked(node: &Node, image: &Image) -> u64 {
    image.bytes.saturating_mul(if node.images_compressed { EXPANSION } else { 1 })
}

impl Sizes {
    /// `None` if the guard is off, or has no data to go by.
    pub(crate) fn new(cluster: &Cluster, guards: &Guards) -> Option<Self> {
        let knows_images =
            !guards.image_sizes.is_empty() || cluster.nodes.iter().any(|node| !node.images.is_empty());
        if !guards.enabled || !(knows_images || cluster.nodes.iter().any(|node| node.disk.is_some())) {
            return None;
        }
        let named = cluster.templates.iter().flat_map(|template| &template.spec.images);
        let images = named.map(|name| (name.clone(), Size::Unknown)).collect();
        let mut sizes = Self { images, needs: Vec::new(), cached: FxHashSet::default(), rooms: Vec::new() };
        sizes.read_image_lists(cluster);
        for (name, bytes) in &guards.image_sizes {
            if let Some(size) = sizes.images.get_mut(&*Image::full_name(name)) {
                *size = Size::Given(*bytes);
            }
        }
        let needs = cluster
            .templates
            .iter()
            .map(|it| it.spec.images.iter().filter_map(|name| sizes.size(name)).collect());
        sizes.needs = needs.collect();
        sizes.rooms = cluster.nodes.iter().map(|node| room(node, knows_images)).collect();
        for (at, pod) in cluster.pods.iter().enumerate() {
            let Some(node) = pod.node else { continue };
            // Nodes list only their largest images, but one that runs is there.
            let needs = &sizes.needs[cluster[pod.shape].template.index()];
            sizes.cached.extend(needs.iter().map(|&(image, _)| (node, image)));
            let scratch = Self::scratch(cluster, PodId::new(at));
            if let Some(room) = sizes.rooms[node.index()].as_mut().filter(|room| room.estimated) {
                room.free[0] -= i128::from(scratch);
            }
        }
        Some(sizes)
    }

    fn read_image_lists(&mut self, cluster: &Cluster) {
        // Most listed names are digests that no pod uses, and their length gives them away.
        let lengths: FxHashSet<usize> = self.images.keys().map(|name| name.len()).collect();
        for (at, node) in cluster.nodes.iter().enumerate() {
            for image in &node.images {
                let report = if node.images_compressed { Size::Expanded } else { Size::Unpacked };
                for name in image.names.iter().filter(|name| lengths.contains(&name.len())) {
                    let Some((id, _, size)) = self.images.get_full_mut(&**name) else { continue };
                    self.cached.insert((NodeId::new(at), id as u32));
                    if image.bytes > 0 {
                        *size = report(unpacked(node, image)).max(*size);
                    }
                }
            }
        }
    }

    /// The image's number and its unpacked bytes, if they are known.
    pub(crate) fn size(&self, name: &Text) -> Option<(u32, u64)> {
        match self.images.get_full(&**name)? {
            (_, _, Size::Unknown) => None,
            (id, _, Size::Expanded(bytes) | Size::Unpacked(bytes) | Size::Given(bytes)) => {
                Some((id as u32, *bytes))
            }
        }
    }

    pub(crate) fn images(&self, template: TemplateId) -> &[(u32, u64)] {
        &self.needs[template.index()]
    }

    /// The bytes of all images together, and the most of any one template.
    pub(super) fn totals(&self) -> (i128, i128) {
        let sum =
            |images: &mut dyn Iterator<Item = (u32, u64)>| images.map(|(_, bytes)| i128::from(bytes)).sum();
        let most = self.needs.iter().map(|images| sum(&mut images.iter().copied())).max();
        (sum(&mut self.images.keys().filter_map(|name| self.size(name))), most.unwrap_or(0))
    }

    /// The template's images of known size that the node had not got before the plan.
    #[inline]
    pub(crate) fn missing(&self, template: TemplateId, node: NodeId) -> impl Iterator<Item = (u32, u64)> {
        let images = self.images(template).iter().copied();
        images.filter(move |&(image, _)| !self.cached.contains(&(node, image)))
    }

    /// The larger of the pod's ephemeral storage request and its measured use.
    #[inline]
    pub(crate) fn scratch(cluster: &Cluster, pod: PodId) -> u64 {
        let usage = cluster[pod].details.as_ref().and_then(|details| details.usage.as_ref());
        let requested = cluster.shape_of(pod).requests.get(Amounts::STORAGE);
        requested.max(usage.map_or(0, |usage| usage.get(Amounts::STORAGE)))
    }
}

fn room(node: &Node, knows_images: bool) -> Option<Room> {
    let above_threshold = |disk: &Disk| i128::from(disk.available) - i128::from(disk.eviction_threshold);
    if let Some(disk) = &node.disk {
        let free = [above_threshold(disk), disk.images.as_deref().map_or(0, above_threshold)];
        return Some(Room { free, images_on: usize::from(disk.images.is_some()), estimated: false });
    }
    let allocatable =
        Some(node.allocatable.get(Amounts::STORAGE)).filter(|&bytes| bytes > 0 && knows_images)?;
    // Allocatable is what a 10% threshold leaves, but with images on the disk the threshold is 15%.
    let usable = i128::from(allocatable) * 85 / 90;
    let images: i128 = node.images.iter().map(|image| i128::from(unpacked(node, image))).sum();
    let free = usable - images - i128::from(node.occupied.get(Amounts::STORAGE));
    Some(Room { free: [free, 0], images_on: 0, estimated: true })
}
