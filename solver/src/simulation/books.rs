//! What a simulation measures. Shares are of the GPUs, or of the CPU if no job asks for a GPU.

use super::{Job, Trace};
use crate::gpus::Gpus;
use crate::model::{Amounts, CardRequest, Cluster, NodeId};

#[derive(Clone, Debug, Default)]
pub struct Played {
    /// In seconds, of each job that started, in rising order.
    pub waits: Vec<u64>,
    /// Jobs that would not fit even alone. They never join the queue.
    pub too_large: usize,
    /// Jobs that still wait when nothing is left to end.
    pub never_started: usize,
    pub moves: usize,
    pub longest_queue: usize,
    pub counts_gpus: bool,
    /// Each holds until the next, and the last marks the end.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub time: u64,
    /// The share that the trace's jobs hold.
    pub utilisation: f64,
    /// The share that is free on nodes of which some is taken.
    pub fragmentation: f64,
    pub queue: usize,
}

impl Played {
    /// The mean over time in each of so many equal parts.
    pub fn means(&self, parts: usize, of: impl Fn(&Sample) -> f64) -> Vec<f64> {
        let (mut sums, first) = (vec![0.0; parts], self.samples.first().map_or(0, |it| it.time));
        let span = self.samples.last().map_or(0, |it| it.time - first).max(1) as f64;
        for pair in self.samples.windows(2) {
            let [from, to] =
                [pair[0].time, pair[1].time].map(|time| (time - first) as f64 / span * parts as f64);
            for (at, sum) in sums.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize) {
                *sum += of(&pair[0]) * (to.min(at as f64 + 1.0) - from.max(at as f64));
            }
        }
        sums
    }
}

pub(super) struct Books {
    pub(super) played: Played,
    /// By kind, for each pod.
    asked: Vec<i128>,
    /// By node: what it offers, and what is taken.
    nodes: Vec<(i128, i128)>,
    total: f64,
    held: i128,
    stranded: i128,
}

fn stranded((offered, taken): (i128, i128)) -> i128 {
    if taken > 0 { (offered - taken).max(0) } else { 0 }
}

impl Books {
    pub(super) fn new(cluster: &Cluster, trace: &Trace) -> Self {
        let card_mib = Gpus::of(cluster).largest_card_mib;
        let counts_gpus =
            trace.kinds.iter().any(|it| Gpus::taken(&it.requests, &it.template.spec.cards, card_mib) > 0);
        let size = |requests: &Amounts, cards: &[CardRequest]| {
            i128::from(if counts_gpus {
                Gpus::taken(requests, cards, card_mib)
            } else {
                requests.get(Amounts::CPU)
            })
        };
        let offered =
            |node| if counts_gpus { Gpus::offered(node) } else { node.allocatable.get(Amounts::CPU) };
        let mut nodes: Vec<(i128, i128)> =
            cluster.nodes.iter().map(|node| (offered(node).into(), 0)).collect();
        for (shape, node) in cluster.pods.iter().filter_map(|pod| Some((&cluster[pod.shape], pod.node?))) {
            let template = &cluster[shape.template];
            let (amount, (offered, taken)) =
                (size(&shape.requests, &template.spec.cards), &mut nodes[node.index()]);
            if template.belongs_to_node() { *offered -= amount } else { *taken += amount }
        }
        Self {
            played: Played { counts_gpus, ..Played::default() },
            asked: trace.kinds.iter().map(|kind| size(&kind.requests, &kind.template.spec.cards)).collect(),
            total: nodes.iter().map(|node| node.0).sum::<i128>().max(1) as f64,
            held: 0,
            stranded: nodes.iter().copied().map(stranded).sum(),
            nodes,
        }
    }

    pub(super) fn start(&mut self, job: Job, now: u64) {
        self.played.waits.push(now - job.submitted);
    }

    pub(super) fn count(&mut self, kind: usize, node: NodeId, sign: i8) {
        let (amount, node) = (self.asked[kind] * i128::from(sign), &mut self.nodes[node.index()]);
        self.stranded -= stranded(*node);
        node.1 += amount;
        self.stranded += stranded(*node);
        self.held += amount;
    }

    pub(super) fn sample(&mut self, time: u64, queue: usize) {
        let [utilisation, fragmentation] =
            [self.held, self.stranded].map(|amount| amount as f64 / self.total);
        self.played.samples.push(Sample { time, utilisation, fragmentation, queue });
        self.played.longest_queue = self.played.longest_queue.max(queue);
    }

    pub(super) fn close(mut self) -> Played {
        self.played.waits.sort_unstable();
        self.played
    }
}
