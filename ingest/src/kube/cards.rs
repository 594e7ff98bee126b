//! Shared GPUs as HAMi, KAI and the openb simulator write them.

use stowage_solver::model::{Amounts, Card, CardRequest, CardShare, Node, Text};

use super::{Context, model};
use crate::json::Value;
use crate::keys::{HAMI_REGISTER, KAI_FRACTION, KAI_MEMORY, OPENB_COUNT};
use crate::{ErrorKind, limits};

pub(crate) const OPENB_MILLI: &str = "alibabacloud.com/gpu-milli";
pub(crate) const OPENB_MODEL: &str = "alibabacloud.com/gpu-card-model";
const OPENB_INDEX: &str = "alibabacloud.com/gpu-index";

const HAMI_ALLOCATED: &str = "hami.io/vgpu-devices-allocated";
const HAMI_MEMORY: &str = "nvidia.com/gpumem";
const HAMI_PERCENT: &str = "nvidia.com/gpumem-percentage";
const HAMI_CORES: &str = "nvidia.com/gpucores";
/// Written like resources, but no node offers them.
pub(super) const HAMI_SETTINGS: [&str; 4] = [HAMI_MEMORY, HAMI_PERCENT, HAMI_CORES, "nvidia.com/priority"];
const HAMI_FILTERS: [&str; 4] = [
    "nvidia.com/use-gputype",
    "nvidia.com/nouse-gputype",
    "nvidia.com/use-gpuuuid",
    "nvidia.com/nouse-gpuuuid",
];
const HAMI_SHARERS: u32 = 10;
const KAI_KEYS: [&str; 3] = [KAI_FRACTION, KAI_MEMORY, "gpu-fraction-num-devices"];

pub(super) const ANNOTATIONS: &[&str] = &[
    OPENB_COUNT,
    OPENB_MILLI,
    OPENB_MODEL,
    OPENB_INDEX,
    HAMI_ALLOCATED,
    HAMI_FILTERS[0],
    HAMI_FILTERS[1],
    HAMI_FILTERS[2],
    HAMI_FILTERS[3],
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
    /// The uuid, MiB and cores of each card that it holds.
    pub(crate) held: Vec<(Text, u32, u32)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CardDialect {
    Openb,
    Kai,
}

pub(super) fn hints(annotations: Value, context: &mut Context) -> CardHints {
    let [models, excluded_models, uuids, excluded_uuids] =
        HAMI_FILTERS.map(|key| context.split(annotations.label(key), ','));
    let mut request = model!(CardRequest { models, excluded_models, uuids, excluded_uuids });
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
    let allocated = annotations.label(HAMI_ALLOCATED).str();
    let held = allocated.split([':', ';']).filter_map(|card| match card.split(',').collect::<Vec<_>>()[..] {
        // A MIG instance is written `uuid[template-position]`.
        [uuid, _, mib, cores, ..] if !uuid.is_empty() => {
            Some((context.intern(uuid.split('[').next()?), mib.parse().ok()?, cores.parse().ok()?))
        }
        _ => None,
    });
    let held = held.collect();
    let held_positions =
        annotations.label(OPENB_INDEX).str().split('-').filter_map(|at| at.parse().ok()).collect();
    CardHints { request, dialect, held_positions, held }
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

/// What a container asks of HAMi, going by its requests. Whole cards, if it sets no share.
pub(super) fn container_request(requests: impl Fn(&str) -> Option<u64>) -> Option<CardRequest> {
    let small = |name| requests(name).map(|amount| u32::try_from(amount).unwrap_or(u32::MAX));
    let (memory, percent, cores) = (small(HAMI_MEMORY), small(HAMI_PERCENT), small(HAMI_CORES));
    let count = small(Amounts::GPU).or(memory.or(percent).or(cores).map(|_| 1)).filter(|&count| count > 0)?;
    let share = match (memory, percent) {
        (Some(mib @ 1..), _) => CardShare::Mib(mib),
        (_, Some(percent @ 1..100)) => CardShare::Millionths(percent * 10_000),
        _ => CardShare::WHOLE,
    };
    Some(model!(CardRequest { count, share, cores: cores.unwrap_or(0).min(100) }))
}

/// A card that any number of pods may share.
pub(crate) fn plain_card(model: Text, memory_mib: u32) -> Card {
    model!(Card { model, memory_mib, cores: 100, max_sharers: u32::MAX })
}

pub(super) fn add_to_node(node: &mut Node, object: Value, context: &mut Context) {
    let register = object.path("metadata.annotations").label(HAMI_REGISTER);
    if let cards @ 1.. = node.allocatable.get(OPENB_COUNT) {
        let cards = within_limit(cards, object.path("status.allocatable"));
        let card = plain_card(node.labels.get(OPENB_MODEL).cloned().unwrap_or_default(), 0);
        node.cards = vec![card; cards as usize];
        // The cards stand for the count, which no pod requests as a resource.
        node.allocatable.set(OPENB_COUNT, 0);
        node.allocatable.set(OPENB_MILLI, u64::from(cards) * 1000);
    } else if !register.str().trim().is_empty() {
        node.cards = hami_cards(register, context);
        node.cards.truncate(within_limit(node.cards.len() as u64, register) as usize);
        node.allocatable.set(Amounts::GPU, node.cards.iter().map(|card| u64::from(card.max_sharers)).sum());
    }
}

fn hami_cards(register: Value, context: &mut Context) -> Vec<Card> {
    let text = register.str();
    let card = |uuid, model, [sharers, memory_mib, cores]: [u32; 3], healthy: bool| {
        model!(Card { uuid, model, memory_mib, cores, max_sharers: if healthy { sharers } else { 0 } })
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
    let read = |entry: &str| match entry.trim().split(',').collect::<Vec<_>>()[..] {
        [uuid, sharers, mib, cores, model, _, healthy, ..] => {
            let sizes = [sharers.parse().ok()?, mib.parse().ok()?, cores.parse().ok()?];
            Some(card(uuid.into(), context.intern(model), sizes, healthy == "true"))
        }
        _ => None,
    };
    let cards: Option<_> = text.split(':').filter(|entry| !entry.trim().is_empty()).map(read).collect();
    cards.unwrap_or_else(|| {
        register.fail("expected `id,count,MiB,cores,type,numa,healthy:` for each card");
        Vec::new()
    })
}
