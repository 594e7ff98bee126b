//! PodTopologySpread, both `DoNotSchedule` and `ScheduleAnyway`.

use rustc_hash::FxHashMap;

use crate::Rule;
use crate::forms::Forms;
use crate::forms::tally::{Force, Law, Tally};
use crate::model::{Spread, TemplateId};
use crate::tables::masks::{EVERYWHERE, MaskId};
use crate::tables::pod_groups::Group;
use crate::tables::topology::KeyId;

/// The scheduler weighs `ScheduleAnyway` like the strongest preferred affinity.
const SOFT_SPREAD: u32 = 100;

pub(super) fn compile(forms: &mut Forms) {
    let mut domains = FxHashMap::default();
    for (id, template) in forms.placed() {
        constrain(forms, id, &template.spec.spread, Force::Hard(Rule::Spread), &mut domains);
        if forms.scope.keeps_availability {
            constrain(
                forms,
                id,
                &template.spec.preferences.spread,
                Force::Preferred(SOFT_SPREAD),
                &mut domains,
            );
        }
    }
}

fn constrain<'a>(
    forms: &mut Forms<'a>,
    id: TemplateId,
    rules: &'a [Spread],
    force: Force,
    known_domains: &mut FxHashMap<(KeyId, MaskId), u32>,
) {
    // A node that lacks one of the keys takes part in none of the constraints.
    let with_keys = rules.iter().fold(EVERYWHERE, |all, rule| {
        let (_, labelled) = forms.masks.domains(&rule.topology_key);
        forms.masks.both(all, labelled)
    });
    match force {
        Force::Hard(rule) => forms.allow(id, rule, with_keys),
        _ => forms.prefer(id, SOFT_SPREAD, with_keys),
    }
    // Under an empty selector the scheduler counts no pod.
    for rule in rules.iter().filter(|rule| !rule.selector.requirements.is_empty()) {
        let (key, _) = forms.masks.domains(&rule.topology_key);
        let honoured = [(Rule::NodeAffinity, !rule.ignores_node_affinity), (Rule::Taint, rule.honors_taints)];
        let nodes =
            honoured.into_iter().filter(|&(_, is_honoured)| is_honoured).fold(with_keys, |all, (by, _)| {
                let allowed = forms.allowed_by(id, by);
                forms.masks.both(all, allowed)
            });
        let domains = *known_domains.entry((key, nodes)).or_insert_with(|| {
            let (topology, nodes) = (&forms.masks.index.topologies[key], &forms.masks.sets[nodes]);
            let takes_part = |&domain: &u32| topology.nodes(domain).any(|node| nodes.contains(node));
            (0..topology.domains() as u32).filter(takes_part).count() as u32
        });
        let domains = if domains < rule.min_domains { u32::MAX } else { domains };
        let group = Group::within(&forms.cluster[id].namespace, &rule.selector);
        forms.heed(
            id,
            [group],
            Tally { law: Law::Even { max_skew: rule.max_skew, domains }, key, nodes, force },
        );
    }
}
