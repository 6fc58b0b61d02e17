//! Hands on the items of a JSON List one at a time, so that the list is never in memory.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::Dump;

/// One object or List.
pub struct Objects<'d>(pub &'d mut Dump);

struct Items<'d> {
    dump: &'d mut Dump,
    /// The list's fields so far. The API server leaves `kind` out of the items of a typed list.
    head: &'d Map<String, Value>,
}

impl<'de> DeserializeSeed<'de> for Objects<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Objects<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object or List")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut head = Map::new();
        let mut is_list = false;
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                is_list = true;
                map.next_value_seed(Items {
                    dump: self.0,
                    head: &head,
                })?;
            } else {
                head.insert(key, map.next_value()?);
            }
        }
        if is_list {
            self.0.end_list(&head.into());
        } else {
            self.0.add(head.into()).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let list_kind = self.head.get("kind").and_then(Value::as_str);
        let kind = list_kind
            .and_then(|kind| kind.strip_suffix("List"))
            .filter(|kind| !kind.is_empty());
        while let Some(mut item) = items.next_element::<Map<String, Value>>()? {
            if let (Some(kind), Some(version)) = (kind, self.head.get("apiVersion")) {
                item.entry("kind").or_insert_with(|| kind.into());
                item.entry("apiVersion").or_insert_with(|| version.clone());
            }
            self.dump.add(item.into()).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
