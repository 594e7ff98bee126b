//! GPUs that are shared, and so tracked card by card.
//!
//! On a node with cards, a pod that has no [`CardRequest`] takes one whole card for each
//! `nvidia.com/gpu` that it requests. A pod that has one needs a node with cards. Either way its
//! requests are checked against the node's allocatable as usual.

use super::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Card {
    pub uuid: Text,
    pub model: Text,
    /// Zero if unknown; the card then takes only fractions.
    pub memory_mib: u32,
    /// Compute to share out, in percent of one card.
    pub cores: u32,
    /// How many requests it serves at once. Zero for an unhealthy card.
    pub max_sharers: u32,
}

/// How much of a card's memory a request takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CardShare {
    Millionths(u32),
    Mib(u32),
}

impl CardShare {
    pub(crate) const MILLION: u32 = 1_000_000;
    pub const WHOLE: Self = Self::Millionths(Self::MILLION);

    /// The millionths of a card of this size. Of a card of unknown size, any number of MiB may be all.
    pub fn of(self, card_mib: u32) -> u64 {
        let all = u64::from(Self::MILLION);
        match self {
            Self::Millionths(share) => share.into(),
            Self::Mib(mib) => (u64::from(mib) * all).checked_div(card_mib.into()).unwrap_or(all),
        }
    }
}

impl Default for CardShare {
    fn default() -> Self {
        Self::WHOLE
    }
}

/// The same share of each of `count` different cards.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CardRequest {
    pub count: u32,
    pub share: CardShare,
    /// In percent. All of a card's 100 leave room for no other request, not even one for none.
    pub cores: u32,
    /// If any are listed, the card's model must contain one of them, in any case.
    pub models: Vec<Text>,
    pub excluded_models: Vec<Text>,
    /// If any are listed, the card must be one of them.
    pub uuids: Vec<Text>,
    pub excluded_uuids: Vec<Text>,
}

impl CardRequest {
    /// Whether the card is of the right sort, however full it is.
    pub fn accepts(&self, card: &Card) -> bool {
        let is_model = |part: &Text| card.model.to_uppercase().contains(&part.to_uppercase());
        (self.models.is_empty() || self.models.iter().any(is_model))
            && !self.excluded_models.iter().any(is_model)
            && (self.uuids.is_empty() || self.uuids.contains(&card.uuid))
            && !self.excluded_uuids.contains(&card.uuid)
            && (card.memory_mib > 0 || !matches!(self.share, CardShare::Mib(_)))
    }
}

/// What a running pod holds of one card.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CardUse {
    /// A position in the node's cards.
    pub card: u32,
    pub share: CardShare,
    pub cores: u32,
}
