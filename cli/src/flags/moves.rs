//! What a rebalance is after, and which pods it may move.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use stowage_solver::model::{Amounts, Cluster, NodeId, Owner, OwnerKind, PodId, Selector, Text};
use stowage_solver::{Goal, Objective, Pin, Rebalance};

use super::values;
use crate::console;
use crate::exit::usage;
use crate::text::suggestion;

const DEFAULT_THRESHOLDS: [(&str, u8); 4] =
    [(Amounts::MEMORY, 85), (Amounts::CPU, 90), (Amounts::STORAGE, 80), (Amounts::PODS, 95)];
const MILLION: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum GoalFlag {
    /// Empty as many nodes, or as much cost, as possible
    Consolidate,
    /// Bring nodes back under the thresholds
    Relieve,
    /// Let pending pods in with the fewest moves
    MakeRoom,
    /// Mend pods that break their rules or preferences, or sit with their replicas
    Repair,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Allowed {
    /// Pods without a controller, which nothing will recreate
    Ownerless,
    SystemCritical,
    /// Running Job pods, which start again
    Jobs,
    Gangs,
    /// Pods with hostPath or emptyDir data, which is lost
    LocalData,
    /// Pods annotated not to be evicted
    OptOuts,
    /// Pods on nodes annotated not to be disrupted
    NodeOptOuts,
    /// Pods of a controller that is not known to replace them without loss
    UnknownOwners,
    /// A service's only replica, though it must stop before its replacement starts
    SingleReplicas,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Moves")]
pub(crate) struct MoveFlags {
    /// What the moves are for
    #[arg(long, default_value = "consolidate")]
    goal: GoalFlag,
    /// Empty these nodes and no others, or say what prevents it
    #[arg(long, value_name = "NODE", value_delimiter = ',')]
    drain: Vec<String>,
    /// For relieve: what a node should stay within [default: memory=85%,cpu=90%,disk=80%,pods=95%]
    #[arg(long, value_name = "RESOURCE=PERCENT", value_delimiter = ',', value_parser = threshold)]
    threshold: Vec<(Text, u8)>,
    /// For make-room: evict pods of lower priority as a last resort
    #[arg(long)]
    preempt: bool,
    /// Move at most this many pods [default: 50 with --apply, else no cap]
    #[arg(long, value_name = "N")]
    max_moves: Option<usize>,
    /// Leave this share of a node's CPU and memory free for rollouts, such as 10
    #[arg(long, default_value = "0", value_name = "PERCENT", value_parser = headroom)]
    headroom: u8,
    /// Propose nothing for less: nodes freed or relieved, pods let in or mended, or a price [default: any gain]
    #[arg(long, value_name = "GAIN", value_parser = values::millionths)]
    min_gain: Option<u64>,
    /// Leave pods younger than this, such as 10m; a pod of unknown age may move
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    min_age: Option<Duration>,
    /// Also move these kinds of pod
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    allow: Vec<Allowed>,
    /// Move only pods of these namespaces; -n adds one too
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only_namespace: Vec<String>,
    /// Move no pod of these namespaces
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    exclude_namespace: Vec<String>,
    /// Move only pods that match, such as 'tier=web,env!=prod'
    #[arg(short = 'l', long, value_parser = values::selector)]
    selector: Option<Selector>,
    /// Move no pod that matches
    #[arg(long, value_name = "SELECTOR", value_parser = values::selector)]
    exclude_selector: Option<Selector>,
    /// The pod that runs this command: it holds its room, but keeps no node in use
    #[arg(long, value_name = "NS/NAME", value_parser = full_name)]
    own_pod: Option<(String, String)>,
}

impl MoveFlags {
    /// All but the nodes to drain, which [`MoveFlags::drained`] looks up once there is a cluster.
    pub(crate) fn rebalance(&self, objective: Objective, namespace: Option<&str>) -> Result<Rebalance> {
        let goal = match self.goal {
            GoalFlag::Consolidate => Goal::Consolidate,
            GoalFlag::Relieve => Goal::Relieve,
            GoalFlag::MakeRoom => Goal::MakeRoom,
            GoalFlag::Repair => Goal::Repair,
        };
        let mut wanted = Rebalance { goal, ..Rebalance::default() };
        for (given, goal, message) in [
            (!self.drain.is_empty(), Goal::Consolidate, "--drain goes with --goal consolidate"),
            (!self.threshold.is_empty(), Goal::Relieve, "--threshold needs --goal relieve"),
            (self.preempt, Goal::MakeRoom, "--preempt needs --goal make-room"),
        ] {
            if given && wanted.goal != goal {
                return Err(usage(message));
            }
        }
        wanted.thresholds = match wanted.goal {
            Goal::Relieve if self.threshold.is_empty() => {
                DEFAULT_THRESHOLDS.map(|(name, most)| (name.into(), most)).into()
            }
            _ => self.threshold.clone(),
        };
        wanted.preempt = self.preempt;
        wanted.headroom = self.headroom;
        wanted.max_moves = self.max_moves;
        let gain_is_price = objective == Objective::Cost && wanted.goal == Goal::Consolidate;
        wanted.min_gain =
            self.min_gain.map_or(1, |gain| if gain_is_price { gain } else { gain.div_ceil(MILLION) });

        let mobility = &mut wanted.mobility;
        mobility.lifted = self.allow.iter().map(|allowed| allowed.pin()).collect();
        mobility.namespaces =
            self.only_namespace.iter().map(String::as_str).chain(namespace).map(Text::from).collect();
        mobility.excluded_namespaces =
            self.exclude_namespace.iter().map(|name| Text::from(&**name)).collect();
        mobility.selector = self.selector.clone().unwrap_or_default();
        mobility.excluded_selector = self.exclude_selector.clone();
        mobility.min_age = self.min_age.unwrap_or_default();
        mobility.now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs().try_into().unwrap_or(u32::MAX);
        Ok(wanted)
    }

    /// Treats the own pod as one that comes with its node, and warns of namespaces that match nothing.
    pub(crate) fn prepare(&self, cluster: &mut Cluster) {
        for name in self.only_namespace.iter().chain(&self.exclude_namespace) {
            if !cluster.namespaces.contains_key(&**name) {
                let hint = suggestion(name, cluster.namespaces.keys().map(|known| &**known));
                console::warning(&format!("the cluster has no namespace {name}{hint}"));
            }
        }
        let Some((namespace, name)) = &self.own_pod else {
            return;
        };
        let is_own =
            |&pod: &PodId| *cluster[pod].name == **name && *cluster.template_of(pod).namespace == **namespace;
        let Some(pod) = (0..cluster.pods.len()).map(PodId::new).find(is_own) else {
            return console::warning(&format!("--own-pod: the cluster has no pod {namespace}/{name}"));
        };
        let (mut template, requests) =
            (cluster.template_of(pod).clone(), cluster.shape_of(pod).requests.clone());
        template.owner = Some(Owner::new(OwnerKind::Node, ""));
        let template = cluster.add_template(template);
        cluster.pods[pod.index()].shape = cluster.add_shape(template, requests);
    }

    pub(crate) fn own_pod(&self) -> Option<(Text, Text)> {
        self.own_pod.as_ref().map(|(namespace, name)| (Text::from(&**namespace), Text::from(&**name)))
    }

    pub(crate) fn allows_downtime(&self) -> bool {
        self.allow.iter().any(|allowed| matches!(allowed, Allowed::SingleReplicas))
    }

    pub(crate) fn drained(&self, cluster: &Cluster) -> Result<Vec<NodeId>> {
        let find = |name: &String| {
            let found = cluster.nodes.iter().position(|node| *node.name == *name.trim_start_matches("node/"));
            found.map(NodeId::new).with_context(|| format!("--drain: the cluster has no node {name}"))
        };
        let mut nodes = self.drain.iter().map(find).collect::<Result<Vec<_>>>()?;
        nodes.sort();
        nodes.dedup();
        Ok(nodes)
    }
}

impl Allowed {
    fn pin(self) -> Pin {
        match self {
            Self::Ownerless => Pin::Ownerless,
            Self::SystemCritical => Pin::SystemCritical,
            Self::Jobs => Pin::Job,
            Self::Gangs => Pin::GangMember,
            Self::LocalData => Pin::LocalData,
            Self::OptOuts => Pin::OptOut,
            Self::NodeOptOuts => Pin::NodeOptOut,
            Self::UnknownOwners => Pin::UnknownOwner,
            Self::SingleReplicas => Pin::SingleReplica,
        }
    }
}

fn full_name(text: &str) -> Result<(String, String), String> {
    let (namespace, name) =
        text.split_once('/').ok_or("expected a namespace and a name, such as ops/mine")?;
    Ok((namespace.into(), name.into()))
}

fn headroom(text: &str) -> Result<u8, String> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|&percent| percent < 100);
    percent.ok_or_else(|| "expected a whole percentage from 0 to 99".into())
}

fn threshold(text: &str) -> Result<(Text, u8), String> {
    let (name, percent) = values::pair(text, "memory=80%")?;
    let percent = percent.trim_end_matches('%').parse().ok().filter(|percent| (1..=100).contains(percent));
    Ok((values::resource(name)?, percent.ok_or("expected a whole percentage from 1 to 100")?))
}
