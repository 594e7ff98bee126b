//! The formats that are streams of numbers: `.vbp`, BPPLIB and VMP.

use stowage_solver::model::Warning;

use super::text::{self, Numbers};
use crate::error::Limit;
use crate::instance::{BinKind, Items};
use crate::{Error, Instance};

pub(super) fn vbp(text: &str) -> Result<Instance, Error> {
    let mut numbers = Numbers::new(text::lines(text));
    let dimensions = numbers.count(Limit::DIMENSIONS)?;
    if dimensions == 0 {
        return Err(Error::at(numbers.line, "there must be at least one dimension"));
    }
    let capacity = capacity(&mut numbers, dimensions)?;
    let rows = numbers.count(Limit::ITEMS)?;
    Limit::SIZES.check_at(numbers.line, (rows * dimensions) as u64)?;
    let (mut items, mut total, mut negative) = (Vec::new(), 0, 0);
    for _ in 0..rows {
        let mut size = Vec::with_capacity(dimensions);
        for _ in 0..dimensions {
            let value = numbers.signed("an item's size")?;
            negative += u64::from(value < 0);
            size.push(value.max(0).unsigned_abs());
        }
        items.push(Items::new(size, copies(&mut numbers, &mut total)?));
        Limit::SIZES.check_at(numbers.line, (total * dimensions) as u64)?;
    }
    numbers.finish(rows)?;
    let mut instance = Instance::with_unlimited_bins(capacity, items);
    if negative > 0 {
        instance.warnings.push(Warning::new("negative-size", negative, "negative sizes were read as 0"));
    }
    Ok(instance)
}

pub(super) fn bpplib(text: &str) -> Result<Instance, Error> {
    // Cutting stock files give a count beside each size.
    let widths = text::lines(text).take(3).map(|(_, line)| text::words(line).count());
    let has_counts = widths.eq([1, 1, 2]);
    let mut numbers = Numbers::new(text::lines(text));
    let rows = numbers.count(Limit::ITEMS)?;
    let capacity = capacity(&mut numbers, 1)?;
    let (mut items, mut total) = (Vec::new(), 0);
    for _ in 0..rows {
        let size = vec![numbers.unsigned("an item's size")?];
        items.push(Items::new(size, if has_counts { copies(&mut numbers, &mut total)? } else { 1 }));
    }
    numbers.finish(rows)?;
    Ok(Instance::with_unlimited_bins(capacity, items))
}

/// BPPLIB's numbers with the header on one line.
pub(super) fn flowed_bpplib(text: &str) -> Option<Instance> {
    text::lines(text).next().filter(|line| text::words(line.1).count() > 1).and_then(|_| bpplib(text).ok())
}

pub(super) fn vmp(text: &str) -> Result<Instance, Error> {
    let body = text::lines(text).skip(1);
    let kinds = body.clone().next().map_or(1, |(_, line)| text::words(line).count());
    let mut numbers = Numbers::new(body);
    let counts = (0..kinds.min(2)).map(|_| numbers.count(Limit::NODES)).collect::<Result<Vec<_>, _>>()?;
    let mut bins = Vec::new();
    for count in counts {
        bins.push(BinKind { capacity: capacity(&mut numbers, 2)?, count: Some(count) });
    }
    let rows = numbers.count(Limit::ITEMS)?;
    let mut items = Vec::new();
    for _ in 0..rows {
        items.push(Items::new(vec![numbers.unsigned("a VM's CPU")?, numbers.unsigned("a VM's memory")?], 1));
        numbers.signed("a VM's third number")?;
    }
    numbers.finish(rows)?;
    Ok(Instance { resources: vec!["cores".into(), "ram".into()], bins, items, warnings: Vec::new() })
}

fn capacity(numbers: &mut Numbers, dimensions: usize) -> Result<Vec<u64>, Error> {
    (0..dimensions).map(|_| numbers.unsigned("the bin's capacity")).collect()
}

fn copies(numbers: &mut Numbers, total: &mut usize) -> Result<usize, Error> {
    let count = numbers.count(Limit::ITEMS)?;
    *total = Limit::ITEMS.check_at(numbers.line, (*total + count) as u64)?;
    Ok(count)
}
