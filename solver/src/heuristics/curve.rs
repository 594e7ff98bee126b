//! How allocation and fragmentation grow as pods arrive, as in the FGD paper's figures.

use rustc_hash::FxHashMap;

use super::fgd::Scorer;
use super::{Heuristic, Packing};
use crate::model::{Cluster, NodeId, PodId};
use crate::{Binding, Error, Gpus, Options, Plan};

/// Both are in percent of all GPUs, for each whole percent of arrived demand from 0 on.
#[derive(Clone, Debug, Default)]
pub struct Curves {
    pub allocated: Vec<f64>,
    /// The free share that a pod like the others could not use.
    pub fragmented: Vec<f64>,
}

/// Replays the plan of an online heuristic in the order of arrival. A point is the mean over the
/// arrivals whose demand so far rounds to it.
pub fn curves(cluster: &Cluster, plan: &Plan, options: &Options) -> Result<Curves, Error> {
    let steps = plan.bindings.iter().map(|step| (step.pod, step)).collect();
    let mut replay = Replay { steps, arrived: 0.0, allocated: 0.0, sums: Vec::new() };
    super::plan(cluster, options, &mut replay)?;
    let (mut curves, mut last) = (Curves::default(), [0.0; 2]);
    for [allocated, fragmented, count] in replay.sums {
        last = if count > 0.0 { [allocated / count, fragmented / count] } else { last };
        curves.allocated.push(last[0]);
        curves.fragmented.push(last[1]);
    }
    Ok(curves)
}

/// A curve ends at ten times the capacity.
const MOST_PERCENT: f64 = 1000.0;

struct Replay<'a> {
    steps: FxHashMap<PodId, &'a Binding>,
    arrived: f64,
    allocated: f64,
    sums: Vec<[f64; 3]>,
}

impl Heuristic for Replay<'_> {
    fn pack(&mut self, pods: &[PodId], packing: &mut Packing) {
        let (cluster, scorer) = (packing.cluster(), Scorer::new(pods, packing));
        let gpus = Gpus::of(cluster);
        let percent = 100.0 / gpus.total().max(1) as f64;
        let mut fragmented: f64 =
            (0..cluster.nodes.len()).map(|at| scorer.lost_on(NodeId::new(at), packing)).sum();
        for &pod in pods {
            let asked = gpus.asked(cluster[pod].shape) as f64 * percent;
            self.arrived += asked;
            if let Some(&Binding { node, ref cards, .. }) = self.steps.get(&pod).copied() {
                fragmented -= scorer.lost_on(node, packing);
                if !matches!(cards[..], [card] if packing.place_on_card(pod, node, card as usize)) {
                    packing.place(pod, node);
                }
                fragmented += scorer.lost_on(node, packing);
                self.allocated += asked;
            }
            let at = self.arrived.round().min(MOST_PERCENT) as usize;
            self.sums.resize(self.sums.len().max(at + 1), [0.0; 3]);
            let [allocated, lost, count] = self.sums[at];
            self.sums[at] = [allocated + self.allocated, lost + fragmented * percent, count + 1.0];
        }
    }
}
