//! A plan as a v1 List of Binding, which `kubectl create -f` takes.

use std::io::{self, Write};

use serde::Serialize;
use stowage_solver::Binding;
use stowage_solver::model::Cluster;

#[derive(Serialize)]
struct Metadata<'a> {
    name: &'a str,
    namespace: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<&'a str>,
}

pub(crate) fn write_bindings(out: &mut dyn Write, cluster: &Cluster, bindings: &[Binding]) -> io::Result<()> {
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
