//! `--stats`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use stowage_solver::Timings;

use crate::output::Destination;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct StatsFlag {
    /// Write the seconds that each phase took there, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    stats: Option<PathBuf>,
}

/// The file, if one was asked for.
pub(crate) struct Stats(Option<Destination>);

impl StatsFlag {
    pub(crate) fn open<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Stats> {
        let Some(path) = &self.stats else { return Ok(Stats(None)) };
        let destination = Destination::new(Some(path))?;
        destination.spare(inputs)?;
        Ok(Stats(Some(destination)))
    }
}

impl Stats {
    pub(crate) fn write(&self, read: Duration, solver: &Timings, write: Duration) -> Result<()> {
        let Some(destination) = &self.0 else { return Ok(()) };
        let stats = json!({"seconds": {
            "read": read.as_secs_f64(),
            "index": solver.index.as_secs_f64(),
            "pack": solver.pack.as_secs_f64(),
            "improve": solver.improve.as_secs_f64(),
            "verify": solver.verify.as_secs_f64(),
            "write": write.as_secs_f64(),
        }});
        destination.write(|out| writeln!(out, "{stats}"))
    }
}
