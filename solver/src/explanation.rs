//! An explanation, as data for a front end to word.

use crate::Rule;
use crate::model::{Amounts, NodeId, PodId, Text};

/// Which nodes take a pod, and why the others do not.
///
/// Amounts are in the units of [`Amounts`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    /// The pod that the figures describe. Of pods that differ in size, it is the smallest.
    pub pod: PodId,
    pub requests: Amounts,
    /// The nodes that pass every rule, in cluster order.
    pub feasible: Vec<NodeId>,
    /// Each other node counts under the first rule that refuses it. Sorted by rule.
    pub refusals: Vec<Refusal>,
    /// Why the pod stays pending; `None` if it need not.
    pub cause: Option<Cause>,
    /// The smallest changes that would each let it in.
    pub remedies: Vec<Remedy>,
    /// Set if the pod's gang cannot start.
    pub gang: Option<GangRefusal>,
    /// Set if a quota refuses the pod or its gang, or a queue admits it.
    pub quota: Option<QuotaStanding>,
}

/// The quota that has least room for a pod, or for the members that its gang needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QuotaStanding {
    /// A position in the cluster's quotas.
    pub quota: u32,
    /// The same, or the quota above it that sets what is allowed.
    pub limiting: u32,
    pub asked: u64,
    /// With the plan's other pods.
    pub used: u64,
    /// With all that it can borrow.
    pub allowed: u64,
    /// How much of that would be borrowed: of what is allowed if it refuses, else of what is then used.
    pub borrowed: u64,
    pub admits: bool,
    /// Whether nodes would take the pods if there were no quotas.
    pub nodes_have_room: bool,
}

/// The nodes that one rule removes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub rule: Rule,
    pub nodes: usize,
    /// What the rule objects to, if it has a name: the commonest taint, a port, a claim, a
    /// topology key, a gate, a quota, or the text of [`PodSpec::blocked`](crate::model::PodSpec::blocked).
    pub subject: Option<Text>,
    /// For rules that count amounts. A node may be short of several.
    pub shortfalls: Vec<Shortfall>,
}

/// One resource that some nodes have too little of. The shortfall is `asked - most_free`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shortfall {
    pub resource: Text,
    pub nodes: usize,
    /// For [`Rule::MinFree`] the reserve is included, and for [`Rule::Disk`] missing images are.
    pub asked: u64,
    /// On the one of those nodes that comes closest.
    pub most_free: u64,
    /// Summed over those nodes.
    pub total_free: u64,
}

impl Shortfall {
    /// For [`Rule::Cards`]: thousandths of one card.
    pub const CARD_SHARE: &str = "gpu cards";
    /// For [`Rule::Cards`]: bytes of one card's memory.
    pub const CARD_MEMORY: &str = "gpu memory";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// Rules other than room leave no node.
    Rules,
    /// The pod is larger than any node that it may use, even an empty one.
    TooLarge,
    /// The nodes that it may use have too little free, even taken together.
    Capacity,
    /// Together they have enough free, but no single one has.
    Fragmentation,
    /// It would fit, but for other pods of the batch.
    Batch,
    /// It would fit, but its gang does not.
    Gang,
}

/// One change, and how many nodes would then take the pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy {
    pub change: Change,
    pub nodes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Lower these requests to these amounts.
    Request(Vec<(Text, u64)>),
    /// Meet or drop this one rule.
    Lift(Rule),
}

/// How far a gang gets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GangRefusal {
    /// A position in the cluster's gangs.
    pub gang: u32,
    /// The minimum, across roles.
    pub needed: u32,
    pub running: u32,
    pub pending: u32,
    /// How many of the pending members were found to fit together.
    pub fit: u32,
    /// The member that then finds no node. `None` if too few members exist.
    pub next: Option<PodId>,
    /// What refuses that member.
    pub blockers: Vec<Refusal>,
}

/// Pods that every rule treats alike, and their one explanation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explained {
    pub pods: Vec<PodId>,
    pub explanation: Explanation,
}

impl Explanation {
    /// Equal for pods that the same rules refuse for the same cause, whatever their sizes.
    pub fn likeness(&self) -> impl std::hash::Hash + Eq {
        let rules: Vec<_> = self.refusals.iter().map(|refusal| (refusal.rule, &refusal.subject)).collect();
        let short = self.refusals.iter().flat_map(|refusal| &refusal.shortfalls);
        let short: Vec<_> = short.map(|short| &short.resource).collect();
        (self.cause, self.gang.as_ref().map(|gang| gang.gang), rules, short)
    }
}
