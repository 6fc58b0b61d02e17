//! The `berth.dev/reserved` annotation: what an admission policy was compiled from, so that a pool
//! which turns invalid keeps its last rule.
//!
//! It is a stored format. Version 1 must stay readable for as long as a policy may carry it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Exclusions;
use crate::policy::PoolSpec;

pub(super) const ANNOTATION: &str = "berth.dev/reserved";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReservationRecord {
    v: u32,
    pub exclusions: Exclusions,
    pub pools: BTreeMap<String, PoolSpec>,
}

impl ReservationRecord {
    pub fn new(exclusions: Exclusions) -> Self {
        Self {
            v: VERSION,
            exclusions,
            pools: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, name: &str, spec: &PoolSpec) {
        let relevant = PoolSpec {
            state: None,
            drain: None,
            ..spec.clone()
        };
        self.pools.insert(name.into(), relevant);
    }

    pub fn of(policy: &Value) -> Option<Self> {
        let text = policy["metadata"]["annotations"][ANNOTATION].as_str()?;
        serde_json::from_str::<Self>(text)
            .ok()
            .filter(|record| record.v == VERSION)
    }
}
