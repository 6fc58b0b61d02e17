//! The `berth.dev/surged` annotation: how to undo a surge.
//!
//! It is a stored format. Version 1 must stay readable for as long as a pod may carry it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::{Deserialize, Serialize};

pub const ANNOTATION: &str = "berth.dev/surged";
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SurgeRecord {
    pub v: u32,
    /// The pod's `pod-template-hash`.
    pub hash: String,
    /// Its ReplicaSet.
    pub owner: OwnerReference,
    /// The uids of the Deployment's pods at that time. Any other is newer.
    pub known: Vec<String>,
    /// In seconds since the epoch.
    pub since: i64,
    /// Once it is undone: the generations of the pool and the Deployment, under which it is not tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone: Option<[i64; 2]>,
}

impl SurgeRecord {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str::<Self>(text)
            .ok()
            .filter(|record| record.v == VERSION)
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
