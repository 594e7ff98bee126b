//! The files beside a kustomization are not what will be applied, unless it only lists them.

use std::path::{Component, Path};

use crate::json::{Document, Value};
use crate::kube::Batch;
use crate::{Error, yaml};

/// Fields that change no pod's needs.
const HARMLESS: [&str; 7] = [
    "apiVersion",
    "kind",
    "metadata",
    "configMapGenerator",
    "secretGenerator",
    "generatorOptions",
    "sortOptions",
];

pub(super) fn is_file(path: &Path) -> bool {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    path.file_name().is_some_and(|name| names.iter().any(|known| name == *known))
}

/// `None` for an object that is only named like one, such as Flux's.
pub(super) fn read(file: &str, text: &str) -> Option<Result<Batch, Error>> {
    let json = yaml::to_json(file, text, 0).ok()?;
    let document = Document::parse(&json).ok()?;
    let version = document.root().peek("apiVersion").lossy();
    if !version.is_empty() && !version.starts_with("kustomize.config.k8s.io/") {
        return None;
    }
    let is_harmless = |&(key, value): &(Value, Value)| match &*key.lossy() {
        "resources" => value.elements().all(|resource| is_within(&resource.lossy())),
        key => HARMLESS.contains(&key) || !value.is_set(),
    };
    let Some((key, _)) = document.root().pairs().find(|field| !is_harmless(field)) else {
        return Some(Ok(Batch { recognised: true, ..Batch::default() }));
    };
    let folder = Path::new(file).parent().and_then(Path::to_str).filter(|folder| !folder.is_empty());
    let cause = format!(
        "its `{}` changes what is applied; give the output of `kubectl kustomize {}` instead of the files",
        key.lossy(),
        folder.unwrap_or(".")
    );
    Some(Err(Error::invalid(file, cause)))
}

/// Whether a resource lies under the kustomization's folder, and so is read with it.
fn is_within(resource: &str) -> bool {
    let is_remote = resource.contains([':', '?']) || resource.starts_with("github.com/");
    !is_remote
        && Path::new(resource)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
