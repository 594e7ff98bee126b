//! PodGroups and their like.

use regex_lite::Regex;
use stowage_solver::model::{Selector, Text};

use super::hints::{LINKED, linked};
use super::{Dialect, Domain, Group, GroupRole, SubgroupPolicy};
use crate::json::{Keep, Value, keep};
use crate::kube::{Body, Context};

/// Followed by a tier's number or name, the label that stands for a node's HyperNode of that tier.
pub(crate) const NETWORK_TIER: &str = "topology.volcano.sh/tier-";

pub(in crate::kube) const POD_GROUP: Keep = keep! {
    metadata { annotations: Keep::Keys(&[&[LINKED]]) },
    spec {
        queue, minMember, minTaskMember, networkTopology, subGroupPolicy, subGroups, subgroups, topologyConstraint,
        podGroups, schedulingPolicy, schedulingConstraints, parentCompositePodGroupName,
    }
};
pub(in crate::kube) const HYPER_NODE: Keep = keep! { spec { tier, tierName, members } };

/// A part of the network, as Volcano describes it.
#[derive(Default)]
pub(crate) struct HyperNode {
    pub(crate) tier: u32,
    pub(crate) tier_name: Option<Text>,
    pub(crate) children: Vec<Text>,
    pub(crate) node_names: Vec<Text>,
    pub(crate) node_patterns: Vec<Regex>,
    pub(crate) node_selectors: Vec<Selector>,
}

fn sized(dialect: Dialect, spec: Value, context: &mut Context) -> Group {
    let queue = context.some_text(spec.get("queue"));
    Group { queue, ..Group::new(dialect, spec.get("minMember").count().unwrap_or(0)) }
}

pub(in crate::kube) fn coscheduling(object: Value, context: &mut Context) -> Body {
    let linked = linked(object.get("metadata"), context);
    Body::Groups(vec![Group { linked, ..sized(Dialect::Coscheduling, object.get("spec"), context) }])
}

pub(in crate::kube) fn volcano(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let mut group = sized(Dialect::Volcano, spec, context);
    for (name, least) in spec.get("minTaskMember").entries() {
        let min_members = least.count().unwrap_or(0);
        group.roles.push(GroupRole {
            name: context.intern(&name),
            min_members,
            parent: None,
            domains: Vec::new(),
        });
    }
    // Volcano ignores the tasks' minimums when the group's own is below their sum.
    if group.roles.iter().map(|role| u64::from(role.min_members)).sum::<u64>() > group.min_members.into() {
        group.roles.clear();
    }
    group.domains.extend(network_topology(spec));
    let policy = |policy: Value| SubgroupPolicy {
        name: context.text(policy.get("name")),
        selector: context.selector(policy.get("labelSelector")).unwrap_or_default(),
        label_keys: context.texts(policy.get("matchLabelKeys")),
        domain: network_topology(policy),
    };
    group.subgroups = spec.get("subGroupPolicy").items().map(policy).collect();
    Body::Groups(vec![group])
}

pub(in crate::kube) fn network_topology(holder: Value) -> Option<Domain> {
    let rule = holder.get("networkTopology").if_set()?;
    let tier = rule
        .get("highestTierName")
        .or(rule.get("highestTierAllowed"))
        .if_set()
        .map_or("1".into(), Value::str);
    Some(Domain::new(format!("{NETWORK_TIER}{tier}").into(), rule.get("mode").str() != "soft"))
}

pub(in crate::kube) fn hyper_node(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let tier = spec.get("tier").count().unwrap_or(1);
    let mut node =
        HyperNode { tier, tier_name: context.some_text(spec.get("tierName")), ..HyperNode::default() };
    for member in spec.get("members").items() {
        let selector = member.get("selector");
        let names =
            if member.get("type").str() == "HyperNode" { &mut node.children } else { &mut node.node_names };
        names.extend(context.some_text(selector.path("exactMatch.name")));
        let pattern = selector.path("regexMatch.pattern");
        node.node_patterns.extend(pattern.parsed("a regular expression", |pattern| Regex::new(pattern).ok()));
        node.node_selectors.extend(context.selector(selector.get("labelMatch")));
    }
    Body::HyperNode(Box::new(node))
}

pub(in crate::kube) fn kai(object: Value, context: &mut Context) -> Body {
    let domains = |holder: Value, context: &mut Context| {
        let levels = [("requiredTopologyLevel", true), ("preferredTopologyLevel", false)].into_iter();
        let rule = holder.get("topologyConstraint");
        levels
            .filter_map(|(key, required)| Some(Domain::new(context.some_text(rule.get(key))?, required)))
            .collect()
    };
    let spec = object.get("spec");
    let mut group = Group { domains: domains(spec, context), ..sized(Dialect::Kai, spec, context) };
    let role = |subgroup: Value| GroupRole {
        name: context.text(subgroup.get("name")),
        min_members: subgroup.get("minMember").count().unwrap_or(0),
        parent: context.some_text(subgroup.get("parent")),
        domains: domains(subgroup, context),
    };
    group.roles = spec.get("subGroups").or(spec.get("subgroups")).items().map(role).collect();
    Body::Groups(vec![group])
}

fn upstream_group(dialect: Dialect, spec: Value, context: &mut Context) -> Group {
    let gang = spec.get("schedulingPolicy").or(spec.get("policy")).get("gang");
    let levels = spec.path("schedulingConstraints.topology").items();
    Group {
        domains: levels.map(|level| Domain::new(context.text(level.get("key")), true)).collect(),
        parent: context.some_text(spec.get("parentCompositePodGroupName")),
        ..Group::new(dialect, gang.get("minCount").or(gang.get("minGroupCount")).count().unwrap_or(0))
    }
}

pub(in crate::kube) fn upstream(object: Value, context: &mut Context) -> Body {
    Body::Groups(vec![upstream_group(Dialect::Upstream, object.get("spec"), context)])
}

pub(in crate::kube) fn composite(object: Value, context: &mut Context) -> Body {
    Body::Groups(vec![upstream_group(Dialect::Composite, object.get("spec"), context)])
}

/// In Kubernetes 1.35 a Workload holds its groups; later it holds only templates for them.
pub(in crate::kube) fn upstream_workload(object: Value, context: &mut Context) -> Body {
    let read = |group: Value| Group {
        part: Some(context.text(group.get("name"))),
        ..upstream_group(Dialect::Upstream, group, context)
    };
    Body::Groups(object.path("spec.podGroups").items().map(read).collect())
}
