//! How a caller follows a run, and stops it.

use tokio_util::sync::CancellationToken;

use crate::cluster::ClusterError;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("cancelled")]
    Cancelled,
    #[error("it stopped, since the cluster has changed from the plan: {0}; run it again")]
    Outdated(String),
}

pub struct Control<'a, Event> {
    report: &'a (dyn Fn(Event) + Sync),
    cancel: &'a CancellationToken,
}

impl<'a, Event> Control<'a, Event> {
    pub fn new(report: &'a (dyn Fn(Event) + Sync), cancel: &'a CancellationToken) -> Self {
        Self { report, cancel }
    }

    pub(crate) fn report(&self, event: Event) {
        (self.report)(event);
    }

    pub(crate) fn cancellation(&self) -> &CancellationToken {
        self.cancel
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Drops `work` where it stands if the run is cancelled.
    pub(crate) async fn unless_cancelled<T, E>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E>
    where
        E: From<RunError>,
    {
        match self.cancel.run_until_cancelled(work).await {
            Some(result) => result,
            None => Err(RunError::Cancelled.into()),
        }
    }
}
