//! Node prices, from a label or a file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use stowage_solver::Objective;
use stowage_solver::model::{Cluster, Node, Text, Warning};

use super::{read_text, values};
use crate::console;
use crate::formats::price_list;
use crate::text::{count, some_of};

const INSTANCE_TYPE_LABELS: [&str; 2] =
    ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"];

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Prices")]
pub(crate) struct PriceFlags {
    /// The node label that holds a node's price
    #[arg(long, value_name = "KEY", default_value = "stowage/price")]
    price_label: String,
    /// Prices by node name or instance type, as CSV rows or a JSON or YAML map; they override the label
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
}

impl PriceFlags {
    /// Prices every node for the cost objective, and warns about those that have none.
    pub(crate) fn price_cluster(&self, cluster: &mut Cluster, objective: Objective) -> Result<()> {
        if objective != Objective::Cost {
            if self.prices.is_some() {
                console::warning("--prices has no effect without --objective cost");
            }
            return Ok(());
        }
        let unpriced = self.price(&mut cluster.nodes)?;
        if unpriced.len() == cluster.nodes.len() {
            bail!("no node has a price; {}", self.hint());
        }
        if !unpriced.is_empty() {
            let (nodes, names) = (count(unpriced.len(), "node"), some_of(&unpriced, 3));
            let message = format!("no price for {nodes} ({names}); each counts as much as the dearest");
            cluster.warnings.push(Warning::new("price-missing", unpriced.len() as u64, message));
        }
        Ok(())
    }

    /// The prices that nodes have, or that their labels give, whatever the objective.
    pub(crate) fn known(&self, nodes: &[Node]) -> BTreeMap<Text, u64> {
        let price =
            |node: &Node| node.price.or_else(|| values::millionths(node.labels.get(&self.price_label)?).ok());
        nodes.iter().filter_map(|node| Some((node.name.clone(), price(node)?))).collect()
    }

    /// Prices the models of new nodes, which take no label along that says otherwise.
    pub(super) fn price_models(&self, models: &mut [Node]) -> Result<()> {
        self.price(models)?;
        for model in models {
            if let (Some(price), Some(_)) = (model.price, model.labels.get(&self.price_label)) {
                let label = stowage_ingest::plan::decimal(price).to_string();
                model.labels.set(Text::from(&*self.price_label), Text::from(label));
            }
        }
        Ok(())
    }

    pub(crate) fn price_types(&self, types: &mut [Node]) -> Result<()> {
        self.price_models(types)?;
        self.require(&types.iter().collect::<Vec<_>>())
    }

    /// Every type needs a price, unless there is only one to choose from.
    pub(crate) fn require(&self, types: &[&Node]) -> Result<()> {
        let unpriced: BTreeSet<&Text> =
            types.iter().filter(|node| node.price.is_none()).map(|node| &node.name).collect();
        let is_lone = types.iter().all(|node| node.name == types[0].name && node.price.is_none());
        ensure!(
            unpriced.is_empty() || is_lone,
            "no price for the node type {}; {}",
            some_of(unpriced, 3),
            self.hint()
        );
        Ok(())
    }

    pub(crate) fn instance_type(node: &Node) -> Option<&Text> {
        INSTANCE_TYPE_LABELS.iter().find_map(|label| node.labels.get(label))
    }

    pub(crate) fn file(&self) -> Option<&PathBuf> {
        self.prices.as_ref()
    }

    /// Returns the names of the nodes that are left without a price.
    fn price(&self, nodes: &mut [Node]) -> Result<Vec<Text>> {
        let mut listed = BTreeMap::new();
        if let Some(path) = &self.prices {
            let (name, text) = read_text(path)?;
            listed = price_list::parse(&text).context(name)?;
            let names =
                nodes.iter().flat_map(|node| Self::instance_type(node).into_iter().chain([&node.name]));
            let names: BTreeSet<&str> = names.map(|name| &**name).collect();
            let unused = some_of(listed.keys().filter(|name| !names.contains(name.as_str())), 3);
            if !unused.is_empty() {
                console::warning(&format!("--prices: no node or instance type is called {unused}"));
            }
        }
        for node in nodes.iter_mut() {
            let by_type = || listed.get(&**Self::instance_type(node)?);
            node.price =
                match (listed.get(&*node.name).or_else(by_type), node.labels.get(&self.price_label)) {
                    (Some(&price), _) => Some(price),
                    (None, Some(label)) => Some(values::millionths(label).map_err(|cause| {
                        anyhow!("node {}, label {}: {cause}", node.name, self.price_label)
                    })?),
                    (None, None) => node.price,
                };
        }
        Ok(nodes.iter().filter(|node| node.price.is_none()).map(|node| node.name.clone()).collect())
    }

    fn hint(&self) -> String {
        format!("set the label {}, name another with --price-label, or use --prices FILE", self.price_label)
    }
}
