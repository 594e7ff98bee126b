//! What a heuristic sees of a plan in the making, and the only way that it can change it.

use rustc_hash::FxHashMap;

use crate::Options;
use crate::budget::Budget;
use crate::forms::cards::{CardRoom, Held, MILLION};
use crate::forms::dims::{Measure, SLOTS};
use crate::model::{Amounts, CardUse, Cluster, NodeId, PodId};
use crate::problem::ClassId;
use crate::state::State;
use crate::tables::node_set::{NodeSet, nodes_in};

/// Sizes, room and capacities are vectors with an amount for each of [`Packing::resources`].
///
/// The methods may panic on an id that is not the cluster's, and on a pod that was not pending.
pub struct Packing<'a> {
    state: State<'a>,
    options: &'a Options,
    clock: Budget<'a>,
    /// The problem's dimensions that are shown.
    dims: Vec<usize>,
    /// Row by row: by class, then twice by node.
    sizes: Vec<u64>,
    rooms: Vec<u64>,
    capacities: Vec<u64>,
    used: NodeSet,
    is_left_out: &'a [bool],
    /// By gang and required topology rule, the domain that its first member chose.
    gang_domains: FxHashMap<(usize, usize), Option<u32>>,
}

impl<'a> Packing<'a> {
    /// The resource that counts shared GPUs, in millionths of a card.
    pub const GPU_SHARE: &'static str = "gpu-share";

    pub(super) fn new(
        state: State<'a>,
        is_left_out: &'a [bool],
        options: &'a Options,
        clock: Budget<'a>,
    ) -> Self {
        let problem = state.problem;
        let (nodes, free) = (0..problem.nodes, &state.counters.free);
        let slots_bind = nodes.clone().any(|node| free.get(node, SLOTS) < problem.pending().len() as i64);
        let is_shown = |&dim: &usize| match problem.dims[dim].measure {
            Measure::Requested => dim != SLOTS || slots_bind,
            measure => matches!(measure, Measure::CardShare { .. }),
        };
        let dims: Vec<usize> = (0..problem.dims.len()).filter(is_shown).collect();
        let table = |rows: usize, amount: &dyn Fn(usize, usize) -> i64| -> Vec<u64> {
            (0..rows)
                .flat_map(|row| dims.iter().map(move |&dim| amount(row, dim).max(0).unsigned_abs()))
                .collect()
        };
        let mut packing = Self {
            sizes: table(problem.classes.len(), &|class, dim| problem.demand(ClassId(class as u32))[dim]),
            rooms: table(nodes.len(), &|node, dim| free.get(node, dim)),
            capacities: table(nodes.len(), &|node, dim| problem.capacity.get(node, dim)),
            used: NodeSet::of(nodes.len(), nodes.filter(|&node| state.is_used(node))),
            gang_domains: FxHashMap::default(),
            state,
            options,
            clock,
            dims,
            is_left_out,
        };
        for &pod in problem.gangs.iter().flat_map(|roster| &roster.running) {
            packing.state.node_of(pod).inspect(|&node| packing.anchor_gang(pod, node));
        }
        packing
    }

    pub(super) fn into_state(self) -> State<'a> {
        self.state
    }

    pub fn cluster(&self) -> &'a Cluster {
        self.state.cluster
    }

    pub fn seed(&self) -> u64 {
        self.options.seed
    }

    /// The time limit has passed, or the user wants the plan as it stands.
    pub fn is_interrupted(&self) -> bool {
        self.clock.is_cut_short()
    }

    /// The resources that pending pods ask for. Pod slots are among them only if they can run out.
    pub fn resources(&self) -> impl ExactSizeIterator<Item = &str> {
        self.dims.iter().map(|&dim| match &self.state.problem.dims[dim] {
            dim if dim.measure == Measure::Requested => &*dim.resource,
            _ => Self::GPU_SHARE,
        })
    }

    pub fn size(&self, pod: PodId) -> &[u64] {
        self.row(&self.sizes, self.state.problem.class_of(pod).0 as usize)
    }

    /// What is free now.
    pub fn room(&self, node: NodeId) -> &[u64] {
        self.row(&self.rooms, node.index())
    }

    pub fn capacity(&self, node: NodeId) -> &[u64] {
        self.row(&self.capacities, node.index())
    }

    fn row<'t>(&self, table: &'t [u64], row: usize) -> &'t [u64] {
        &table[row * self.dims.len()..][..self.dims.len()]
    }

    /// The millionths that are free of each card, on a node whose GPUs are tracked one by one.
    pub fn card_room(&self, node: NodeId) -> impl Iterator<Item = u64> {
        let cards = self.cluster()[node].cards.iter().zip(self.state.counters.cards.rooms(node.index()));
        cards.map(|(card, room)| match room.sharers {
            ..=0 => 0,
            _ => room.memory.max(0).unsigned_abs() / (CardRoom::of(card).memory / MILLION).unsigned_abs(),
        })
    }

    /// The nodes that the pod's selectors and tolerations allow, however full they are.
    pub fn allowed_nodes(&self, pod: PodId) -> impl Iterator<Item = NodeId> {
        self.reach(pod).iter().map(NodeId::new)
    }

    pub(super) fn reach(&self, pod: PodId) -> &'a NodeSet {
        self.state.problem.reach(self.state.problem.class_of(pod))
    }

    /// Whether the node holds a pod other than DaemonSet and mirror pods.
    pub fn is_used(&self, node: NodeId) -> bool {
        self.used.contains(node.index())
    }

    /// Whether the pod still waits, and every rule lets it onto the node.
    pub fn fits(&self, pod: PodId, node: NodeId) -> bool {
        self.state.node_of(pod).is_none()
            && self.state.counters.allows(pod, node.index())
            && self.gang_allows(pod, node.index())
    }

    /// The used nodes that the pod [fits](Self::fits), in input order.
    pub fn used_nodes_for(&self, pod: PodId) -> impl Iterator<Item = NodeId> {
        self.nodes_for(pod, 0)
    }

    /// Likewise, the nodes that are not used yet.
    pub fn unused_nodes_for(&self, pod: PodId) -> impl Iterator<Item = NodeId> {
        self.nodes_for(pod, u64::MAX)
    }

    fn nodes_for(&self, pod: PodId, flip_used: u64) -> impl Iterator<Item = NodeId> {
        let problem = self.state.problem;
        let needs = problem.needs(problem.class_of(pod));
        let words = self.reach(pod).words().iter().zip(self.used.words());
        let blocks = words.map(move |(reach, used)| reach & (used ^ flip_used)).enumerate();
        let roomy = blocks.filter(|&(_, word)| word != 0).flat_map(move |(at, word)| {
            nodes_in(at, word & self.state.counters.free.fitting(problem.level, at, &needs))
        });
        roomy.map(NodeId::new).filter(move |&node| self.fits(pod, node))
    }

    /// Places the pod if it [fits](Self::fits), and says so. GPU shares go on the fullest cards with room.
    pub fn place(&mut self, pod: PodId, node: NodeId) -> bool {
        let fits = self.fits(pod, node);
        if fits {
            self.state.place(pod, node.index());
            self.record(pod, node.index());
        }
        fits
    }

    /// Places a pod that asks for one card on that one, if it fits there.
    pub fn place_on_card(&mut self, pod: PodId, node: NodeId, card: usize) -> bool {
        let problem = self.state.problem;
        let ([request], Some(device)) =
            (&problem.extras(problem.class_of(pod)).cards[..], self.cluster()[node].cards.get(card))
        else {
            return false;
        };
        let need = CardRoom::taken_by(device, request.share, request.cores);
        let serves =
            request.accepts(device) && self.state.counters.cards.rooms(node.index())[card].holds(&need);
        let fits = request.count == 1 && serves && self.fits(pod, node);
        if fits {
            let held = CardUse { card: card as u32, share: request.share, cores: request.cores };
            self.state.place_on_cards(pod, node.index(), Held::from_iter([held]));
            self.record(pod, node.index());
        }
        fits
    }

    /// How many cards the pod asks for, and how many millionths of each.
    pub fn card_demand(&self, pod: PodId) -> (u64, u64) {
        let problem = self.state.problem;
        let requests = &problem.extras(problem.class_of(pod)).cards;
        let cards: u64 = requests.iter().map(|request| u64::from(request.count)).sum();
        let share = self.resources().position(|name| name == Self::GPU_SHARE);
        match share.and_then(|share| self.size(pod)[share].checked_div(cards)) {
            Some(each) => (cards, each),
            None => (self.cluster().shape_of(pod).requests.get(Amounts::GPU), MILLION.unsigned_abs()),
        }
    }

    fn record(&mut self, pod: PodId, node: usize) {
        for (at, &dim) in self.dims.iter().enumerate() {
            self.rooms[node * self.dims.len() + at] =
                self.state.counters.free.get(node, dim).max(0).unsigned_abs();
        }
        if self.state.is_used(node) {
            self.used.insert(node);
        }
        self.anchor_gang(pod, node);
    }

    /// The node's domain under each rule that holds the pod's gang to one.
    fn domains(
        &self,
        pod: PodId,
        node: usize,
    ) -> impl Iterator<Item = ((usize, usize), Option<u32>)> + use<'a> {
        let (cluster, problem) = (self.cluster(), self.state.problem);
        cluster.template_of(pod).gang.into_iter().flat_map(move |member| {
            let gang = member.gang as usize;
            let rules = cluster.gangs[gang].topology.iter().enumerate().filter(move |(_, rule)| {
                rule.binds(member.role) && rule.required && rule.slice_size.is_none()
            });
            rules.map(move |(at, _)| {
                ((gang, at), problem.topologies[problem.gangs[gang].keys[at]].domain(node))
            })
        })
    }

    fn anchor_gang(&mut self, pod: PodId, node: usize) {
        self.gang_domains.extend(self.domains(pod, node));
    }

    fn gang_allows(&self, pod: PodId, node: usize) -> bool {
        let Some(member) = self.cluster().template_of(pod).gang else { return true };
        let is_home = |(rule, domain): (_, Option<u32>)| {
            domain.is_some() && self.gang_domains.get(&rule).is_none_or(|&chosen| chosen == domain)
        };
        !self.is_left_out[member.gang as usize] && self.domains(pod, node).all(is_home)
    }
}
