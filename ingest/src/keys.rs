//! Names in Kubernetes objects that reading a cluster and acting on it must agree on.

/// Pods with this scheduling gate are steered, and then left to their own scheduler.
pub const GATE: &str = "stowage/plan";
/// The pod annotation that names the node it was steered to.
pub const STEERED_TO: &str = "stowage/node";
/// The pod annotation that forbids moves: `true`, or a duration since the pod's start.
pub const DO_NOT_MOVE: &str = "stowage/do-not-move";
pub(crate) const HAMI_REGISTER: &str = "hami.io/node-nvidia-register";
pub(crate) const KAI_FRACTION: &str = "gpu-fraction";
pub(crate) const KAI_MEMORY: &str = "gpu-memory";
pub const OPENB_COUNT: &str = "alibabacloud.com/gpu-count";

/// The code of the warning that a manifest is understood only in part.
pub const CANNOT_TELL: &str = "cannot-tell";
pub const UNKNOWN_KIND: &str = "unknown-kind";
pub const MISSING_RUNTIME: &str = "missing-runtime";
