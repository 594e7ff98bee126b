//! What containers ask of HAMi and Volcano, which write shares like resources.

use stowage_solver::model::{Amounts, CardRequest, CardShare};

use crate::kube::pod::Quantities;

/// The resources by which a scheduler is asked for cards.
pub(super) struct Scheme {
    pub(super) count: &'static str,
    memory: &'static str,
    percent: &'static str,
    cores: &'static str,
}

pub(super) const HAMI: Scheme = Scheme {
    count: Amounts::GPU,
    memory: "nvidia.com/gpumem",
    percent: "nvidia.com/gpumem-percentage",
    cores: "nvidia.com/gpucores",
};
pub(super) const VOLCANO: Scheme = Scheme {
    count: "volcano.sh/vgpu-number",
    memory: "volcano.sh/vgpu-memory",
    percent: "volcano.sh/vgpu-memory-percentage",
    cores: "volcano.sh/vgpu-cores",
};

/// Whether a resource describes a share, and is no amount to take from the node as a whole.
pub(crate) fn is_setting(resource: &str) -> bool {
    resource == "nvidia.com/priority"
        || [HAMI, VOLCANO].iter().any(|it| [it.memory, it.percent, it.cores].contains(&resource))
}

impl Scheme {
    /// Whole cards, if the container sets no share.
    fn request(&self, requests: &Quantities) -> Option<CardRequest> {
        let small = |name| requests.amount(name).map(|amount| u32::try_from(amount).unwrap_or(u32::MAX));
        let (memory, percent, cores) = (small(self.memory), small(self.percent), small(self.cores));
        let count =
            small(self.count).or(memory.or(percent).or(cores).map(|_| 1)).filter(|&count| count > 0)?;
        let by_memory = memory.filter(|&mib| mib > 0).map(CardShare::Mib);
        let by_percent = percent.filter(|&it| it > 0).map(|it| CardShare::Millionths(it.min(100) * 10_000));
        let share =
            if self.count == HAMI.count { by_memory.or(by_percent) } else { by_percent.or(by_memory) };
        Some(CardRequest {
            count,
            share: share.unwrap_or_default(),
            cores: cores.unwrap_or(0).min(100),
            ..CardRequest::default()
        })
    }
}

/// The cards that a pod's containers ask for.
pub(crate) struct Shares {
    /// All that is held at once.
    pub(crate) requests: Vec<CardRequest>,
    pub(crate) passing: Vec<bool>,
    /// The resource that counts its uses of cards on a node.
    pub(crate) counter: &'static str,
}

impl Shares {
    /// Takes each container's requests, with whether it is passing.
    pub(crate) fn of<'a>(containers: impl Iterator<Item = (&'a Quantities, bool)> + Clone) -> Self {
        let asked = |scheme: &'static Scheme, passing| {
            containers.clone().filter(move |it| it.1 == passing).filter_map(|it| scheme.request(it.0))
        };
        let mut requests: Vec<_> = asked(&VOLCANO, false).collect();
        // That tells them from whole cards that any device plugin's count would serve.
        requests.iter_mut().filter(|it| it.share == CardShare::WHOLE).for_each(|it| it.cores = 100);
        let counter = if requests.is_empty() { HAMI.count } else { VOLCANO.count };
        if requests.is_empty() {
            requests.extend(asked(&HAMI, false));
            asked(&HAMI, true).for_each(|init| make_room(&mut requests, init));
        }
        let has_passing = !requests.is_empty() && containers.clone().any(|it| it.1);
        Self { requests, passing: containers.filter(|_| has_passing).map(|it| it.1).collect(), counter }
    }
}

/// Init containers run in turn, so on each card HAMi counts the larger of theirs and what lasts.
fn make_room(requests: &mut Vec<CardRequest>, init: CardRequest) {
    let covering = |request: &CardRequest| {
        let share = match (request.share, init.share) {
            (CardShare::WHOLE, _) | (_, CardShare::WHOLE) => CardShare::WHOLE,
            (CardShare::Mib(a), CardShare::Mib(b)) => CardShare::Mib(a.max(b)),
            (CardShare::Millionths(a), CardShare::Millionths(b)) => CardShare::Millionths(a.max(b)),
            _ => return None,
        };
        let (count, cores) = (request.count.max(init.count), request.cores.max(init.cores));
        Some(CardRequest { count, share, cores, ..CardRequest::default() })
    };
    let whole =
        |request: &CardRequest| if request.share == CardShare::WHOLE { request.count.into() } else { 0 };
    if requests.iter().map(whole).sum::<u64>() >= init.count.into() {
        return;
    }
    let covers = requests.iter().enumerate().filter_map(|(at, request)| Some((at, covering(request)?)));
    // The request that has to grow least.
    match covers.max_by_key(|(at, cover)| (requests[*at] == *cover, requests[*at].share.of(1))) {
        Some((at, cover)) => requests[at] = cover,
        None => requests.push(init),
    }
}
