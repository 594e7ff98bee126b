//! What `helm install --dry-run`, `helm upgrade --dry-run` and `helm get all` print.

use crate::kube::{Batch, Context};
use crate::{Error, yaml};

const HOOKS: &str = "HOOKS:";
const MANIFEST: &str = "MANIFEST:";

/// Whether a text that starts with these lines is such a report.
pub(super) fn is_report<'a>(lines: impl Iterator<Item = &'a str> + Clone) -> bool {
    let header = lines.take_while(|line| !line.starts_with("---")).take(30);
    ["NAME: ", "STATUS: ", "REVISION: "].iter().all(|key| header.clone().any(|line| line.starts_with(key)))
}

/// Reads the hooks and the manifest, in the release's namespace.
pub(super) fn read(file: &str, report: &str, context: &Context) -> Result<Batch, Error> {
    let (mut manifests, mut namespace) = (String::new(), None);
    let (mut in_objects, mut has_manifest) = (false, false);
    for line in report.lines() {
        match line.trim_end() {
            title @ (HOOKS | MANIFEST) => {
                (in_objects, has_manifest) = (true, has_manifest || title == MANIFEST)
            }
            "NOTES:" => in_objects = false,
            _ if in_objects => manifests.push_str(line),
            header => namespace = namespace.or(header.strip_prefix("NAMESPACE: ")),
        }
        // The other lines stay, empty, so that a fault has its line in the report.
        manifests.push('\n');
    }
    if !has_manifest {
        let cause =
            "this is helm's report of a release, without its manifest; add --dry-run, or use `helm template`";
        return Err(Error::invalid(file, cause));
    }
    yaml::read(
        file,
        &manifests,
        &namespace.map_or_else(|| context.fork(), |name| context.fork_in(name.trim())),
    )
}
