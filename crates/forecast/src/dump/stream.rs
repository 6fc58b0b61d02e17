//! Hands on the items of a JSON List a few at a time, so that the list is never in memory.

use std::fmt;

use rayon::prelude::*;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::contents::{BATCH, Dump};
use super::object;

/// One object, List or array.
pub struct Objects<'d>(pub &'d mut Dump);

/// Gives the items that lack their kind, which may stand after them in their list.
struct Items<'d>(&'d mut Dump);

impl<'de> DeserializeSeed<'de> for Objects<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Objects<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object or List")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        let untyped = Items(self.0).visit_seq(items)?;
        self.0.add(untyped.into()).map_err(de::Error::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut head = Map::new();
        let mut untyped = None;
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                untyped = Some(map.next_value_seed(Items(self.0))?);
            } else {
                head.insert(key, map.next_value()?);
            }
        }
        let head = Value::from(head);
        let Some(mut untyped) = untyped else {
            return self.0.add(head).map_err(de::Error::custom);
        };
        self.0.end_list(&head);
        let kind = head["kind"]
            .as_str()
            .and_then(|kind| kind.strip_suffix("List"));
        if let Some(kind) = kind.filter(|kind| !kind.is_empty()) {
            for item in untyped.iter_mut().filter_map(Value::as_object_mut) {
                item.entry("kind").or_insert_with(|| kind.into());
                item.entry("apiVersion")
                    .or_insert_with(|| head["apiVersion"].clone());
            }
        }
        self.0.add(untyped.into()).map_err(de::Error::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = Vec<Value>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Vec<Value>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = Vec<Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_unit<E>(self) -> Result<Vec<Value>, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<Value>, A::Error> {
        let mut untyped = Vec::new();
        let mut items =
            std::iter::from_fn(|| items.next_element::<Box<RawValue>>().transpose()).fuse();
        let mut next_batch = || items.by_ref().take(BATCH).collect::<Result<Vec<_>, _>>();
        let mut batch = next_batch()?;
        while !batch.is_empty() {
            // This thread reads on while the others parse.
            let mut parsed = Vec::new();
            let next = rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    batch
                        .par_iter()
                        .map(|item| parse(item))
                        .collect_into_vec(&mut parsed)
                });
                next_batch()
            });
            for item in parsed {
                untyped.extend(self.0.take(item.map_err(de::Error::custom)?));
            }
            batch = next?;
        }
        Ok(untyped)
    }
}

fn parse(item: &RawValue) -> anyhow::Result<object::Parsed> {
    let value =
        serde_json::from_str(item.get()).map_err(|cause| object::unreadable("an item", &cause))?;
    object::parse(value)
}
