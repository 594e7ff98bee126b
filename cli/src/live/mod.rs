//! Everything that opens a connection: `--live`, `apply` and `run`.

pub(crate) mod apply;
mod report;
pub(crate) mod run;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use stowage_ingest::plan;
use stowage_live::{Access, Connection, LeaseName, Usage, Voice};
use stowage_solver::model::{Cluster, Warning};
use stowage_solver::{Explanation, Fault};

use crate::interrupt::Interrupt;
use crate::{console, wording};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum UsageFlag {
    /// The metrics API, and each node's kubelet
    All,
    Metrics,
    None,
}

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct ClusterFlags {
    /// The kubeconfig file [default: as kubectl, or else the pod's service account]
    #[arg(long, value_name = "FILE", help_heading = "Live cluster")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", help_heading = "Live cluster")]
    context: Option<String>,
    /// Where to read real memory, CPU and disk use from [default: all]
    #[arg(long, value_name = "SOURCE", help_heading = "Live cluster")]
    usage: Option<UsageFlag>,
}

impl ClusterFlags {
    pub(crate) fn connect(&self) -> Result<Connection> {
        let access = Access { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() };
        Ok(Connection::open(&access)?)
    }

    pub(crate) fn usage(&self) -> Usage {
        match self.usage {
            None | Some(UsageFlag::All) => Usage::All,
            Some(UsageFlag::Metrics) => Usage::Metrics,
            Some(UsageFlag::None) => Usage::None,
        }
    }

    pub(crate) fn are_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || self.usage.is_some()
    }
}

#[derive(Default)]
struct Console<'a> {
    /// Warnings that this process has given already.
    said: &'a [plan::Warning],
}

impl Voice for Console<'_> {
    fn fault(&self, cluster: &Cluster, fault: &Fault) -> String {
        wording::Finding::of_fault(cluster, fault).message
    }

    fn refusal(&self, cluster: &Cluster, explanation: &Explanation) -> String {
        wording::reason(cluster, explanation)
    }

    fn warn(&self, warning: &Warning) {
        if !self.said.iter().any(|said| said.message.contains(&warning.message)) {
            console::warnings(std::slice::from_ref(warning));
        }
    }

    fn note(&self, message: &str) {
        console::note(message);
    }
}

/// Makes Ctrl-C and SIGTERM set `stop`, for as long as the result lives.
fn catch_signals(stop: &Arc<AtomicBool>) -> Result<Interrupt> {
    let second_interrupt_ends_the_process = Interrupt::catch()?;
    flag::register(SIGINT, stop.clone())?;
    flag::register(SIGTERM, stop.clone())?;
    Ok(second_interrupt_ends_the_process)
}

/// A Lease as a flag names it.
#[derive(Clone, Debug)]
struct LeaseFlag {
    namespace: Option<String>,
    name: String,
}

impl LeaseFlag {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let (namespace, name) = text.split_once('/').map_or((None, text), |(ns, name)| (Some(ns), name));
        if name.is_empty() || namespace == Some("") {
            return Err("expected NAME or NAMESPACE/NAME");
        }
        Ok(Self { namespace: namespace.map(str::to_owned), name: name.to_owned() })
    }

    fn within(&self, namespace: &str) -> LeaseName {
        LeaseName {
            namespace: self.namespace.as_deref().unwrap_or(namespace).into(),
            name: self.name.clone(),
        }
    }
}

fn concurrency() -> impl clap::builder::TypedValueParser<Value = u16> {
    clap::value_parser!(u16).range(1..=512)
}
