//! Clusters whose pods all lean on one rule, to measure what that rule costs.
//!
//! Nodes are of three priced types, in racks and zones. Running pods keep their own rules.

mod devices;
mod peers;
mod policy;
mod regular;
mod usage;
mod volumes;

use std::io;

use fastrand::Rng;
use serde_json::Value;

use super::list::List;
use super::objects;
use crate::Error;
use crate::error::Limit;
use crate::random::Draw;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// No rule, to compare with.
    Plain,
    /// A hard spread over hosts, with a skew of 1 or 2.
    HostSpread,
    /// Every second app must share a host or a rack with the one before it.
    Affinity,
    /// As `Affinity` by host, with equal pods on equal, empty nodes. Only `demand` applies.
    Pairs,
    /// Every app is a Kueue gang that must stay in one rack.
    RackGangs,
    /// A claim for each pod: a fifth on local disks, the rest on zonal ones that are made on demand.
    Volumes,
    /// Eight devices on each node. A fifth of the apps claim one or two, with CEL selectors.
    Dra,
    /// Eight HAMi cards on each node, and every pod asks for a part of one.
    SharedGpu,
    /// Every app has one of 300 priorities.
    Priorities,
    /// Pending pods are manifests, and each namespace has a quota for most of what it asks.
    Quotas,
    /// Metrics for every node and running pod, an image for each app, and small disks.
    Usage,
    /// Each node runs seven pods in its eight places, and two of higher priority wait for it. No share applies.
    Preempt,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SingleRule {
    pub rule: Rule,
    /// The CPU that running pods ask for, as a share of the cluster's.
    pub running: f64,
    /// The same with the pending pods.
    pub demand: f64,
    /// Pods are sized so that there are about this many for each node.
    pub density: f64,
}

impl SingleRule {
    /// Two fifths full, and with pending pods for all the rest.
    pub fn new(rule: Rule) -> Self {
        Self { rule, running: 0.4, demand: 1.0, density: 30.0 }
    }

    pub(super) fn check(&self, nodes: usize) -> Result<(), Error> {
        let cause = if !(0.0..=1.0).contains(&self.running) {
            "the running share must be from 0 to 1"
        } else if !(self.demand > 0.0 && self.demand <= 10.0) {
            "the demand must be above 0 and at most 10"
        } else if !(1.0..=1000.0).contains(&self.density) {
            "the density must be from 1 to 1,000"
        } else {
            let pods_for_a_node = match self.rule {
                Rule::Pairs => self.demand * SMALL.cpus as f64,
                Rule::Preempt => (regular::LOW_PODS + regular::URGENT_PODS) as f64,
                _ => self.density,
            };
            return Limit::PODS.check((nodes as f64 * pods_for_a_node) as u64).map(drop);
        };
        Err(Error::new(cause))
    }

    pub(super) fn write(&self, nodes: usize, rng: &mut Rng, list: &mut List) -> io::Result<()> {
        let recipe: &mut dyn Recipe = match self.rule {
            Rule::Pairs => return regular::pairs(nodes, self.demand, list),
            Rule::Preempt => return regular::preempt(nodes, list),
            Rule::Plain => &mut Plain,
            Rule::HostSpread => &mut peers::HostSpread::default(),
            Rule::Affinity => &mut peers::Affinity::default(),
            Rule::RackGangs => &mut peers::RackGangs::default(),
            Rule::Volumes => &mut volumes::Volumes::new(nodes),
            Rule::Dra => &mut devices::Dra::new(nodes),
            Rule::SharedGpu => &mut devices::SharedGpu::new(nodes),
            Rule::Priorities => &mut policy::Priorities::default(),
            Rule::Quotas => &mut policy::Quotas,
            Rule::Usage => &mut usage::Usage::new(nodes),
        };
        self.follow(recipe, nodes, rng, list)
    }

    fn follow(
        &self,
        recipe: &mut dyn Recipe,
        nodes: usize,
        rng: &mut Rng,
        list: &mut List,
    ) -> io::Result<()> {
        let types: Vec<_> = (0..nodes).map(|_| recipe.node_type(rng)).collect();
        let mut room: Vec<_> = types.iter().map(|kind| [kind.millicores(), kind.mib(), POD_SLOTS]).collect();
        let capacity = types.iter().map(|kind| kind.millicores()).sum::<u64>() as f64;
        let mean_millicores = capacity * self.demand / (self.density * nodes as f64);
        let (mut apps, mut asked) = (Vec::new(), 0.0);
        while asked < capacity * self.demand {
            let mut app = App::draw(apps.len(), mean_millicores, recipe.most_replicas(), rng);
            if apps.len().is_multiple_of(APPS_IN_NAMESPACE) {
                list.push(objects::namespace(&app.namespace))?;
            }
            recipe.begin_app(&app, apps.last(), nodes, rng);
            let runs = asked < capacity * self.running;
            asked += (app.replicas as u64 * app.millicores) as f64;
            for replica in 0..app.replicas {
                let home = runs.then(|| app.settle_replica(recipe, &mut room, rng)).flatten();
                // A running replica that finds no node is dropped.
                if home.is_some() || !runs {
                    let name = format!("{}-{replica}", app.name);
                    let mut pod =
                        Replica { json: app.pod(&name, recipe.controller(), home), name, app: &app, home };
                    list.extend(recipe.dress_pod(&mut pod, rng))?;
                    list.push(pod.json)?;
                }
            }
            apps.push(app);
        }
        for (at, kind) in types.into_iter().enumerate() {
            let mut node = kind.node(at);
            list.extend(recipe.dress_node(&mut node, at, kind))?;
            list.push(node)?;
        }
        list.extend(recipe.other_objects(&apps, rng))
    }
}

/// How one rule's cluster differs from the plain one. Apps are made one after another, so a recipe
/// holds the choices of just the latest.
trait Recipe {
    fn node_type(&self, rng: &mut Rng) -> NodeType {
        rng.pick([SMALL, MEDIUM, LARGE])
    }

    fn most_replicas(&self) -> f64 {
        40.0
    }

    fn controller(&self) -> &'static str {
        "ReplicaSet"
    }

    fn begin_app(&mut self, _app: &App, _previous: Option<&App>, _nodes: usize, _rng: &mut Rng) {}

    /// The nodes to try for a running replica, if not just any.
    fn candidates(&self) -> Option<Vec<usize>> {
        None
    }

    fn admits(&self, _app: &App, _node: usize) -> bool {
        true
    }

    /// Adds the rule to a pod, and returns the objects that it needs.
    fn dress_pod(&mut self, _pod: &mut Replica, _rng: &mut Rng) -> Vec<Value> {
        Vec::new()
    }

    /// Likewise for a node, once all pods are made.
    fn dress_node(&self, _node: &mut Value, _at: usize, _kind: NodeType) -> Vec<Value> {
        Vec::new()
    }

    fn other_objects(&self, _apps: &[App], _rng: &mut Rng) -> Vec<Value> {
        Vec::new()
    }
}

struct Plain;

impl Recipe for Plain {}

#[derive(Clone, Copy)]
struct NodeType {
    cpus: u64,
    price: f64,
}

const SMALL: NodeType = NodeType { cpus: 16, price: 0.8 };
const MEDIUM: NodeType = NodeType { cpus: 32, price: 1.5 };
const LARGE: NodeType = NodeType { cpus: 64, price: 2.9 };
const POD_SLOTS: u64 = 110;
const APPS_IN_NAMESPACE: usize = 10;

impl NodeType {
    fn millicores(self) -> u64 {
        self.cpus * 1000
    }

    fn mib(self) -> u64 {
        self.cpus * 4096
    }

    fn node(self, at: usize) -> Value {
        let mut node =
            objects::racked_node(at, objects::quantities(self.millicores(), self.mib()), POD_SLOTS);
        objects::set_price(&mut node, &format!("cpu{}", self.cpus), self.price);
        node
    }
}

fn add_resource(node: &mut Value, resource: &str, amount: &str) {
    for list in ["allocatable", "capacity"] {
        node["status"][list][resource] = amount.into();
    }
}

/// Equal replicas.
struct App {
    serial: usize,
    name: String,
    namespace: String,
    replicas: usize,
    millicores: u64,
    mib: u64,
    /// The nodes of those that run.
    homes: Vec<usize>,
}

struct Replica<'a> {
    json: Value,
    name: String,
    app: &'a App,
    home: Option<usize>,
}

impl App {
    fn new(serial: usize, namespace: String, replicas: usize, millicores: u64, mib: u64) -> Self {
        Self {
            serial,
            name: format!("app-{serial}"),
            namespace,
            replicas,
            millicores,
            mib,
            homes: Vec::new(),
        }
    }

    fn draw(serial: usize, mean_millicores: f64, most_replicas: f64, rng: &mut Rng) -> Self {
        let millicores = rng.log_multiple(mean_millicores, (0.2, 2.9), 50);
        let mib = rng.log_multiple(millicores as f64, (1.5, 7.0), 64);
        let replicas = rng.log_between(2.0, most_replicas).round() as usize;
        Self::new(serial, format!("team-{}", serial / APPS_IN_NAMESPACE), replicas, millicores, mib)
    }

    /// Takes room on the first of a few random nodes that has some.
    fn settle_replica(&mut self, recipe: &dyn Recipe, room: &mut [[u64; 3]], rng: &mut Rng) -> Option<usize> {
        let mut candidates = recipe.candidates().unwrap_or_else(|| rng.sample(0..room.len(), 8));
        rng.shuffle(&mut candidates);
        let needs = [self.millicores, self.mib, 1];
        let has_room = |node: usize| room[node].iter().zip(needs).all(|(&room, need)| room >= need);
        let home = candidates.into_iter().find(|&node| has_room(node) && recipe.admits(self, node))?;
        room[home].iter_mut().zip(needs).for_each(|(room, need)| *room -= need);
        self.homes.push(home);
        Some(home)
    }

    fn pod(&self, name: &str, controller: &str, home: Option<usize>) -> Value {
        let template = objects::template(&self.name, objects::quantities(self.millicores, self.mib));
        let mut pod = objects::pod(template, &self.namespace, name, home);
        pod["metadata"]["uid"] = name.into();
        objects::set_controller(&mut pod, controller, &self.name);
        pod
    }
}
