//! The few forms that every rule compiles to, and that every method understands.
//!
//! | Form | Says | Such as |
//! |---|---|---|
//! | Node set | Where a pod may go, or would rather go | Taints, selectors, bound volumes |
//! | [`Dim`] | What it takes of a node | Resources, attach slots, interchangeable devices |
//! | [`Tally`] | Who may or must share a node or domain | Ports, affinity, spread, replicas apart |
//! | [`Check`] | What no other form can | Shared claims, choices among devices, images on disk |
//!
//! Quotas and cards go by a pod's size and not by its template, so classes carry those.

pub(crate) mod cards;
mod check;
pub(crate) mod dims;
pub(crate) mod ledger;
mod profile;
pub(crate) mod tally;

use smallvec::SmallVec;

pub(crate) use self::check::{Check, Order};
use self::dims::{Dim, Measure};
use self::profile::Form;
pub(crate) use self::profile::{Compiled, Profile, Wish};
use self::tally::{Part, Tally, TallyId};
use crate::model::{Cluster, PodId, Template, TemplateId, Text};
use crate::options::{Availability, Guards, Options};
use crate::rule::Rule;
use crate::tables::id::NONE;
use crate::tables::interner::Interner;
use crate::tables::masks::{EVERYWHERE, MaskId, Masks};
use crate::tables::pod_groups::{Group, GroupId, Spared};

/// What a problem is compiled for.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) guards: &'a Guards,
    /// Preferences and keeping replicas apart count.
    pub(crate) keeps_availability: bool,
    /// Some nodes are only for sale.
    pub(crate) buys: bool,
    /// Running pods get a class too, and so can be moved.
    pub(crate) moves_pods: bool,
    /// They go only where they are known to run, and are no worse off.
    pub(crate) spares_pods: bool,
    /// No node takes a pod that would leave it over one of these percentages.
    pub(crate) thresholds: &'a [(Text, u8)],
    /// The percentage of CPU and memory that moves leave unrequested.
    pub(crate) headroom: u8,
}

impl<'a> Scope<'a> {
    /// The hard rules of pending pods, and nothing else.
    pub(crate) fn pending(guards: &'a Guards) -> Self {
        Self {
            guards,
            keeps_availability: false,
            buys: false,
            moves_pods: false,
            spares_pods: false,
            thresholds: &[],
            headroom: 0,
        }
    }

    /// Those, and their preferences unless the options ignore them.
    pub(crate) fn of(options: &'a Options) -> Self {
        Self {
            keeps_availability: options.availability == Availability::Keep,
            buys: options.buys,
            ..Self::pending(&options.guards)
        }
    }
}

/// Why a template needs a profile.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    Unused,
    /// Its pods stay put, and only bear on others.
    Bystander,
    Placed,
}

/// What the rules have said so far, and the means for them to say more.
pub(crate) struct Forms<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) scope: Scope<'a>,
    /// The pods that hold a node at the start, with that node.
    pub(crate) running: &'a [(PodId, u32)],
    pub(crate) masks: Masks<'a>,
    pub(crate) spared: Spared<'a>,
    uses: &'a [Use],
    /// By template, what its hard node sets leave.
    allowed: Vec<MaskId>,
    /// Each with the position of the template's form before it.
    forms: Vec<(u32, Form)>,
    /// By template.
    last_form: Vec<u32>,
    groups: Interner<Group<'a>>,
    tallies: Interner<(Members, Tally)>,
    first_dim: usize,
    dims: Vec<(Dim, Vec<i64>)>,
    checks: Vec<Box<dyn Check>>,
    /// By pod, the only nodes that it may move to. Empty if no rule says.
    destinations: Vec<MaskId>,
}

/// The pods that a tally counts.
#[derive(PartialEq, Eq, Hash)]
enum Members {
    /// Those that are in all of these groups.
    Selected(SmallVec<[GroupId; 2]>),
    /// Those that join it. The number keeps such tallies apart.
    Listed(usize),
}

impl<'a> Forms<'a> {
    /// `first_dim` is the number of dimensions that the problem has without the rules.
    pub(crate) fn new(
        cluster: &'a Cluster,
        scope: Scope<'a>,
        (uses, running): (&'a [Use], &'a [(PodId, u32)]),
        first_dim: usize,
    ) -> Self {
        Self {
            cluster,
            scope,
            running,
            masks: Masks::new(&cluster.nodes),
            spared: Spared::new(cluster),
            uses,
            allowed: vec![EVERYWHERE; uses.len()],
            forms: Vec::new(),
            last_form: vec![NONE; uses.len()],
            groups: Interner::default(),
            tallies: Interner::default(),
            first_dim,
            dims: Vec::new(),
            checks: Vec::new(),
            destinations: Vec::new(),
        }
    }

    /// The templates of pods that a plan may place or move.
    pub(crate) fn placed(&self) -> impl Iterator<Item = (TemplateId, &'a Template)> + Clone + use<'a> {
        self.templates(Use::Placed)
    }

    /// Those, and the templates of pods that stay put.
    pub(crate) fn present(&self) -> impl Iterator<Item = (TemplateId, &'a Template)> + Clone + use<'a> {
        self.templates(Use::Bystander)
    }

    fn templates(&self, least: Use) -> impl Iterator<Item = (TemplateId, &'a Template)> + Clone + use<'a> {
        let all = self.cluster.templates.iter().zip(self.uses).enumerate();
        all.filter(move |(_, (_, used))| **used >= least)
            .map(|(at, (template, _))| (TemplateId::new(at), template))
    }

    pub(crate) fn is_placed(&self, template: TemplateId) -> bool {
        self.uses[template.index()] == Use::Placed
    }

    /// What the node sets so far leave.
    pub(crate) fn allowed(&self, template: TemplateId) -> MaskId {
        self.allowed[template.index()]
    }

    /// What one of the rules so far has allowed.
    pub(crate) fn allowed_by(&self, template: TemplateId, rule: Rule) -> MaskId {
        self.said(template)
            .find_map(|form| {
                if let Form::Allow(by, nodes) = form
                    && by == rule
                {
                    Some(nodes)
                } else {
                    None
                }
            })
            .unwrap_or(EVERYWHERE)
    }

    /// The node sets that the rules so far prefer.
    pub(crate) fn preferred(&self, template: TemplateId) -> impl Iterator<Item = MaskId> {
        self.said(template)
            .filter_map(|form| if let Form::Prefer(wish) = form { Some(wish.nodes) } else { None })
    }

    /// Keeps the pods off every node.
    pub(crate) fn veto(&mut self, template: TemplateId, rule: Rule) {
        self.add(template, Form::Veto(rule));
    }

    #[inline]
    pub(crate) fn allow(&mut self, template: TemplateId, rule: Rule, nodes: MaskId) {
        if nodes != EVERYWHERE {
            self.allowed[template.index()] = self.masks.both(self.allowed(template), nodes);
            self.add(template, Form::Allow(rule, nodes));
        }
    }

    /// A pod that is anywhere else costs availability its weight, on the scale of Kubernetes' 1 to 100.
    pub(crate) fn prefer(&mut self, template: TemplateId, weight: u32, nodes: MaskId) {
        if nodes != EVERYWHERE && weight > 0 && self.scope.keeps_availability {
            self.add(template, Form::Prefer(Wish { weight, nodes }));
        }
    }

    /// Where all else is equal, these nodes are better.
    pub(crate) fn favour(&mut self, template: TemplateId, nodes: MaskId) {
        if nodes != EVERYWHERE && self.scope.keeps_availability {
            self.add(template, Form::Favour(nodes));
        }
    }

    /// Adds a dimension, given what each node has before the running pods take their part.
    pub(crate) fn dimension(&mut self, rule: Rule, name: &str, capacity: Vec<i64>) -> usize {
        self.dims.push((Dim::new(name, Measure::Counted(rule)), capacity));
        self.first_dim + self.dims.len() - 1
    }

    pub(crate) fn take(&mut self, template: TemplateId, dim: usize, amount: u32) {
        self.add(template, Form::Take(dim as u32, amount));
    }

    /// Holds the pods to a tally of those that are in all of the groups.
    pub(crate) fn heed(
        &mut self,
        template: TemplateId,
        of: impl IntoIterator<Item = Group<'a>>,
        tally: Tally,
    ) {
        let mut groups: SmallVec<[GroupId; 2]> =
            of.into_iter().map(|group| self.groups.intern(group)).collect();
        groups.sort_unstable();
        groups.dedup();
        let tally = TallyId(self.tallies.intern((Members::Selected(groups), tally)));
        self.join(template, Part { tally, is_owner: true, is_member: false });
    }

    /// A tally that counts only the pods that [join](Self::join) it.
    pub(crate) fn tally(&mut self, tally: Tally) -> TallyId {
        TallyId(self.tallies.intern((Members::Listed(self.tallies.len()), tally)))
    }

    pub(crate) fn join(&mut self, template: TemplateId, part: Part) {
        self.add(template, Form::Part(part));
    }

    /// Adds a check, and the templates whose pods it must be asked about. Templates with equal
    /// numbers are alike to it.
    pub(crate) fn ask(&mut self, check: Box<dyn Check>, about: impl IntoIterator<Item = (TemplateId, u32)>) {
        let id = self.checks.len() as u8;
        about.into_iter().for_each(|(template, likeness)| self.add(template, Form::Ask(id, likeness)));
        self.checks.push(check);
    }

    /// A running pod moves to none but these nodes.
    pub(crate) fn confine(&mut self, pod: PodId, nodes: MaskId) {
        if nodes != EVERYWHERE {
            self.destinations.resize(self.cluster.pods.len(), EVERYWHERE);
            self.destinations[pod.index()] = self.masks.both(self.destinations[pod.index()], nodes);
        }
    }

    fn add(&mut self, template: TemplateId, form: Form) {
        let previous = std::mem::replace(&mut self.last_form[template.index()], self.forms.len() as u32);
        self.forms.push((previous, form));
    }

    /// The template's forms, the last first.
    fn said(&self, template: TemplateId) -> impl Iterator<Item = Form> {
        let last = self.forms.get(self.last_form[template.index()] as usize);
        std::iter::successors(last, |(previous, _)| self.forms.get(*previous as usize)).map(|&(_, form)| form)
    }
}
