//! NodeUnschedulable and TaintToleration.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Rule;
use crate::forms::Forms;
use crate::model::{Effect, PodSpec, Taint};
use crate::tables::masks::{EVERYWHERE, MaskId};
use crate::tables::node_set::NodeSet;

/// The scheduler weighs a `PreferNoSchedule` taint half as much again as the strongest preferred affinity.
const SOFT_TAINT: u32 = 150;

pub(super) fn compile(forms: &mut Forms) {
    let nodes = &forms.cluster.nodes;
    let mut tainted: IndexMap<&Taint, Vec<usize>, FxBuildHasher> = IndexMap::default();
    for (at, node) in nodes.iter().enumerate() {
        node.taints.iter().for_each(|taint| tainted.entry(taint).or_default().push(at));
    }
    let uncordoned = forms.masks.matching(|_, node| !node.cordoned);
    if tainted.is_empty() && uncordoned == EVERYWHERE {
        return;
    }
    let cordon = Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule);
    let tolerated = |spec: &PodSpec, is_soft: bool| {
        let mut set = NodeSet::all(nodes.len());
        for (taint, nodes) in &tainted {
            if (taint.effect == Effect::PreferNoSchedule) == is_soft && !spec.tolerates(taint) {
                nodes.iter().for_each(|&node| set.remove(node));
            }
        }
        set
    };
    let mut known = FxHashMap::default();
    for (id, template) in forms.placed() {
        let spec = &*template.spec;
        let [open, hard, soft]: [MaskId; 3] = *known.entry(&spec.tolerations).or_insert_with(|| {
            let open = if spec.tolerates(&cordon) { EVERYWHERE } else { uncordoned };
            [open, forms.masks.add(tolerated(spec, false)), forms.masks.add(tolerated(spec, true))]
        });
        forms.allow(id, Rule::Cordon, open);
        forms.allow(id, Rule::Taint, hard);
        forms.prefer(id, SOFT_TAINT, soft);
    }
}
