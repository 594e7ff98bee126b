//! Prices by name, in millionths.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use stowage_ingest::{Record, Sheet};

use super::decimal::{Notation, split_currency};
use crate::flags::values::millionths;

type Prices = BTreeMap<String, u64>;

const NAME_TITLES: [&str; 7] =
    ["name", "node", "node_name", "instance_type", "instancetype", "instance", "type"];

/// Reads CSV rows, or a JSON or YAML map.
pub(crate) fn parse(text: &str) -> Result<Prices> {
    // Some CSV is valid YAML too, with whole rows for keys.
    let is_csv = |map: &BTreeMap<String, String>| {
        map.is_empty() || map.keys().any(|name| name.contains([',', ';', '|']))
    };
    let prices = match read_map(text) {
        Ok(map) if !is_csv(&map) => of_map(map)?,
        Err(error) if looks_like_map(text) => return Err(error),
        _ => of_sheet(&Sheet::find(text, is_header).unwrap_or_else(|| Sheet::without_header(text)))?,
    };
    ensure!(!prices.is_empty(), "it has no prices; expected rows of name,price or a map of names to prices");
    Ok(prices)
}

fn looks_like_map(text: &str) -> bool {
    let mut lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '-']));
    text.trim_start().starts_with('{') || lines.all(|line| line.contains(": "))
}

fn is_header(titles: &[String]) -> bool {
    let filled = || titles.iter().filter(|title| !title.is_empty());
    filled().count() > 1
        && filled().any(|title| title.contains("price") || title.contains("cost"))
        && filled().all(|title| !is_number(title))
}

fn is_number(title: &str) -> bool {
    let cell = title.to_uppercase().replace('_', " ");
    let number = split_currency(&cell).1;
    number.starts_with(|first: char| first.is_ascii_digit()) && !number.contains(char::is_alphabetic)
}

fn read_map(text: &str) -> Result<BTreeMap<String, String>> {
    let options = serde_saphyr::options! { with_snippet: false };
    let maps: Vec<BTreeMap<String, String>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| anyhow!("{error}"))?;
    Ok(maps.into_iter().flatten().collect())
}

fn of_map(map: BTreeMap<String, String>) -> Result<Prices> {
    let priced = |(name, price): (String, String)| match millionths(&price) {
        Ok(price) => Ok((name, price)),
        Err(cause) => Err(anyhow!("{name}: {cause}")),
    };
    map.into_iter().map(priced).collect()
}

fn of_sheet(sheet: &Sheet) -> Result<Prices> {
    let (name_at, price_at) = columns(&sheet.titles)?;
    let rows: Vec<Record> = sheet.rows().collect::<Result<_, _>>()?;
    let is_title = |row: &&Record| sheet.titles.is_empty() && row.cells().skip(1).all(str::is_empty);
    let rows = rows.iter().skip_while(is_title);
    let width = rows.clone().next().map_or(0, Record::width).max(sheet.titles.len());
    let notation = Notation::of(rows.clone().map(|row| row.cell(price_at)));
    let (mut prices, mut currency) = (Prices::new(), None);
    for row @ Record { line, .. } in rows {
        if row.cells().skip(width).any(|cell| !cell.is_empty()) {
            bail!("line {line}: more cells than the first row has; write prices as 0.96");
        }
        let (name, price) = (row.cell(name_at), row.cell(price_at));
        ensure!(!name.is_empty(), "line {line}: the name is missing");
        if let Some(own) = Some(split_currency(price).0).filter(|own| !own.is_empty()) {
            let first = *currency.get_or_insert(own);
            ensure!(own == first, "line {line}: this price is in {own}, and an earlier one in {first}");
        }
        let price = notation.read(price).and_then(|number| millionths(&number));
        let price = price.map_err(|cause| anyhow!("line {line}: {cause}"))?;
        if prices.insert(name.to_owned(), price).is_some_and(|earlier| earlier != price) {
            bail!("line {line}: {name} has two prices");
        }
    }
    Ok(prices)
}

/// The positions of the name and the price.
fn columns(titles: &[String]) -> Result<(usize, usize)> {
    if titles.is_empty() {
        return Ok((0, 1));
    }
    let only = |is_it: &dyn Fn(usize, &str) -> bool| {
        let mut found = (0..titles.len()).filter(|&at| is_it(at, &titles[at]));
        found.next().filter(|_| found.next().is_none())
    };
    let price = only(&|_, title| title == "price")
        .or_else(|| only(&|_, title| title.contains("price") || title.contains("cost")))
        .ok_or_else(|| anyhow!("several columns might hold the price; call one of them `price`"))?;
    let name = only(&|at, title| at != price && !title.is_empty())
        .or_else(|| NAME_TITLES.iter().find_map(|known| only(&|_, title| title == *known)))
        .ok_or_else(|| anyhow!("several columns might hold the name; call one of them `name`"))?;
    Ok((name, price))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn price_lists_read_alike_however_they_are_saved() {
        let expected = BTreeMap::from([("large".to_owned(), 2_000_000), ("small".to_owned(), 96_000)]);
        for text in [
            "small,0.096\nlarge,2\n",
            "name|price\nsmall|$0.096\nlarge|$2.00\n",
            "small|0,096 €\nlarge|2 €\n",
            "# hourly\nPrices: March\nsmall,0.096\nlarge,2\n",
            "InstanceType,Disks,Price\nsmall,none,0.096\nlarge,3.5\" disks,2\n",
            "small: 0.096 # list price, hourly\nlarge:\n  2\n",
            "Prices: March;\r\n;\r\nHourly Price;Type\r\n0,096;small\r\n\r\n2;large\r\n",
            "Prices,2026\nRegion,Instance,Price per CPU,Price\nx,small,1,0.096\nx,large,1,2\nTotal,,,2.096\n",
            "---\n---\nsmall: 0.096\nlarge: 2\n---\n",
            "# prices, hourly\nsmall: 0.096\nlarge: 2\n",
            r#"{"small": 0.096, "large": "2"}"#,
        ] {
            assert_eq!(parse(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn doubtful_prices_are_refused_with_their_line() {
        for text in [
            "a,1\nb,free\n",
            "a,1\nb,-1\n",
            "a;1\nb;1,200\n",
            "a;0,5\nb;1.200\n",
            "a,1\na,2\n",
            "a,$1\nb,€2\n",
            "a,1\n,2\n",
            "a,1\nb,0,5\n",
            "a,1\nb,\"2",
        ] {
            assert!(parse(text).unwrap_err().to_string().starts_with("line 2: "), "{text}");
        }
        assert!(parse("a: 1\na: 2\n").unwrap_err().to_string().contains("line 2"));
    }

    #[test]
    fn doubtful_columns_are_not_guessed() {
        for text in ["type,spot price,list price\na,1,2\n", "region,size,price\nx,a,1\n"] {
            assert!(parse(text).unwrap_err().to_string().starts_with("several columns"), "{text}");
        }
    }
}
