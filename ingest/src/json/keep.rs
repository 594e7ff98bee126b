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
    /// The entries of a mapping whose key passes a test.
    Keys(fn(&str) -> bool),
    /// The same of every entry of a mapping.
    Each(&'static Keep),
    /// The elements of a list that have a key other than these.
    Beyond(&'static [&'static str], &'static Keep),
    /// The elements of a list whose `type` is this.
    OfType(&'static str, &'static Keep),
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
            Self::Keys(wanted) => wanted(&key.lossy()).then_some(&Self::All),
            Self::Each(keep) => Some(keep),
            Self::Beyond(..) | Self::OfType(..) => None,
        }
    }
}

fn close(bracket: u8, out: &mut Vec<u8>) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}
