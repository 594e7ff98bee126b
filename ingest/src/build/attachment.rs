//! Which claims' volumes attach to one node at a time.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{AccessModes, Storage};

use crate::kube::{Body, Object};

pub(super) fn mark_claims(objects: &[&Object], storage: &mut Storage) {
    let mounts_only =
        objects.iter().filter(|object| matches!(object.body, Body::CsiDriver { attaches: false, .. }));
    let mounts_only: FxHashSet<&str> = mounts_only.map(|object| &*object.name).collect();
    let volumes: FxHashMap<_, _> = storage.volumes.iter().map(|volume| (&volume.name, volume)).collect();
    let classes: FxHashMap<_, _> = storage.classes.iter().map(|class| (&class.name, class)).collect();
    let is_single =
        |modes: AccessModes| modes.read_write_once && !modes.read_write_many && !modes.read_only_many;
    storage.claims.par_iter_mut().with_min_len(1024).for_each(|claim| {
        let (modes, driver) = match claim.volume_name.as_ref().and_then(|name| volumes.get(name)) {
            Some(volume) => (volume.modes, volume.csi.as_ref().map(|(driver, _)| driver)),
            None => (claim.request.modes, classes.get(&claim.request.class).map(|class| &class.provisioner)),
        };
        claim.attaches_once =
            is_single(modes) && driver.is_some_and(|driver| !mounts_only.contains(&**driver));
    });
}
