//! What a pod takes, counted as the kubelet does.

use smallvec::SmallVec;
use stowage_solver::model::{Amounts, CardRequest, Text};

use crate::json::{Keep, Value, keep};
use crate::kube::Context;
use crate::kube::cards::{self, Shares};
use crate::kube::context::{Cache, PodPart, quantities};
use crate::quantity::{self, Millis};

const RESIZE_PENDING: &str = "PodResizePending";
const STATUS: Keep = keep! { name, allocatedResources, resources { requests } };

pub(crate) struct Size {
    pub(crate) requests: Amounts,
    pub(crate) lowest_memory_limit: Option<u64>,
    /// All that its containers hold of cards at once.
    pub(crate) cards: Vec<CardRequest>,
    /// For each container, whether it ends before the next starts. Empty if none does, or no card is asked for.
    pub(crate) passing: Vec<bool>,
    /// A number of bytes is written with `m`, which makes it thousandths.
    pub(crate) has_millibytes: bool,
}

impl PodPart for Size {
    const KEEP: Keep = keep! {
        spec { containers { name, resources }, initContainers { name, resources, restartPolicy }, overhead, resources },
        status {
            containerStatuses: STATUS, initContainerStatuses: STATUS, resize,
            allocatedResources, resources { requests },
            conditions: Keep::OfType(RESIZE_PENDING, &keep! { type, reason }),
        },
    };

    fn parse(pod: Value, context: &mut Context) -> Self {
        Resources::parse(pod, context).size()
    }

    fn cache(context: &mut Context) -> &mut Cache<Self> {
        &mut context.sizes
    }
}

/// Exact quantities, which are rounded only once they have been summed. Zero differs from absent.
#[derive(Clone, Default)]
pub(crate) struct Quantities(SmallVec<[(Text, Millis); 3]>);

impl Quantities {
    pub(in crate::kube) fn parse(list: Value, context: &mut Context) -> Self {
        let mut parsed = Self::default();
        quantities(list)
            .for_each(|(name, millis)| parsed.merge_one(&context.intern(&name), millis, |_, new| new));
        parsed
    }

    pub(crate) fn get(&self, resource: &str) -> Option<Millis> {
        self.0.iter().find(|(name, _)| **name == *resource).map(|&(_, millis)| millis)
    }

    pub(crate) fn amount(&self, resource: &str) -> Option<u64> {
        self.get(resource).map(|millis| quantity::amount(resource, millis))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Text, Millis)> {
        self.0.iter().map(|(name, millis)| (name, *millis))
    }

    /// Takes from `other` what is absent here.
    pub(crate) fn fill(&mut self, other: &Self) {
        self.merge(other, |mine, _| mine);
    }

    fn merge(&mut self, other: &Self, combine: fn(Millis, Millis) -> Millis) {
        other.iter().for_each(|(name, millis)| self.merge_one(name, millis, combine));
    }

    fn merge_one(&mut self, resource: &Text, millis: Millis, combine: fn(Millis, Millis) -> Millis) {
        match self.0.iter().position(|(name, _)| name == resource) {
            Some(at) => self.0[at].1 = combine(self.0[at].1, millis),
            // Past the limit, the pod already names more resources than any node has.
            None if self.0.len() > 2 * crate::limits::RESOURCES => {}
            None => self.0.push((resource.clone(), millis)),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Init,
    Sidecar,
    Main,
}

pub(crate) struct Container {
    pub(crate) requests: Quantities,
    pub(crate) limits: Quantities,
    phase: Phase,
}

/// A pod's requests and limits, container by container.
pub(crate) struct Resources {
    /// Init containers first.
    pub(crate) containers: Vec<Container>,
    pub(crate) overhead: Quantities,
    pod_requests: Quantities,
    pod_limits: Quantities,
    /// What the kubelet has given the pod as a whole, if it says.
    held: Quantities,
    /// A resize is refused for good, so only what is held counts.
    infeasible: bool,
    has_millibytes: bool,
}

impl Resources {
    pub(crate) fn parse(pod: Value, context: &mut Context) -> Self {
        let (spec, status) = (pod.get("spec"), pod.get("status"));
        let refused = |condition: Value| {
            condition.get("type").str() == RESIZE_PENDING && condition.get("reason").str() == "Infeasible"
        };
        let infeasible =
            status.get("resize").str() == "Infeasible" || status.get("conditions").items().any(refused);
        let statuses =
            status.get("containerStatuses").items().chain(status.get("initContainerStatuses").items());
        let whole = spec.get("resources");
        let sums = [status.path("resources.requests"), status.get("allocatedResources")];
        let has_sums = sums[0].is_set() && (sums[1].is_set() || whole.get("requests").is_set());
        let mut held = Quantities::default();
        for sum in sums.into_iter().filter(|_| has_sums) {
            held.merge(&Quantities::parse(sum, context), Millis::max);
        }
        let statuses = statuses.filter(|status| !has_sums && status.get("resources").is_set());
        let inits = spec.get("initContainers").items().map(|init| {
            (init, if init.get("restartPolicy").str() == "Always" { Phase::Sidecar } else { Phase::Init })
        });
        let mut has_millibytes = false;
        let read = |(container, phase): (Value, Phase)| {
            let resources = container.get("resources");
            let (requests, limits) = (resources.get("requests"), resources.get("limits"));
            has_millibytes |= is_in_millibytes(requests) || is_in_millibytes(limits);
            let (mut requests, limits) =
                (Quantities::parse(requests, context), Quantities::parse(limits, context));
            requests.fill(&limits);
            let actual =
                statuses.clone().find(|status| status.get("name").raw() == container.get("name").raw());
            if let Some(actual) = actual.filter(|_| phase != Phase::Init) {
                if infeasible {
                    requests = Quantities::default();
                }
                for held in [actual.path("resources.requests"), actual.get("allocatedResources")] {
                    requests.merge(&Quantities::parse(held, context), Millis::max);
                }
            }
            Container { requests, limits, phase }
        };
        let containers =
            inits.chain(spec.get("containers").items().map(|main| (main, Phase::Main))).map(read).collect();
        Self {
            containers,
            held,
            infeasible,
            overhead: Quantities::parse(spec.get("overhead"), context),
            pod_requests: Quantities::parse(whole.get("requests"), context),
            pod_limits: Quantities::parse(whole.get("limits"), context),
            has_millibytes,
        }
    }

    pub(crate) fn has_pod_level(&self) -> bool {
        !self.pod_requests.0.is_empty() || !self.pod_limits.0.is_empty()
    }

    /// Without overhead.
    pub(crate) fn requests(&self) -> Quantities {
        let mut total = self.peak(|container| &container.requests);
        Self::apply_pod_level(&mut total, &self.pod_requests, |_, pod| pod);
        // A pod-level limit stands in only where nothing is requested.
        Self::apply_pod_level(&mut total, &self.pod_limits, |requested, _| requested);
        total.merge(&self.held, if self.infeasible { |_, held| held } else { Millis::max });
        total
    }

    /// Without overhead.
    pub(crate) fn limits(&self) -> Quantities {
        let mut total = self.peak(|container| &container.limits);
        Self::apply_pod_level(&mut total, &self.pod_limits, |_, pod| pod);
        total
    }

    fn apply_pod_level(total: &mut Quantities, pod: &Quantities, combine: fn(Millis, Millis) -> Millis) {
        let allowed =
            |name: &str| name == Amounts::CPU || name == Amounts::MEMORY || name.starts_with("hugepages-");
        pod.iter()
            .filter(|(name, _)| allowed(name))
            .for_each(|(name, millis)| total.merge_one(name, millis, combine));
    }

    /// The most that the containers take at any moment.
    fn peak(&self, of: fn(&Container) -> &Quantities) -> Quantities {
        let (mut running, mut during_init) = (Quantities::default(), Quantities::default());
        for container in &self.containers {
            if container.phase == Phase::Init {
                let mut with_sidecars = running.clone();
                with_sidecars.merge(of(container), Millis::saturating_add);
                during_init.merge(&with_sidecars, Millis::max);
            } else {
                running.merge(of(container), Millis::saturating_add);
            }
        }
        running.merge(&during_init, Millis::max);
        running
    }

    pub(crate) fn size(&self) -> Size {
        let mut total = self.requests();
        total.merge(&self.overhead, Millis::saturating_add);
        let counted = total.iter().filter(|(name, _)| !cards::is_setting(name));
        let mut requests: Amounts =
            counted.map(|(name, millis)| (name, quantity::amount(name, millis))).collect();
        let Shares { requests: cards, passing, counter } =
            Shares::of(self.containers.iter().map(|it| (&it.requests, it.phase == Phase::Init)));
        let uses = cards.iter().map(|request| u64::from(request.count)).sum();
        requests.set(counter, requests.get(counter).max(uses));
        let limits = self.containers.iter().map(|container| &container.limits).chain([&self.pod_limits]);
        let lowest_memory_limit =
            limits.filter_map(|limits| limits.amount(Amounts::MEMORY)).filter(|&bytes| bytes > 0).min();
        Size { requests, lowest_memory_limit, cards, passing, has_millibytes: self.has_millibytes }
    }
}

/// The API server itself writes 1.1Gi as `1181116006400m`, so only small amounts are suspect.
fn is_in_millibytes(list: Value) -> bool {
    [Amounts::MEMORY, Amounts::STORAGE].into_iter().map(|name| list.peek(name)).any(|written| {
        written.raw().ends_with(b"m\"")
            && written.quantity().is_some_and(|bytes| (1..1_000_000).contains(&bytes))
    })
}
