//! The guard against nodes that are not ready, or are under pressure.

use crate::Rule;
use crate::forms::Forms;
use crate::model::Health;

pub(super) fn compile(forms: &mut Forms) {
    if forms.scope.guards.enabled {
        let healthy = forms.masks.matching(|_, node| node.health == Health::Ready);
        forms.placed().for_each(|(id, _)| forms.allow(id, Rule::NodeHealth, healthy));
    }
}
