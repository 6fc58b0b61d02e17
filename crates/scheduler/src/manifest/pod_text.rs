//! A pod kept as compact JSON. As a tree it would take twenty times the memory.

use serde::{Serialize, Serializer};
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct PodText(Box<str>);

impl PodText {
    pub fn new(pod: &Value) -> Self {
        Self(pod.to_string().into())
    }

    pub fn json(&self) -> &str {
        &self.0
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

impl Serialize for PodText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value().serialize(serializer)
    }
}
