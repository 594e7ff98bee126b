//! The proxies that Istio and Linkerd add to a pod when it is created.

use serde_json::{Value as Json, json};

use crate::json::Value;

const ISTIO_INJECT: &str = "sidecar.istio.io/inject";
const LINKERD_INJECT: &str = "linkerd.io/inject";
const FIELDS: [(&str, &str); 4] =
    [("requests", "cpu"), ("requests", "memory"), ("limits", "cpu"), ("limits", "memory")];
const ISTIO_SIZES: [&str; 4] = [
    "sidecar.istio.io/proxyCPU",
    "sidecar.istio.io/proxyMemory",
    "sidecar.istio.io/proxyCPULimit",
    "sidecar.istio.io/proxyMemoryLimit",
];
const LINKERD_SIZES: [&str; 4] = [
    "config.linkerd.io/proxy-cpu-request",
    "config.linkerd.io/proxy-memory-request",
    "config.linkerd.io/proxy-cpu-limit",
    "config.linkerd.io/proxy-memory-limit",
];

pub(super) const ANNOTATIONS: &[&str] = &[
    ISTIO_INJECT,
    LINKERD_INJECT,
    "sidecar.istio.io/proxyCPU*",
    "sidecar.istio.io/proxyMemory*",
    "config.linkerd.io/proxy-cpu-*",
    "config.linkerd.io/proxy-memory-*",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Mesh {
    Istio,
    Linkerd,
}

/// What a pod or a namespace says to the injectors.
#[derive(Default)]
pub(crate) struct Wish {
    istio: Option<bool>,
    linkerd: Option<bool>,
    istio_size: Json,
    linkerd_size: Json,
}

impl Wish {
    pub(crate) fn of(metadata: Value) -> Self {
        let (labels, annotations) = (metadata.get("labels"), metadata.get("annotations"));
        let switch = |value: Value, on: &[&str]| value.if_set().map(|value| on.contains(&&*value.str()));
        let size = |keys: [&str; 4]| {
            let mut size = Json::Null;
            for ((side, resource), key) in FIELDS.into_iter().zip(keys) {
                let amount = annotations.label(key).str();
                if crate::quantity::millis(&amount).is_ok() {
                    size[side][resource] = amount.into();
                }
            }
            size
        };
        // The annotation can only turn it off, since it is by labels that a pod reaches the webhook.
        let by_annotation = switch(annotations.label(ISTIO_INJECT), &["true"]).filter(|on| !on);
        Self {
            istio: switch(labels.label("istio-injection"), &["enabled"])
                .or(switch(labels.label(ISTIO_INJECT), &["true"]))
                .or(by_annotation)
                .or(labels.label("istio.io/rev").is_set().then_some(true)),
            linkerd: switch(annotations.label(LINKERD_INJECT), &["enabled", "ingress"]),
            istio_size: size(ISTIO_SIZES),
            linkerd_size: size(LINKERD_SIZES),
        }
    }

    /// The mesh that takes a pod with this wish.
    pub(crate) fn mesh(&self, namespace: &Self) -> Option<Mesh> {
        if namespace.istio != Some(false) && self.istio.or(namespace.istio) == Some(true) {
            Some(Mesh::Istio)
        } else {
            (self.linkerd.or(namespace.linkerd) == Some(true)).then_some(Mesh::Linkerd)
        }
    }

    /// The `resources` of a pod's proxy. `usual` is what the mesh gives those that state none.
    pub(crate) fn size(&self, mesh: Mesh, namespace: &Self, usual: &Json) -> Json {
        match mesh {
            Mesh::Istio if self.istio_size.is_null() => usual.clone(),
            Mesh::Istio => self.istio_size.clone(),
            Mesh::Linkerd => {
                let mut size = usual.clone();
                for stated in [&namespace.linkerd_size, &self.linkerd_size] {
                    super::workloads::template::merge(&mut size, stated.clone());
                }
                size
            }
        }
    }

    pub(crate) fn states_size(&self) -> bool {
        !self.istio_size.is_null() || !self.linkerd_size.is_null()
    }
}

impl Mesh {
    pub(crate) fn container(self) -> &'static str {
        match self {
            Self::Istio => "istio-proxy",
            Self::Linkerd => "linkerd-proxy",
        }
    }

    /// As the mesh is installed by default.
    pub(crate) fn stock_size(self) -> Json {
        match self {
            Self::Istio => json!({
                "requests": { "cpu": "100m", "memory": "128Mi" }, "limits": { "cpu": "2", "memory": "1Gi" }
            }),
            Self::Linkerd => json!({}),
        }
    }
}
