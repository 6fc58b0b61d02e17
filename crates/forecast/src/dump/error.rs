//! Why a dump can't be used.

use berth_admission::shell;
use berth_admission::webhook_configuration::WebhookConfigurationError;
use berth_admission::wording::clipped;

#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error("{object} can't be read: {cause}")]
    Object { object: String, cause: String },
    #[error(
        "the dump has no {kind}{passed_over}; make one with {}",
        shell::inline("kubectl get nodes,namespaces,pods,pv,pvc,jobs,deploy,sts -A -o json")
    )]
    Lacks {
        kind: &'static str,
        /// Empty, or a clause about the files that held no objects.
        passed_over: String,
    },
    #[error("the dump is truncated: its {0} says that more pages follow")]
    OnePage(String),
    #[error(transparent)]
    WebhookConfiguration(#[from] WebhookConfigurationError),
}

impl DumpError {
    pub(super) fn of(object: &str, cause: &serde_json::Error) -> Self {
        // The position is in Berth's copy of the object.
        let cause = cause.to_string();
        let cause = cause.split(" at line ").next().unwrap_or_default();
        Self::Object {
            object: clipped(object, 200).into(),
            cause: clipped(cause, 200).into(),
        }
    }
}
