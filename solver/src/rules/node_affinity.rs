//! NodeAffinity: the node selector, and required and preferred terms.

use rustc_hash::FxHashMap;

use crate::Rule;
use crate::forms::Forms;

pub(super) fn compile(forms: &mut Forms) {
    let (mut required, mut preferred) = (FxHashMap::default(), FxHashMap::default());
    for (id, template) in forms.placed() {
        let spec = &*template.spec;
        if !spec.node_selector.requirements.is_empty() || spec.node_affinity.is_some() {
            let nodes = *required.entry((&spec.node_selector, &spec.node_affinity)).or_insert_with(|| {
                let mut set = forms.masks.index.selected_by(&spec.node_selector);
                if let Some(affinity) = &spec.node_affinity {
                    set.intersect(&forms.masks.index.selected_by_terms(affinity));
                }
                forms.masks.add(set)
            });
            forms.allow(id, Rule::NodeAffinity, nodes);
        }
        for (weight, term) in &spec.preferences.nodes {
            let nodes = *preferred.entry(term).or_insert_with(|| {
                let set = forms.masks.index.selected_by_term(term);
                forms.masks.add(set)
            });
            forms.prefer(id, u32::try_from(*weight).unwrap_or(0), nodes);
        }
    }
}
