//! A plan as a v1 List of Binding, which `kubectl create -f` takes.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rustc_hash::FxHashSet;
use serde::Serialize;
use stowage_ingest::plan::AddedNode;
use stowage_solver::Binding;
use stowage_solver::model::{Cluster, Handover};

use crate::text::count;
use crate::{console, wording};

#[derive(Serialize)]
struct Metadata<'a> {
    name: &'a str,
    namespace: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<&'a str>,
}

/// The steps after which a pod would start. The others are named in a warning.
fn sufficient<'a>(cluster: &Cluster, bindings: &'a [Binding], added: &[AddedNode]) -> Vec<&'a Binding> {
    let (handover, added) =
        (Handover::new(cluster), added.iter().map(|node| &node.name).collect::<FxHashSet<_>>());
    let own_cause = |step: &Binding| match added.contains(&cluster[step.node].name) {
        true => Some("its node does not exist yet".to_owned()),
        false => handover
            .work_for_scheduler(step.pod, step.node)
            .map(|work| format!("its own scheduler must {work}")),
    };
    let causes: Vec<_> = bindings.iter().map(own_cause).collect();
    let gang = |step: &Binding| Some(cluster.template_of(step.pod).gang?.gang);
    let broken: FxHashSet<_> = bindings
        .iter()
        .zip(&causes)
        .filter(|(_, cause)| cause.is_some())
        .filter_map(|(step, _)| gang(step))
        .collect();
    let (mut kept, mut left_out) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (step, cause) in bindings.iter().zip(causes) {
        let of_gang = || {
            gang(step).filter(|gang| broken.contains(gang)).map(|_| "others of its gang have none".to_owned())
        };
        match cause.or_else(of_gang) {
            Some(cause) => left_out.entry(cause).or_default().push(step.pod),
            None => kept.push(step),
        }
    }
    for (cause, pods) in left_out {
        let (names, pods) = (wording::pod_names(cluster, &pods), count(pods.len(), "pod"));
        console::warning(&format!(
            "no Binding is written for {pods} ({names}), since {cause}; use `stowage apply`"
        ));
    }
    kept
}

pub(crate) fn write_bindings(
    out: &mut dyn Write,
    cluster: &Cluster,
    bindings: &[Binding],
    added: &[AddedNode],
) -> io::Result<()> {
    let bindings = sufficient(cluster, bindings, added);
    write!(out, r#"{{"apiVersion":"v1","kind":"List","items":["#)?;
    for (at, step) in bindings.iter().enumerate() {
        let (pod, namespace) = (&cluster[step.pod], &cluster.template_of(step.pod).namespace);
        let metadata =
            serde_json::to_string(&Metadata { name: &pod.name, namespace, uid: pod.uid.as_deref() })?;
        let node = serde_json::to_string(&cluster[step.node].name)?;
        write!(out, "{}\n  ", if at == 0 { "" } else { "," })?;
        write!(out, r#"{{"apiVersion":"v1","kind":"Binding","metadata":{metadata},"#)?;
        write!(out, r#""target":{{"apiVersion":"v1","kind":"Node","name":{node}}}}}"#)?;
    }
    writeln!(out, "\n]}}")
}
