//! Rules, and the reasons why a running pod stays.

use stowage_solver::model::Amounts;
use stowage_solver::{Pin, Refusal, Rule, Shortfall};

use crate::text::{amount, count, number};

const MOST_SHORTFALLS: usize = 4;

/// A rule's name in machine-readable results, what it says when it refuses, and how to get past it.
fn words(rule: Rule) -> (&'static str, &'static str, &'static str) {
    match rule {
        Rule::SchedulingGate => ("scheduling-gate", "held by a scheduling gate", "with its gate lifted"),
        Rule::Blocked => ("blocked", "cannot be planned", "without that"),
        Rule::Nominated => {
            ("nominated", "waits for the pods that it preempted to leave its node", "once they have left")
        }
        Rule::Quota => ("quota", "over quota", "with more quota"),
        Rule::Cordon => ("cordon", "cordoned", "with the cordon lifted"),
        Rule::Taint => ("taint", "taint not tolerated", "with a toleration"),
        Rule::NodeAffinity => (
            "node-affinity",
            "node selector or node affinity does not match",
            "without its node selector and node affinity",
        ),
        Rule::HostPort => ("host-port", "host port in use", "with another host port"),
        Rule::Resources => ("resources", "not enough free", "with smaller requests"),
        Rule::Cards => ("gpu-cards", "no GPU card has room", "with a smaller share of a GPU"),
        Rule::VolumeClaim => ("volume-claim", "volume claim missing or not ready", "with its claims ready"),
        Rule::VolumeConflict => ("volume-conflict", "volume in use by another pod", "with its volume free"),
        Rule::AttachLimit => ("attach-limit", "volume attach limit reached", "with fewer volumes"),
        Rule::VolumeAffinity => ("volume-affinity", "volume out of reach", "with its volume within reach"),
        Rule::VolumeBinding => ("volume-binding", "no volume can be bound or made", "with a volume to bind"),
        Rule::Spread => ("topology-spread", "topology spread not kept", "without its topology spread"),
        Rule::PodAffinity => ("pod-affinity", "pod affinity not met", "without its pod affinity"),
        Rule::PodAntiAffinity => ("pod-anti-affinity", "pod anti-affinity", "without the anti-affinity"),
        Rule::NodeLimit => ("node-limit", "limit of such pods on one node reached", "without that limit"),
        Rule::Devices => ("devices", "no free device for its resource claim", "with a free device"),
        Rule::GangMinimum => ("gang-minimum", "gang below its minimum", "with a smaller gang"),
        Rule::GangTopology => ("gang-topology", "gang topology not kept", "without the gang's topology"),
        Rule::NodeHealth => {
            ("node-health", "node-health guard: not ready or under pressure", "with healthy nodes")
        }
        Rule::Rejected => (
            "kubelet-rejection",
            "its kubelet has just rejected this workload's pods",
            "once the kubelet takes such pods",
        ),
        Rule::MultiAttach => (
            "multi-attach",
            "its ReadWriteOnce volume is in use on another node",
            "with a volume of its own, or a ReadWriteMany one",
        ),
        Rule::RealUse => ("real-use", "real-use guard", "by requests alone (--guards none)"),
        Rule::MinFree => ("min-free", "min-free guard", "without --min-free"),
        Rule::Disk => ("disk", "disk guard", "with more free disk or the image cached"),
        Rule::MemoryLimit => {
            ("memory-limit", "memory-limit guard: limit too low to start", "without --strict")
        }
    }
}

pub(crate) fn rule_name(rule: Rule) -> &'static str {
    words(rule).0
}

pub(crate) fn objection(rule: Rule) -> &'static str {
    words(rule).1
}

pub(super) fn without(rule: Rule) -> &'static str {
    words(rule).2
}

/// Why some nodes refuse a pod: a line for the rule, then one for each further amount that they lack.
pub(crate) fn refusal(refusal: &Refusal) -> Vec<String> {
    let subject = refusal.subject.as_ref().map(|subject| format!(" ({subject})")).unwrap_or_default();
    let objection = format!("{}{subject}", objection(refusal.rule));
    let word = |short: &Shortfall| {
        let free = if refusal.rule == Rule::Quota { "left" } else { "most free" };
        let figures = figures(refusal.rule, &short.resource, short.asked, (free, short.most_free));
        format!("{} ({figures})", lack(refusal.rule, &short.resource))
    };
    let mut shortfalls: Vec<&Shortfall> = refusal.shortfalls.iter().collect();
    shortfalls.sort_by_key(|short| std::cmp::Reverse(short.nodes));
    let mut shortfalls = shortfalls.into_iter().take(MOST_SHORTFALLS).peekable();
    let common = match shortfalls.next_if(|short| short.nodes == refusal.nodes) {
        None => objection,
        Some(short) if refusal.rule == Rule::Resources => word(short),
        Some(short) => format!("{objection}: {}", word(short)),
    };
    let others = shortfalls.map(|short| format!("{} of them: {}", number(short.nodes), word(short)));
    [format!("{}: {common}", count(refusal.nodes, "node"))].into_iter().chain(others).collect()
}

pub(super) fn lack(rule: Rule, resource: &str) -> String {
    match (rule, resource) {
        (Rule::Resources, Amounts::PODS) => "too few pod slots".into(),
        (Rule::Disk, _) => "too little disk for images and ephemeral storage".into(),
        _ => format!("too little {resource}"),
    }
}

pub(super) fn figures(rule: Rule, resource: &str, asked: u64, (free_name, free): (&str, u64)) -> String {
    let show = |value: u64| amount(if rule == Rule::Disk { Amounts::STORAGE } else { resource }, value);
    let asks = match rule {
        Rule::MinFree => format!("needs {} with the reserve", show(asked)),
        Rule::Disk => format!("needs {}", show(asked)),
        _ => format!("asks {}", show(asked)),
    };
    format!("{asks}, {free_name} {}, short by {}", show(free), show(asked.saturating_sub(free)))
}

/// Why a running pod stays, and the flag that would let it move.
pub(crate) fn pin(pin: Pin) -> &'static str {
    match pin {
        Pin::BelongsToNode => "DaemonSet or mirror pod",
        Pin::Terminating => "terminating",
        Pin::DisruptionBudget => "its disruption budget allows no eviction",
        Pin::Unsupported => "a rule or device that cannot follow it",
        Pin::NotSelected => "outside the chosen namespaces or selector",
        Pin::TooYoung => "younger than --min-age",
        Pin::Ownerless => "no controller (--allow ownerless)",
        Pin::SystemCritical => "system-critical (--allow system-critical)",
        Pin::Job => "running Job pod (--allow jobs)",
        Pin::GangMember => "gang member (--allow gangs)",
        Pin::LocalData => "node-local data (--allow local-data)",
        Pin::OptOut => "opted out by annotation (--allow opt-outs)",
        Pin::NodeOptOut => "its node opted out (--allow node-opt-outs)",
        Pin::NoTarget => "no other node has room",
        Pin::UnknownOwner => "unknown controller (--allow unknown-owners)",
        Pin::Unsettled => "its service is rolling out or short of replicas",
        Pin::SingleReplica => "only replica, which must stop first (--allow single-replicas)",
        Pin::Affinity => "its spread, affinity or anti-affinity",
        Pin::Availability => "replicas kept apart, a preference, or another pod's affinity",
        Pin::Pending => "room kept for a pending pod",
    }
}
