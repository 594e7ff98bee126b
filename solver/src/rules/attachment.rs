//! The guard that keeps the pods of a volume which attaches to one node on that node.

use rustc_hash::FxHashMap;

use crate::Rule;
use crate::forms::Forms;
use crate::forms::tally::{Force, Law, Part, Tally};
use crate::tables::masks::EVERYWHERE;
use crate::tables::topology::EACH_NODE;

const TOGETHER: Tally =
    Tally { law: Law::Near, key: EACH_NODE, nodes: EVERYWHERE, force: Force::Hard(Rule::MultiAttach) };

pub(super) fn compile(forms: &mut Forms) {
    let cluster = forms.cluster;
    if !forms.scope.guards.enabled || forms.placed().all(|(_, template)| template.claims().next().is_none()) {
        return;
    }
    let claims = cluster.storage.claims.iter().filter(|claim| claim.attaches_once);
    let mut users: FxHashMap<_, _> =
        claims.map(|claim| ((&claim.namespace, &claim.name), (0u32, false))).collect();
    let mut pods = vec![0u32; cluster.templates.len()];
    cluster.pods.iter().for_each(|pod| pods[cluster[pod.shape].template.index()] += 1);
    for (id, template) in forms.present() {
        for claim in template.claims() {
            if let Some((count, any_placed)) = users.get_mut(&claim) {
                *count = count.saturating_add(pods[id.index()]);
                *any_placed |= forms.is_placed(id);
            }
        }
    }
    users.retain(|_, (count, any_placed)| *count > 1 && *any_placed);
    let mut tallies = FxHashMap::default();
    for (id, template) in forms.present().filter(|_| !users.is_empty()) {
        let mut shared: Vec<_> = template.claims().filter(|claim| users.contains_key(claim)).collect();
        shared.sort_unstable();
        shared.dedup();
        for claim in shared {
            let tally = *tallies.entry(claim).or_insert_with(|| forms.tally(TOGETHER));
            forms.join(id, Part { tally, is_owner: forms.is_placed(id), is_member: true });
        }
    }
}
