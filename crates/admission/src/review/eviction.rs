//! The review of an Eviction, and its answer.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::verdict::{AdmissionResponse, RefusalStatus};
use super::{Malformed, Operation, Review};
use crate::model::capped_collections::or_default;
use crate::model::metadata::MetadataView;
use crate::model::{Text, syntax};
use crate::wording::{clipped, printable};

/// On Berth's own Evictions, which have had their checks.
pub const JUDGED_ANNOTATION: &str = "berth.dev/judged";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Eviction<'a> {
    metadata: MetadataView<'a>,
    #[serde(deserialize_with = "or_default")]
    delete_options: DeleteOptions<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct DeleteOptions<'a> {
    #[serde(deserialize_with = "or_default")]
    dry_run: Vec<IgnoredAny>,
    #[serde(deserialize_with = "or_default")]
    preconditions: Preconditions<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Preconditions<'a> {
    uid: Text<'a>,
}

/// Another tool's eviction of one pod.
#[derive(Debug, PartialEq)]
pub struct EvictionRequest {
    pub namespace: String,
    pub name: String,
    /// Empty unless the client means only the pod of this uid.
    pub pod_uid: String,
    pub is_dry_run: bool,
}

impl EvictionRequest {
    /// With the review's uid. None for a review that is of no such eviction.
    pub fn parse(body: &[u8]) -> Result<(String, Option<Self>), Malformed> {
        let review: Review<'_, Eviction<'_>> = Review::parse(body, "Eviction")?;
        let eviction = review
            .object
            .filter(|_| review.operation == Operation::Create);
        let Some(Eviction {
            metadata,
            delete_options,
        }) = eviction
        else {
            return Ok((review.uid.to_string(), None));
        };
        // They go into the paths of requests.
        if syntax::namespace_name(&review.namespace).is_err()
            || syntax::subdomain(&metadata.name).is_err()
        {
            return Err(Malformed::Object(
                "it names no valid namespace and pod".into(),
            ));
        }
        let request = metadata
            .annotation(JUDGED_ANNOTATION)
            .is_none()
            .then(|| Self {
                namespace: review.namespace.to_string(),
                name: metadata.name.to_string(),
                pod_uid: delete_options.preconditions.uid.to_string(),
                // kubectl says it only in the options.
                is_dry_run: review.is_dry_run || !delete_options.dry_run.is_empty(),
            });
        Ok((review.uid.to_string(), request))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum EvictionAnswer {
    Pass,
    /// It passes, although its workload may go down.
    Warn(String),
    Hold(String),
}

impl EvictionAnswer {
    /// The response's body.
    pub fn encode(&self, uid: &str) -> Vec<u8> {
        let mut response = AdmissionResponse {
            uid,
            allowed: true,
            ..AdmissionResponse::default()
        };
        match self {
            Self::Pass => {}
            Self::Warn(text) => response
                .warnings
                .push(format!("berth: {}", printable(&clipped(text, 700)))),
            // Every drainer tries again after a 429. Any other code may fail its drain.
            Self::Hold(message) => {
                response.allowed = false;
                response.status = Some(RefusalStatus {
                    status: "Failure",
                    code: 429,
                    reason: "TooManyRequests",
                    message,
                });
            }
        }
        response.encode()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{map, merged};

    #[test]
    fn a_dry_run_shows_in_the_request_or_in_the_options() {
        let review = map(
            "apiVersion: admission.k8s.io/v1, kind: AdmissionReview, request: {uid: u, kind: {group: policy, kind: Eviction}, \
             subResource: eviction, operation: CREATE, namespace: shop, dryRun: false, object: {metadata: {name: web}}}",
        );
        for (fields, is_dry_run) in [
            ("", Some(false)),
            ("dryRun: true", Some(true)),
            (
                "object: {deleteOptions: {dryRun: [All], preconditions: {uid: p}}}",
                Some(true),
            ),
            ("object: {deleteOptions: {dryRun: []}}", Some(false)),
            (
                "object: {metadata: {annotations: {berth.dev/judged: 'true'}}}",
                None,
            ),
            ("subResource: status", None),
        ] {
            let body = merged(review.clone(), &format!("request: {{{fields}}}")).to_string();
            let (_, request) = EvictionRequest::parse(body.as_bytes()).unwrap();
            assert_eq!(
                request.map(|request| request.is_dry_run),
                is_dry_run,
                "{fields}"
            );
        }
    }
}
