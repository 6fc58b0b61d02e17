//! What can go wrong with a call to the API server.

use std::sync::Arc;

use berth_admission::wording::clipped;
use kube::core::Status;

/// The reason that kube gives to a reply which is not a Status, such as a proxy's error page.
const NOT_A_STATUS: &str = "Failed to parse error data";

#[derive(Clone, Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("can't load a kubeconfig: {0}")]
    Config(String),
    #[error("the kubeconfig has no context {0}; `kubectl config get-contexts` lists those it has")]
    NoContext(String),
    #[error("NO_PROXY can't be read: {0}; take that entry, or a stray comma, out of it")]
    NoProxy(String),
    #[error("can't log in: {0}")]
    Login(String),
    #[error("can't reach the API server at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("{message}")]
    Status {
        code: u16,
        message: String,
        causes: Vec<String>,
    },
    #[error("the API server's answer can't be read: {0}")]
    Decode(Arc<serde_json::Error>),
    #[error("the {0} have not been listed yet")]
    NotListed(&'static str),
    /// An API server that is starting answers 403 or 404 for what it served before. That shows
    /// neither that a right is missing nor that the objects are gone.
    #[error(
        "a watch that worked before is now refused, so give back the right to list and watch {plural}: {cause}"
    )]
    WatchRefused { plural: &'static str, cause: String },
    #[error("the watch of {0} is behind the API server")]
    CacheBehind(&'static str),
    #[error("this controller's Lease has lapsed, so it writes nothing")]
    NotLeader,
}

impl From<serde_json::Error> for ClusterError {
    fn from(error: serde_json::Error) -> Self {
        Self::Decode(error.into())
    }
}

impl ClusterError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether the object itself was found wanting: invalid, or too large.
    pub fn is_rejection(&self) -> bool {
        matches!(self.code(), Some(400 | 413 | 422)) || self.to_string().contains("too large")
    }

    /// Whether admission or the authorizer said no, so that another try won't help.
    pub fn is_denial(&self) -> bool {
        self.is_forbidden() || self.is_admission_denial()
    }

    pub fn is_admission_denial(&self) -> bool {
        matches!(self, Self::Status { message, .. }
            if berth_scheduler::is_admission_denial(message))
    }

    /// Whether a guarded patch met a newer object. A patch whose indexes no longer fit gives 422,
    /// which is found before the version is.
    pub fn is_stale_patch(&self) -> bool {
        matches!(self.code(), Some(409 | 422))
    }

    pub(super) fn from_status(status: Status) -> Self {
        let code = status.code;
        let message = if status.reason == NOT_A_STATUS || status.message.is_empty() {
            format!("HTTP {code}: {}", clipped(&status.message, 200))
        } else {
            status.message
        };
        let causes = status
            .details
            .into_iter()
            .flat_map(|details| details.causes);
        Self::Status {
            code,
            message,
            causes: causes.map(|cause| cause.message).collect(),
        }
    }
}

/// The deepest cause, which is the one that says something.
pub(super) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
