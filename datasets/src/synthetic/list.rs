//! Writes objects as a `v1` List, as they are made.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

const START: &str = "{\n    \"apiVersion\": \"v1\",\n    \"items\": [";
const END: &str =
    "\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n";

pub(super) struct List<'a> {
    out: &'a mut dyn Write,
    full: bool,
    written: usize,
    buffer: Vec<u8>,
}

impl<'a> List<'a> {
    pub(super) fn start(out: &'a mut dyn Write, full: bool) -> io::Result<Self> {
        out.write_all(START.as_bytes())?;
        Ok(Self { out, full, written: 0, buffer: Vec::new() })
    }

    pub(super) fn push(&mut self, mut object: Value) -> io::Result<()> {
        self.buffer.clear();
        if self.full {
            // A pod without a status is a manifest, which no server has added to.
            if object["kind"] == "Pod" && !object["status"].is_null() {
                add_detail(&mut object, self.written);
            }
            let formatter = PrettyFormatter::with_indent(b"    ");
            object.serialize(&mut Serializer::with_formatter(&mut self.buffer, formatter))?;
        } else {
            serde_json::to_writer(&mut self.buffer, &object)?;
        }
        self.out.write_all(if self.written == 0 { b"" } else { b"," })?;
        self.written += 1;
        self.buffer.split(|&byte| byte == b'\n').try_for_each(|line| {
            self.out.write_all(if self.full { b"\n        " } else { b"\n" })?;
            self.out.write_all(line)
        })
    }

    pub(super) fn extend(&mut self, objects: impl IntoIterator<Item = Value>) -> io::Result<()> {
        objects.into_iter().try_for_each(|object| self.push(object))
    }

    pub(super) fn end(self) -> io::Result<()> {
        self.out.write_all(END.as_bytes())
    }
}

fn add_detail(pod: &mut Value, serial: usize) {
    let volume = format!("kube-api-access-{:05x}", serial % 0x10_0000);
    let variable = |n| json!({"name": format!("OPTION_{n}"), "value": format!("choice-{n}-{serial}")});
    let metadata = json!({
        "uid": format!("5709a9e0-0000-4000-8000-{serial:012x}"),
        "resourceVersion": (serial + 1).to_string(),
        "creationTimestamp": "2026-03-02T08:00:00Z",
    });
    let container = json!({
        "args": ["--shard", format!("https://example.com/shards/{serial}"), "--retry", "{\"times\": 3}"],
        "env": (0..10).map(variable).collect::<Vec<_>>(),
        "imagePullPolicy": "IfNotPresent",
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 9000}, "periodSeconds": 5},
        "terminationMessagePath": "/dev/termination-log",
        "volumeMounts": [{"name": volume, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}],
    });
    let spec = json!({
        "dnsPolicy": "ClusterFirst",
        "schedulerName": "default-scheduler",
        "serviceAccountName": "default",
        "terminationGracePeriodSeconds": 30,
        "volumes": [{"name": volume, "projected": {"defaultMode": 420, "sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        ]}}],
    });
    complete(&mut pod["metadata"], metadata);
    complete(&mut pod["spec"]["containers"][0], container);
    complete(&mut pod["spec"], spec);
}

/// Adds the fields that the object lacks, and lengthens the lists that it has.
fn complete(object: &mut Value, more: Value) {
    let Value::Object(more) = more else { return };
    for (key, value) in more {
        match (&mut object[key], value) {
            (absent @ Value::Null, value) => *absent = value,
            (Value::Array(list), Value::Array(more)) => list.extend(more),
            _ => {}
        }
    }
}
