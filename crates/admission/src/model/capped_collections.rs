//! Lists and maps with a cap on their length. An entry of three bytes in JSON takes a hundred in
//! memory, so a cap on the body alone would not bound what a request costs.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::Text;
use super::strict::FromMap;

pub const MAX_ENTRIES: usize = 20_000;

fn push<T, E: de::Error>(entries: &mut Vec<T>, entry: T) -> Result<(), E> {
    if entries.len() == MAX_ENTRIES {
        return Err(E::custom(format_args!(
            "a list or map has more than {MAX_ENTRIES} entries"
        )));
    }
    entries.push(entry);
    Ok(())
}

/// Reads `null` as the default, as Go does.
pub fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// A JSON array of objects that may be absent or null. A patch must know which, to create the parent.
#[derive(Debug)]
pub struct List<T>(Option<Vec<T>>);

impl<T> List<T> {
    pub fn is_present(&self) -> bool {
        self.0.is_some()
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for ListVisitor<T> {
            type Value = List<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_unit<E>(self) -> Result<List<T>, E> {
                Ok(List(None))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<List<T>, A::Error> {
                let mut entries = Vec::new();
                while let Some(FromMap(entry)) = seq.next_element()? {
                    push(&mut entries, entry)?;
                }
                Ok(List(Some(entries)))
            }
        }

        deserializer.deserialize_any(ListVisitor(PhantomData))
    }
}

/// A JSON object that may be absent or null, in its own order.
#[derive(Debug, derive_more::Deref)]
pub struct Pairs<'a, V = Text<'a>>(List<(Text<'a>, V)>);

impl<V> Default for Pairs<'_, V> {
    fn default() -> Self {
        Self(List::default())
    }
}

impl<'a, V> FromIterator<(Text<'a>, V)> for Pairs<'a, V> {
    fn from_iter<I: IntoIterator<Item = (Text<'a>, V)>>(pairs: I) -> Self {
        Self(List(Some(pairs.into_iter().collect())))
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Pairs<'a, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PairsVisitor<'a, V>(PhantomData<(&'a str, V)>);

        impl<'de: 'a, 'a, V: Deserialize<'de>> de::Visitor<'de> for PairsVisitor<'a, V> {
            type Value = Pairs<'a, V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Pairs::default())
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::with_capacity(16);
                while let Some(entry) = map.next_entry()? {
                    push(&mut entries, entry)?;
                }
                Ok(Pairs(List(Some(entries))))
            }
        }

        deserializer.deserialize_any(PairsVisitor(PhantomData))
    }
}

/// Reads a part that was left encoded. One that the API server would refuse reads as empty.
pub(super) fn decode<'a, T: Deserialize<'a> + Default>(raw: Option<&'a RawValue>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok())
        .unwrap_or_default()
}
