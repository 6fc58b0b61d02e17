//! What the background tasks of one replica share.

use std::sync::Arc;

use crate::cluster::store::Watcher;
use crate::cluster::{Cluster, ClusterError};
use crate::metrics::Activity;
use crate::runner::job::{self, Job};
use crate::webhook::serving_state::ServingState;

#[derive(Clone)]
pub struct Replica {
    pub cluster: Cluster,
    pub live: Arc<ServingState>,
}

impl Replica {
    pub fn watcher(&self) -> Watcher<'_> {
        Watcher {
            cluster: &self.cluster,
            metrics: &self.live.metrics,
            broken: &self.live.tasks.broken,
        }
    }

    /// Its failures are counted by `count`.
    pub(super) fn job<J: Job<C>, C>(
        &self,
        name: &'static str,
        context: Arc<C>,
    ) -> impl Future<Output = ()> + use<J, C> {
        let tasks = self.live.tasks.clone();
        async move { job::keep_running::<J, C>(name, &context, &tasks, || {}).await }
    }

    /// Counts and logs a write, and says whether it needs no retry. Losing a race is no failure: the
    /// winner's write comes back as an event.
    pub(super) fn count<T>(
        &self,
        activity: Activity,
        target: &str,
        result: Result<T, ClusterError>,
    ) -> bool {
        if let Err(error) = &result {
            if error.is_not_found() || error.is_conflict() {
                return true;
            }
            tracing::warn!(
                target,
                error = error.to_string(),
                "a write failed and will be retried"
            );
        }
        self.live.metrics.called(activity, result.is_ok());
        result.is_ok()
    }
}
