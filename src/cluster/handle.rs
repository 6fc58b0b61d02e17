//! Reads and writes of single objects.

use std::fmt::Debug;

use berth_admission::model::Patch;
use berth_admission::review::JUDGED_ANNOTATION;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Patch as Body, PatchParams, PostParams};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::json;

use super::collection::Collection;
use super::raw::Raw;
use super::{Cluster, ClusterError};

/// A `kube::Api` whose calls have the cluster's deadline and errors.
pub struct Handle<'c, K> {
    cluster: &'c Cluster,
    api: kube::Api<K>,
}

impl Cluster {
    pub fn global<K: kube::Resource<DynamicType = ()>>(&self) -> Handle<'_, K> {
        let api = kube::Api::all(self.client.clone());
        Handle { cluster: self, api }
    }

    pub fn within<K>(&self, namespace: &str) -> Handle<'_, K>
    where
        K: kube::Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        let api = kube::Api::namespaced(self.client.clone(), namespace);
        Handle { cluster: self, api }
    }

    /// For kinds that have no type, and objects that must keep the fields which a type would drop.
    pub fn untyped(&self, collection: Collection, namespace: &str) -> Handle<'_, Raw> {
        let api = collection.api(&self.client, namespace);
        Handle { cluster: self, api }
    }
}

impl<K: kube::Resource + Clone + Debug + Serialize + DeserializeOwned> Handle<'_, K> {
    pub async fn get(&self, name: &str) -> Result<K, ClusterError> {
        self.cluster.call(self.api.get(name)).await
    }

    /// None if it doesn't exist.
    pub async fn find(&self, name: &str) -> Result<Option<K>, ClusterError> {
        match self.get(name).await {
            Err(error) if error.is_not_found() => Ok(None),
            result => result.map(Some),
        }
    }

    pub async fn create(&self, object: &K) -> Result<K, ClusterError> {
        let params = PostParams::default();
        self.cluster.call(self.api.create(&params, object)).await
    }

    /// The object as the API server would store it.
    pub async fn dry_run(&self, object: &K) -> Result<K, ClusterError> {
        let params = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        self.cluster.call(self.api.create(&params, object)).await
    }

    pub async fn delete(&self, name: &str, params: &DeleteParams) -> Result<(), ClusterError> {
        self.cluster.call(self.api.delete(name, params)).await?;
        Ok(())
    }

    async fn send(
        &self,
        name: &str,
        params: PatchParams,
        patch: Body<&Value>,
    ) -> Result<K, ClusterError> {
        self.cluster
            .call(self.api.patch(name, &params, &patch))
            .await
    }

    pub async fn patch(&self, name: &str, patch: &Patch) -> Result<K, ClusterError> {
        self.send(name, PatchParams::default(), Body::Json(patch.0.clone()))
            .await
    }

    pub async fn merge(&self, name: &str, fields: &Value) -> Result<K, ClusterError> {
        self.send(name, PatchParams::default(), Body::Merge(fields))
            .await
    }

    pub async fn dry_run_merge(&self, name: &str, fields: &Value) -> Result<K, ClusterError> {
        self.send(name, PatchParams::default().dry_run(), Body::Merge(fields))
            .await
    }

    /// Makes the object, or takes over the fields that it names.
    pub async fn force_apply(
        &self,
        name: &str,
        manager: &str,
        object: &Value,
    ) -> Result<K, ClusterError> {
        self.send(
            name,
            PatchParams::apply(manager).force(),
            Body::Apply(object),
        )
        .await
    }

    /// A server-side apply that is not forced, so it fails with 409 where another manager differs.
    pub async fn apply(&self, name: &str, manager: &str, object: &K) -> Result<K, ClusterError> {
        let object = serde_json::to_value(object)?;
        self.send(name, PatchParams::apply(manager), Body::Apply(&object))
            .await
    }

    pub async fn merge_status(&self, name: &str, fields: &Value) -> Result<K, ClusterError> {
        let (params, patch) = (PatchParams::default(), Body::Merge(fields));
        self.cluster
            .call(self.api.patch_status(name, &params, &patch))
            .await
    }

    /// A strategic merge, which leaves the other entries of a list as they are.
    pub async fn merge_status_by_keys(
        &self,
        name: &str,
        fields: &Value,
    ) -> Result<K, ClusterError> {
        let (params, patch) = (PatchParams::default(), Body::Strategic(fields));
        self.cluster
            .call(self.api.patch_status(name, &params, &patch))
            .await
    }

    /// Takes over the fields that it names, and gives up those of `manager` that it leaves out.
    pub async fn apply_status(
        &self,
        name: &str,
        manager: &str,
        object: &Value,
    ) -> Result<K, ClusterError> {
        let (params, patch) = (PatchParams::apply(manager).force(), Body::Apply(object));
        self.cluster
            .call(self.api.patch_status(name, &params, &patch))
            .await
    }
}

impl Handle<'_, Pod> {
    /// It is tried once: here 429 is a disruption budget, which the caller waits on and names.
    pub async fn evict(&self, name: &str, params: &DeleteParams) -> Result<(), ClusterError> {
        let eviction = json!({
        "apiVersion": "policy/v1", "kind": "Eviction",
        "metadata": {"name": name, "annotations": {JUDGED_ANNOTATION: "true"}},
        "deleteOptions": params,
        });
        let options = PostParams::default();
        let post = self
            .api
            .create_subresource::<_, IgnoredAny>("eviction", name, &options, &eviction);
        self.cluster.call(post).await?;
        Ok(())
    }
}
