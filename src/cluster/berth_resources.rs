//! Policies and pools as the cluster stores them.

use berth_admission::policy::{
    API_VERSION, BerthResource, Kind, PolicySet, Pool, PoolStatus, read_valid,
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, PartialEq)]
pub struct Stored {
    pub kind: Kind,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub status: PoolStatus,
    /// An invalid one is left out, and the others keep working.
    pub content: Result<BerthResource, String>,
}

impl Stored {
    pub fn parser(kind: Kind) -> fn(&str) -> serde_json::Result<Self> {
        match kind {
            Kind::Policy => |json| Self::parse(Kind::Policy, json),
            Kind::Pool => |json| Self::parse(Kind::Pool, json),
        }
    }

    fn parse(kind: Kind, json: &str) -> serde_json::Result<Self> {
        let mut object: serde_json::Map<String, Value> = serde_json::from_str(json)?;
        object.extend([
            ("apiVersion".into(), API_VERSION.into()),
            ("kind".into(), kind.name().into()),
        ]);
        let object = Value::Object(object);
        let metadata = &object["metadata"];
        Ok(Self {
            kind,
            name: metadata["name"].as_str().unwrap_or_default().into(),
            uid: metadata["uid"].as_str().unwrap_or_default().into(),
            resource_version: metadata["resourceVersion"]
                .as_str()
                .unwrap_or_default()
                .into(),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            status: PoolStatus::deserialize(&object["status"]).unwrap_or_default(),
            content: read_valid(&object),
        })
    }

    pub fn pool(&self) -> Option<&Pool> {
        match &self.content {
            Ok(BerthResource::Pool(pool)) => Some(pool),
            _ => None,
        }
    }

    /// For a server-side apply of `status`, which fails if the resource has changed.
    pub fn with_status(&self, status: &PoolStatus) -> Value {
        let mut status = json!(status);
        if let Some(fields) = status.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let metadata = json!({"name": self.name, "resourceVersion": self.resource_version});
        json!({"apiVersion": API_VERSION, "kind": self.kind.name(), "metadata": metadata, "status": status})
    }

    pub fn problem(&self) -> Option<&String> {
        self.content.as_ref().err()
    }
}

pub fn compile<'s>(stored: impl IntoIterator<Item = &'s Stored>) -> PolicySet {
    let mut policies = Vec::new();
    let mut pools = Vec::new();
    for item in stored {
        match &item.content {
            Ok(BerthResource::Policy(policy)) => policies.push(policy.clone()),
            Ok(BerthResource::Pool(pool)) => pools.push(pool.clone()),
            Err(_) => {}
        }
    }
    PolicySet::new(policies, pools)
}
