//! The best published results, to compare with.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use stowage_ingest::{Record, Sheet};

use super::instances::Instance;
use crate::flags::read_text;
use crate::formats::decimal::Notation;

const BESIDE_INSTANCES: &str = "best-known.csv";

/// An instance's name, with the seed and the GPU demand if it is a trace.
type Key = (String, Option<(u64, u64)>);

pub(super) struct BestKnown {
    given: Option<PathBuf>,
    files: FxHashMap<PathBuf, FxHashMap<Key, f64>>,
}

impl BestKnown {
    pub(super) fn read(given: Option<&Path>, instances: &[Instance]) -> Result<Self> {
        let mut known = Self { given: given.map(Path::to_owned), files: FxHashMap::default() };
        for instance in instances {
            let path = known.file_for(instance);
            if !known.files.contains_key(&path) && (given.is_some() || path.is_file()) {
                known.files.insert(path.clone(), read(&path)?);
            }
        }
        Ok(known)
    }

    fn file_for(&self, instance: &Instance) -> PathBuf {
        self.given.clone().unwrap_or_else(|| instance.path.with_file_name(BESIDE_INSTANCES))
    }

    pub(super) fn bins(&self, instance: &Instance) -> Option<u64> {
        let file = self.files.get(&self.file_for(instance))?;
        let file_name = instance.path.file_name()?.to_string_lossy();
        [&*instance.name, &file_name]
            .into_iter()
            .find_map(|name| file.get(&(name.to_owned(), None)))
            .map(|&bins| bins as u64)
    }

    pub(super) fn gpu_percent(&self, instance: &Instance, seed: u64, demand: u32) -> Option<f64> {
        let key = (instance.list_name().to_owned(), Some((seed, demand.into())));
        self.files.get(&self.file_for(instance))?.get(&key).copied()
    }
}

fn read(path: &Path) -> Result<FxHashMap<Key, f64>> {
    let (name, text) = read_text(path)?;
    let sheet = Sheet::with_columns(&text, &["best_known"])
        .with_context(|| format!("{name}: there is no column best_known"))?;
    let rows = sheet.rows().collect::<Result<Vec<_>, _>>().context(name.clone())?;
    let notation = Notation::of(rows.iter().map(|row| sheet.cell(row, "best_known")));
    let mut known = FxHashMap::default();
    for row @ Record { line, .. } in &rows {
        let cell = |column: &str| Some(sheet.cell(row, column)).filter(|cell| !cell.is_empty());
        let number = |column: &str| {
            let parse = |cell: &str| {
                let number = notation
                    .read(cell)
                    .ok()
                    .and_then(|number| number.parse().ok())
                    .filter(|number: &f64| number.is_finite() && *number >= 0.0);
                number.with_context(|| {
                    format!("{name}: line {line}: {column} must be a number, not \"{cell:.40}\"")
                })
            };
            cell(column).map(parse).transpose()
        };
        let instance = cell("instance").or(cell("pod_list"));
        let instance = instance
            .with_context(|| format!("{name}: line {line}: the column instance is missing or empty"))?;
        let workload = match number("arrived_percent")? {
            Some(demand) => number("seed")?.map(|seed| (seed as u64, demand as u64)),
            None => None,
        };
        known.extend(number("best_known")?.map(|best| ((instance.to_owned(), workload), best)));
    }
    Ok(known)
}
