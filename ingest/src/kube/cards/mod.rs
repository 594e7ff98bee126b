//! Shared GPUs as HAMi, Volcano, KAI and the openb simulator write them.

mod requests;

use stowage_solver::model::{Card, CardRequest, CardShare, Node, Text};

use self::requests::{HAMI, Scheme, VOLCANO};
pub(crate) use self::requests::{Shares, is_setting};
use super::Context;
use crate::json::Value;
use crate::keys::{HAMI_REGISTER, KAI_FRACTION, KAI_MEMORY, OPENB_COUNT};
use crate::{ErrorKind, limits};

pub(crate) const OPENB_MILLI: &str = "alibabacloud.com/gpu-milli";
pub(crate) const OPENB_MODEL: &str = "alibabacloud.com/gpu-card-model";
const OPENB_INDEX: &str = "alibabacloud.com/gpu-index";

const HAMI_CORDON: &str = "hami.io/device-cordon";
const VOLCANO_REGISTER: &str = "volcano.sh/node-vgpu-register";
pub(super) const NODE_ANNOTATIONS: &[&str] = &[HAMI_REGISTER, HAMI_CORDON, VOLCANO_REGISTER];

const ALLOCATED: [&str; 2] = ["hami.io/vgpu-devices-allocated", "volcano.sh/vgpu-ids-new"];
/// HAMi's and Volcano's spelling of the models to use, those to avoid, and likewise of uuids.
const FILTERS: [&[&str]; 4] = [
    &["nvidia.com/use-gputype"],
    &["nvidia.com/nouse-gputype"],
    &["nvidia.com/use-gpuuuid", "volcano.sh/vgpu-use-gpuuuid"],
    &["nvidia.com/nouse-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid"],
];
const HAMI_POLICY: &str = "hami.io/gpu-scheduler-policy";
const HAMI_NUMA: &str = "nvidia.com/numa-bind";
const VOLCANO_GROUP_POLICY: &str = "volcano.sh/vgpu-podgroup-policy";
const HAMI_SHARERS: u32 = 10;
const KAI_KEYS: [&str; 3] = [KAI_FRACTION, KAI_MEMORY, "gpu-fraction-num-devices"];

pub(super) const ANNOTATIONS: &[&str] = &[
    OPENB_COUNT,
    OPENB_MILLI,
    OPENB_MODEL,
    OPENB_INDEX,
    ALLOCATED[0],
    ALLOCATED[1],
    FILTERS[0][0],
    FILTERS[1][0],
    FILTERS[2][0],
    FILTERS[2][1],
    FILTERS[3][0],
    FILTERS[3][1],
    HAMI_POLICY,
    HAMI_NUMA,
    VOLCANO_GROUP_POLICY,
    KAI_KEYS[0],
    KAI_KEYS[1],
    KAI_KEYS[2],
];

/// What a pod's annotations say about cards.
#[derive(Default)]
pub(crate) struct CardHints {
    /// The request, if the annotations make one; else only its restrictions on the sort of card.
    pub(crate) request: CardRequest,
    pub(crate) dialect: Option<CardDialect>,
    /// Positions of the cards that it holds.
    pub(crate) held_positions: Vec<u32>,
    /// For each container, the uuid, MiB and cores of each card that it holds.
    pub(crate) held: Vec<Vec<(Text, u32, u32)>>,
    /// It takes only cards that nobody uses.
    exclusive: bool,
    on_one_numa_node: bool,
    apart_from_its_group: bool,
}

impl CardHints {
    /// What a container's request becomes under the annotations.
    pub(crate) fn restrict(&self, asked: &CardRequest) -> CardRequest {
        let mut request = self.request.clone();
        (request.count, request.share) = (asked.count, asked.share);
        request.cores = if self.exclusive { 100 } else { asked.cores };
        request
    }

    /// An annotation that restricts these requests and is not modelled.
    pub(crate) fn unmodelled(&self, requests: &[CardRequest]) -> Option<&'static str> {
        let any = |test: fn(&CardRequest) -> bool| requests.iter().any(test);
        let numa = (self.on_one_numa_node && any(|request| request.count > 1)).then_some(HAMI_NUMA);
        let shares = |request: &CardRequest| request.share != CardShare::WHOLE && request.cores < 100;
        numa.or((self.apart_from_its_group && any(shares)).then_some(VOLCANO_GROUP_POLICY))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CardDialect {
    Openb,
    Kai,
}

pub(super) fn hints(annotations: Value, context: &mut Context) -> CardHints {
    let [models, excluded_models, uuids, excluded_uuids] =
        FILTERS.map(|keys| keys.iter().flat_map(|key| context.split(annotations.label(key), ',')).collect());
    let mut request =
        CardRequest { models, excluded_models, uuids, excluded_uuids, ..CardRequest::default() };
    let [fraction, memory, devices] = KAI_KEYS.map(|key| annotations.label(key));
    let in_range = |text: &str| text.parse::<f64>().ok().filter(|share| *share > 0.0 && *share <= 1.0);
    let fraction = fraction.parsed("a fraction above 0 and up to 1", in_range);
    // Rounding a third up would leave no room for the third such pod.
    let fraction = fraction.map(|share| CardShare::Millionths(((share * 1e6 + 1e-6) as u32).max(1)));
    let mut dialect = None;
    if let Some(share) = fraction.or_else(|| memory.count().map(CardShare::Mib)) {
        (dialect, request.count, request.share) =
            (Some(CardDialect::Kai), card_count(devices).unwrap_or(1), share);
    } else if let Some(count @ 1..) = card_count(annotations.label(OPENB_COUNT)) {
        let milli = annotations.label(OPENB_MILLI);
        let thousandths = milli.count().unwrap_or(1000);
        if thousandths > 1000 {
            milli.fail("a share of one card is at most 1000");
        }
        (dialect, request.count) = (Some(CardDialect::Openb), count);
        request.share = CardShare::Millionths(thousandths.min(1000) * 1000);
        request.models = context.split(annotations.label(OPENB_MODEL), '|');
        request.models.sort();
        request.models.dedup();
    }
    let allocated = annotations.label(ALLOCATED[0]).or(annotations.label(ALLOCATED[1])).str();
    let mut card = |card: &str| match card.split(',').collect::<Vec<_>>()[..] {
        // A MIG instance is written `uuid[template-position]`.
        [uuid, _, mib, cores, ..] if !uuid.is_empty() => {
            Some((context.intern(uuid.split('[').next()?), mib.parse().ok()?, cores.parse().ok()?))
        }
        _ => None,
    };
    let containers = allocated.split_terminator(';');
    let positions = annotations.label(OPENB_INDEX).str();
    CardHints {
        request,
        dialect,
        held: containers.map(|cards| cards.split(':').filter_map(&mut card).collect()).collect(),
        held_positions: positions.split('-').filter_map(|at| at.parse().ok()).collect(),
        exclusive: annotations.label(HAMI_POLICY).str().split(',').any(|policy| policy.trim() == "mutex"),
        on_one_numa_node: annotations.label(HAMI_NUMA).str().eq_ignore_ascii_case("true"),
        apart_from_its_group: annotations.label(VOLCANO_GROUP_POLICY).str() == "spread",
    }
}

fn card_count(value: Value) -> Option<u32> {
    value.count().map(|count| within_limit(count.into(), value))
}

fn within_limit(cards: u64, blame: Value) -> u32 {
    if cards > limits::CARDS_PER_NODE.into() {
        blame.fail_as(
            ErrorKind::Limit,
            &format!("a node is limited to {} shared cards", limits::CARDS_PER_NODE),
        );
    }
    cards.min(limits::CARDS_PER_NODE.into()) as u32
}

/// A card that any number of pods may share.
pub(crate) fn plain_card(model: Text, memory_mib: u32) -> Card {
    Card { model, memory_mib, cores: 100, max_sharers: u32::MAX, ..Card::default() }
}

pub(super) fn add_to_node(node: &mut Node, object: Value, context: &mut Context) {
    let annotations = object.path("metadata.annotations");
    let registers = [(HAMI_REGISTER, &HAMI), (VOLCANO_REGISTER, &VOLCANO)];
    let mut registers = registers.into_iter().map(|(key, scheme)| (annotations.label(key), scheme));
    if let cards @ 1.. = node.allocatable.get(OPENB_COUNT) {
        let cards = within_limit(cards, object.path("status.allocatable"));
        let card = plain_card(node.labels.get(OPENB_MODEL).cloned().unwrap_or_default(), 0);
        node.cards = vec![card; cards as usize];
        // The cards stand for the count, which no pod requests as a resource.
        node.allocatable.set(OPENB_COUNT, 0);
        node.allocatable.set(OPENB_MILLI, u64::from(cards) * 1000);
    } else if let Some((register, scheme)) = registers.find(|it| !it.0.str().trim().is_empty()) {
        node.cards = registered_cards(register, scheme, context);
        node.cards.truncate(within_limit(node.cards.len() as u64, register) as usize);
        node.allocatable.set(scheme.count, node.cards.iter().map(|card| u64::from(card.max_sharers)).sum());
        let cordoned = context.split(annotations.label(HAMI_CORDON), ',');
        for card in node.cards.iter_mut().filter(|card| cordoned.contains(&card.uuid)) {
            card.max_sharers = 0;
        }
    }
}

fn registered_cards(register: Value, scheme: &Scheme, context: &mut Context) -> Vec<Card> {
    let text = register.str();
    let card = |uuid, model, [sharers, memory_mib, cores]: [u32; 3], healthy: bool| Card {
        uuid,
        model,
        memory_mib,
        cores,
        max_sharers: if healthy { sharers } else { 0 },
    };
    if text.trim_start().starts_with('[') {
        let read = |list: Value| {
            let mut devices: Vec<_> = list.items().collect();
            devices.sort_by_key(|device| device.get("index").count().unwrap_or(0));
            let read = |device: Value| {
                let number = |key, default| device.get(key).count().unwrap_or(default);
                let sizes = [number("count", HAMI_SHARERS), number("devmem", 0), number("devcore", 100)];
                card(
                    context.text(device.get("id")),
                    context.text(device.get("type")),
                    sizes,
                    device.get("health").is_true(),
                )
            };
            devices.into_iter().map(read).collect()
        };
        return register.with_json(text.as_bytes(), read).unwrap_or_default();
    }
    let is_volcano = scheme.count == VOLCANO.count;
    let read = |entry: &str| {
        let (uuid, sizes, model, healthy) = match entry.trim().split(',').collect::<Vec<_>>()[..] {
            [uuid, sharers, mib, model, healthy, ..] if is_volcano => {
                (uuid, [sharers, mib, "100"], model, healthy)
            }
            [uuid, sharers, mib, cores, model, _, healthy, ..] => {
                (uuid, [sharers, mib, cores], model, healthy)
            }
            _ => return None,
        };
        let [sharers, mib, cores] = sizes.map(|size| size.parse().ok());
        Some(card(uuid.into(), context.intern(model), [sharers?, mib?, cores?], healthy == "true"))
    };
    let cards: Option<_> = text.split(':').filter(|entry| !entry.trim().is_empty()).map(read).collect();
    cards.unwrap_or_else(|| {
        let fields = if is_volcano { "type" } else { "cores,type,numa" };
        register.fail(format!("expected `id,count,MiB,{fields},healthy:` for each card"));
        Vec::new()
    })
}
