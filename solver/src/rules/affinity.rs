//! InterPodAffinity: required and preferred affinity and anti-affinity.

use crate::Rule;
use crate::forms::Forms;
use crate::forms::tally::{Force, Law, Tally};
use crate::model::{AffinityTerm, TemplateId};
use crate::tables::pod_groups::Group;

pub(super) fn compile(forms: &mut Forms) {
    for (id, template) in forms.present() {
        let (spec, is_placed) = (&*template.spec, forms.is_placed(id));
        for term in &spec.pod_anti_affinity {
            avoid(forms, id, term, Force::Hard(Rule::PodAntiAffinity));
        }
        for term in spec.pod_affinity.iter().filter(|_| is_placed) {
            let (key, nodes) = forms.masks.domains(&term.topology_key);
            forms.allow(id, Rule::PodAffinity, nodes);
            // Only a pod that matches all the terms counts for any of them.
            let groups = spec.pod_affinity.iter().map(Group::of_term);
            forms.heed(
                id,
                groups,
                Tally { law: Law::Near, key, nodes, force: Force::Hard(Rule::PodAffinity) },
            );
        }
        for (weight, term) in &spec.preferences.pods {
            let force = Force::Preferred(weight.unsigned_abs());
            match weight {
                _ if !forms.scope.keeps_availability => {}
                ..=-1 => avoid(forms, id, term, force),
                1.. if is_placed => {
                    let (key, nodes) = forms.masks.domains(&term.topology_key);
                    forms.prefer(id, weight.unsigned_abs(), nodes);
                    forms.heed(id, [Group::of_term(term)], Tally { law: Law::Near, key, nodes, force });
                }
                _ => {}
            }
        }
    }
}

fn avoid<'a>(forms: &mut Forms<'a>, id: TemplateId, term: &'a AffinityTerm, force: Force) {
    let (key, nodes) = forms.masks.domains(&term.topology_key);
    for group in forms.spared.groups(term) {
        forms.heed(id, [group], Tally { law: Law::Apart, key, nodes, force });
    }
}
