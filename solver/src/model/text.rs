//! Shared strings.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};

use arcstr::Substr;

/// An immutable string that is cheap to copy.
#[derive(Clone, Default, Eq, PartialOrd, Ord)]
pub struct Text(Substr);

impl Text {
    /// A part that shares this text's memory, so that many names need one allocation. `None` unless
    /// the range of bytes lies within the text and between characters.
    #[inline]
    pub fn part(&self, range: Range<usize>) -> Option<Self> {
        self.get(range.clone()).map(|_| Self(self.0.substr(range)))
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Text {
    #[inline]
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Text {
    #[inline]
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(&**self, &**other) || **self == **other
    }
}

impl Hash for Text {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        str::hash(self, state);
    }
}

impl From<&str> for Text {
    /// Keeps the first 4 GiB.
    #[inline]
    fn from(text: &str) -> Self {
        Self(text[..text.floor_char_boundary(u32::MAX as usize)].into())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::from(&*text)
    }
}

impl From<Cow<'_, str>> for Text {
    fn from(text: Cow<'_, str>) -> Self {
        Self::from(&*text)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&**self, out)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&**self, out)
    }
}

impl serde::Serialize for Text {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Text {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_equals_its_copy_and_never_splits_a_character() {
        let text = Text::from("né-1");
        assert_eq!(text.part(1..4), Some("é-".into()));
        assert_eq!([text.part(2..4), text.part(4..6)], [None, None]);
    }
}
