//! Fills serde's types from a [`Value`], which gives text where text is wanted and a number where that is.

use std::borrow::Cow;

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserialize, Deserializer, IntoDeserializer, Visitor};

use super::Value;

impl<'a> Value<'a> {
    /// What is wrong is noted in the document, with its place.
    pub(crate) fn typed<T: Deserialize<'a>>(self) -> Option<T> {
        T::deserialize(self).ok()
    }

    /// The innermost value is blamed first, and the first blame stands.
    fn blame<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        result.inspect_err(|error| self.fail(error.to_string()))
    }
}

impl<'a> IntoDeserializer<'a, Error> for Value<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! single_values {
    ($($($method:ident)+ => $visit:ident($read:expr);)*) => {$($(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            match $read(self) {
                Some(value) => self.blame(visitor.$visit(value)),
                None => self.deserialize_any(visitor),
            }
        }
    )+)*};
}

impl<'a> Deserializer<'a> for Value<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.blame(if self.is_list() {
            SeqDeserializer::new(self.items()).deserialize_any(visitor)
        } else if self.is_mapping() {
            // `null` is as good as absent.
            MapDeserializer::new(self.pairs().filter(|(_, value)| value.is_set())).deserialize_any(visitor)
        } else {
            match self.str() {
                _ if !self.is_set() => visitor.visit_unit(),
                Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
                Cow::Owned(text) => visitor.visit_string(text),
            }
        })
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_set() { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.blame(visitor.visit_enum(self.str().into_deserializer()))
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    single_values! {
        deserialize_bool => visit_bool(Value::boolean);
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 => visit_u64(Value::int);
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 => visit_i64(Value::int);
        deserialize_f32 deserialize_f64 => visit_f64(decimal);
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier
    }
}

fn decimal(value: Value) -> Option<f64> {
    value.parsed("a number", |text| text.parse().ok().filter(|number: &f64| number.is_finite()))
}
