//! Compiles templates into profiles: everything about a pod but its size.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Cluster, Membership, PodSpec, Spread, Template, TemplateId};
use crate::rules::affinity::Attraction;
use crate::rules::exclusion::{Exclusion, Part};
use crate::rules::fixed::{Fixed, MaskBuilder, MaskId};
use crate::rules::spread::{Census, SkewLimit};
use crate::tables::interner::Interner;
use crate::tables::node_index::KeyId;
use crate::tables::pod_groups::{Group, GroupId, GroupMatcher, Spared};
use crate::warnings::LowLimits;
use crate::{Guards, Rule};

/// Labels that no selector mentions leave no trace here, so they do not split classes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Profile {
    pub(crate) priority: i32,
    /// The rule that keeps it off every node.
    pub(crate) veto: Option<Rule>,
    pub(crate) fixed: Fixed,
    pub(crate) belongs_to_node: bool,
    pub(crate) gang: Option<Membership>,
    /// Sorted by exclusion.
    pub(crate) parts: Vec<Part>,
    pub(crate) skew_limits: Vec<SkewLimit>,
    pub(crate) attraction: Option<u32>,
    /// The censuses that count it.
    pub(crate) counted_in: Vec<u32>,
    /// The attractions that it satisfies.
    pub(crate) anchors: Vec<u32>,
}

impl Profile {
    /// Whether an exclusion sets pods of the two profiles against each other.
    pub(crate) fn excludes(&self, other: &Self) -> bool {
        let are_opposed =
            |a: &Part, b: &Part| a.exclusion == b.exclusion && (a.owner && b.subject || a.subject && b.owner);
        self.parts.iter().any(|mine| other.parts.iter().any(|theirs| are_opposed(mine, theirs)))
    }

    /// Whether placing it changes a counter that other pods read.
    #[inline]
    pub(crate) fn is_counted(&self) -> bool {
        !(self.parts.is_empty() && self.counted_in.is_empty() && self.anchors.is_empty())
    }
}

/// The rules that tie pods to one another, each listed once.
#[derive(Default)]
pub(crate) struct Couplings<'a> {
    pub(crate) exclusions: Interner<Exclusion<'a>>,
    pub(crate) censuses: Interner<Census>,
    pub(crate) attractions: Interner<Attraction>,
}

/// Why a template needs a profile.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    Unused,
    /// Its pods stay put, and only bear on others.
    Bystander,
    Placed,
}

pub(super) struct Compiled<'a> {
    pub(super) profiles: Vec<Profile>,
    pub(super) profile_of: Vec<u32>,
    pub(super) couplings: Couplings<'a>,
}

pub(super) fn compile<'a>(
    cluster: &'a Cluster,
    guards: &Guards,
    uses: &[Use],
    masks: &mut MaskBuilder<'a>,
) -> Compiled<'a> {
    let mut compiler = Compiler {
        masks,
        spared: Spared::new(cluster),
        groups: Interner::default(),
        couplings: Couplings::default(),
    };
    let mut own_rules = Interner::default();
    own_rules.intern(Profile::default());
    let mut by_spec: FxHashMap<(*const PodSpec, &str, bool), u32> = FxHashMap::default();
    let templates = || cluster.templates.iter().zip(uses);
    let own: Vec<u32> = templates()
        .map(|(template, &used)| {
            if used == Use::Unused || (used == Use::Bystander && !repels(&template.spec)) {
                return 0;
            }
            let key = (Arc::as_ptr(&template.spec), &*template.namespace, used == Use::Placed);
            *by_spec.entry(key).or_insert_with(|| own_rules.intern(compiler.own_rules(template, used)))
        })
        .collect();

    let Compiler { groups, couplings, spared, .. } = compiler;
    let matcher = GroupMatcher::new(cluster, groups, spared);
    let readers = Readers::new(&couplings, matcher.len());
    let low_limits = guards.strict.then(|| LowLimits::new(cluster, guards));
    let mut profiles = Interner::default();
    let mut known = FxHashMap::default();
    let profile_of = (templates().zip(own).enumerate())
        .map(|(at, ((template, &used), own))| {
            let groups = if used == Use::Unused { Vec::new() } else { matcher.groups_of(template) };
            let is_kept_out = low_limits.as_ref().is_some_and(|limits| limits.keep_out(TemplateId::new(at)));
            let key = (own, groups, template.gang, template.belongs_to_node(), is_kept_out);
            *known.entry(key).or_insert_with_key(|(_, groups, gang, belongs_to_node, _)| {
                let mut profile = own_rules[own as usize].clone();
                (profile.gang, profile.belongs_to_node) = (*gang, *belongs_to_node);
                profile.veto = profile.veto.or(is_kept_out.then_some(Rule::MemoryLimit));
                readers.enrol(&mut profile, groups, &couplings);
                profiles.intern(profile)
            })
        })
        .collect();
    Compiled { profiles: profiles.into_values(), profile_of, couplings }
}

fn repels(spec: &PodSpec) -> bool {
    !(spec.host_ports.is_empty() && spec.pod_anti_affinity.is_empty() && spec.node_limits.is_empty())
}

struct Compiler<'a, 'b> {
    masks: &'b mut MaskBuilder<'a>,
    groups: Interner<Group<'a>>,
    spared: Spared<'a>,
    couplings: Couplings<'a>,
}

impl<'a> Compiler<'a, '_> {
    /// The rules that the template states itself. Those of others that select it come later.
    fn own_rules(&mut self, template: &'a Template, used: Use) -> Profile {
        let spec = &*template.spec;
        let mut profile = Profile { parts: self.exclusions(template), ..Profile::default() };
        if used == Use::Bystander {
            return profile;
        }
        profile.priority = spec.priority;
        profile.fixed = self.masks.fixed(spec);
        let gate = (!spec.gates.is_empty()).then_some(Rule::SchedulingGate);
        profile.veto = gate.or(spec.blocked.as_ref().map(|_| Rule::Blocked));
        profile.skew_limits = self.skew_limits(template, profile.fixed);
        if !spec.pod_affinity.is_empty() {
            let terms = spec.pod_affinity.iter();
            let groups = distinct(terms.clone().map(|term| self.groups.intern(Group::of_term(term))));
            let keys = distinct(terms.map(|term| self.masks.index.key(&term.topology_key)));
            profile.attraction = Some(self.couplings.attractions.intern(Attraction { groups, keys }));
        }
        profile
    }

    fn exclusions(&mut self, template: &'a Template) -> Vec<Part> {
        let mut parts = Vec::new();
        let mut add = |exclusion: Exclusion<'a>, owner, subject| {
            parts.push(exclusion.part(self.couplings.exclusions.intern(exclusion), owner, subject));
        };
        for host_port in &template.spec.host_ports {
            let (port, protocol, address) =
                (host_port.port, &*host_port.protocol, host_port.address.as_deref());
            add(Exclusion::Port { port, protocol, address }, true, true);
            add(Exclusion::Port { port, protocol, address: None }, false, true);
        }
        for term in &template.spec.pod_anti_affinity {
            let key = self.masks.index.key(&term.topology_key);
            for group in self.spared.groups(term) {
                add(Exclusion::AntiAffinity { group: self.groups.intern(group), key }, true, false);
            }
        }
        for limit in &template.spec.node_limits {
            let group = self.groups.intern(Group::within(&template.namespace, &limit.selector));
            add(Exclusion::Limit { group, most: limit.most }, true, false);
        }
        parts
    }

    fn skew_limits(&mut self, template: &'a Template, fixed: Fixed) -> Vec<SkewLimit> {
        let rules = &template.spec.spread;
        let keys: Vec<KeyId> = rules.iter().map(|rule| self.masks.index.key(&rule.topology_key)).collect();
        // A node that lacks one of the keys takes part in none of the constraints.
        let with_keys = keys.iter().map(|&key| self.masks.labelled(key)).collect::<Vec<_>>();
        let with_keys =
            with_keys.into_iter().reduce(|all, mask| self.masks.both(all, mask)).unwrap_or_default();
        let mut limit = |(rule, key): (&'a Spread, KeyId)| {
            let mut nodes: MaskId = with_keys;
            if !rule.ignores_node_affinity {
                nodes = self.masks.both(nodes, fixed.affinity);
            }
            if rule.honors_taints {
                nodes = self.masks.both(nodes, fixed.taints);
            }
            let selects = !rule.selector.requirements.is_empty();
            let group =
                selects.then(|| self.groups.intern(Group::within(&template.namespace, &rule.selector)));
            let census = self.couplings.censuses.intern(Census { group, key, nodes });
            SkewLimit {
                census,
                max_skew: rule.max_skew,
                min_domains: rule.min_domains,
                counts_self: !selects,
            }
        };
        rules.iter().zip(keys).map(&mut limit).collect()
    }
}

fn distinct(ids: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut ids: Vec<u32> = ids.collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

/// For each group, the rules that watch its pods.
struct Readers(Vec<Vec<Reader>>);

#[derive(Clone, Copy)]
enum Reader {
    Exclusion(u32),
    Census(u32),
    Attraction(u32),
}

impl Readers {
    fn new(couplings: &Couplings, groups: usize) -> Self {
        let mut readers = vec![Vec::new(); groups];
        let exclusions =
            couplings.exclusions.iter().zip(0..).map(|(rule, id)| (rule.group(), Reader::Exclusion(id)));
        let censuses = couplings.censuses.iter().zip(0..).map(|(rule, id)| (rule.group, Reader::Census(id)));
        let attractions = couplings.attractions.iter().zip(0..);
        let attractions = attractions.map(|(rule, id)| (rule.groups.last().copied(), Reader::Attraction(id)));
        for (group, reader) in exclusions.chain(censuses).chain(attractions) {
            group.inspect(|&group| readers[group as usize].push(reader));
        }
        Self(readers)
    }

    fn enrol(&self, profile: &mut Profile, groups: &[GroupId], couplings: &Couplings) {
        for &reader in groups.iter().flat_map(|&group| &self.0[group as usize]) {
            match reader {
                Reader::Exclusion(id) => {
                    profile.parts.push(couplings.exclusions[id as usize].part(id, false, true))
                }
                Reader::Census(id) => profile.counted_in.push(id),
                Reader::Attraction(id) => {
                    let wanted = &couplings.attractions[id as usize].groups;
                    profile.anchors.extend(wanted.iter().all(|group| groups.contains(group)).then_some(id));
                }
            }
        }
        profile.parts.sort_by_key(|part| part.exclusion);
        profile.parts.dedup_by(|later, kept| {
            let same = later.exclusion == kept.exclusion;
            kept.owner |= same && later.owner;
            kept.subject |= same && later.subject;
            same
        });
        for limit in &mut profile.skew_limits {
            limit.counts_self |= profile.counted_in.contains(&limit.census);
        }
    }
}
