//! The guard that keeps the pods of a volume which attaches to one node on that node.

use rustc_hash::FxHashMap;

use super::Catalog;
use crate::Rule;
use crate::forms::Forms;
use crate::forms::tally::{Force, Law, Part, Tally};
use crate::model::PodId;
use crate::tables::masks::EVERYWHERE;
use crate::tables::topology::EACH_NODE;

const TOGETHER: Tally =
    Tally { law: Law::Near, key: EACH_NODE, nodes: EVERYWHERE, force: Force::Hard(Rule::MultiAttach) };

pub(super) fn compile(forms: &mut Forms, catalog: &Catalog) {
    let cluster = forms.cluster;
    let claims_of = |pod| catalog.mounts(cluster, pod).into_iter().flat_map(|mounts| mounts.on_one_node());
    let pods = || (0..cluster.pods.len()).map(PodId::new).map(|pod| (pod, cluster.shape_of(pod).template));
    // By claim: how many pods use it, and whether the plan may place one of them.
    let mut users = vec![(0u8, false); cluster.storage.claims.len()];
    for (pod, template) in pods() {
        for claim in claims_of(pod) {
            users[claim] = (users[claim].0.saturating_add(1), users[claim].1 || forms.is_placed(template));
        }
    }
    let (mut tallies, mut has_joined) = (FxHashMap::default(), vec![false; cluster.templates.len()]);
    for (pod, id) in pods().filter(|(_, id)| !std::mem::replace(&mut has_joined[id.index()], true)) {
        for claim in claims_of(pod).filter(|&claim| matches!(users[claim], (2.., true))) {
            let tally = *tallies.entry(claim).or_insert_with(|| forms.tally(TOGETHER));
            forms.join(id, Part { tally, is_owner: forms.is_placed(id), is_member: true });
        }
    }
}
