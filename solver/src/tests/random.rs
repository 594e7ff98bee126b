//! Tiny seeded clusters in which every rule can occur.

use std::sync::Arc;

use fastrand::Rng;

use super::build::{GI, HOST, ZONE, app, card, nodes, on, port, term};
use super::{devices, volumes};
use crate::Guards;
use crate::model::*;

const APPS: [&str; 4] = ["a", "b", "c", "d"];
const IMAGES: [&str; 2] = ["example.com/small:1", "example.com/large:1"];
const MODELS: [&str; 2] = ["small", "large"];

/// Running pods are put anywhere, so some nodes start overfull or against the rules.
pub(crate) fn cluster(seed: u64) -> (Cluster, Guards) {
    let mut rng = Rng::with_seed(seed);
    let mut maker = Maker { cluster: nodes(rng.usize(1..=6)), density: rng.f32() * 0.3, rng };
    (0..maker.cluster.nodes.len()).for_each(|node| maker.vary_node(node));
    maker.add_storage();
    maker.cluster.devices.classes.push(devices::class());
    for parent in [None, Some(0), Some(0)] {
        let (room, kept) = (maker.rng.u64(0..5), maker.rng.u64(0..3));
        maker.cluster.quotas.push(Quota { room, parent, kept, is_queue: true, ..Quota::default() });
    }
    (0..maker.rng.usize(1..=6)).for_each(|_| maker.add_workload());
    let mut guards = if maker.chance(0.2) { Guards::none() } else { Guards::default() };
    guards.strict = maker.chance(0.3);
    if maker.sometimes() {
        guards.min_free.set("memory", 8 * GI);
    }
    (maker.cluster, guards)
}

struct Maker {
    cluster: Cluster,
    rng: Rng,
    /// The chance of each rule.
    density: f32,
}

impl Maker {
    fn chance(&mut self, chance: f32) -> bool {
        self.rng.f32() < chance
    }

    fn sometimes(&mut self) -> bool {
        self.chance(self.density)
    }

    fn rarely(&mut self) -> bool {
        self.chance(self.density / 4.0)
    }

    fn pick<T: Copy, const N: usize>(&mut self, options: [T; N]) -> T {
        options[self.rng.usize(..N)]
    }

    fn any_node(&mut self) -> usize {
        self.rng.usize(..self.cluster.nodes.len())
    }

    fn vary_node(&mut self, at: usize) {
        let mut node = self.cluster.nodes[at].clone();
        node.allocatable.set("pods", self.pick([2, 5, 10, 10]));
        node.allocatable.set("cpu", self.pick([4000, 8000, 16_000]));
        node.allocatable.set(Amounts::STORAGE, 40 * GI);
        node.cordoned = self.rarely();
        node.health = if self.rarely() { Health::DiskPressure } else { Health::Ready };
        node.price = Some(self.rng.u64(1..5));
        if self.rarely() {
            node.labels = [(HOST, &*node.name)].into_iter().collect();
        }
        if self.sometimes() {
            node.taints.push(Taint::new(
                "special",
                "",
                self.pick([Effect::NoSchedule, Effect::PreferNoSchedule]),
            ));
        }
        if self.rarely() {
            node.occupied.set("cpu", 1500);
        }
        if self.chance(0.5) {
            node.allocatable.set(Amounts::GPU, 2);
            node.cards = vec![card(self.pick([0, 8000, 16_000])); self.pick([0, 2, 2])];
        }
        if self.sometimes() {
            node.usage =
                Some(Box::new([("cpu", self.rng.u64(..4000)), ("memory", self.rng.u64(..32) * GI)].into()));
        }
        if self.sometimes() {
            let available = self.rng.u64(10..40) * GI;
            let disk = Disk { capacity: 100 * GI, available, eviction_threshold: 15 * GI, images: None };
            node.disk =
                Some(Box::new(Disk { images: self.chance(0.3).then(|| Box::new(disk.clone())), ..disk }));
        }
        if self.sometimes() {
            let image = self.rng.usize(..2);
            node.images.push(Image { names: vec![IMAGES[image].into()], bytes: [GI, 9 * GI][image] });
        }
        self.cluster.nodes[at] = node;
        for _ in 0..self.pick([0, 1, 2, 4]) {
            let (model, numa) = (self.pick(MODELS), self.rng.i64(0..2));
            devices::add_device(&mut self.cluster, Some(at), model, numa);
        }
    }

    fn add_storage(&mut self) {
        volumes::add_classes(&mut self.cluster);
        for node in 0..self.cluster.nodes.len() {
            let limit = self.pick([1, 2, 8]);
            self.cluster.storage.attach_limits.push((NodeId::new(node), volumes::DRIVER.into(), limit));
            for _ in 0..self.pick([0, 1, 1, 2]) {
                let reach = if self.chance(0.8) { on(HOST, &format!("n{node}")) } else { on(ZONE, "z0") };
                let (class, size) = (self.pick(["local", "local", "local", "cloud"]), self.pick([10, 50]));
                volumes::add_volume(&mut self.cluster, class, size, Some(reach));
            }
        }
    }

    fn add_workload(&mut self) {
        let name = self.pick(APPS);
        let mut template = Template {
            namespace: self.pick(["default", "default", "default", "other"]).into(),
            labels: [("app", name)].into_iter().collect(),
            owner: Some(Owner::new(
                if self.rarely() { OwnerKind::DaemonSet } else { OwnerKind::ReplicaSet },
                name,
            )),
            ..Template::default()
        };
        let mut spec = self.spec(name);
        self.add_claims(&mut spec, &template.namespace);
        template.spec = Arc::new(spec);
        let replicas = self.rng.u32(1..=5);
        if self.sometimes() {
            template.gang = Some(self.add_gang(replicas));
        }
        if self.sometimes() {
            let (namespace, disruptions_allowed) = (template.namespace.clone(), self.rng.u32(0..3));
            let budget = DisruptionBudget {
                namespace,
                name: name.into(),
                selector: app(name),
                disruptions_allowed,
                ..Default::default()
            };
            self.cluster.disruption_budgets.push(budget);
        }
        let mut requests =
            Amounts::from([("cpu", self.pick([0, 500, 1000, 3000])), ("memory", self.pick([0, 2, 9]) * GI)]);
        requests.set(Amounts::GPU, u64::from(template.spec.cards.is_empty() && self.sometimes()));
        requests.set(Amounts::STORAGE, if self.sometimes() { 6 * GI } else { 0 });
        let template = self.cluster.add_template(template);
        let shape = self.cluster.add_shape(template, requests);
        if self.sometimes() {
            self.cluster.shapes[shape.index()]
                .charges
                .push(Charge { quota: self.rng.u32(0..3), amount: self.rng.u64(1..3) });
        }
        let running = self.pick([0.0, 0.0, 0.5, 1.0]);
        for _ in 0..replicas {
            let mut pod = Pod::new(format!("{name}-{}", self.cluster.pods.len()), shape);
            if self.chance(running) {
                self.start(&mut pod);
            }
            self.cluster.add_pod(pod);
        }
    }

    fn start(&mut self, pod: &mut Pod) {
        let node = NodeId::new(self.any_node());
        let shape = self.cluster[pod.shape].clone();
        let spec = self.cluster[shape.template].spec.clone();
        // Only pods that do not exist yet have claims that do not.
        if spec.volumes.iter().any(|it| matches!(it, PodVolume::NewClaim(_))) {
            return;
        }
        let mut details = PodDetails::default();
        let whole = (shape.requests.get(Amounts::GPU) > 0).then(CardRequest::default);
        if let Some(request) = spec.cards.first().or(whole.as_ref()) {
            // One holder to a node, so that no card starts overfull.
            let holds_cards = |other: &Pod| other.details.as_ref().is_some_and(|it| !it.cards.is_empty());
            let is_vacant =
                !self.cluster.pods.iter().any(|other| other.node == Some(node) && holds_cards(other));
            match self.cluster[node].cards.first() {
                Some(card) if is_vacant && request.accepts(card) => {
                    let held = |card| CardUse { card, share: request.share, cores: request.cores };
                    details.cards.extend((0..request.count.max(1)).map(held));
                }
                None if whole.is_some() => {}
                _ => return,
            }
        }
        details.usage = self.sometimes().then(|| [("cpu", 700), ("memory", self.rng.u64(..12) * GI)].into());
        pod.details = (details != PodDetails::default()).then(|| Box::new(details));
        (pod.node, pod.terminating) = (Some(node), self.rarely());
    }

    fn add_gang(&mut self, replicas: u32) -> Membership {
        let mut gang = Gang { min_members: self.rng.u32(0..=replicas), ..Gang::default() };
        let known = self.cluster.gangs.len();
        if self.chance(0.5) {
            let slice_size = self.chance(0.3).then_some(2);
            gang.topology.push(Topology {
                key: ZONE.into(),
                required: self.chance(0.7),
                roles: Vec::new(),
                slice_size,
            });
        }
        if known == 0 || self.chance(0.6) {
            self.cluster.gangs.push(gang);
        }
        let (at, min_members) = (self.cluster.gangs.len() - 1, self.rng.u32(0..=replicas));
        let roles = &mut self.cluster.gangs[at].roles;
        roles.push(Role { name: "role".into(), min_members });
        Membership { gang: at as u32, role: Some(roles.len() as u32 - 1) }
    }

    fn selector(&mut self, own: &str) -> Selector {
        let other = self.pick(APPS);
        match self.rng.u8(..10) {
            0 => Selector::default(),
            1 => [Requirement::new("app", Operator::NotIn, [own])].into_iter().collect(),
            2 => [Requirement::new("app", Operator::In, [own, other])].into_iter().collect(),
            3 | 4 => app(other),
            _ => app(own),
        }
    }

    fn term(&mut self, own: &str) -> AffinityTerm {
        let term = term(self.selector(own), self.pick([HOST, ZONE]));
        AffinityTerm { namespace_selector: self.chance(0.4).then(Selector::default), ..term }
    }

    fn spec(&mut self, own: &str) -> PodSpec {
        let mut spec =
            PodSpec { priority: self.pick([0, 0, 10]), never_preempts: self.rarely(), ..PodSpec::default() };
        spec.gates.extend(self.chance(0.02).then(|| "gate".into()));
        spec.blocked = self.chance(0.02).then(|| "unknown rule".into());
        spec.lowest_memory_limit = self.rarely().then_some(10_000_000);
        spec.node_affinity = self.sometimes().then(|| on(ZONE, self.pick(["z0", "z1"])));
        spec.tolerations.extend(self.chance(0.4).then(Toleration::default));
        spec.images.extend(self.chance(0.6).then(|| self.pick(IMAGES).into()));
        spec.host_ports
            .extend(self.sometimes().then(|| port(80, self.pick([None, Some("::"), Some("10.0.0.1")]))));
        spec.node_limits
            .extend(self.sometimes().then(|| NodeLimit { selector: self.selector(own), most: 2 }));
        for key in [ZONE, HOST] {
            spec.pod_affinity.extend(self.chance(self.density / 2.0).then(|| self.term(own)));
            spec.pod_anti_affinity.extend(self.chance(self.density / 2.0).then(|| self.term(own)));
            spec.spread.extend(self.sometimes().then(|| Spread {
                selector: self.selector(own),
                topology_key: key.into(),
                max_skew: self.pick([1, 1, 2]),
                min_domains: self.pick([0, 0, 3]),
                ignores_node_affinity: self.chance(0.3),
                honors_taints: self.chance(0.3),
            }));
        }
        spec.cards.extend(self.sometimes().then(|| CardRequest {
            count: self.pick([1, 1, 2]),
            share: self.pick([CardShare::Millionths(300_000), CardShare::Mib(5000), CardShare::WHOLE]),
            cores: self.pick([0, 60]),
            ..CardRequest::default()
        }));
        spec
    }

    fn add_claims(&mut self, spec: &mut PodSpec, namespace: &Text) {
        while self.sometimes() {
            let mut request = volumes::request(self.pick(["local", "cloud"]), self.pick([5, 20]));
            let volume = match self.rng.u8(..5) {
                0 => PodVolume::Inline(InlineDisk {
                    id: "disk".into(),
                    shareable: self.chance(0.5),
                    ..Default::default()
                }),
                1 | 2 => PodVolume::NewClaim(request),
                _ => {
                    request.modes.read_write_once_pod = self.chance(0.2);
                    let (zone, is_bound, is_deleted) =
                        (self.chance(0.5).then(|| on(ZONE, "z0")), self.chance(0.6), self.rarely());
                    let volume = is_bound.then(|| volumes::add_volume(&mut self.cluster, "cloud", 20, zone));
                    let claim = volumes::add_claim(&mut self.cluster, request, volume);
                    (claim.namespace, claim.terminating) = (namespace.clone(), is_deleted);
                    PodVolume::Claim(claim.name.clone())
                }
            };
            spec.volumes.push(volume);
        }
        if self.sometimes() {
            let count = self.pick([Some(1), Some(1), Some(2), None]);
            let mut asks = vec![devices::ask(count, self.pick([None, Some("small"), Some("large")]))];
            asks.extend(self.chance(0.2).then(|| devices::ask(Some(1), None)));
            let requirements = devices::requirements(vec![asks], self.chance(0.3));
            if self.chance(0.7) {
                spec.device_claims.push(PodDeviceClaim::NewClaim(requirements));
            } else {
                let claim = devices::add_claim(&mut self.cluster, requirements);
                claim.namespace = namespace.clone();
                spec.device_claims.push(PodDeviceClaim::Claim(claim.name.clone()));
            }
        }
    }
}
