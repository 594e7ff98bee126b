//! Cuts the part of the cluster that some pods need, and plans on it.

use std::collections::BinaryHeap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Planner;
use super::groups::{Groups, Lens};
use crate::model::{Amounts, Cluster, Labels, Membership, Node, NodeId, Pod, PodId, Template};
use crate::options::Objective;
use crate::outcome::{Binding, Outcome};

/// The excerpt has so many times more nodes at each try.
const GROWTH: usize = 8;
/// Past so many sizes of pod, choosing nodes for each costs more than it saves.
const MOST_SIZES: usize = 64;
/// The share of a type's nodes that is opened only as the other types run out.
const MOST_SPARED: f64 = 0.25;

/// Which of the nodes with room a plan chooses among.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breadth {
    /// The likeliest for an objective, and more if those do not do.
    Likely(Objective),
    /// All, but for empty ones that are like others.
    All,
}

/// A cluster that stands for the planner's, as far as its pending pods can tell.
#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    pub cluster: Cluster,
    /// The planner's ids, by those of the excerpt.
    pub nodes: Vec<NodeId>,
    pub pods: Vec<PodId>,
}

impl Excerpt {
    /// The step in the planner's ids.
    pub(crate) fn translate(&self, step: &Binding) -> Binding {
        Binding {
            pod: self.pods[step.pod.index()],
            node: self.nodes[step.node.index()],
            cards: step.cards.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It may take pods, and all of its own are there.
    Candidate,
    /// It takes none, and shows its domains and the pods that bear on the new ones.
    Witness,
}

/// The pods to place, and what does not depend on the breadth.
struct Request<'a> {
    pods: &'a [PodId],
    sizes: Vec<(Amounts, usize)>,
    /// The running pods that bear on them, and their nodes.
    relatives: Vec<usize>,
    homes: FxHashSet<usize>,
    barred: Vec<NodeId>,
    groups: std::sync::Arc<Groups>,
}

impl Planner {
    /// Everything that runs, with these of the waiting pods.
    pub(crate) fn snapshot(&self, waiting: &[PodId]) -> Excerpt {
        let nodes = self.hosts.iter().map(|(at, _)| (at, Role::Candidate)).collect();
        let mut whole = self.cut(nodes, &[], waiting);
        whole.cluster.disruption_budgets = self.budgets.clone();
        whole
    }

    /// Has `solve` plan for some waiting pods, none of which goes to a `barred` node. It binds none.
    ///
    /// A pod stays out or lacks a preference only if the excerpt had every node with room for it. `None`
    /// if no node has room for any. Bounds and reasons speak of the excerpt alone.
    pub fn plan<E>(
        &mut self,
        pods: &[PodId],
        (breadth, barred): (Breadth, &[NodeId]),
        mut solve: impl FnMut(&Cluster) -> Result<Outcome, E>,
    ) -> Result<Option<(Excerpt, Outcome)>, E> {
        // The room on single cards is not known here.
        let wants_cards =
            |pod: &PodId| !self.kin.template(self.members[pod.index()].template).spec.cards.is_empty();
        let breadth = if pods.iter().any(wants_cards) { Breadth::All } else { breadth };
        let mut request = self.request(pods, breadth, barred);
        let is_good =
            |it: &Outcome| it.unplaced.is_empty() && it.availability.as_ref().is_none_or(|it| it.unmet == 0);
        let spares = if breadth == Breadth::Likely(Objective::Pack) { self.spares() } else { Vec::new() };
        let (mut width, mut is_sparing) = (1usize, !spares.is_empty());
        request.barred.extend(spares);
        loop {
            let (candidates, is_complete) = self.candidates(&request, breadth, width);
            let mut planned = None;
            if !candidates.is_empty() {
                let nodes = self.with_witnesses(&request, candidates);
                let excerpt = self.cut(nodes, &request.relatives, pods);
                planned = Some(solve(&excerpt.cluster).map(|outcome| (excerpt, outcome))?);
            }
            if (is_complete && !is_sparing) || planned.as_ref().is_some_and(|(_, outcome)| is_good(outcome)) {
                return Ok(planned);
            }
            if is_complete {
                request.barred.truncate(barred.len());
                is_sparing = false;
            }
            width = if is_complete { 1 } else { width.saturating_mul(GROWTH) };
        }
    }

    /// The last unused nodes of each type and zone, which pods yet to come may be confined to.
    fn spares(&mut self) -> Vec<NodeId> {
        let types = self.surveys.groups(Lens::of_types(), &self.hosts);
        let unused = |node: &&usize| !self.room.is_used[**node];
        // As the nodes that any pod may use run out, every type gives up its spares in step.
        let (mut free, mut all) = (0.0, f64::MIN_POSITIVE);
        for members in &types.members {
            let node = &self.hosts[members[0]].node;
            let size = if node.taints.is_empty() && !node.cordoned {
                node.allocatable.get(Amounts::CPU) as f64
            } else {
                0.0
            };
            (free, all) = (
                free + size * members.iter().filter(unused).count() as f64,
                all + size * members.len() as f64,
            );
        }
        let last = |members: &Vec<usize>| {
            let count = (members.len() as f64 * MOST_SPARED.min(0.75 * free / all)) as usize;
            members.iter().rev().filter(unused).take(count).map(|&node| NodeId::new(node)).collect::<Vec<_>>()
        };
        types.members.iter().filter(|_| types.members.len() > 1).flat_map(last).collect()
    }

    fn request<'a>(&mut self, pods: &'a [PodId], breadth: Breadth, barred: &[NodeId]) -> Request<'a> {
        static NONE: LazyLock<Labels> = LazyLock::new(Labels::default);
        let (mut sizes, mut lens) = (IndexMap::<_, usize, FxBuildHasher>::default(), Lens::default());
        let (mut own, mut related) = (FxHashSet::default(), Vec::new());
        for member in pods.iter().map(|pod| &self.members[pod.index()]) {
            *sizes.entry(&member.requests).or_default() += 1;
            if own.insert(member.template) {
                let template = self.kin.template(member.template);
                lens.add(template, template.gang.map(|it| &self.gangs[it.gang as usize]));
                self.kin.relatives(
                    member.template,
                    |name| self.namespaces.get(name).unwrap_or(&NONE),
                    &mut related,
                );
            }
        }
        related.sort_unstable();
        related.dedup();
        related.iter().for_each(|&id| lens.add_terms(self.kin.template(id)));
        lens.sees_sizes = breadth == Breadth::All;
        let home = |pod: usize| self.members[pod].pod.node.map(NodeId::index);
        let mut relatives: Vec<usize> = related.iter().flat_map(|&id| self.kin.pods(id)).collect();
        relatives.retain(|&pod| home(pod).is_some());
        // Measured twins tell what a new pod will use.
        let siblings = own.iter().flat_map(|&id| self.kin.siblings(id)).flat_map(|id| self.kin.pods(id));
        let is_measured =
            |&pod: &usize| self.members[pod].pod.details.as_ref().is_some_and(|it| it.usage.is_some());
        relatives.extend(
            siblings.take_while(|_| self.has_usage).filter(is_measured).filter(|&pod| home(pod).is_some()),
        );
        relatives.sort_unstable();
        relatives.dedup();
        Request {
            pods,
            sizes: sizes.into_iter().map(|(size, count)| (size.clone(), count)).collect(),
            homes: relatives.iter().filter_map(|&pod| home(pod)).collect(),
            relatives,
            barred: barred.to_vec(),
            groups: self.surveys.groups(lens, &self.hosts),
        }
    }

    /// For each size, the best used and unused nodes of each group. Also says whether no other could matter.
    fn candidates(&mut self, request: &Request, breadth: Breadth, width: usize) -> (Vec<usize>, bool) {
        let mut is_settled = vec![false; self.room.is_used.len()];
        request.barred.iter().for_each(|node| is_settled[node.index()] = true);
        if request.sizes.len() > MOST_SIZES {
            return (self.hosts.iter().map(|(at, _)| at).filter(|&at| !is_settled[at]).collect(), true);
        }
        let (mut chosen, mut is_complete) = (Vec::new(), true);
        for (size, count) in &request.sizes {
            let slack = self.room.slack(size, &self.hosts, &self.members);
            let mut best = vec![BinaryHeap::<(u64, usize)>::new(); 2 * request.groups.members.len()];
            for (node, &slack) in
                slack.iter().enumerate().filter(|&(node, slack)| slack.is_finite() && !is_settled[node])
            {
                let (tight, is_used) = (u64::from(slack.to_bits()), self.room.is_used[node]);
                let loose = u64::from(!slack.to_bits());
                let (rank, most, is_used) = match breadth {
                    Breadth::All if self.hosts[node].residents.is_empty() => (0, request.pods.len(), false),
                    Breadth::All => (0, usize::MAX, true),
                    Breadth::Likely(objective) => {
                        let rank = match (objective, is_used) {
                            (Objective::Spread, _) | (Objective::Pack, false) => loose,
                            (_, true) => tight,
                            (Objective::Cost, false) => {
                                self.hosts[node].node.price.unwrap_or(u64::MAX).min(u64::MAX >> 1)
                            }
                        };
                        (rank, count.saturating_mul(width), is_used)
                    }
                };
                let kept = &mut best[2 * request.groups.of_node[node] as usize + usize::from(is_used)];
                let is_full = kept.len() >= most;
                is_complete &= !is_full || breadth == Breadth::All;
                if is_full && kept.peek().is_some_and(|worst| worst.0 <= rank) {
                    continue;
                }
                // A pod would mostly rather be apart from its relatives.
                kept.push((rank | u64::from(request.homes.contains(&node)) << 63, node));
                if is_full {
                    kept.pop();
                }
            }
            let first = chosen.len();
            chosen.extend(best.into_iter().flatten().map(|(_, node)| node));
            chosen[first..].iter().for_each(|&node| is_settled[node] = true);
        }
        (chosen, is_complete)
    }

    /// A spread is measured from its emptiest domain, so each group shows a node without relatives.
    fn with_witnesses(&mut self, request: &Request, candidates: Vec<usize>) -> Vec<(usize, Role)> {
        let mut nodes: Vec<_> = candidates.into_iter().map(|node| (node, Role::Candidate)).collect();
        let mut witnesses: Vec<usize> = request.homes.iter().copied().collect();
        let templates = request.pods.iter().map(|pod| self.kin.template(self.members[pod.index()].template));
        if templates.clone().any(|it| !it.spec.spread.is_empty() || !it.spec.preferences.spread.is_empty()) {
            let without =
                |members: &Vec<usize>| members.iter().copied().find(|node| !request.homes.contains(node));
            witnesses.extend(request.groups.members.iter().filter_map(without));
        }
        for image in templates.flat_map(|template| &template.spec.images).collect::<FxHashSet<_>>() {
            witnesses.extend(self.surveys.sources(image, &self.hosts));
        }
        nodes.extend(witnesses.into_iter().map(|node| (node, Role::Witness)));
        nodes.sort_by_key(|&(node, _)| node);
        nodes.dedup_by_key(|&mut (node, _)| node);
        nodes
    }

    /// `nodes` are in rising order.
    fn cut(&self, nodes: Vec<(usize, Role)>, relatives: &[usize], waiting: &[PodId]) -> Excerpt {
        let place = |node: NodeId| nodes.binary_search_by_key(&node.index(), |it| it.0).ok();
        let mut cluster = Cluster { rejections: self.rejections.clone(), ..Cluster::default() };
        let mut pods: Vec<usize> = Vec::new();
        for &(at, role) in &nodes {
            let host = &self.hosts[at];
            cluster.nodes.push(match role {
                Role::Candidate => host.node.clone(),
                Role::Witness => Node { allocatable: Amounts::default(), ..host.node.clone() },
            });
            pods.extend(host.residents.iter().filter(|_| role == Role::Candidate));
        }
        let home = |pod: usize| self.members[pod].pod.node.and_then(place);
        pods.extend(
            relatives.iter().filter(|&&pod| home(pod).is_some_and(|at| nodes[at].1 == Role::Witness)),
        );
        pods.extend(waiting.iter().map(|pod| pod.index()));

        let (mut templates, mut shapes, mut gangs) =
            (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        for &pod in &pods {
            let member = &self.members[pod];
            let template = *templates.entry(member.template).or_insert_with(|| {
                let template = self.kin.template(member.template);
                let gang = template.gang.map(|member| {
                    let gang = *gangs.entry(member.gang).or_insert_with(|| {
                        cluster.gangs.push(self.gangs[member.gang as usize].clone());
                        cluster.gangs.len() as u32 - 1
                    });
                    Membership { gang, ..member }
                });
                if let Some(labels) = self.namespaces.get(&template.namespace) {
                    cluster.namespaces.entry(template.namespace.clone()).or_insert_with(|| labels.clone());
                }
                cluster.add_template(Template { gang, ..template.clone() })
            });
            let shape = *shapes
                .entry((template, &member.requests))
                .or_insert_with(|| cluster.add_shape(template, member.requests.clone()));
            cluster.add_pod(Pod { shape, node: home(pod).map(NodeId::new), ..member.pod.clone() });
        }
        cluster.expect_usage();
        let nodes = nodes.iter().map(|&(at, _)| NodeId::new(at)).collect();
        Excerpt { cluster, nodes, pods: pods.into_iter().map(PodId::new).collect() }
    }
}
