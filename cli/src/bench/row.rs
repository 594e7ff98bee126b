//! The result of one run.

use serde::{Deserialize, Serialize};

use crate::study::{Record, Series};

const COLUMNS: [&str; 19] = [
    "instance",
    "algorithm",
    "seed",
    "bins",
    "lower_bound",
    "best_known",
    "seconds",
    "items",
    "placed",
    "gpu_percent",
    "gpu_bound_percent",
    "gpu_best_known_percent",
    "folder",
    "settings",
    "error",
    "fingerprint",
    "mode",
    "gpu_curve",
    "fragmentation_curve",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Row {
    pub(super) instance: String,
    pub(super) algorithm: String,
    pub(super) seed: u64,
    /// Absent if the run failed.
    pub(super) bins: Option<u64>,
    /// Proven by this run, for the items that it placed.
    pub(super) lower_bound: Option<u64>,
    pub(super) best_known: Option<u64>,
    /// Without reading and verifying.
    pub(super) seconds: f64,
    pub(super) items: u64,
    pub(super) placed: u64,
    /// The share of all GPUs that a trace's pods got.
    pub(super) gpu_percent: Option<f64>,
    pub(super) gpu_bound_percent: Option<f64>,
    pub(super) gpu_best_known_percent: Option<f64>,
    pub(super) folder: String,
    /// The flags that bore on the run.
    pub(super) settings: String,
    pub(super) error: Option<String>,
    pub(super) fingerprint: String,
    /// `online` or `offline`.
    #[serde(default)]
    pub(super) mode: String,
    /// Of an online algorithm on a trace, by each percent of arrived demand.
    #[serde(default, skip_serializing_if = "Series::is_empty")]
    pub(super) gpu_curve: Series,
    #[serde(default, skip_serializing_if = "Series::is_empty")]
    pub(super) fragmentation_curve: Series,
}

impl Row {
    /// The algorithm with its settings.
    pub(super) fn label(&self) -> String {
        match &*self.settings {
            "" => self.algorithm.clone(),
            settings => format!("{} ({settings})", self.algorithm),
        }
    }
}

impl Record for Row {
    const COLUMNS: &[&str] = &COLUMNS;

    fn cells(&self) -> Vec<String> {
        let whole = |number: Option<u64>| number.map(|number| number.to_string()).unwrap_or_default();
        let percent = |share: Option<f64>| share.map(|share| format!("{share:.3}")).unwrap_or_default();
        let cells: [&str; COLUMNS.len()] = [
            &self.instance,
            &self.algorithm,
            &self.seed.to_string(),
            &whole(self.bins),
            &whole(self.lower_bound),
            &whole(self.best_known),
            &format!("{:.6}", self.seconds),
            &self.items.to_string(),
            &self.placed.to_string(),
            &percent(self.gpu_percent),
            &percent(self.gpu_bound_percent),
            &percent(self.gpu_best_known_percent),
            &self.folder,
            &self.settings,
            self.error.as_deref().unwrap_or_default(),
            &self.fingerprint,
            &self.mode,
            &self.gpu_curve.cell(),
            &self.fragmentation_curve.cell(),
        ];
        cells.map(str::to_owned).into()
    }

    fn subject(&self) -> &str {
        &self.instance
    }

    fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::{is_results, read_csv, write_csv};

    #[test]
    fn rows_come_back_from_csv_as_they_were() {
        let (instance, algorithm) = ("=1+1".into(), "sh -c \"a, b\"".into());
        let rows = [Row {
            instance,
            algorithm,
            bins: Some(3),
            gpu_percent: Some(9.5),
            gpu_curve: Series(vec![0.0, 1.5]),
            seconds: 0.25,
            ..Row::default()
        }];
        let mut text = Vec::new();
        write_csv(&mut text, &rows).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(is_results::<Row>(&text) && text.contains("'=1+1"));
        assert_eq!(read_csv::<Row>("results.csv", &text).unwrap(), rows);
    }
}
