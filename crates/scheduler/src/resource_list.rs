//! Amounts of resources, in the scheduler's units: thousandths of a core, and whole units of the rest.

use std::collections::BTreeMap;

use berth_admission::model::capped_collections::Pairs;
use berth_admission::wording::clipped;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const PODS: &str = "pods";

/// A resource that is named with 0 differs from one that is not named, as it does in a quota.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResourceList {
    // These two are asked for on every node, and most pods have no other.
    cpu: Option<i64>,
    memory: Option<i64>,
    others: BTreeMap<Box<str>, i64>,
}

impl ResourceList {
    pub fn named(&self, resource: &str) -> Option<i64> {
        match resource {
            CPU => self.cpu,
            MEMORY => self.memory,
            other => self.others.get(other).copied(),
        }
    }

    pub fn get(&self, resource: &str) -> i64 {
        self.named(resource).unwrap_or(0)
    }

    pub fn set(&mut self, resource: &str, amount: i64) {
        match resource {
            CPU => self.cpu = Some(amount),
            MEMORY => self.memory = Some(amount),
            other => {
                self.others.insert(other.into(), amount);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        let cpu = self.cpu.map(|amount| (CPU, amount));
        let memory = self.memory.map(|amount| (MEMORY, amount));
        let others = self.others.iter().map(|(name, amount)| (&**name, *amount));
        cpu.into_iter().chain(memory).chain(others)
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, i64::saturating_add);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, i64::saturating_sub);
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, i64::max);
    }

    fn combine(&mut self, other: &Self, operation: fn(i64, i64) -> i64) {
        for (resource, amount) in other.iter() {
            self.set(resource, operation(self.get(resource), amount));
        }
    }
}

/// A quota calls it `requests.cpu` or `limits.cpu` too.
fn is_cpu(resource: &str) -> bool {
    matches!(resource, CPU | "requests.cpu" | "limits.cpu")
}

const SUFFIXES: [(&str, f64); 15] = [
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("Ei", (1u64 << 60) as f64),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
];

/// The crates for this fail on an exabyte, which the API server takes from anyone.
fn in_whole_units(quantity: &str) -> Option<f64> {
    let suffixed = |(suffix, factor): &(&str, f64)| Some((quantity.strip_suffix(suffix)?, *factor));
    let (number, factor) = SUFFIXES
        .iter()
        .find_map(suffixed)
        .unwrap_or((quantity, 1.0));
    let is_numeral =
        |c: char| c.is_ascii_digit() || "+-.".contains(c) || (factor == 1.0 && "eE".contains(c));
    if !number.chars().all(is_numeral) {
        return None;
    }
    Some(number.parse::<f64>().ok()? * factor)
}

/// Rounded up, as the scheduler does. One that is too large saturates.
pub(super) fn parse(resource: &str, quantity: &str) -> Option<i64> {
    let whole = in_whole_units(quantity)?;
    let units = if is_cpu(resource) {
        whole * 1000.0
    } else {
        whole
    };
    // 100m comes out as 100.00000000000001, which must not become 101.
    Some(((units * 1000.0).round() / 1000.0).ceil() as i64)
}

/// As a person would write it in a manifest.
pub fn written(resource: &str, amount: i64) -> String {
    const MEBIBYTE: i64 = 1 << 20;
    if is_cpu(resource) {
        return match amount % 1000 {
            0 => (amount / 1000).to_string(),
            _ => format!("{amount}m"),
        };
    }
    if amount < MEBIBYTE {
        return amount.to_string();
    }
    let mebibytes = (amount - 1) / MEBIBYTE + 1;
    match mebibytes % 1024 {
        0 => format!("{}Gi", mebibytes / 1024),
        _ => format!("{mebibytes}Mi"),
    }
}

impl<'de> Deserialize<'de> for ResourceList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut amounts = Self::default();
        for (resource, quantity) in Pairs::<Value>::deserialize(deserializer)?.iter() {
            let amount = match quantity {
                Value::String(text) => parse(resource, text),
                number => parse(resource, &number.to_string()),
            };
            let Some(amount) = amount else {
                let found = quantity.to_string();
                return Err(de::Error::custom(format_args!(
                    "{resource}: {} is not a quantity that Berth can read",
                    clipped(&found, 40)
                )));
            };
            amounts.set(resource, amount);
        }
        Ok(amounts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_in_the_schedulers_units() {
        for (resource, text, amount) in [
            ("cpu", "100m", Some(100)),
            ("cpu", "1.1", Some(1100)),
            ("cpu", "100u", Some(1)),
            ("limits.cpu", "2", Some(2000)),
            ("memory", "1.5Gi", Some(1_610_612_736)),
            ("memory", "129e6", Some(129_000_000)),
            ("memory", "1500m", Some(2)),
            ("memory", "99999999Pi", Some(i64::MAX)),
            ("example.com/gpu", "2", Some(2)),
            ("memory", "1Ei", Some(1 << 60)),
            ("memory", "2E", Some(2_000_000_000_000_000_000)),
            ("memory", "2E3", Some(2000)),
            ("memory", "1e30", Some(i64::MAX)),
            ("cpu", "1e999", Some(i64::MAX)),
            ("memory", "inf", None),
            ("memory", "1e3Ki", None),
            ("memory", "1GB", None),
            ("memory", "", None),
            ("memory", "NaN", None),
        ] {
            assert_eq!(parse(resource, text), amount, "{resource}: {text}");
        }
    }

    #[test]
    fn amounts_are_written_as_in_a_manifest() {
        for (resource, amount, text) in [
            ("cpu", 3000, "3"),
            ("cpu", 1500, "1500m"),
            ("memory", 2 << 30, "2Gi"),
            ("memory", (1 << 30) + 1, "1025Mi"),
            ("pods", 4, "4"),
        ] {
            assert_eq!(written(resource, amount), text);
        }
    }
}
