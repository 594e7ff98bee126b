//! A catalogue of node types as a plain table.

use anyhow::{Context, Result, anyhow, bail, ensure};
use stowage_ingest::{Record, Sheet};
use stowage_solver::model::{Amounts, Node, Text};

use super::decimal::Notation;
use crate::flags::values::{self, millionths};

const NAME: [&str; 6] = ["name", "type", "instance_type", "instancetype", "instance", "api_name"];
const CPUS: [&str; 5] = ["cpu", "cpus", "vcpu", "vcpus", "cores"];
const MEMORY: [&str; 6] = ["memory", "memory_gib", "memory_gb", "mem", "ram", "ram_gib"];
const GPUS: [&str; 2] = ["gpu", "gpus"];
const PODS: [&str; 4] = ["pods", "max_pods", "maxpods", "pod_slots"];
const DISK: [&str; 2] = ["disk", "disk_gib"];
/// The kubelet's default.
const USUAL_PODS: u64 = 110;
const USUAL_DISK: &str = "100Gi";

/// What the system keeps of one resource.
#[derive(Clone, Debug)]
pub(crate) enum Reserve {
    Amount(u64),
    Percent(u8),
}

/// `None` if the text is no such table.
pub(crate) fn parse(text: &str, reserves: &[(Text, Reserve)]) -> Option<Result<Vec<Node>>> {
    let has = |titles: &[String], known: &[&str]| titles.iter().any(|title| known.contains(&title.as_str()));
    let sheet = Sheet::find(text, |titles| has(titles, &NAME) && has(titles, &CPUS) && has(titles, &MEMORY))?;
    Some(types(&sheet, reserves))
}

fn types(sheet: &Sheet, reserves: &[(Text, Reserve)]) -> Result<Vec<Node>> {
    let rows: Vec<Record> = sheet.rows().collect::<Result<_, _>>()?;
    let prices: Vec<usize> = (0..sheet.titles.len())
        .filter(|&at| sheet.titles[at].contains("price") || sheet.titles[at].contains("cost"))
        .collect();
    let price_at = sheet.position("price").or(prices.first().copied());
    ensure!(
        prices.len() < 2 || sheet.position("price").is_some(),
        "several columns might hold the price; call one of them `price`"
    );
    let notation = Notation::of(rows.iter().filter_map(|row| Some(row.cell(price_at?))));
    let mut types = Vec::new();
    for row in &rows {
        let read = || {
            let mut node = node(sheet, row, reserves)?;
            if let Some(price) = price_at.map(|at| row.cell(at)).filter(|price| !price.is_empty()) {
                node.price = Some(
                    notation
                        .read(price)
                        .and_then(|number| millionths(&number))
                        .map_err(|cause| anyhow!(cause))?,
                );
            }
            anyhow::Ok(node)
        };
        let node = read().with_context(|| format!("line {}", row.line))?;
        let zones: Vec<&str> = cell(sheet, row, &["zone", "zones"]).split_whitespace().collect();
        types.extend(zones.iter().map(|&zone| {
            let mut node = node.clone();
            node.labels.set(Node::ZONE, zone);
            node
        }));
        types.extend(zones.is_empty().then_some(node));
    }
    Ok(types)
}

fn cell<'r>(sheet: &Sheet, row: &'r Record, titles: &[&str]) -> &'r str {
    titles.iter().find_map(|title| sheet.position(title)).map_or("", |at| row.cell(at))
}

fn node(sheet: &Sheet, row: &Record, reserves: &[(Text, Reserve)]) -> Result<Node> {
    ensure!(
        row.cells().skip(sheet.titles.len()).all(str::is_empty),
        "more cells than there are titles; write numbers as 0.96"
    );
    let name = cell(sheet, row, &NAME);
    ensure!(!name.is_empty(), "the type has no name");
    let mut node = Node::new(
        name,
        [(Amounts::PODS, USUAL_PODS), (Amounts::STORAGE, amount(Amounts::STORAGE, USUAL_DISK)?)],
    );
    let columns: [(_, &[&str]); 5] = [
        (Amounts::CPU, &CPUS),
        (Amounts::MEMORY, &MEMORY),
        (Amounts::GPU, &GPUS),
        (Amounts::PODS, &PODS),
        (Amounts::STORAGE, &DISK),
    ];
    for (resource, titles) in columns {
        match cell(sheet, row, titles) {
            "" if [Amounts::CPU, Amounts::MEMORY].contains(&resource) => bail!("{name} has no {resource}"),
            "" => {}
            text => node.allocatable.set(resource, amount(resource, text).context(titles[0].to_owned())?),
        }
    }
    for (resource, reserve) in reserves {
        let capacity = node.allocatable.get(resource);
        let kept = match *reserve {
            Reserve::Amount(amount) => amount,
            Reserve::Percent(percent) => capacity.div_ceil(100).saturating_mul(percent.into()),
        };
        node.allocatable.set(resource, capacity.saturating_sub(kept));
    }
    for (label, titles, usual) in [
        ("kubernetes.io/arch", ["arch", "architecture"], "amd64"),
        ("kubernetes.io/os", ["os", "system"], "linux"),
    ] {
        let value =
            cell(sheet, row, &titles).to_lowercase().replace("x86_64", "amd64").replace("aarch64", "arm64");
        node.labels.set(label, if value.is_empty() { usual } else { &value });
    }
    for pair in cell(sheet, row, &["labels"]).split_whitespace() {
        let (key, value) = values::pair(pair, "pool=batch").map_err(|cause| anyhow!("labels: {cause}"))?;
        node.labels.set(key, value);
    }
    Ok(node)
}

/// Bytes are in GiB unless they have a unit, which may be written as price lists do: `16 GiB`.
fn amount(resource: &str, text: &str) -> Result<u64> {
    let mut text: String = text.split_whitespace().collect();
    if [Amounts::MEMORY, Amounts::STORAGE].contains(&resource) {
        text = if text.ends_with(|last: char| last.is_ascii_digit()) {
            text + "Gi"
        } else {
            text.trim_end_matches('B').into()
        };
    }
    Ok(stowage_ingest::parse_quantity(resource, &text)?)
}

/// `memory=10%` or `cpu=200m`.
pub(crate) fn reserve(text: &str) -> Result<(Text, Reserve), String> {
    match values::pair(text, "memory=10%")? {
        (name, written) if written.ends_with('%') => {
            let percent = written.trim_end_matches('%').parse().ok().filter(|&percent| percent < 100);
            Ok((
                values::resource(name)?,
                Reserve::Percent(percent.ok_or("expected a whole percentage from 0 to 99")?),
            ))
        }
        _ => values::resource_amount(text).map(|(name, amount)| (name, Reserve::Amount(amount))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_read_alike_however_they_are_saved() {
        let reserves = ["cpu=5%", "memory=1Gi"].map(|text| reserve(text).unwrap());
        for text in [
            "name,cpu,memory,gpus,pods,price\ng,8,32,1,58,0.5\n",
            "Instance Type;vCPUs;Memory;GPUs;Max Pods;Hourly price\r\ng;8;32 GiB;1;58;0,50 €\r\n",
            "type|cores|ram|gpu|pods|cost|arch\ng|8000m|32768Mi|1|58|$0.50|x86_64\n",
        ] {
            let [node] = &parse(text, &reserves).unwrap().unwrap()[..] else { panic!("{text}") };
            let amounts = ["cpu", "memory", Amounts::GPU, "pods"].map(|name| node.allocatable.get(name));
            assert_eq!((amounts, node.price), ([7600, 31 << 30, 1, 58], Some(500_000)), "{text}");
        }
    }

    #[test]
    fn a_doubtful_row_is_refused_with_its_line() {
        for row in ["b,,4,1", "b,2,lots,1", ",2,4,1", "b,2,4,0,5", "b,2,4,free"] {
            let error = parse(&format!("name,cpu,memory,price\na,2,4,1\n{row}\n"), &[]).unwrap().unwrap_err();
            assert_eq!(error.to_string(), "line 3", "{row}");
        }
    }
}
