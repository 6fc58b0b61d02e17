//! The `berth.dev/reserved` annotation: what an admission policy was compiled from, so that a pool
//! which turns invalid keeps its last rule.
//!
//! It is a stored format. Version 1 must stay readable for as long as a policy may carry it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Exclusions;
use crate::model::stored;
use crate::policy::PoolSpec;

pub(super) const ANNOTATION: &str = "berth.dev/reserved";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReservationRecord {
    pub exclusions: Exclusions,
    pub pools: BTreeMap<String, PoolSpec>,
}

impl ReservationRecord {
    pub fn new(exclusions: Exclusions) -> Self {
        Self {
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
        stored::read(policy["metadata"]["annotations"][ANNOTATION].as_str()?)
    }
}
