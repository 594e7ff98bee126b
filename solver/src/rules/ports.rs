//! NodePorts.

use rustc_hash::FxHashMap;

use crate::Rule;
use crate::forms::Forms;
use crate::forms::tally::{Force, Law, Part, Tally};
use crate::model::HostPort;
use crate::tables::masks::EVERYWHERE;
use crate::tables::topology::EACH_NODE;

const IN_USE: Tally =
    Tally { law: Law::Apart, key: EACH_NODE, nodes: EVERYWHERE, force: Force::Hard(Rule::HostPort) };

pub(super) fn compile(forms: &mut Forms) {
    let mut tallies = FxHashMap::default();
    for (id, template) in forms.present() {
        for HostPort { port, protocol, address } in &template.spec.host_ports {
            // Users of one address exclude each other, and wildcard users exclude all.
            for (address, is_owner) in [(address.as_ref(), true), (None, false)] {
                let tally = *tallies.entry((port, protocol, address)).or_insert_with(|| forms.tally(IN_USE));
                forms.join(id, Part { tally, is_owner, is_member: true });
            }
        }
    }
}
