//! The nodes that a command may buy.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use stowage_ingest::plan::AddedNode;
use stowage_ingest::{ReadOptions, Reader};
use stowage_solver::model::{Cluster, Node, Text};
use stowage_solver::{Added, Catalogue};

use super::{PriceFlags, read_text};
use crate::formats::type_table::{self, Reserve};
use crate::text::suggestion;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Prices")]
pub(crate) struct CatalogueFlags {
    /// Nodes that may be bought: a table of types, a file with a Node for each, or a comma-separated
    /// list of the cluster's instance types or nodes
    #[arg(long, value_name = "TYPES")]
    add_nodes: Option<PathBuf>,
    /// What the system keeps of each type in a table
    #[arg(long, value_name = "RESOURCE=AMOUNT", value_delimiter = ',', value_parser = type_table::reserve)]
    #[arg(default_value = "cpu=5%,memory=10%")]
    system_reserve: Vec<(Text, Reserve)>,
}

impl CatalogueFlags {
    pub(crate) fn file(&self) -> Option<&PathBuf> {
        self.add_nodes.as_ref()
    }

    pub(crate) fn catalogue(&self, cluster: &Cluster, prices: &PriceFlags) -> Result<Option<Catalogue>> {
        let Some(given) = &self.add_nodes else { return Ok(None) };
        if !given.exists() {
            return of_cluster(&given.to_string_lossy(), cluster, prices).map(Some);
        }
        let mut types = self.read(given)?;
        if types.is_empty() {
            bail!("{}: there is no Node in it to copy, nor a table of name, cpu and memory", given.display());
        }
        prices.price_types(&mut types)?;
        Ok(Some(Catalogue::of_types(cluster, &types)))
    }

    fn read(&self, path: &Path) -> Result<Vec<Node>> {
        let mut reader = Reader::new(ReadOptions::default());
        if path.is_dir() {
            reader.read_path(path)?;
        } else {
            let (name, text) = read_text(path)?;
            if let Some(types) = type_table::parse(&text, &self.system_reserve) {
                return types.context(name);
            }
            reader.read(&name, std::io::Cursor::new(text))?;
        }
        Ok(reader.finish()?.nodes)
    }
}

fn of_cluster(names: &str, cluster: &Cluster, prices: &PriceFlags) -> Result<Catalogue> {
    let (mut types, mut nodes) = (Vec::new(), Vec::new());
    for name in names.split(',').map(str::trim) {
        let is_named = |node: &&Node| {
            *node.name == *name || PriceFlags::instance_type(node).is_some_and(|found| **found == *name)
        };
        nodes.extend(cluster.nodes.iter().filter(is_named).cloned());
        if nodes.len() == types.len() {
            let hint = suggestion(
                name,
                cluster.nodes.iter().filter_map(PriceFlags::instance_type).map(|known| &**known),
            );
            bail!("--add-nodes: {name} is not a file, an instance type or a node{hint}");
        }
        types.resize(nodes.len(), Text::from(name));
    }
    prices.price_models(&mut nodes)?;
    let catalogue = Catalogue::of_nodes(cluster, &types.into_iter().zip(&nodes).collect::<Vec<_>>());
    prices.require(&catalogue.offers.iter().map(|offer| &offer.node).collect::<Vec<_>>())?;
    Ok(catalogue)
}

/// The plan's entries for the nodes that were bought.
pub(crate) fn added_nodes(cluster: &Cluster, catalogue: &Catalogue, added: &[Added]) -> Vec<AddedNode> {
    let entry = |added: &Added| AddedNode::new(&cluster[added.node], &catalogue.offers[added.offer]);
    added.iter().map(entry).collect()
}
