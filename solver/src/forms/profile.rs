//! Gathers the forms of each template into a profile: everything about a pod but its size.

use smallvec::SmallVec;

use super::dims::Dim;
use super::tally::{Law, Part, STATED, Tally, TallyId};
use super::{Check, Forms, Members, Order, Use};
use crate::model::{Membership, TemplateId};
use crate::rule::Rule;
use crate::tables::interner::Interner;
use crate::tables::lists::Lists;
use crate::tables::masks::{MaskId, Masks};
use crate::tables::pod_groups::GroupMatcher;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Veto(Rule),
    Allow(Rule, MaskId),
    Prefer(Wish),
    Favour(MaskId),
    Take(u32, u32),
    Part(Part),
    Ask(u8, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Wish {
    pub(crate) weight: u32,
    pub(crate) nodes: MaskId,
}

impl Wish {
    /// What it costs availability to be on none of its nodes.
    pub(crate) fn price(self) -> u64 {
        u64::from(self.weight) * STATED
    }
}

/// Labels that no selector mentions leave no trace here, so they do not split classes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    /// Orders pods as their priorities do, with those that come with a node first among equals.
    pub(crate) priority: i64,
    /// The rule that keeps it off every node.
    pub(crate) veto: Option<Rule>,
    pub(crate) belongs_to_node: bool,
    pub(crate) gang: Option<Membership>,
    pub(crate) masks: SmallVec<[(Rule, MaskId); 2]>,
    /// What all of those leave.
    pub(crate) allowed: MaskId,
    pub(crate) wishes: SmallVec<[Wish; 2]>,
    pub(crate) favoured: SmallVec<[MaskId; 2]>,
    /// Amounts of the dimensions that rules added.
    pub(crate) takes: SmallVec<[(u32, u32); 2]>,
    /// Sorted by tally.
    pub(crate) parts: SmallVec<[Part; 3]>,
    /// Positions in the list of checks.
    pub(crate) checks: SmallVec<[u8; 4]>,
    /// Of its checks.
    pub(crate) order: Order,
    /// The scheduler's answer, for it or because of it, depends on the order of arrival.
    pub(crate) is_ordered: bool,
}

pub(crate) struct Compiled<'a> {
    pub(crate) profiles: Vec<Profile>,
    /// By template.
    pub(crate) profile_of: Vec<u32>,
    pub(crate) tallies: Vec<Tally>,
    /// Each with what every node has of it.
    pub(crate) dims: Vec<(Dim, Vec<i64>)>,
    pub(crate) checks: Vec<Box<dyn Check>>,
    pub(crate) masks: Masks<'a>,
    /// By pod; empty if no rule confines any.
    pub(crate) destinations: Vec<MaskId>,
}

impl<'a> Forms<'a> {
    pub(crate) fn finish(mut self) -> Compiled<'a> {
        self.enrol_members();
        let matters = self.tallies_that_matter();
        let tallies: Vec<Tally> = self.tallies.iter().map(|entry| entry.1).collect();
        let is_kept = |form: &Form| !matches!(form, Form::Part(part) if !matters[part.tally]);
        let (mut known, mut profiles) = (Interner::default(), Vec::new());
        let profile_of = (self.cluster.templates.iter().enumerate())
            .map(|(at, template)| {
                let priority = if self.uses[at] == Use::Placed {
                    2 * i64::from(template.spec.waiting_priority()) + i64::from(template.belongs_to_node())
                } else {
                    0
                };
                let belongs_to_node = template.belongs_to_node();
                let forms: SmallVec<[Form; 6]> = self.said(TemplateId::new(at)).filter(is_kept).collect();
                let id = known.intern((forms, priority, template.gang, belongs_to_node));
                if id as usize == profiles.len() {
                    let (gang, allowed) = (template.gang, self.allowed[at]);
                    let mut profile =
                        Profile { priority, belongs_to_node, gang, allowed, ..Profile::default() };
                    known[id as usize]
                        .0
                        .iter()
                        .rev()
                        .for_each(|&form| profile.add(form, &tallies, &self.checks));
                    profiles.push(profile);
                }
                id
            })
            .collect();
        let Self { dims, checks, masks, destinations, .. } = self;
        Compiled { profiles, profile_of, tallies, dims, checks, masks, destinations }
    }

    fn enrol_members(&mut self) {
        if self.groups.is_empty() {
            return;
        }
        let selecting = (0..).zip(self.tallies.iter()).filter_map(|(id, (members, _))| match members {
            Members::Selected(groups) => Some((*groups.last()?, TallyId(id))),
            Members::Listed(_) => None,
        });
        let readers = Lists::new(self.groups.len(), selecting);
        let matcher = GroupMatcher::new(
            self.cluster,
            std::mem::take(&mut self.groups),
            std::mem::take(&mut self.spared),
        );
        for (id, template) in self.present() {
            let groups = matcher.groups_of(template);
            for &tally in groups.iter().flat_map(|&group| readers.get(group as usize)) {
                if matches!(&self.tallies[tally].0, Members::Selected(all) if all.iter().all(|it| groups.contains(it)))
                {
                    self.join(id, Part { tally, is_owner: false, is_member: true });
                }
            }
        }
    }

    /// A tally that counts only pods which stay put decides nothing, nor does a cap that counts nobody.
    fn tallies_that_matter(&self) -> Vec<bool> {
        let mut seen = vec![(false, false); self.tallies.len()];
        for (id, _) in self.present().filter(|_| !self.tallies.is_empty()) {
            for form in self.said(id) {
                if let Form::Part(part) = form {
                    seen[part.tally].0 |= self.is_placed(id);
                    seen[part.tally].1 |= part.is_member;
                }
            }
        }
        let matters = |((is_in_play, has_members), (_, tally)): ((bool, bool), &(Members, Tally))| {
            is_in_play && (has_members || tally.law == Law::Near && tally.is_hard())
        };
        seen.into_iter().zip(self.tallies.iter()).map(matters).collect()
    }
}

impl Profile {
    fn add(&mut self, form: Form, tallies: &[Tally], checks: &[Box<dyn Check>]) {
        match form {
            Form::Veto(rule) => self.veto = Some(self.veto.map_or(rule, |first| first.min(rule))),
            Form::Allow(rule, nodes) => self.masks.push((rule, nodes)),
            Form::Prefer(wish) => self.wishes.push(wish),
            Form::Favour(nodes) => self.favoured.push(nodes),
            Form::Take(dim, amount) => self.takes.push((dim, amount)),
            Form::Part(part) => {
                self.is_ordered |= tallies[part.tally].is_hard() && !tallies[part.tally].is_fixed_cap();
                match self.parts.binary_search_by_key(&part.tally, |known| known.tally) {
                    Ok(at) => {
                        self.parts[at].is_owner |= part.is_owner;
                        self.parts[at].is_member |= part.is_member;
                    }
                    Err(at) => self.parts.insert(at, part),
                }
            }
            Form::Ask(check, _) => {
                self.checks.push(check);
                self.order = self.order.max(checks[check as usize].order());
                self.is_ordered |= self.order != Order::None;
            }
        }
    }
}
