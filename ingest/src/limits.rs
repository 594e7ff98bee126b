//! Limits well above real use, which keep a wrong or hostile input from exhausting the machine.

const MIB: usize = 1 << 20;

/// Levels of lists and mappings inside one object.
pub(crate) const NESTING: usize = 200;
/// Compression and archives inside each other.
pub(crate) const WRAPPERS: usize = 4;
/// One JSON object that is not a list, which has to be held whole.
pub(crate) const OBJECT_BYTES: usize = 256 * MIB;
/// Keys and values in such an object.
pub(crate) const OBJECT_VALUES: usize = 20_000_000;
/// Keys and values in a plan, which has a step for each pod.
pub(crate) const PLAN_VALUES: usize = 25 * PODS;
/// A YAML file, a table or a snapshot, which are held whole.
pub(crate) const TEXT_BYTES: usize = 500 * MIB;
/// What any compressed input may expand to, before `EXPANSION_RATIO` applies.
pub(crate) const EXPANSION_FLOOR: usize = 256 * MIB;
pub(crate) const EXPANSION_RATIO: usize = 1000;
/// What the aliases of any YAML document may expand to, before `ALIAS_RATIO` applies.
pub(crate) const ALIAS_FLOOR: usize = 16 * MIB;
pub(crate) const ALIAS_RATIO: usize = 10;
/// Pods of one workload.
pub(crate) const REPLICAS: u64 = 1_000_000;
/// Jobs or groups of one role of a workload.
pub(crate) const GROUPS: u32 = 10_000;
/// Jobs or groups of all workloads that are each placed as a unit.
pub(crate) const ALL_GROUPS: u64 = 100_000;
/// The names of all pods that workloads make.
pub(crate) const NAME_BYTES: usize = 256 * MIB;
pub(crate) const PODS: usize = 3_000_000;
pub(crate) const NODES: usize = 200_000;
/// Objects other than pods.
pub(crate) const OBJECTS: usize = 1_000_000;
/// Resources in one list of requests, limits or allocatable amounts.
pub(crate) const RESOURCES: usize = 256;
pub(crate) const CARDS_PER_NODE: u32 = 256;
/// In one queue, and the combinations of them that are tried for a pod.
pub(crate) const FLAVORS: usize = 256;
