//! Limits on the pods of a kind that share a node, as benchmark sets state them.

use crate::Rule;
use crate::forms::Forms;
use crate::forms::tally::{Force, Law, Tally};
use crate::tables::masks::EVERYWHERE;
use crate::tables::pod_groups::Group;
use crate::tables::topology::EACH_NODE;

pub(super) fn compile(forms: &mut Forms) {
    for (id, template) in forms.present() {
        for limit in &template.spec.node_limits {
            let (law, force) = (Law::AtMost(limit.most), Force::Hard(Rule::NodeLimit));
            let group = Group::within(&template.namespace, &limit.selector);
            forms.heed(id, [group], Tally { law, key: EACH_NODE, nodes: EVERYWHERE, force });
        }
    }
}
