//! Adds a mesh's proxy to the pods that are yet to be created.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value as Json, json};

use super::Catalog;
use crate::json::Document;
use crate::kube::mesh::{Mesh, Wish};
use crate::kube::{PodEntry, PodParts, Stage};

pub(super) struct Sidecars<'a> {
    pods: &'a [&'a PodEntry],
    /// The proxies' sizes in existing pods, which show how the mesh is set up.
    usual: OnceCell<FxHashMap<Mesh, Json>>,
}

impl<'a> Sidecars<'a> {
    pub(super) fn new(pods: &'a [&'a PodEntry]) -> Self {
        Self { pods, usual: OnceCell::new() }
    }

    /// The JSON of the pod's size with its proxy, if it gets one.
    pub(super) fn inject(&self, parts: &PodParts, catalog: &Catalog) -> Option<Vec<u8>> {
        let none = Wish::default();
        let namespace =
            catalog.namespaces.get(&*parts.meta.namespace).map_or(&none, |namespace| &namespace.mesh);
        let wish = wish_of(parts)?;
        let mesh = wish.mesh(namespace).filter(|_| !parts.rules.on_host_network)?;
        let mut pod: Json = serde_json::from_slice(&parts.size.json).ok()?;
        // A template that has the container sizes it itself.
        if proxy_of(&pod, mesh).is_some() {
            return None;
        }
        let usual = self.usual.get_or_init(|| self.learn(catalog)).get(&mesh).cloned();
        let resources = wish.size(mesh, namespace, &usual.unwrap_or_else(|| mesh.stock_size()));
        pod.pointer_mut("/spec/containers")?.as_array_mut()?.push(json!({ "resources": resources }));
        Some(pod.to_string().into_bytes())
    }

    /// The commonest size of each mesh's proxy, among the kinds of pod that leave it to the mesh.
    fn learn(&self, catalog: &Catalog) -> FxHashMap<Mesh, Json> {
        let (mut seen, mut votes) = (FxHashSet::default(), indexmap::IndexMap::<_, (u32, Json)>::new());
        for pod in
            self.pods.iter().filter(|pod| pod.stage == Stage::Created && pod.parts.meta.owner.is_some())
        {
            let size = &pod.parts.size.json;
            if !seen.insert(size.as_ptr()) || memchr::memmem::find(size, b"-proxy\"").is_none() {
                continue;
            }
            let states_size =
                catalog.namespaces.get(&**pod.namespace()).is_some_and(|it| it.mesh.states_size())
                    || wish_of(&pod.parts).is_none_or(|wish| wish.states_size());
            let size: Json = serde_json::from_slice(size).unwrap_or_default();
            // In a gateway the proxy is the only container.
            let is_sidecar = |mesh: Mesh| {
                size["spec"]["containers"][0]["name"] != mesh.container()
                    || size["spec"]["containers"][1].is_object()
            };
            for mesh in
                [Mesh::Istio, Mesh::Linkerd].into_iter().filter(|&mesh| !states_size && is_sidecar(mesh))
            {
                if let Some(resources) = proxy_of(&size, mesh).map(|proxy| &proxy["resources"]) {
                    votes.entry((mesh, resources.to_string())).or_insert((0, resources.clone())).0 += 1;
                }
            }
        }
        votes.sort_by(|_, one, _, other| one.0.cmp(&other.0));
        votes.into_iter().map(|((mesh, _), (_, resources))| (mesh, resources)).collect()
    }
}

fn wish_of(parts: &PodParts) -> Option<Wish> {
    Some(Wish::of(Document::parse(&parts.meta.json).ok()?.root().get("metadata")))
}

fn proxy_of(pod: &Json, mesh: Mesh) -> Option<&Json> {
    let lists = ["containers", "initContainers"].into_iter().filter_map(|list| pod["spec"][list].as_array());
    lists.flatten().find(|container| container["name"] == mesh.container())
}
