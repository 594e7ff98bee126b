//! The checks that go beyond kube-scheduler's.

use stowage_solver::Guards;
use stowage_solver::model::{Image, Text};

use super::values;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum GuardSet {
    /// Node health, real use and disk space, where the input has the data
    All,
    /// Only what kube-scheduler checks
    None,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Guards")]
pub(crate) struct GuardFlags {
    /// The checks that go beyond kube-scheduler's
    #[arg(long, default_value = "all", value_name = "SET")]
    guards: GuardSet,
    /// What a node that receives a pod must have left, such as memory=8Gi
    #[arg(long, value_name = "RESOURCE=AMOUNT", value_delimiter = ',', value_parser = values::resource_amount)]
    min_free: Vec<(Text, u64)>,
    /// The unpacked size of an image that no node lists, such as example.com/train:2=4.6G
    #[arg(long, value_name = "IMAGE=SIZE", value_delimiter = ',', value_parser = image_size)]
    image_size: Vec<(Text, u64)>,
    /// Warn about memory limits and task-group sizes under this [default: 20M]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    min_memory_limit: Option<u64>,
    /// Leave pods with such limits unplaced, and their gangs too
    #[arg(long)]
    strict: bool,
}

impl GuardFlags {
    pub(crate) fn guards(&self) -> Guards {
        self.on_top_of(Guards::default())
    }

    /// Adds the flags to a plan's own guards. Only `--guards none` turns guards off, never the plan.
    pub(crate) fn on_top_of(&self, mut guards: Guards) -> Guards {
        guards.enabled = self.guards == GuardSet::All;
        for (resource, amount) in &self.min_free {
            guards.min_free.set(resource, *amount);
        }
        for (image, bytes) in &self.image_size {
            guards.image_sizes.retain(|(known, _)| known != image);
            guards.image_sizes.push((image.clone(), *bytes));
        }
        guards.min_memory_limit = self.min_memory_limit.unwrap_or(guards.min_memory_limit);
        guards.strict |= self.strict;
        guards
    }
}

fn image_size(text: &str) -> Result<(Text, u64), String> {
    let (image, size) = values::pair(text, "example.com/train:2=4.6G")?;
    Ok((Image::full_name(image).into(), values::bytes(size)?))
}
