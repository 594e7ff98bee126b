//! How much of each resource pods request, for display.

use rustc_hash::FxHashMap;
use stowage_solver::model::{Amounts, CardShare, Cluster, Node, NodeId, PodId, ShapeId};
use stowage_solver::{Gpus, Plan};

/// The row for GPUs that are tracked card by card, in thousandths of a card.
pub(crate) const CARDS: &str = stowage_solver::Shortfall::CARD_SHARE;
pub(crate) const WHOLE_CARD: u64 = 1000;

/// One resource over the whole cluster.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Total {
    pub(crate) allocatable: u128,
    /// Without the nodes that the plan adds.
    pub(crate) allocatable_before: u128,
    pub(crate) before: u128,
    pub(crate) after: u128,
}

/// A pod on a node, before or after a plan.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seat<'a> {
    pub(crate) pod: PodId,
    pub(crate) node: NodeId,
    /// The cards that a step gives it; `None` for those that it holds now.
    pub(crate) cards: Option<&'a [u32]>,
}

pub(crate) fn seats_now(cluster: &Cluster) -> impl Iterator<Item = Seat<'_>> {
    let pods = cluster.pods.iter().enumerate();
    pods.filter_map(|(at, pod)| Some(Seat { pod: PodId::new(at), node: pod.node?, cards: None }))
}

/// Without the DaemonSet pods that come with the nodes that are `added`.
pub(crate) fn seats_before<'a>(cluster: &'a Cluster, added: &[bool]) -> impl Iterator<Item = Seat<'a>> {
    seats_now(cluster).filter(|seat| !added[seat.node.index()])
}

pub(crate) fn seats_after<'a>(cluster: &'a Cluster, plan: &'a Plan) -> impl Iterator<Item = Seat<'a>> {
    let moved = plan.moves.iter().map(|step| Seat { pod: step.pod, node: step.to, cards: Some(&step.cards) });
    let bound =
        plan.bindings.iter().map(|step| Seat { pod: step.pod, node: step.node, cards: Some(&step.cards) });
    let mut leaves = vec![false; cluster.pods.len()];
    for pod in moved.clone().map(|seat| seat.pod).chain(plan.evictions.iter().map(|step| step.pod)) {
        leaves[pod.index()] = true;
    }
    seats_now(cluster).filter(move |seat| !leaves[seat.pod.index()]).chain(moved).chain(bound)
}

/// What a node offers. Tracked cards stand in for the GPU count, which then counts sharers.
pub(crate) fn offered(node: &Node) -> impl Iterator<Item = (&str, u64)> {
    let cards = (!node.cards.is_empty()).then(|| (CARDS, thousandths(Gpus::offered(node))));
    node.allocatable.iter().filter(move |(name, _)| cards.is_none() || !is_gpu_count(name)).chain(cards)
}

/// What a pod of this shape takes, apart from tracked cards.
pub(crate) fn requested(
    cluster: &Cluster,
    shape: ShapeId,
    on_cards: bool,
) -> impl Iterator<Item = (&str, u64)> {
    let counts = move |name: &str| name != Amounts::PODS && !(on_cards && is_gpu_count(name));
    cluster[shape].requests.iter().filter(move |(name, _)| counts(name)).chain([(Amounts::PODS, 1)])
}

fn is_gpu_count(resource: &str) -> bool {
    resource == Amounts::GPU
        || ["alibabacloud.com/gpu-", "volcano.sh/vgpu-"].iter().any(|it| resource.starts_with(it))
}

/// Each card that a seat holds, with its share in thousandths.
pub(crate) fn card_shares(cluster: &Cluster, seat: Seat) -> Vec<(usize, u64)> {
    let cards = &cluster[seat.node].cards;
    let sized = |(card, share): (u32, CardShare)| {
        Some((card as usize, thousandths(share.of(cards.get(card as usize)?.memory_mib))))
    };
    match seat.cards {
        Some(given) => {
            let requests = cluster.template_of(seat.pod).spec.cards.iter();
            let shares = requests.flat_map(|request| (0..request.count).map(|_| request.share));
            let shares = shares.chain(std::iter::repeat(CardShare::WHOLE));
            given.iter().copied().zip(shares).filter_map(sized).collect()
        }
        None => {
            let held = cluster[seat.pod].details.iter().flat_map(|details| &details.cards);
            held.map(|held| (held.card, held.share)).filter_map(sized).collect()
        }
    }
}

pub(crate) fn thousandths(millionths: u64) -> u64 {
    millionths / (Gpus::ONE / WHOLE_CARD)
}

/// The resources that nodes offer and pods request: CPU and memory first, pod slots last.
pub(crate) fn totals<'a>(cluster: &'a Cluster, plan: &Plan, added: &[bool]) -> Vec<(&'a str, Total)> {
    let mut totals: FxHashMap<&str, Total> = FxHashMap::default();
    for (node, &is_added) in cluster.nodes.iter().zip(added) {
        for (name, amount) in offered(node) {
            let total = totals.entry(name).or_default();
            total.allocatable += u128::from(amount);
            total.allocatable_before += if is_added { 0 } else { u128::from(amount) };
        }
        for (name, amount) in node.occupied.iter() {
            let total = totals.entry(name).or_default();
            total.before += u128::from(amount);
            total.after += u128::from(amount);
        }
    }
    let (before, after) = rayon::join(
        || tally(cluster, seats_before(cluster, added)),
        || tally(cluster, seats_after(cluster, plan)),
    );
    before.into_iter().for_each(|(name, amount)| totals.entry(name).or_default().before += amount);
    after.into_iter().for_each(|(name, amount)| totals.entry(name).or_default().after += amount);
    let shown = |(name, total): &(&str, Total)| {
        total.allocatable > 0 && (total.before + total.after > 0 || rank(name) < 3)
    };
    let mut totals: Vec<_> = totals.into_iter().filter(shown).collect();
    totals.sort_by_key(|&(name, _)| (rank(name), name));
    totals
}

fn rank(resource: &str) -> u8 {
    match resource {
        Amounts::CPU => 0,
        Amounts::MEMORY => 1,
        Amounts::GPU | CARDS => 2,
        Amounts::PODS => 4,
        _ => 3,
    }
}

/// Adds up by shape, which is far quicker than by pod.
fn tally<'a, 'b>(cluster: &'a Cluster, seats: impl Iterator<Item = Seat<'b>>) -> FxHashMap<&'a str, u128> {
    let (mut sums, mut shares) = (FxHashMap::<&str, u128>::default(), 0);
    let on_cards: Vec<bool> = cluster.nodes.iter().map(|node| !node.cards.is_empty()).collect();
    let mut pods = vec![[0u32; 2]; cluster.shapes.len()];
    seats.for_each(|seat| {
        let on_cards = on_cards[seat.node.index()];
        pods[cluster[seat.pod].shape.index()][usize::from(on_cards)] += 1;
        if on_cards {
            shares += card_shares(cluster, seat).iter().map(|&(_, share)| u128::from(share)).sum::<u128>();
        }
    });
    for (shape, pods) in pods.into_iter().enumerate() {
        for (pods, on_cards) in pods.into_iter().zip([false, true]).filter(|&(pods, _)| pods > 0) {
            for (name, amount) in requested(cluster, ShapeId::new(shape), on_cards) {
                *sums.entry(name).or_default() += u128::from(amount) * u128::from(pods);
            }
        }
    }
    *sums.entry(CARDS).or_default() += shares;
    sums
}
