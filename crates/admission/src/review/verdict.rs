//! What Berth has made of a review, and the reply that says so.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::request::API_VERSION;
use crate::decide::Note;
use crate::model::Patch;

#[derive(Debug, Default)]
pub struct Verdict {
    pub patch: Patch,
    pub notes: Vec<Note>,
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ReviewOutcome {
    Patched,
    Unchanged,
    Refused,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReviewReply<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: AdmissionResponse<'a>,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AdmissionResponse<'a> {
    pub uid: &'a str,
    pub allowed: bool,
    pub status: Option<RefusalStatus<'a>>,
    pub audit_annotations: Option<AuditAnnotations>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub patch_type: Option<&'static str>,
    pub patch: Option<String>,
}

impl AdmissionResponse<'_> {
    pub fn encode(self) -> Vec<u8> {
        let reply = ReviewReply {
            api_version: API_VERSION,
            kind: "AdmissionReview",
            response: self,
        };
        // Writing strings and numbers to memory can't fail.
        serde_json::to_vec(&reply).unwrap_or_default()
    }
}

#[derive(Serialize)]
pub(super) struct RefusalStatus<'a> {
    pub status: &'static str,
    pub code: u16,
    pub reason: &'static str,
    pub message: &'a str,
}

#[derive(Serialize)]
pub(super) struct AuditAnnotations {
    reasons: String,
}

impl Verdict {
    pub fn outcome(&self) -> ReviewOutcome {
        if self.refusal.is_some() {
            ReviewOutcome::Refused
        } else if self.patch.is_empty() {
            ReviewOutcome::Unchanged
        } else {
            ReviewOutcome::Patched
        }
    }

    /// The response's body.
    pub fn encode(&self, uid: &str) -> Vec<u8> {
        self.response(uid).encode()
    }

    fn response<'a>(&'a self, uid: &'a str) -> AdmissionResponse<'a> {
        let status = self.refusal.as_deref().map(|message| RefusalStatus {
            status: "Failure",
            code: 403,
            reason: "Forbidden",
            message,
        });
        let is_patched = self.outcome() == ReviewOutcome::Patched;
        AdmissionResponse {
            uid,
            allowed: self.refusal.is_none(),
            status,
            audit_annotations: self.audit_annotations(),
            warnings: self.warnings(),
            patch_type: is_patched.then_some("JSONPatch"),
            patch: is_patched
                .then(|| STANDARD.encode(serde_json::to_vec(&self.patch.0).unwrap_or_default())),
        }
    }

    fn audit_annotations(&self) -> Option<AuditAnnotations> {
        if self.notes.is_empty() {
            return None;
        }
        let labels: BTreeSet<&str> = self.notes.iter().map(|note| note.reason.into()).collect();
        Some(AuditAnnotations {
            reasons: Vec::from_iter(labels).join(","),
        })
    }

    fn warnings(&self) -> Vec<String> {
        self.notes
            .iter()
            .filter(|note| note.reason.warns())
            .map(|note| format!("berth: {}", note.message))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::Reason;

    fn encoded(verdict: &Verdict) -> String {
        String::from_utf8(verdict.encode("u")).unwrap()
    }

    fn reply(response: &str) -> String {
        let envelope = r#""apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview""#;
        format!(r#"{{{envelope},"response":{{"uid":"u",{response}}}}}"#)
    }

    #[test]
    fn an_unchanged_pod_is_only_allowed() {
        assert_eq!(encoded(&Verdict::default()), reply(r#""allowed":true"#));
    }

    #[test]
    fn a_patch_goes_with_each_reason_once_and_only_the_notes_that_warn() {
        let mut verdict = Verdict {
            notes: vec![
                Reason::Skipped.note("a"),
                Reason::OwnWait.note("b"),
                Reason::Skipped.note("c"),
            ],
            ..Verdict::default()
        };
        verdict.patch.remove(&["a"]);
        let expected = concat!(
            r#""allowed":true,"auditAnnotations":{"reasons":"own_wait,skipped"},"warnings":["berth: b"],"#,
            r#""patchType":"JSONPatch","patch":"W3sib3AiOiJyZW1vdmUiLCJwYXRoIjoiL2EifV0=""#
        );
        assert_eq!(encoded(&verdict), reply(expected));
    }

    #[test]
    fn a_refusal_carries_no_patch() {
        let mut verdict = Verdict {
            refusal: Some("no".into()),
            ..Verdict::default()
        };
        verdict.patch.remove(&["a"]);
        let expected = concat!(
            r#""allowed":false,"#,
            r#""status":{"status":"Failure","code":403,"reason":"Forbidden","message":"no"}"#
        );
        assert_eq!(encoded(&verdict), reply(expected));
    }
}
