//! A plan in the forms that other tools leave it in: several documents, bare steps, and values of the wrong type.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde_json::{Error, Value, json};

use crate::yaml;

/// A tree of values takes some twenty times the memory of its text.
const MOST_BYTES: usize = 32 << 20;
const LISTS: [&str; 4] = ["\"bindings\"", "\"moves\"", "\"evictions\"", "\"items\""];

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Option<T> {
    let values = |json: &[u8]| {
        // Of a repeated key only the last would count, and steps would go unchecked.
        let is_repeated = |key: &str| memchr::memmem::find_iter(json, key).nth(1).is_some();
        let values = serde_json::Deserializer::from_slice(json).into_iter().collect::<Result<_, _>>().ok();
        values.filter(|_| !LISTS.into_iter().any(is_repeated))
    };
    let text = Some(text).filter(|text| text.len() <= MOST_BYTES)?;
    let mut parts: Vec<Value> =
        values(text.as_bytes()).or_else(|| values(&yaml::to_json("", text, 0).ok()?))?;
    if let [Value::Array(items)] = &mut parts[..] {
        parts = std::mem::take(items);
    }
    let all_have = |key| !parts.is_empty() && parts.iter().all(|part| part.get(key).is_some());
    let plan = match [all_have("target"), all_have("node"), all_have("to")] {
        [true, ..] => json!({ "items": parts }),
        [_, true, _] => json!({ "bindings": parts }),
        [.., true] => json!({ "moves": parts }),
        _ => parts.pop().filter(|_| parts.is_empty())?,
    };
    T::deserialize(Lenient(plan)).ok()
}

/// Gives text where text is wanted, and a number or truth value where that is.
struct Lenient(Value);

impl Lenient {
    fn unquoted(self) -> Value {
        let value = self.0.as_str().and_then(|text| text.parse().ok()).unwrap_or(self.0);
        let is_whole = |number: &f64| value.is_f64() && number.fract() == 0.0 && number.abs() < 1e15;
        value.as_f64().filter(is_whole).map_or(value.clone(), |whole| (whole as i64).into())
    }
}

impl IntoDeserializer<'_, Error> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! unquoted {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.unquoted().$method(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor),
            Value::Object(fields) => {
                MapDeserializer::new(fields.into_iter().map(|(key, value)| (key, Self(value))))
                    .deserialize_any(visitor)
            }
            single => single.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Number(_) | Value::Bool(_) => visitor.visit_string(self.0.to_string()),
            other => other.deserialize_string(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_enum(name, variants, visitor)
    }

    unquoted!(deserialize_bool deserialize_u16 deserialize_u32 deserialize_u64 deserialize_f64);

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 f32 char str bytes byte_buf unit unit_struct newtype_struct seq tuple tuple_struct
        map struct identifier ignored_any
    }
}
