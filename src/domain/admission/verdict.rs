//! Writing a response.

use std::collections::BTreeSet;

use base64::Engine;
use serde_json::json;

use super::review::API_VERSION;
use crate::domain::decide::Note;
use crate::domain::model::Patch;

#[derive(Debug, Default)]
pub struct Verdict {
    pub patch: Patch,
    pub notes: Vec<Note>,
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewOutcome {
    Patched,
    Unchanged,
    Refused,
}

impl ReviewOutcome {
    pub const LABELS: [&str; 3] = ["patched", "unchanged", "refused"];
}

impl Verdict {
    pub fn outcome(&self) -> ReviewOutcome {
        match (&self.refusal, self.patch.is_empty()) {
            (Some(_), _) => ReviewOutcome::Refused,
            (None, true) => ReviewOutcome::Unchanged,
            (None, false) => ReviewOutcome::Patched,
        }
    }

    /// The response's body. It is put together by hand so that the patch, which is most of it and
    /// needs no escaping, is encoded straight into place.
    pub fn encode(&self, uid: &str) -> String {
        let patch = self.patch.to_json();
        let mut body = String::with_capacity(256 + patch.len() * 4 / 3);
        body.extend([
            r#"{"apiVersion":""#,
            API_VERSION,
            r#"","kind":"AdmissionReview","response":{"uid":"#,
        ]);
        body.push_str(&serde_json::to_string(uid).unwrap_or_default());
        match &self.refusal {
            Some(message) => {
                let status = json!({"status": "Failure", "code": 403, "reason": "Forbidden", "message": message});
                body.extend([r#","allowed":false,"status":"#, &status.to_string()]);
            }
            None => body.push_str(r#","allowed":true"#),
        }
        if self.outcome() == ReviewOutcome::Patched {
            body.push_str(r#","patchType":"JSONPatch","patch":""#);
            base64::engine::general_purpose::STANDARD.encode_string(&patch, &mut body);
            body.push('"');
        }
        if !self.notes.is_empty() {
            let reasons: BTreeSet<&str> =
                self.notes.iter().map(|note| note.reason.label()).collect();
            let annotations = json!({"reasons": Vec::from_iter(reasons).join(",")});
            body.extend([r#","auditAnnotations":"#, &annotations.to_string()]);
        }
        let warnings = self.notes.iter().filter(|note| note.reason.warns());
        let warnings: Vec<String> = warnings
            .map(|note| format!("berth: {}", note.message))
            .collect();
        if !warnings.is_empty() {
            body.extend([r#","warnings":"#, &json!(warnings).to_string()]);
        }
        body.push_str("}}");
        body
    }
}
