//! Reading a request into a view that borrows its strings.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::model::{Text, strict};
use crate::wording::clipped;

pub(super) const API_VERSION: &str = "admission.k8s.io/v1";

#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("the body is not UTF-8")]
    Encoding,
    #[error("the body is not an AdmissionReview: {0}")]
    Envelope(String),
    #[error("the review's object can't be read: {0}")]
    Object(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    /// Any other operation, kind or subresource.
    Other,
}

#[derive(Debug)]
pub struct Review<'a, T> {
    pub uid: Text<'a>,
    pub operation: Operation,
    pub namespace: Text<'a>,
    pub is_dry_run: bool,
    pub object: Option<T>,
    pub old_object: Option<T>,
}

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    bound(deserialize = "'de: 'a, T: Deserialize<'de>")
)]
struct Envelope<'a, T> {
    api_version: Text<'a>,
    kind: Text<'a>,
    #[serde(deserialize_with = "strict::required")]
    request: Request<'a, T>,
}

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    bound(deserialize = "'de: 'a, T: Deserialize<'de>")
)]
struct Request<'a, T> {
    uid: Text<'a>,
    kind: GroupKind<'a>,
    operation: Text<'a>,
    #[serde(default)]
    sub_resource: Text<'a>,
    #[serde(default)]
    namespace: Text<'a>,
    dry_run: Option<bool>,
    #[serde(default, deserialize_with = "strict::optional")]
    object: Option<T>,
    old_object: Option<T>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct GroupKind<'a> {
    #[serde(default)]
    group: Text<'a>,
    kind: Text<'a>,
}

/// Says where and what sort of fault it is. The parser's own message may quote the body, which can
/// hold secrets, and the API server would log it.
fn fault(error: &serde_json::Error) -> String {
    let text = error.to_string();
    match text
        .strip_prefix("invalid ")
        .and_then(|rest| rest.rsplit_once(", expected "))
    {
        Some((_, expected)) => format!("expected {}", clipped(expected, 200)),
        None => clipped(&text, 200).into_owned(),
    }
}

impl<'a, T> Envelope<'a, T> {
    fn open(self, kind: &str) -> Result<Review<'a, T>, Malformed> {
        let request = self.request;
        if self.api_version != API_VERSION || self.kind != "AdmissionReview" {
            return Err(Malformed::Envelope(format!(
                "expected apiVersion {API_VERSION} and kind AdmissionReview"
            )));
        }
        if !(1..=256).contains(&request.uid.len()) {
            return Err(Malformed::Envelope(
                "request.uid must have 1 to 256 characters".into(),
            ));
        }
        let (group, sub_resource) = if kind == "Eviction" {
            ("policy", "eviction")
        } else {
            ("", "")
        };
        let ours = request.kind.group == group
            && request.kind.kind == kind
            && request.sub_resource == sub_resource;
        let operation = match &*request.operation {
            "CREATE" if ours => Operation::Create,
            "UPDATE" if ours => Operation::Update,
            _ => Operation::Other,
        };
        if operation != Operation::Other && request.object.is_none() {
            return Err(Malformed::Envelope("request.object is missing".into()));
        }
        Ok(Review {
            uid: request.uid,
            operation,
            namespace: request.namespace,
            is_dry_run: request.dry_run == Some(true),
            object: request.object,
            old_object: request.old_object,
        })
    }
}

impl<'a, T: Deserialize<'a>> Review<'a, T> {
    /// Reads a review that is expected to be of `kind`: an Eviction, or else a core kind.
    pub fn parse(body: &'a [u8], kind: &str) -> Result<Self, Malformed> {
        let text = str::from_utf8(body).map_err(|_| Malformed::Encoding)?;
        let object_error = match serde_json::from_str::<Envelope<'a, T>>(text) {
            Ok(envelope) => return envelope.open(kind),
            Err(error) => error,
        };
        // An object of another kind need not fit the view, and is allowed all the same.
        let envelope: Envelope<'a, IgnoredAny> =
            serde_json::from_str(text).map_err(|error| Malformed::Envelope(fault(&error)))?;
        let review = envelope.open(kind)?;
        if review.operation != Operation::Other {
            return Err(Malformed::Object(fault(&object_error)));
        }
        Ok(Self {
            uid: review.uid,
            operation: Operation::Other,
            namespace: review.namespace,
            is_dry_run: review.is_dry_run,
            object: None,
            old_object: None,
        })
    }
}
