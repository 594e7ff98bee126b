//! `stowage explain`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Result;
use serde::{Serialize, Serializer};
use stowage_solver::model::{Amounts, Cluster, Pod, PodId, Template, Text, Toleration};
use stowage_solver::{Explained, Explanation, Refusal};

use crate::exit::{Answer, Verdict};
use crate::flags::{Format, GuardFlags, Inputs, OutputFlags, PodChoice, require_nodes, values};
use crate::host::Bulky;
use crate::progress::Progress;
use crate::text::csv_row;
use crate::{console, summary, wording};

const EXAMPLES: &str = "\
Examples:
  stowage explain cluster.json --pod ml/train-0
  stowage explain cluster.json my-job.yaml --job ml/train
  stowage explain cluster.json --shape cpu=8,memory=32Gi
  stowage explain cluster.json --guards none --format json";

/// Which nodes could take a pod, and why not the others?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    choice: PodChoice,
    /// Explain an imagined pod with these requests, which tolerates taints named after them
    #[arg(long, value_name = "RESOURCE=AMOUNT", value_delimiter = ',', value_parser = values::resource_amount)]
    shape: Vec<(Text, u64)>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    guards: GuardFlags,
}

pub(crate) fn run(args: Args) -> Answer {
    let output = args.output.open(Format::COMMON, &args.inputs.paths)?;
    let mut cluster = Bulky::new(args.inputs.read()?.finish()?);
    // A pod's requests are worth reading even where there is no node.
    if let Err(missing) = require_nodes(&cluster) {
        console::warning(&missing.to_string());
    } else {
        console::warnings(&cluster.warnings);
    }
    let pods = args.chosen(&mut cluster)?;
    let progress = Progress::show(|| "explaining".into());
    let groups = &stowage_solver::explain(&cluster, &pods, &args.guards.guards())?;
    drop(progress);
    let cluster = &*cluster;
    output.data(&Answers { pods: ByPod { cluster, groups } }, |out| write_csv(out, cluster, groups))?;
    output.summary(|| summary::explain(cluster, groups))?;
    Ok(Verdict::Done)
}

impl Args {
    fn chosen(&self, cluster: &mut Cluster) -> Result<Vec<PodId>> {
        let mut pods = self.choice.pods(cluster, self.inputs.namespace.as_deref())?;
        if pods.is_empty() && self.shape.is_empty() {
            return Ok(cluster.pending().collect());
        }
        if !self.shape.is_empty() {
            let namespace = self.inputs.namespace.as_deref().unwrap_or_default().into();
            let mut template = Template { namespace, ..Template::default() };
            // GPU nodes are usually tainted with the resource's name, which admission then tolerates.
            let tolerate =
                |(resource, _): &(Text, u64)| Toleration { key: resource.clone(), ..Toleration::default() };
            let extended =
                self.shape.iter().filter(|(resource, amount)| resource.contains('/') && *amount > 0);
            Arc::make_mut(&mut template.spec).tolerations = extended.map(tolerate).collect();
            let template = cluster.add_template(template);
            let shape = cluster.add_shape(template, self.shape.iter().cloned().collect::<Amounts>());
            pods.push(cluster.add_pod(Pod::new("(shape)", shape)));
        }
        Ok(pods)
    }
}

#[derive(Serialize)]
struct Answers<'a> {
    pods: ByPod<'a>,
}

/// Serialises group by group, since every pod's list of nodes would not fit in memory at once.
struct ByPod<'a> {
    cluster: &'a Cluster,
    groups: &'a [Explained],
}

impl Serialize for ByPod<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.groups.iter().flat_map(|group| {
            let entry = std::rc::Rc::new(Entry::new(self.cluster, &group.explanation));
            group
                .pods
                .iter()
                .map(move |&pod| (wording::pod_name(self.cluster, pod).to_string(), entry.clone()))
        }))
    }
}

#[derive(Serialize)]
struct Entry<'a> {
    requests: BTreeMap<&'a str, u64>,
    feasible: Vec<&'a str>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
    refusals: Vec<Refused>,
}

#[derive(Serialize)]
struct Refused {
    rule: &'static str,
    nodes: usize,
    message: String,
}

impl<'a> Entry<'a> {
    fn new(cluster: &'a Cluster, explanation: &'a Explanation) -> Self {
        let refused = |refusal: &Refusal| Refused {
            rule: wording::rule_name(refusal.rule),
            nodes: refusal.nodes,
            message: wording::refusal(refusal).join("; "),
        };
        Self {
            requests: explanation.requests.iter().collect(),
            feasible: explanation.feasible.iter().map(|&node| &*cluster[node].name).collect(),
            message: wording::reason(cluster, explanation),
            cause: explanation.cause.map(wording::cause_name),
            refusals: explanation.refusals.iter().map(refused).collect(),
        }
    }
}

fn write_csv(out: &mut dyn Write, cluster: &Cluster, groups: &[Explained]) -> io::Result<()> {
    csv_row(out, ["namespace", "pod", "feasible_nodes", "cause", "message"])?;
    for Explained { pods, explanation, .. } in groups {
        let (feasible, message) =
            (explanation.feasible.len().to_string(), wording::reason(cluster, explanation));
        let cause = explanation.cause.map_or("", wording::cause_name);
        for &pod in pods {
            csv_row(
                out,
                [&*cluster.template_of(pod).namespace, &cluster[pod].name, &feasible, cause, &message],
            )?;
        }
    }
    Ok(())
}
