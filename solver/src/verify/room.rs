//! What each node has left, by requests and by real use.

use rustc_hash::FxHashMap;

use super::{Shortage, Violation};
use crate::model::{Amounts, Cluster, NodeId, Pod, PodId, Text};
use crate::{Guards, Rule};

const COMMON: [&str; 4] = Amounts::COMMON;
/// The positions of the resources whose use is measured.
const MEASURED: [usize; 2] = [1, 2];

/// Sums are in 128 bits, where no number of pods overflows them.
pub(super) struct Room<'a> {
    cluster: &'a Cluster,
    guards: &'a Guards,
    /// Allocatable less requests, by node.
    free: Vec<[i128; 4]>,
    /// The same for each node's other resources, in the order of its allocatable. Of one that it lacks, none is ever free.
    extended_free: Vec<i128>,
    /// By node, where those start.
    extended_starts: Vec<usize>,
    /// Real use beyond requests, for the nodes that have any.
    excess: FxHashMap<NodeId, [i128; 4]>,
    reserve: Vec<(&'a str, u64)>,
}

fn common(requests: &Amounts) -> [u64; 4] {
    let [_, cpu, memory, storage] = requests.common;
    [1, cpu, memory, storage]
}

#[inline]
pub(super) fn enough(rule: Rule, resource: &str, asked: u64, free: i128) -> Result<(), Violation> {
    if i128::from(asked) <= free {
        return Ok(());
    }
    let free = u64::try_from(free).unwrap_or(0);
    Err(Violation::Short(Shortage { rule, resource: resource.into(), asked, free }))
}

impl<'a> Room<'a> {
    /// Starts without the running pods.
    pub(super) fn new(cluster: &'a Cluster, guards: &'a Guards) -> Self {
        let (mut extended_free, mut extended_starts) = (Vec::new(), Vec::with_capacity(cluster.nodes.len()));
        let mut free = Vec::with_capacity(cluster.nodes.len());
        for node in &cluster.nodes {
            let (total, taken) = (&node.allocatable, &node.occupied);
            free.push(std::array::from_fn(|r| i128::from(total.common[r]) - i128::from(taken.common[r])));
            extended_starts.push(extended_free.len());
            let left = |(name, amount): &(Text, u64)| i128::from(*amount) - i128::from(taken.get(name));
            extended_free.extend(total.extended.iter().map(left));
        }
        let reserve = guards.min_free.iter().collect();
        Self { cluster, guards, free, extended_free, extended_starts, excess: FxHashMap::default(), reserve }
    }

    /// Once the running pods are counted: a node uses at least what it was measured to.
    pub(super) fn raise_to_measured_use(&mut self) {
        for (at, node) in self.cluster.nodes.iter().enumerate() {
            let Some(usage) = node.usage.as_ref().filter(|_| self.guards.enabled) else { continue };
            let excess = self.excess.entry(NodeId::new(at)).or_default();
            for r in MEASURED {
                let requested = i128::from(node.allocatable.common[r]) - self.free[at][r];
                excess[r] = excess[r].max(i128::from(usage.common[r]) - requested);
            }
        }
    }

    #[inline]
    pub(super) fn count(&mut self, pod: PodId, node: NodeId, sign: i128) {
        let pod = &self.cluster[pod];
        let requests = &self.cluster[pod.shape].requests;
        for (free, asked) in self.free[node.index()].iter_mut().zip(common(requests)) {
            *free -= sign * i128::from(asked);
        }
        for (name, asked) in &requests.extended {
            if let Some(at) = self.position(node, name) {
                self.extended_free[at] -= sign * i128::from(*asked);
            }
        }
        if let Some(usage) = self.usage(pod) {
            let excess = self.excess.entry(node).or_default();
            for r in MEASURED {
                excess[r] += sign * i128::from(usage.common[r].saturating_sub(requests.common[r]));
            }
        }
    }

    /// A resource that is not requested is not checked.
    #[inline]
    pub(super) fn check_requests(&self, requests: &Amounts, node: NodeId) -> Result<(), Violation> {
        for (r, asked) in common(requests).into_iter().enumerate().filter(|&(_, asked)| asked > 0) {
            enough(Rule::Resources, COMMON[r], asked, self.free[node.index()][r])?;
        }
        for (name, asked) in &requests.extended {
            enough(Rule::Resources, name, *asked, self.extended(node, name))?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check_guards(&self, pod: PodId, node: NodeId) -> Result<(), Violation> {
        let pod = &self.cluster[pod];
        let (usage, excess) = (self.usage(pod), self.excess.get(&node));
        if usage.is_none() && excess.is_none() && self.reserve.is_empty() {
            return Ok(());
        }
        let requests = &self.cluster[pod.shape].requests;
        let free = |r: usize| self.free[node.index()][r] - excess.map_or(0, |excess| excess[r]);
        let mut takes = common(requests);
        for r in MEASURED {
            takes[r] = takes[r].max(usage.map_or(0, |usage| usage.common[r]));
            if takes[r] > 0 {
                enough(Rule::RealUse, COMMON[r], takes[r], free(r))?;
            }
        }
        for &(name, reserve) in &self.reserve {
            let (takes, free) = match COMMON.iter().position(|common| *common == name) {
                Some(r) => (takes[r], free(r)),
                None => (requests.get(name), self.extended(node, name)),
            };
            enough(Rule::MinFree, name, takes + reserve, free)?;
        }
        Ok(())
    }

    fn position(&self, node: NodeId, name: &str) -> Option<usize> {
        Some(self.extended_starts[node.index()] + self.cluster[node].allocatable.find(name).ok()?)
    }

    fn extended(&self, node: NodeId, name: &str) -> i128 {
        self.position(node, name).map_or(0, |at| self.extended_free[at])
    }

    #[inline]
    fn usage(&self, pod: &'a Pod) -> Option<&'a Amounts> {
        pod.details.as_ref()?.usage.as_ref().filter(|_| self.guards.enabled)
    }
}
