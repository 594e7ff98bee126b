//! Long-running services. The mix of rules is made up, after what common Helm charts set.

use std::io;

use fastrand::Rng;
use serde_json::{Value, json};

use super::list::List;
use super::objects::{self, HOST, REQUIRED, Storage, ZONE, ZONES, spread, term};
use crate::Error;
use crate::error::Limit;
use crate::random::Draw;

#[derive(Clone, Debug, PartialEq)]
pub struct Services {
    /// The pods run, spread about as kube-scheduler leaves them. Otherwise all are pending, as when
    /// a cluster is restored.
    pub running: bool,
    /// Their demand for CPU, as a share of the cluster's.
    pub load: f64,
}

struct NodeType {
    name: &'static str,
    millicores: u64,
    mib: u64,
    slots: u64,
    price: f64,
}

const NODE_TYPES: [&NodeType; 5] = [
    &NodeType { name: "general-8", millicores: 7_910, mib: 29_000, slots: 58, price: 0.384 },
    &NodeType { name: "general-16", millicores: 15_890, mib: 59_000, slots: 110, price: 0.768 },
    &NodeType { name: "compute-16", millicores: 15_890, mib: 28_000, slots: 110, price: 0.68 },
    &NodeType { name: "memory-8", millicores: 7_910, mib: 60_000, slots: 58, price: 0.504 },
    &NodeType { name: "general-32", millicores: 31_850, mib: 122_000, slots: 110, price: 1.536 },
];
/// The DaemonSets, with their millicores and MiB.
const AGENTS: [(&str, u64, u64); 3] = [("network", 25, 64), ("logs", 100, 200), ("metrics", 100, 128)];
const AGENTS_NAMESPACE: &str = "agents";
const ATTACH_LIMIT: u32 = 25;
const VOLUME_GIB: u64 = 100;
const SERVICES_IN_NAMESPACE: usize = 25;
/// About how many pods a node has at a load of 1.
const PODS_FOR_A_NODE: f64 = 30.0;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Even over zones, which is hard, and over hosts, which is soft.
    Zones,
    /// Even over zones, and within a skew of 2 over hosts. Both are hard.
    ZonesAndHosts,
    PreferApart,
    Apart,
    /// In a zone of this other service.
    Near(usize),
    /// Apart, and with a zonal volume for each replica.
    Stateful,
    Plain,
}

struct Node {
    kind: &'static NodeType,
    /// Millicores, MiB and pod slots.
    room: [u64; 3],
    volumes: u32,
}

impl Node {
    fn new(kind: &'static NodeType) -> Self {
        let after_agent = |[cpu, memory, slots]: [u64; 3], (_, millicores, mib)| {
            [cpu - millicores, memory - mib, slots - 1]
        };
        Self {
            kind,
            room: AGENTS.into_iter().fold([kind.millicores, kind.mib, kind.slots], after_agent),
            volumes: 0,
        }
    }

    fn emptiness(&self) -> f64 {
        self.room[0] as f64 / self.kind.millicores as f64 + self.room[1] as f64 / self.kind.mib as f64
    }
}

struct Service {
    style: Style,
    replicas: usize,
    millicores: u64,
    mib: u64,
    max_unavailable: Option<usize>,
    homes: Vec<usize>,
}

impl Services {
    /// At half load.
    pub fn new(running: bool) -> Self {
        Self { running, load: 0.5 }
    }

    pub(super) fn check(&self, nodes: usize) -> Result<(), Error> {
        if !(self.load > 0.0 && self.load <= 1.0) {
            return Err(Error::new("the load must be above 0 and at most 1"));
        }
        Limit::PODS.check((nodes as f64 * self.load * PODS_FOR_A_NODE) as u64).map(drop)
    }

    pub(super) fn write(&self, nodes: usize, rng: &mut Rng, list: &mut List) -> io::Result<()> {
        let mut nodes: Vec<_> = (0..nodes).map(|_| Node::new(rng.pick(NODE_TYPES))).collect();
        list.extend([objects::namespace(AGENTS_NAMESPACE), Storage::Zonal.class()])?;
        nodes.iter().enumerate().try_for_each(|(at, node)| write_node(at, node.kind, list))?;
        let mut demand = self.load * nodes.iter().map(|node| node.room[0]).sum::<u64>() as f64;
        let mut services = Vec::new();
        while demand > 0.0 {
            let mut service = Service::draw(&services, nodes.len(), rng);
            demand -= (service.replicas as u64 * service.millicores) as f64;
            // Pending replicas are settled too, which proves that all of them fit.
            service.settle(&services, &mut nodes, rng);
            service.write(services.len(), self.running, list)?;
            services.push(service);
        }
        Ok(())
    }
}

fn zone_of(node: usize) -> usize {
    node % ZONES
}

fn service_name(serial: usize) -> String {
    format!("app-{serial}")
}

fn write_node(at: usize, kind: &NodeType, list: &mut List) -> io::Result<()> {
    let mut node = objects::node(at, zone_of(at), objects::quantities(kind.millicores, kind.mib), kind.slots);
    objects::set_price(&mut node, kind.name, kind.price);
    list.extend([node, objects::attach_limit(at, ATTACH_LIMIT)])?;
    list.extend(AGENTS.map(|(agent, millicores, mib)| {
        let (template, name) =
            (objects::template(agent, objects::quantities(millicores, mib)), format!("{agent}-{at}"));
        let mut pod = objects::pod(template, AGENTS_NAMESPACE, &name, Some(at));
        pod["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
        objects::set_controller(&mut pod, "DaemonSet", agent);
        pod
    }))
}

impl Service {
    fn draw(earlier: &[Self], nodes: usize, rng: &mut Rng) -> Self {
        let style = match rng.u32(..100) {
            0..32 => Style::Zones,
            32..40 => Style::ZonesAndHosts,
            40..65 => Style::PreferApart,
            65..75 => Style::Apart,
            75..78 => {
                let namespace = earlier.len() - earlier.len() % SERVICES_IN_NAMESPACE..earlier.len();
                let partners: Vec<_> = namespace.filter(|&at| earlier[at].style == Style::Zones).collect();
                rng.choice(partners).map_or(Style::Plain, Style::Near)
            }
            78..83 => Style::Stateful,
            _ => Style::Plain,
        };
        let most_replicas = if style == Style::Stateful { 7 } else { (nodes / 6).clamp(3, 40) };
        let millicores = rng.log_between(1.0, 40.0).round() as u64 * 50;
        Self {
            style,
            replicas: rng.log_between(2.0, most_replicas as f64).round() as usize,
            millicores,
            mib: rng.log_multiple(millicores as f64, (1.0, 9.0), 64),
            max_unavailable: rng.chance(0.6).then(|| rng.pick([1, 1, 2])),
            homes: Vec::new(),
        }
    }

    /// Gives each replica the emptiest of a few nodes that hold none yet. One that finds none is dropped.
    fn settle(&mut self, earlier: &[Self], nodes: &mut [Node], rng: &mut Rng) {
        let needs = [self.millicores, self.mib, 1];
        for _ in 0..self.replicas {
            let open_zones = match self.style {
                Style::Zones | Style::ZonesAndHosts | Style::Stateful => {
                    let counts = self.replicas_by_zone();
                    counts.map(|count| counts.iter().all(|&other| count <= other))
                }
                Style::Near(partner) => earlier[partner].replicas_by_zone().map(|count| count > 0),
                Style::PreferApart | Style::Apart | Style::Plain => [true; ZONES],
            };
            let fits = |&at: &usize| {
                open_zones[zone_of(at)]
                    && !self.homes.contains(&at)
                    && nodes[at].volumes < ATTACH_LIMIT
                    && nodes[at].room.iter().zip(needs).all(|(&room, need)| room >= need)
            };
            let few = rng.sample(0..nodes.len(), 24).into_iter().filter(fits).take(3);
            if let Some(home) = few.max_by(|&a, &b| nodes[a].emptiness().total_cmp(&nodes[b].emptiness())) {
                nodes[home].room.iter_mut().zip(needs).for_each(|(room, need)| *room -= need);
                nodes[home].volumes += u32::from(self.style == Style::Stateful);
                self.homes.push(home);
            }
        }
    }

    fn replicas_by_zone(&self) -> [usize; ZONES] {
        std::array::from_fn(|zone| self.homes.iter().filter(|&&home| zone_of(home) == zone).count())
    }

    fn template(&self, app: &str) -> Value {
        let mut template = objects::template(app, objects::quantities(self.millicores, self.mib));
        let spec = &mut template["spec"];
        spec["containers"][0]["image"] = format!("example.com/{app}:1").into();
        let even_zones_and = |hosts: Value| json!([spread(app, ZONE, 1, "DoNotSchedule"), hosts]);
        match self.style {
            Style::Zones => {
                spec["topologySpreadConstraints"] = even_zones_and(spread(app, HOST, 1, "ScheduleAnyway"))
            }
            Style::ZonesAndHosts => {
                spec["topologySpreadConstraints"] = even_zones_and(spread(app, HOST, 2, "DoNotSchedule"));
            }
            Style::PreferApart => {
                spec["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
                    json!([{"weight": 100, "podAffinityTerm": term(app, HOST)}]);
            }
            Style::Apart | Style::Stateful => {
                spec["affinity"]["podAntiAffinity"][REQUIRED] = json!([term(app, HOST)])
            }
            Style::Near(partner) => {
                spec["affinity"]["podAffinity"][REQUIRED] = json!([term(&service_name(partner), ZONE)]);
            }
            Style::Plain => {}
        }
        template
    }

    fn write(&self, serial: usize, running: bool, list: &mut List) -> io::Result<()> {
        let (app, namespace) = (service_name(serial), format!("team-{}", serial / SERVICES_IN_NAMESPACE));
        if serial.is_multiple_of(SERVICES_IN_NAMESPACE) {
            list.push(objects::namespace(&namespace))?;
        }
        let is_stateful = self.style == Style::Stateful;
        for (index, &home) in self.homes.iter().enumerate() {
            let name = format!("{app}-{index}");
            let mut pod = objects::pod(self.template(&app), &namespace, &name, running.then_some(home));
            objects::set_controller(&mut pod, if is_stateful { "StatefulSet" } else { "ReplicaSet" }, &app);
            if is_stateful {
                let data = format!("data-{name}");
                let claim = Storage::Zonal.claim(&mut pod, &namespace, &data, VOLUME_GIB);
                list.extend(objects::bound(
                    Storage::Zonal.volume(&data, VOLUME_GIB, home, zone_of(home)),
                    claim,
                ))?;
            }
            list.push(pod)?;
        }
        let allowed = self.max_unavailable.filter(|&allowed| running && allowed < self.homes.len());
        list.extend(allowed.map(|allowed| objects::budget(&namespace, &app, self.homes.len(), allowed)))
    }
}
