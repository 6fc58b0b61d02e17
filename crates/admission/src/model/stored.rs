//! The JSON of Berth's annotations, which says its version in `v`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    #[serde(flatten)]
    content: T,
}

/// None if it can't be read, or is not of version 1.
pub fn read<T: DeserializeOwned>(text: &str) -> Option<T> {
    let Versioned { v, content } = serde_json::from_str(text).ok()?;
    (v == 1).then_some(content)
}

pub fn write(content: &impl Serialize) -> String {
    serde_json::to_string(&Versioned { v: 1, content }).unwrap_or_default()
}
