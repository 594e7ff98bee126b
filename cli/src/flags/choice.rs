//! `--pod` and `--job`: some of the pending pods, by name.

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;
use stowage_solver::model::{Cluster, PodId};

use crate::text::suggestion;
use crate::wording;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct PodChoice {
    /// Take only this pending pod [default: all of them]
    #[arg(long, value_name = "NS/NAME", value_delimiter = ',')]
    pod: Vec<String>,
    /// Take only the pending pods of this workload or gang
    #[arg(long, visible_alias = "workload", value_name = "NS/NAME", value_delimiter = ',')]
    job: Vec<String>,
}

impl PodChoice {
    /// In input order, and none if no name is given. `namespace` is for names that lack one.
    pub(crate) fn pods(&self, cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<PodId>> {
        let names = self.pod.iter().map(|pod| (pod, true)).chain(self.job.iter().map(|job| (job, false)));
        let mut pods = Vec::new();
        for (given, is_pod) in names {
            pods.extend(named(cluster, namespace, given, is_pod)?);
        }
        pods.sort();
        pods.dedup();
        Ok(pods)
    }

    /// If any pods were chosen, removes the pending pods that are neither those nor in their gangs.
    /// One that a scheduler has nominated keeps its room, as if it ran.
    pub(crate) fn narrow(&self, cluster: &mut Cluster, namespace: Option<&str>) -> Result<()> {
        let chosen = self.pods(cluster, namespace)?;
        if chosen.is_empty() {
            return Ok(());
        }
        let gang_of = |pod: PodId| cluster.template_of(pod).gang.map(|member| member.gang);
        let gangs: FxHashSet<u32> = chosen.iter().filter_map(|&pod| gang_of(pod)).collect();
        let is_wanted = |pod| {
            chosen.binary_search(&pod).is_ok() || gang_of(pod).is_some_and(|gang| gangs.contains(&gang))
        };
        let mut wanted =
            (0..cluster.pods.len()).map(PodId::new).map(is_wanted).collect::<Vec<_>>().into_iter();
        cluster.pods.retain_mut(|pod| {
            wanted.next() == Some(true) || {
                pod.node = pod.node.or_else(|| pod.details.as_mut()?.nominated.take());
                pod.node.is_some()
            }
        });
        Ok(())
    }
}

/// The pending pods of that name, or failing that of a workload or gang of that name.
fn named(cluster: &Cluster, namespace: Option<&str>, given: &str, is_pod: bool) -> Result<Vec<PodId>> {
    let (namespace, name) =
        given.split_once('/').map_or((namespace, given), |(namespace, name)| (Some(namespace), name));
    let in_namespace =
        |pod: &PodId| namespace.is_none_or(|wanted| *cluster.template_of(*pod).namespace == *wanted);
    let candidates = || (0..cluster.pods.len()).map(PodId::new).filter(in_namespace);
    let mut found: Vec<PodId> = candidates().filter(|&pod| is_pod && *cluster[pod].name == *name).collect();
    if found.is_empty() {
        let gang = |pod: PodId| cluster.gangs.get(cluster.template_of(pod).gang?.gang as usize);
        let belongs = |&pod: &PodId| {
            wording::workload_name(cluster, pod) == name || gang(pod).is_some_and(|gang| *gang.name == *name)
        };
        found = candidates().filter(belongs).collect();
    }
    let running = found.iter().find_map(|&pod| cluster[pod].node);
    found.retain(|&pod| cluster[pod].node.is_none());
    match running {
        _ if !found.is_empty() => Ok(found),
        Some(node) => bail!("{given} is not pending: it runs on {}", cluster[node].name),
        None => {
            let mut seen = FxHashSet::default();
            let waiting = || candidates().filter(|&pod| cluster[pod].node.is_none());
            let workloads =
                waiting().map(|pod| wording::workload_name(cluster, pod)).filter(|&name| seen.insert(name));
            let names = workloads.chain(waiting().filter(|_| is_pod).map(|pod| &*cluster[pod].name));
            bail!("the input has no pod or workload {given}{}", suggestion(name, names))
        }
    }
}
