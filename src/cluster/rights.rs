//! What the API server lets this user do.

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};

use super::{Cluster, ClusterError};

#[derive(Clone, Copy, Debug)]
pub struct Right<'a> {
    pub verb: &'static str,
    /// As `pods`, `pods/eviction` or `berthpools.berth.dev`.
    pub resource: &'static str,
    /// Empty for all.
    pub namespace: &'a str,
    /// Empty for all.
    pub name: &'a str,
}

impl Right<'_> {
    pub const fn to(verb: &'static str, resource: &'static str) -> Self {
        Self {
            verb,
            resource,
            namespace: "",
            name: "",
        }
    }
}

impl Cluster {
    pub async fn may(&self, right: Right<'_>) -> Result<bool, ClusterError> {
        let (resource, subresource) = right
            .resource
            .split_once('/')
            .unwrap_or((right.resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(ResourceAttributes {
            group: Some(group.into()),
            verb: Some(right.verb.into()),
            resource: Some(resource.into()),
            subresource: Some(subresource.into()),
            namespace: Some(right.namespace.into()),
            name: Some(right.name.into()),
            ..ResourceAttributes::default()
        });
        let answer = self.global().create(&review).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }

    /// The namespace or name of each of `parts` that is denied. None is, if the `whole` is allowed.
    pub async fn denied(
        &self,
        whole: Right<'_>,
        parts: Vec<Right<'_>>,
    ) -> Result<Vec<String>, ClusterError> {
        let mut denied = Vec::new();
        if !self.may(whole).await? {
            for part in parts {
                if !self.may(part).await? {
                    denied.push([part.namespace, part.name].concat());
                }
            }
        }
        Ok(denied)
    }
}
