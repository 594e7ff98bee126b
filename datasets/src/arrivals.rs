//! The workloads of the openb experiment: a trace's pods, reordered and repeated up to a GPU demand.

use fastrand::Rng;
use stowage_solver::Gpus;
use stowage_solver::model::{Cluster, PodId};

use crate::Error;
use crate::error::Limit;
use crate::formats::text;

/// The order in which a trace's pending pods arrive. A pod may arrive more than once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arrivals(Vec<usize>);

impl std::str::FromStr for Arrivals {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut rows = Vec::new();
        for (line, word) in text::lines(text) {
            rows.push(
                Limit::PODS.check_at(line, text::unsigned(line, word.trim(), "a row of the pod list")?)?,
            );
            Limit::PODS.check_at(line, rows.len() as u64)?;
        }
        if rows.is_empty() { Err(Error::new("the file is empty")) } else { Ok(Self(rows)) }
    }
}

impl Arrivals {
    /// Reads one zero-based row of the pod list from each line.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        stowage_ingest::decode_text("", bytes)?.parse()
    }

    /// Every pod once, shuffled, then pods drawn at random until GPU demand passes `percent` of capacity.
    pub fn draw(trace: &Cluster, percent: u32, seed: u64) -> Result<Self, Error> {
        let gpus = Gpus::of(trace);
        let demands: Vec<u64> = trace.pending().map(|pod| gpus.asked(trace[pod].shape)).collect();
        let mut total = demands.iter().copied().fold(0, u64::saturating_add);
        if total == 0 {
            return Err(Error::new("no pod of the trace asks for a GPU"));
        }
        let mut rng = Rng::with_seed(seed);
        let mut rows: Vec<usize> = (0..demands.len()).collect();
        rng.shuffle(&mut rows);
        let goal = share_of_capacity(gpus, percent);
        while total < goal {
            let row = rng.usize(..demands.len());
            total = total.saturating_add(demands[row]);
            rows.push(row);
            Limit::PODS.check(rows.len() as u64)?;
        }
        Ok(Self(rows))
    }

    /// The trace with the arrivals as its pending pods, up to the last one that keeps GPU demand
    /// within `percent` of capacity. Later arrivals of a pod get `-2`, `-3` and so on after its name.
    pub fn apply(&self, trace: &Cluster, percent: Option<u32>) -> Result<Cluster, Error> {
        let (pending, gpus): (Vec<PodId>, _) = (trace.pending().collect(), Gpus::of(trace));
        let mut room = percent.map_or(u64::MAX, |percent| share_of_capacity(gpus, percent));
        let mut cluster = trace.clone();
        cluster.pods.retain(|pod| pod.node.is_some());
        let mut times_seen = vec![0; pending.len()];
        for &row in &self.0 {
            let missing =
                || Error::new(format!("row {row} arrives, but the trace has {} pods", pending.len()));
            let mut pod = trace[*pending.get(row).ok_or_else(missing)?].clone();
            let Some(left) = room.checked_sub(gpus.asked(pod.shape)) else { break };
            room = left;
            times_seen[row] += 1;
            if times_seen[row] > 1 {
                (pod.name, pod.uid) = (format!("{}-{}", pod.name, times_seen[row]).into(), None);
            }
            cluster.add_pod(pod);
        }
        Ok(cluster)
    }
}

fn share_of_capacity(gpus: Gpus, percent: u32) -> u64 {
    (gpus.total() / 100).saturating_mul(u64::from(percent))
}
