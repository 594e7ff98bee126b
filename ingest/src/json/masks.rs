//! Puts a [`Keep`] together while the program runs. Its parts last as long as the process.

use super::{Keep, is_match};

impl Keep {
    /// Keeps whatever any of them does.
    pub(crate) fn union(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().fold(Self::Presence, Self::with)
    }

    /// Keeps this of the value at the end of `path`.
    pub(crate) fn under(self, path: &[String]) -> Self {
        path.iter().rfold(self, |inner, key| Self::Fields(vec![(&*key.clone().leak(), inner)].leak()))
    }

    /// What it keeps of one field.
    pub(crate) fn of_field(self, key: &str) -> Option<Self> {
        match self {
            Self::All => Some(self),
            Self::Fields(fields) => fields.iter().find(|(name, _)| *name == key).map(|&(_, keep)| keep),
            Self::Keys(lists) => {
                lists.iter().copied().flatten().any(|pattern| is_match(pattern, key)).then_some(Self::All)
            }
            Self::Each(keep) => Some(*keep),
            Self::Beyond(_, keep) | Self::OfType(_, keep) => keep.of_field(key),
            Self::Presence => None,
        }
    }

    fn with(self, other: Self) -> Self {
        let lasting = |keep: Self| &*Box::leak(Box::new(keep));
        match (self, other) {
            (Self::Presence, keep) | (keep, Self::Presence) => keep,
            (Self::All, _) | (_, Self::All) => Self::All,
            (Self::Beyond(idle, one), Self::Beyond(_, other)) => {
                Self::Beyond(idle, lasting(one.with(*other)))
            }
            (Self::Beyond(_, one) | Self::OfType(_, one), other)
            | (other, Self::Beyond(_, one) | Self::OfType(_, one)) => one.with(other),
            (Self::Fields(own), Self::Fields(more)) => {
                let mut fields = own.to_vec();
                for &(key, keep) in more {
                    match fields.iter_mut().find(|(known, _)| *known == key) {
                        Some((_, known)) => *known = known.with(keep),
                        None => fields.push((key, keep)),
                    }
                }
                Self::Fields(fields.leak())
            }
            (Self::Keys(own), Self::Keys(more)) if own == more => self,
            (Self::Keys(own), Self::Keys(more)) => Self::Keys([own, more].concat().leak()),
            (Self::Keys(lists), Self::Fields(fields)) | (Self::Fields(fields), Self::Keys(lists)) => {
                let keys: &[&str] = fields.iter().map(|&(key, _)| key).collect::<Vec<_>>().leak();
                Self::Keys([lists, &[keys]].concat().leak())
            }
            (Self::Each(one), Self::Each(other)) => Self::Each(lasting(one.with(*other))),
            (Self::Each(one), Self::Fields(fields)) | (Self::Fields(fields), Self::Each(one)) => {
                Self::Each(lasting(fields.iter().fold(*one, |all, &(_, keep)| all.with(keep))))
            }
            (Self::Each(_), Self::Keys(_)) | (Self::Keys(_), Self::Each(_)) => Self::All,
        }
    }
}
