//! The Pod Security Standards, which a namespace may enforce by label.

use crate::json::{Keep, Value, keep};

pub(super) const SECURITY: Keep = keep! {
    privileged, allowPrivilegeEscalation, capabilities, procMount, runAsNonRoot, runAsUser, sysctls { name },
    seccompProfile { type }, appArmorProfile { type }, seLinuxOptions { type, user, role }, windowsOptions { hostProcess },
};

const CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];
const SELINUX_TYPES: [&str; 5] =
    ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];
/// Of the volumes that are kept at all.
const VOLUMES: [&str; 5] = ["csi", "emptyDir", "ephemeral", "image", "persistentVolumeClaim"];

/// The first thing in a pod's spec that a level forbids. With `is_whole` false, settings may be missing from the
/// spec, so only what it does say counts.
pub(crate) fn breach(spec: Value, level: &str, is_whole: bool) -> Option<&'static str> {
    match level {
        "baseline" => baseline(spec),
        "restricted" => baseline(spec).or_else(|| restricted(spec, is_whole)),
        _ => None,
    }
}

fn containers(spec: Value<'_>) -> impl Iterator<Item = Value<'_>> + Clone {
    spec.get("initContainers").items().chain(spec.get("containers").items())
}

fn any_context(spec: Value, test: impl Fn(Value) -> bool) -> bool {
    containers(spec).chain([spec]).any(|holder| test(holder.get("securityContext")))
}

fn adds_beyond(spec: Value, allowed: &[&str]) -> bool {
    any_context(spec, |context| {
        context.path("capabilities.add").items().any(|name| !allowed.contains(&&*name.str()))
    })
}

fn first<const N: usize>(tests: [(bool, &'static str); N]) -> Option<&'static str> {
    tests.into_iter().find(|&(fails, _)| fails).map(|(_, what)| what)
}

fn baseline(spec: Value) -> Option<&'static str> {
    let mut ports = containers(spec).flat_map(|container| container.get("ports").items());
    let is_unconfined = |path| any_context(spec, |context| context.path(path).str() == "Unconfined");
    let relabels = |context: Value| {
        let options = context.get("seLinuxOptions");
        !SELINUX_TYPES.contains(&&*options.get("type").str())
            || ["user", "role"].iter().any(|key| !options.get(key).str().is_empty())
    };
    let has_own_users = spec.get("hostUsers").boolean() == Some(false);
    first([
        (["hostNetwork", "hostPID", "hostIPC"].iter().any(|key| spec.get(key).is_true()), "host namespaces"),
        (
            any_context(spec, |context| {
                context.get("privileged").or(context.path("windowsOptions.hostProcess")).is_true()
            }),
            "privileged containers",
        ),
        (adds_beyond(spec, &CAPABILITIES), "the capabilities that it adds"),
        (spec.get("volumes").items().any(|volume| volume.get("hostPath").is_set()), "hostPath volumes"),
        (ports.any(|port| port.get("hostPort").count() > Some(0)), "host ports"),
        (
            is_unconfined("seccompProfile.type") || is_unconfined("appArmorProfile.type"),
            "unconfined profiles",
        ),
        (any_context(spec, relabels), "its SELinux options"),
        (
            !has_own_users && any_context(spec, |context| context.get("procMount").str() == "Unmasked"),
            "an unmasked /proc",
        ),
        (
            spec.path("securityContext.sysctls")
                .items()
                .any(|entry| !SYSCTLS.contains(&&*entry.get("name").str())),
            "its sysctls",
        ),
    ])
}

fn restricted(spec: Value, is_whole: bool) -> Option<&'static str> {
    let is_linux = spec.path("os.name").str() != "windows";
    let is_host_user = spec.get("hostUsers").boolean() != Some(false);
    let lacks = |path: &str, test: fn(Value) -> bool| {
        let setting = |holder| Value::get(holder, "securityContext").path(path);
        is_whole && containers(spec).any(|container| !test(setting(container).or(setting(spec))))
    };
    let is_forbidden = |volume: Value| VOLUMES.iter().all(|key| !volume.get(key).is_set());
    first([
        (spec.get("volumes").items().any(is_forbidden), "the type of one of its volumes"),
        (
            is_host_user && any_context(spec, |context| context.get("runAsUser").count() == Some(0)),
            "running as root",
        ),
        (is_linux && adds_beyond(spec, &["NET_BIND_SERVICE"]), "the capabilities that it adds"),
        (
            is_host_user && lacks("runAsNonRoot", |set| set.is_true()),
            "containers without `runAsNonRoot: true`",
        ),
        (
            is_linux && lacks("allowPrivilegeEscalation", |set| set.boolean() == Some(false)),
            "containers without `allowPrivilegeEscalation: false`",
        ),
        (
            is_linux && lacks("capabilities.drop", |list| list.items().any(|name| name.str() == "ALL")),
            "containers that do not drop ALL capabilities",
        ),
        (
            is_linux && lacks("seccompProfile.type", |set| set.is_set()),
            "containers without a `seccompProfile`",
        ),
    ])
}
