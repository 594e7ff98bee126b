//! The rules in a pod's spec, before its labels and admission are applied to them.

use stowage_solver::model::{AffinityTerm, HostPort, Image, PodSpec, PodVolume, Spread, Text};

use super::security::SECURITY;
use crate::error::quoted;
use crate::json::{Keep, Value, keep};
use crate::kube::Context;
use crate::kube::context::{Cache, PodPart};
use crate::kube::features::{self, MOUNTS, RESTART_RULES};
use crate::kube::groups::{self, GroupName};
use crate::kube::storage::{self, ClaimTemplate};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
pub(super) const PORTS: Keep = keep! { containerPort, hostPort, hostIP, protocol };

#[derive(Default)]
pub(crate) struct Rules {
    /// The rules that need nothing else.
    pub(crate) spec: PodSpec,
    pub(crate) priority: Option<i32>,
    pub(crate) priority_class: Option<Text>,
    pub(crate) runtime_class: Option<Text>,
    pub(crate) has_deadline: bool,
    pub(crate) on_host_network: bool,
    /// The node that a Pod manifest names. The reader adds it, since the pods of a node must not differ by it.
    pub(crate) node: Option<Text>,
    /// `None` for the default one.
    pub(crate) scheduler: Option<Text>,
    /// It names no other scheduler, and does not wait for stowage's plan.
    pub(crate) for_default_scheduler: bool,
    pub(crate) affinity: Vec<Affinity>,
    /// Each with whether it is required.
    pub(crate) spread: Vec<(Spread, LabelKeys, bool)>,
    /// By name.
    pub(crate) volumes: Vec<(Text, Volume)>,
    pub(crate) device_claims: Vec<ClaimSource>,
    pub(crate) group: Option<GroupName>,
}

pub(crate) struct Affinity {
    pub(crate) term: AffinityTerm,
    pub(crate) keys: LabelKeys,
    pub(crate) repels: bool,
    /// `None` if it is required.
    pub(crate) weight: Option<i32>,
}

/// Labels of the pod whose values narrow a selector.
pub(crate) struct LabelKeys {
    pub(crate) same: Vec<Text>,
    pub(crate) different: Vec<Text>,
}

pub(crate) enum Volume {
    Known(PodVolume),
    Ephemeral(ClaimTemplate),
    Local,
}

pub(crate) enum ClaimSource {
    Claim(Text),
    /// Made for the pod from a template.
    Own(Text),
    Template(Text),
}

impl PodPart for Rules {
    const KEEP: Keep = keep! {
        spec {
            containers { image, securityContext: SECURITY, ports: PORTS, restartPolicyRules: RESTART_RULES, volumeMounts: MOUNTS },
            initContainers { image, securityContext: SECURITY, ports: PORTS, restartPolicyRules: RESTART_RULES, volumeMounts: MOUNTS, restartPolicy },
            volumes: storage::POD_VOLUMES, tolerations { key, operator, value, effect },
            nodeSelector, affinity, topologySpreadConstraints, hostNetwork, hostUsers,
            priority, priorityClassName, preemptionPolicy, runtimeClassName, activeDeadlineSeconds,
            schedulerName, schedulingGates, resourceClaims, schedulingGroup, workloadRef, os, restartPolicy,
            hostPID, hostIPC, securityContext: SECURITY,
        },
        status { resourceClaimStatuses },
    };

    fn parse(pod: Value, context: &mut Context) -> Self {
        let spec = pod.get("spec");
        let scheduler =
            context.some_text(spec.get("schedulerName")).filter(|name| **name != *"default-scheduler");
        let gates = spec.get("schedulingGates").items().map(|gate| context.text(gate.get("name")));
        let mut rules = Self {
            spec: PodSpec {
                gates: gates.filter(|name| **name != *crate::keys::GATE).collect(),
                never_preempts: spec.get("preemptionPolicy").str() == "Never",
                os: context.some_text(spec.path("os.name")),
                runs_to_completion: matches!(&*spec.get("restartPolicy").str(), "Never" | "OnFailure"),
                node_selector: context.equalities(spec.get("nodeSelector")),
                tolerations: context.tolerations(spec.get("tolerations")),
                host_ports: host_ports(spec, context),
                images: images(spec, context),
                ..PodSpec::default()
            },
            priority: spec.get("priority").int(),
            priority_class: context.some_text(spec.get("priorityClassName")),
            runtime_class: context.some_text(spec.get("runtimeClassName")),
            has_deadline: spec.get("activeDeadlineSeconds").is_set(),
            for_default_scheduler: scheduler.is_none()
                && spec.get("schedulingGates").items().next().is_none(),
            scheduler,
            on_host_network: spec.get("hostNetwork").is_true(),
            node: context.some_text(spec.get("nodeName")),
            affinity: Vec::new(),
            spread: spec.get("topologySpreadConstraints").items().map(|item| spread(item, context)).collect(),
            volumes: storage::pod_volumes(spec.get("volumes"), context),
            device_claims: device_claims(pod, context),
            group: groups::named_in_spec(spec, context),
        };
        rules.spec.node_selector.requirements.extend(features::needed(spec));
        for (side, terms) in spec.get("affinity").entries() {
            for (strength, terms) in terms.entries() {
                rules.add_affinity(&side, &strength, terms, context);
            }
        }
        rules
    }

    fn cache(context: &mut Context) -> &mut Cache<Self> {
        &mut context.rules
    }
}

impl Rules {
    pub(crate) fn names_a_claim(&self) -> bool {
        self.volumes.iter().any(|(_, volume)| matches!(volume, Volume::Known(PodVolume::Claim(_))))
    }

    fn add_affinity(&mut self, side: &str, strength: &str, terms: Value, context: &mut Context) {
        let weight = |item: Value| item.get("weight").int::<i32>().unwrap_or(1).clamp(0, 100);
        match (side, strength) {
            ("nodeAffinity", REQUIRED) => self.spec.node_affinity = context.node_selector(terms),
            ("nodeAffinity", PREFERRED) => {
                let wishes =
                    terms.items().map(|item| (weight(item), context.node_term(item.get("preference"))));
                self.spec.preferences.nodes = wishes.collect();
            }
            ("podAffinity" | "podAntiAffinity", REQUIRED | PREFERRED) => {
                for item in terms.items() {
                    let weight = (strength == PREFERRED).then(|| weight(item));
                    let term = if weight.is_some() { item.get("podAffinityTerm") } else { item };
                    self.affinity.push(Affinity {
                        term: AffinityTerm {
                            selector: context.selector_or_nothing(term.get("labelSelector")),
                            namespaces: context.texts(term.get("namespaces")),
                            namespace_selector: context.selector(term.get("namespaceSelector")),
                            topology_key: context.text(term.get("topologyKey")),
                        },
                        keys: label_keys(term, context),
                        repels: side == "podAntiAffinity",
                        weight,
                    });
                }
            }
            _ if !terms.is_set() || strength.starts_with("preferred") => {}
            _ => {
                let rule = quoted(&format!("{side}.{strength}"));
                self.spec.blocked = Some(format!("its affinity rule {rule} is not modelled").into());
            }
        }
    }
}

fn label_keys(term: Value, context: &mut Context) -> LabelKeys {
    LabelKeys {
        same: context.texts(term.get("matchLabelKeys")),
        different: context.texts(term.get("mismatchLabelKeys")),
    }
}

fn spread(item: Value, context: &mut Context) -> (Spread, LabelKeys, bool) {
    let honours = |key| item.get(key).one_of(&[("Honor", true), ("Ignore", false)]);
    let spread = Spread {
        selector: context.selector_or_nothing(item.get("labelSelector")),
        topology_key: context.text(item.get("topologyKey")),
        max_skew: item.get("maxSkew").count().unwrap_or(1),
        min_domains: item.get("minDomains").count().unwrap_or(0),
        ignores_node_affinity: honours("nodeAffinityPolicy") == Some(false),
        honors_taints: honours("nodeTaintsPolicy") == Some(true),
    };
    let required =
        item.get("whenUnsatisfiable").one_of(&[("DoNotSchedule", true), ("ScheduleAnyway", false)]);
    (spread, label_keys(item, context), required.unwrap_or(true))
}

fn host_ports(spec: Value, context: &mut Context) -> Vec<HostPort> {
    let on_host = spec.get("hostNetwork").is_true();
    let sidecars =
        spec.get("initContainers").items().filter(|init| init.get("restartPolicy").str() == "Always");
    let ports =
        sidecars.chain(spec.get("containers").items()).flat_map(|container| container.get("ports").items());
    let read = |port: Value| {
        let number = |key| port.get(key).int::<u16>().filter(|&number| number > 0);
        Some(HostPort {
            port: number("hostPort").or_else(|| if on_host { number("containerPort") } else { None })?,
            protocol: context.some_text(port.get("protocol")).unwrap_or_else(|| context.intern("TCP")),
            address: context.some_text(port.get("hostIP")).filter(|address| **address != *"0.0.0.0"),
        })
    };
    ports.filter_map(read).collect()
}

fn images(spec: Value, context: &mut Context) -> Vec<Text> {
    let containers = spec.get("initContainers").items().chain(spec.get("containers").items());
    let of_volumes = spec.get("volumes").items().map(|volume| volume.path("image.reference"));
    let names = containers.map(|container| container.get("image")).chain(of_volumes).map(Value::str);
    let mut images: Vec<_> =
        names.filter(|name| !name.is_empty()).map(|name| context.intern(&Image::full_name(&name))).collect();
    images.sort();
    images.dedup();
    images
}

fn device_claims(pod: Value, context: &mut Context) -> Vec<ClaimSource> {
    let read = |entry: Value| {
        let source = entry.get("source").or(entry);
        let mut statuses = pod.path("status.resourceClaimStatuses").items();
        let made = statuses.find(|status| status.get("name").str() == entry.get("name").str());
        match (context.some_text(source.get("resourceClaimName")), made) {
            (Some(name), _) => Some(ClaimSource::Claim(name)),
            // A status without a name says that no claim is needed.
            (None, Some(made)) => context.some_text(made.get("resourceClaimName")).map(ClaimSource::Own),
            (None, None) => {
                Some(ClaimSource::Template(context.text(source.get("resourceClaimTemplateName"))))
            }
        }
    };
    pod.path("spec.resourceClaims").items().filter_map(read).collect()
}
