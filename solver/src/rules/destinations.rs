//! A running pod moves only to where it is known to be able to run, and to be no worse off.
//!
//! The scheduler asks none of this. But nothing in a pod says which platforms its image has, so the
//! one that it runs on is the only one known to work.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::forms::Forms;
use crate::gpus::Gpus;
use crate::model::{Amounts, Cluster, Node, Operator, PodSpec, Selector, Shape, Text};
use crate::tables::masks::MaskId;

const OS: &str = "kubernetes.io/os";
const ARCHITECTURE: &str = "kubernetes.io/arch";
/// Parts of the names of accelerators other than GPUs.
const ACCELERATORS: [&str; 7] = ["/tpu", "/neuron", "/gaudi", "fpga", "/npu", "/ascend", "/mlu"];

pub(super) fn compile(forms: &mut Forms) {
    if !forms.scope.spares_pods {
        return;
    }
    let cluster = forms.cluster;
    let nominated: FxHashSet<_> =
        cluster.pending().filter_map(|pod| Some(cluster[pod].details.as_ref()?.nominated?.index())).collect();
    let staying = forms.masks.matching(|at, node| !node.leaving && !nominated.contains(&at));
    let hardware = Hardware::new(cluster);
    let ordinary = forms.masks.matching(|_, node| !hardware.is_on(node));
    let mut platforms = FxHashMap::default();
    for &(pod, home) in forms.running {
        let (shape, home) = (cluster.shape_of(pod), home as usize);
        let spec = &*cluster[shape.template].spec;
        if cluster[shape.template].belongs_to_node() {
            continue;
        }
        let platform = platform(spec, &cluster.nodes[home]);
        let runs = *platforms
            .entry(platform)
            .or_insert_with(|| forms.masks.matching(|_, node| runs_on(platform, node)));
        let mut nodes = forms.masks.both(staying, runs);
        if !uses_hardware(cluster, shape) {
            let others = forms.masks.both(forms.allowed(shape.template), ordinary);
            if !forms.masks.sets[others].is_empty() {
                nodes = forms.masks.both(nodes, ordinary);
            }
        }
        let met = forms.preferred(shape.template).filter(|&wish| forms.masks.sets[wish].contains(home));
        for wish in met.collect::<SmallVec<[MaskId; 4]>>() {
            nodes = forms.masks.both(nodes, wish);
        }
        forms.confine(pod, nodes);
    }
}

/// For the operating system and the architecture: the value that a node's label must have, or
/// `None` if the pod's own node affinity says which will do.
pub(crate) type Platform<'a> = [Option<Option<&'a Text>>; 2];

pub(crate) fn platform<'a>(spec: &'a PodSpec, home: &'a Node) -> Platform<'a> {
    [OS, ARCHITECTURE].map(|label| {
        let lists = |selector: &Selector| {
            selector.requirements.iter().any(|test| *test.key == *label && test.operator == Operator::In)
        };
        let is_listed = lists(&spec.node_selector)
            || spec.node_affinity.as_ref().is_some_and(|it| it.terms.iter().all(|term| lists(&term.labels)));
        let named = spec.os.as_ref().filter(|_| label == OS);
        (named.is_some() || !is_listed).then(|| named.or(home.labels.get(label)))
    })
}

/// A node that does not state its platform is taken to be like the others.
pub(crate) fn runs_on(platform: Platform, node: &Node) -> bool {
    let defaults = [(OS, "linux"), (ARCHITECTURE, "amd64")];
    platform.into_iter().zip(defaults).all(|(wanted, (label, usual))| {
        match (wanted, node.labels.get(label)) {
            (Some(wanted), Some(value)) => wanted.map_or(usual, |wanted| wanted) == &**value,
            (Some(Some(wanted)), None) => &**wanted == usual,
            _ => true,
        }
    })
}

/// The nodes with accelerators, which a pod that needs none would keep in use.
struct Hardware<'a> {
    with_devices: FxHashSet<&'a Text>,
}

impl<'a> Hardware<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        let devices = cluster.devices.devices.iter();
        Self { with_devices: devices.filter_map(|device| device.node_name.as_ref()).collect() }
    }

    fn is_on(&self, node: &Node) -> bool {
        !node.cards.is_empty() || has_accelerator(&node.allocatable) || self.with_devices.contains(&node.name)
    }
}

fn uses_hardware(cluster: &Cluster, shape: &Shape) -> bool {
    let spec = &cluster[shape.template].spec;
    has_accelerator(&shape.requests) || !spec.cards.is_empty() || !spec.device_claims.is_empty()
}

fn has_accelerator(amounts: &Amounts) -> bool {
    let is_other = |name: &str| ACCELERATORS.iter().any(|part| name.to_ascii_lowercase().contains(part));
    amounts.extended.iter().any(|(name, _)| Gpus::are_counted_by(name) || is_other(name))
}
