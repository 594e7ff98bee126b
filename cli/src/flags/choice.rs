//! `--pod` and `--job`: some of the pending pods, by name.

use anyhow::{Result, bail};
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

    /// Removes the pending pods that were not chosen, if any were.
    pub(crate) fn narrow(&self, cluster: &mut Cluster, namespace: Option<&str>) -> Result<()> {
        let (chosen, mut ids) = (self.pods(cluster, namespace)?, (0..).map(PodId::new));
        if !chosen.is_empty() {
            let mut is_chosen = || ids.next().is_some_and(|id| chosen.binary_search(&id).is_ok());
            cluster.pods.retain(|pod| is_chosen() || pod.node.is_some());
        }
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
            let names =
                candidates().flat_map(|pod| [&*cluster[pod].name, wording::workload_name(cluster, pod)]);
            bail!("the input has no pod or workload {given}{}", suggestion(name, names))
        }
    }
}
