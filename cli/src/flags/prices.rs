//! Node prices, from a label or a file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use stowage_solver::model::{Cluster, Node, Text, Warning};

use super::{read_text, values};
use crate::formats::csv_records;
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
    pub(crate) fn price_cluster(&self, cluster: &mut Cluster) -> Result<()> {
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

    /// Prices node types, each of which must have one.
    pub(crate) fn price_types(&self, types: &mut [Node]) -> Result<()> {
        match &self.price(types)?[..] {
            [] => Ok(()),
            unpriced => bail!("no price for the node type {}; {}", some_of(unpriced, 3), self.hint()),
        }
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
            listed = parse(&text).context(name)?;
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

fn parse(text: &str) -> Result<BTreeMap<String, u64>> {
    if let Ok(map) = serde_saphyr::from_str::<BTreeMap<String, String>>(text)
        && !map.is_empty()
        && map.keys().all(|name| !name.contains([',', ';']))
    {
        let priced = |(name, price): (String, String)| match values::millionths(&price) {
            Ok(price) => Ok((name, price)),
            Err(cause) => Err(anyhow!("{name}: {cause}")),
        };
        return map.into_iter().map(priced).collect();
    }
    let records = csv_records(text)?;
    let is_price = |title: &String| ["price", "cost"].iter().any(|word| title.to_lowercase().contains(word));
    let header =
        records.iter().position(|(_, cells)| cells.iter().filter(|cell| !cell.is_empty()).count() > 1);
    let rows = &records[header.context("expected rows of name,price or a map of names to prices")?..];
    let is_header = rows[0].1.iter().all(|cell| cell.replace(',', ".").parse::<f64>().is_err());
    let column = rows[0].1.iter().position(is_price).filter(|_| is_header);
    let (price_at, name_at) = column.map_or((1, 0), |at| (at, usize::from(at == 0)));
    let mut prices = BTreeMap::new();
    for (line, cells) in &rows[usize::from(column.is_some())..] {
        if cells.iter().skip(rows[0].1.len().max(2)).any(|cell| !cell.is_empty()) {
            bail!("line {line}: more cells than the first row has; write prices as 0.96");
        }
        let cell = |at: usize| cells.get(at).map_or("", String::as_str);
        let price = values::millionths(&with_decimal_point(cell(price_at)));
        let price = price.map_err(|cause| anyhow!("line {line}: {cause}"))?;
        if prices.insert(cell(name_at).to_owned(), price).is_some_and(|earlier| earlier != price) {
            bail!("line {line}: {} has two prices", cell(name_at));
        }
    }
    Ok(prices)
}

/// Reads a decimal comma, unless it might separate thousands.
fn with_decimal_point(price: &str) -> String {
    match price.split_once(',') {
        Some((whole, fraction)) if whole == "0" || fraction.len() != 3 => format!("{whole}.{fraction}"),
        _ => price.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn price_lists_read_alike_however_they_are_saved() {
        let expected = BTreeMap::from([("large".to_owned(), 2_000_000), ("small".to_owned(), 96_000)]);
        for text in [
            "small,0.096\nlarge,2\n",
            "Prices: March;\r\n;\r\nHourly Price;Type\r\n0,096;small\r\n\r\n2;large\r\n",
            "small: 0.096\nlarge: 2\n",
            r#"{"small": 0.096, "large": "2"}"#,
        ] {
            assert_eq!(parse(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn doubtful_prices_are_refused_with_their_line() {
        for text in ["a,1\nb,free\n", "a,1\nb,-1\n", "a;1\nb;1,200\n", "a,1\na,2\n", "a,1\nb,0,5\n"] {
            assert!(parse(text).unwrap_err().to_string().starts_with("line 2: "), "{text}");
        }
    }
}
