//! `stowage survive`.

use anyhow::{Result, bail};
use stowage_solver::Loss;
use stowage_solver::model::Cluster;

use crate::exit::{Answer, Verdict, usage};
use crate::flags::{
    self, CatalogueFlags, Format, GuardFlags, Inputs, OutputFlags, PriceFlags, SearchFlags, values,
};
use crate::host::Bulky;
use crate::survival::{Scenario, Survival};
use crate::text::{Page, count, suggestion};
use crate::{console, report, solved, summary};

const EXAMPLES: &str = "\
Examples:
  stowage survive cluster.json --each kubernetes.io/hostname
  stowage survive cluster.json --lose karpenter.sh/capacity-type=spot --require-all
  stowage survive cluster.json --each topology.kubernetes.io/zone --add-nodes m6i.2xlarge";

const FORMATS: &[Format] = &[Format::Table, Format::Json, Format::Yaml, Format::Csv, Format::Html];

/// Would everything run again after losing some nodes?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Lose the nodes that match, such as 'topology.kubernetes.io/zone=zone-a'
    #[arg(long, value_name = "SELECTOR", required_unless_present = "each", conflicts_with = "each")]
    lose: Option<String>,
    /// Lose the nodes with each value of this label in turn; kubernetes.io/hostname tries every node
    #[arg(long, value_name = "LABEL")]
    each: Option<String>,
    #[command(flatten)]
    output: OutputFlags,
    /// Exit with status 3 if a scenario is not survived
    #[arg(long, help_heading = "Output")]
    require_all: bool,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    guards: GuardFlags,
    #[command(flatten)]
    prices: PriceFlags,
    #[command(flatten)]
    catalogue: CatalogueFlags,
}

pub(crate) fn run(args: Args) -> Answer {
    let files = args.inputs.paths.iter().chain(args.prices.file()).chain(args.catalogue.file());
    let (output, loss) = (args.output.open(FORMATS, files)?, args.loss()?);
    let mut options = args.search.options(args.guards.guards());
    let mut cluster = Bulky::new(args.inputs.load()?);
    require_a_node(&cluster, &loss)?;
    let catalogue = args.catalogue.catalogue(&cluster, &args.prices)?;
    console::warnings(&cluster.warnings);
    if let pending @ 1.. = cluster.pending().count() {
        console::note(&format!(
            "the answer leaves no room for the {} in the input",
            count(pending, "pending pod")
        ));
    }

    let _interrupt = solved::catch_interrupt(&mut options)?;
    let progress = solved::show_search();
    let (scenarios, added_nodes, least_cost) = match &catalogue {
        None => (stowage_solver::survive(&cluster, &loss, &options)?, Vec::new(), None),
        Some(catalogue) => {
            let found = stowage_solver::insure(&mut cluster, catalogue, &loss, &options)?;
            let least = Some(stowage_ingest::plan::decimal(found.least_cost)).filter(|&least| least > 0.0);
            (found.scenarios, flags::added_nodes(&cluster, catalogue, &found.added), least)
        }
    };
    drop(progress);

    let scenarios: Vec<Scenario> = scenarios.iter().map(|found| Scenario::new(&cluster, found)).collect();
    let survival =
        Survival { survives: scenarios.iter().all(|it| it.survives), scenarios, added_nodes, least_cost };
    let on = |page| summary::survival(page, &survival, catalogue.is_some());
    match output.format {
        Format::Html => {
            output.result(|out| report::write_summary(out, "stowage survive", &on(Page::whole())))?
        }
        _ => output.data(&survival, |out| survival.write_csv(out))?,
    }
    output.summary(|| on(Page::default()))?;
    Ok(Verdict::no_if(args.require_all && !survival.survives))
}

impl Args {
    fn loss(&self) -> Result<Loss> {
        let Some(text) = &self.lose else {
            return Ok(Loss::Each(self.each.as_deref().unwrap_or_default().into()));
        };
        let selector = values::selector(text).map_err(|cause| usage(format!("--lose: {cause}")))?;
        Ok(Loss::Matching(text.as_str().into(), selector))
    }
}

/// Losing nothing would be survived, and a misspelt label must not pass for that.
fn require_a_node(cluster: &Cluster, loss: &Loss) -> Result<()> {
    let keys = || cluster.nodes.iter().flat_map(|node| node.labels.iter()).map(|(key, _)| &**key);
    match loss {
        _ if !loss.scenarios(cluster).is_empty() => Ok(()),
        Loss::Each(label) => bail!("--each: no node has the label {label}{}", suggestion(label, keys())),
        Loss::Matching(text, _) => bail!("--lose: no node matches {text}"),
    }
}
