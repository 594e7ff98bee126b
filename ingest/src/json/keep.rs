//! Copies only the wanted fields of a value.
//!
//! The slim copy is what gets parsed, what equal pods are recognised by, and what a snapshot
//! stores. Environment values and secrets therefore reach none of them.

use super::Value;
use super::value::is_same;

/// What to keep of a value. Applied to a list, it applies to each element.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    All,
    Fields(&'static [(&'static str, Keep)]),
    /// The entries of a mapping whose key is in one of these lists, where a `*` at either end of a key
    /// stands for any text.
    Keys(&'static [&'static [&'static str]]),
    /// The same of every entry of a mapping.
    Each(&'static Keep),
    /// The elements of a list that have a key other than these.
    Beyond(&'static [&'static str], &'static Keep),
    /// The elements of a list whose `type` is this.
    OfType(&'static str, &'static Keep),
    /// Only whether it is set, and how many elements it has.
    Presence,
}

/// Lists fields to keep: `keep! { whole, partly { inner }, "odd-key", by_mask: MASK }`.
macro_rules! keep {
    (@key $name:ident) => { stringify!($name) };
    (@key $name:literal) => { $name };
    (@rule) => { $crate::json::Keep::All };
    (@rule { $($inner:tt)* }) => { $crate::json::keep! { $($inner)* } };
    (@rule : $mask:expr) => { $mask };
    ($($name:tt $({ $($inner:tt)* })? $(: $mask:expr)?),* $(,)?) => {
        $crate::json::Keep::Fields(&[$((
            $crate::json::keep!(@key $name),
            $crate::json::keep!(@rule $({ $($inner)* })? $(: $mask)?),
        )),*])
    };
}
pub(crate) use keep;

impl Keep {
    /// Appends the kept parts as JSON without white space.
    pub(crate) fn write(&self, value: Value, out: &mut Vec<u8>) {
        if value.is_list() {
            out.push(b'[');
            for element in value.elements() {
                if let Some(keep) = self.for_element(element) {
                    keep.write(element, out);
                    out.push(b',');
                }
            }
            close(b']', out);
        } else if value.is_mapping() {
            out.push(b'{');
            for (key, field) in value.pairs() {
                if let Some(keep) = self.for_field(key) {
                    out.extend_from_slice(key.raw());
                    out.push(b':');
                    keep.write(field, out);
                    out.push(b',');
                }
            }
            close(b'}', out);
        } else if matches!(self, Self::Presence) && value.is_set() {
            let is_off = matches!(value.raw(), b"false" | b"\"false\"" | b"\"\"");
            out.extend_from_slice(if is_off { b"false" } else { b"true" });
        } else {
            out.extend_from_slice(value.raw());
        }
    }

    /// Sets `bit` at the position of each single value that is kept, and every bit at those that
    /// decide what is kept.
    pub(crate) fn mark(&self, value: Value, bit: u8, marks: &mut [u8]) {
        if matches!(self, Self::All) || !(value.is_list() || value.is_mapping()) {
            return marks[value.positions()].iter_mut().for_each(|mark| *mark |= bit);
        }
        for element in value.elements() {
            if matches!(self, Self::OfType(..)) {
                element
                    .pairs()
                    .filter(|(key, _)| key.inner() == b"type")
                    .for_each(|(_, deciding)| marks[deciding.positions()].fill(u8::MAX));
            }
            self.for_element(element).iter().for_each(|keep| keep.mark(element, bit, marks));
        }
        for (key, field) in value.pairs() {
            self.for_field(key).iter().for_each(|keep| keep.mark(field, bit, marks));
        }
    }

    /// Adds what is kept to a tree of keys, in which `null` stands for all that a value holds.
    pub(crate) fn outline(&self, tree: &mut serde_json::Value) {
        let Some(branches) = tree.as_object_mut() else { return };
        let mut add =
            |key: &str, keep: &Self| keep.outline(branches.entry(key).or_insert(serde_json::json!({})));
        match self {
            Self::All => *tree = serde_json::Value::Null,
            Self::Fields(fields) => fields.iter().for_each(|(key, keep)| add(key, keep)),
            Self::Keys(lists) => lists.iter().copied().flatten().for_each(|key| add(key, &Self::All)),
            Self::Each(keep) => add("*", keep),
            Self::Beyond(_, keep) => keep.outline(tree),
            Self::OfType(name, keep) => add(name, keep),
            Self::Presence => {}
        }
    }

    fn for_element(&self, element: Value) -> Option<&Self> {
        match self {
            Self::Beyond(idle, keep) => element
                .pairs()
                .any(|(key, _)| !idle.iter().any(|name| is_same(key.inner(), name)))
                .then_some(*keep),
            Self::OfType(name, keep) => (element.peek("type").lossy() == *name).then_some(*keep),
            _ => Some(self),
        }
    }

    #[inline]
    fn for_field(&self, key: Value) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Fields(fields) => {
                let key = key.inner();
                fields.iter().find(|(name, _)| is_same(key, name)).map(|(_, keep)| keep)
            }
            Self::Keys(lists) => {
                let key = key.lossy();
                lists.iter().copied().flatten().any(|pattern| is_match(pattern, &key)).then_some(&Self::All)
            }
            Self::Each(keep) => Some(keep),
            Self::Beyond(..) | Self::OfType(..) | Self::Presence => None,
        }
    }
}

/// Whether a key of [`Keep::Keys`] stands for this one.
#[inline]
pub(crate) fn is_match(pattern: &str, key: &str) -> bool {
    match pattern.as_bytes() {
        [start @ .., b'*'] => key.as_bytes().starts_with(start),
        [b'*', end @ ..] => key.as_bytes().ends_with(end),
        whole => is_same(whole, key),
    }
}

fn close(bracket: u8, out: &mut Vec<u8>) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}
