//! A burst of batch jobs on a mixed cluster.

use fastrand::Rng;

use super::{App, COMPUTE, Controller, GENERAL, MEMORY, POOL, Pools, Rule, SMALL, Size, TRAINING};
use crate::Error;
use crate::error::Limit;
use crate::random::Draw;
use crate::synthetic::objects::{ZONE, ZONES};

#[derive(Clone, Debug, PartialEq)]
pub struct Burst {
    /// How many pods are pending.
    pub pods: usize,
    /// Their demand for CPU, memory and GPUs, as a share of the cluster's.
    pub load: f64,
    /// The share of jobs with anti-affinity or zone spread.
    pub coupled: f64,
    /// Give every pod without GPUs a size of its own.
    pub distinct: bool,
    /// Make Job objects in place of their pods.
    pub as_jobs: bool,
}

impl Burst {
    /// At 70% load, with no rules between pods.
    pub fn new(pods: usize) -> Self {
        Self { pods, load: 0.7, coupled: 0.0, distinct: false, as_jobs: false }
    }

    pub(in crate::synthetic) fn check(&self) -> Result<(), Error> {
        Limit::PODS.check(self.pods as u64)?;
        let cause = if !(self.load > 0.0 && self.load <= 10.0) {
            "the load must be above 0 and at most 10"
        } else if !(0.0..=1.0).contains(&self.coupled) {
            "the coupled share must be from 0 to 1"
        } else if self.distinct && self.as_jobs {
            "the pods of a Job object cannot have distinct sizes"
        } else {
            return Ok(());
        };
        Err(Error::new(cause))
    }

    pub(in crate::synthetic) fn generate(&self, nodes: usize, rng: &mut Rng) -> Pools {
        let pools = [GENERAL, COMPUTE, GENERAL, MEMORY, TRAINING, GENERAL, COMPUTE, GENERAL, MEMORY, SMALL];
        let mut cluster = Pools::with_daemons(&pools, nodes);
        let mut capacity = Size::default();
        for (node, pool) in cluster.nodes.iter().enumerate() {
            capacity.gpus += pool.size.gpus;
            if pool.size.gpus > 0 {
                continue;
            }
            capacity.millicores += pool.size.millicores;
            capacity.mib += pool.size.mib;
            if rng.chance(0.2) {
                let size = pool.size.scaled(rng.between(0.02, 0.3), rng.between(0.02, 0.3));
                cluster.apps.push(App::new(
                    format!("service-{node}"),
                    Controller::ReplicaSet,
                    [(size, Some(node))],
                ));
            }
        }
        let mut jobs = self.training_jobs(capacity.gpus, rng);
        let left = self.pods - jobs.iter().map(|job| job.pods.len()).sum::<usize>();
        jobs.extend(self.batch_jobs(left, nodes, capacity, rng));
        rng.shuffle(&mut jobs);
        if self.as_jobs {
            jobs.iter_mut().for_each(|job| job.controller = Controller::NewJob);
        }
        cluster.apps.extend(jobs);
        cluster
    }

    fn training_jobs(&self, gpus: u64, rng: &mut Rng) -> Vec<App> {
        let (mut jobs, mut pods_left, mut gpus_left) =
            (Vec::new(), self.pods, (gpus as f64 * self.load) as u64);
        while pods_left > 0 && gpus_left > 0 {
            let each = rng.pick([1, 1, 1, 2, 4, 8]).min(gpus_left);
            let pods =
                (rng.log_between(1.0, 16.0).round() as usize).min(pods_left).min((gpus_left / each) as usize);
            jobs.push(App::job(format!("train-{}", jobs.len()), Size::with_gpus(each, rng), pods));
            pods_left -= pods;
            gpus_left -= each * pods as u64;
        }
        jobs
    }

    fn batch_jobs(&self, mut pods_left: usize, nodes: usize, capacity: Size, rng: &mut Rng) -> Vec<App> {
        let largest_job = (self.pods as f64 / 50.0).clamp(2.0, 2000.0);
        let mut drafts = Vec::new();
        let (mut cpu, mut memory) = (0.0, 0.0);
        while pods_left > 0 {
            let pods = (rng.log_between(1.0, largest_job).round() as usize).min(pods_left);
            let size = Size::new(1000, 1000).scaled(1.0, rng.log_between(0.7, 16.0));
            let scale = rng.log_between(0.1, 4.0);
            let size = size.scaled(scale, scale);
            cpu += (size.millicores * pods as u64) as f64;
            memory += (size.mib * pods as u64) as f64;
            drafts.push((size, pods));
            pods_left -= pods;
        }
        let to_load =
            [capacity.millicores as f64 / cpu, capacity.mib as f64 / memory].map(|ratio| ratio * self.load);
        let job = |(serial, (draft, pods)): (usize, (Size, usize))| {
            let exact = draft.scaled(to_load[0], to_load[1]);
            let rounded = |amount: u64, step: u64| ((amount + step / 2) / step).max(1) * step;
            let size = Size::new(rounded(exact.millicores, 10), rounded(exact.mib, 16));
            let mut job = App::job(format!("job-{serial}"), size, pods);
            job.rule = self.rule(pods, nodes, rng);
            job
        };
        let mut jobs: Vec<App> = drafts.into_iter().enumerate().map(job).collect();
        // A generator of its own keeps the jobs the same with and without distinct sizes.
        let mut jitter = rng.fork();
        for (size, _) in jobs.iter_mut().flat_map(|job| &mut job.pods).filter(|_| self.distinct) {
            *size = size.scaled(jitter.between(0.7, 1.3), jitter.between(0.7, 1.3));
        }
        jobs
    }

    /// Always makes the same draws, so that the coupled share changes nothing but these rules.
    fn rule(&self, pods: usize, nodes: usize, rng: &mut Rng) -> Rule {
        let (lot, zone, coin) = (rng.f64(), rng.usize(..ZONES), rng.bool());
        match lot {
            _ if lot < 0.08 => Rule::NodeSelector(ZONE, format!("zone-{zone}")),
            _ if lot < 0.12 => Rule::NodeSelector(POOL, if coin { GENERAL } else { MEMORY }.name.to_owned()),
            _ if lot >= 0.12 + self.coupled => Rule::None,
            _ if coin && pods <= nodes / 4 => Rule::OnePerNode,
            _ => Rule::EvenZones,
        }
    }
}
