//! The guard against nodes whose kubelet has lately rejected a pod's twins.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Rule;
use crate::forms::Forms;

pub(super) fn compile(forms: &mut Forms) {
    let mut nodes: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
    for rejection in &forms.cluster.rejections {
        nodes.entry((&rejection.namespace, &rejection.workload)).or_default().insert(&rejection.node);
    }
    if nodes.is_empty() || !forms.scope.guards.enabled {
        return;
    }
    for (id, template) in forms.placed() {
        if let Some(rejecting) =
            template.workload.as_ref().and_then(|it| nodes.get(&(&template.namespace, it)))
        {
            let others = forms.masks.matching(|_, node| !rejecting.contains(&node.name));
            forms.allow(id, Rule::Rejected, others);
        }
    }
}
