//! Waiting for any of several watched values to change.

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use tokio::sync::watch;

use super::ClusterError;
use super::store::WatchStatus;

trait Watched: Send + Sync {
    fn mark_seen(&mut self);
    /// It never resolves if there can be no change.
    fn next(&mut self) -> BoxFuture<'_, ()>;
}

impl<T: Send + Sync> Watched for watch::Receiver<T> {
    fn mark_seen(&mut self) {
        self.mark_unchanged();
    }

    fn next(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if self.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        })
    }
}

/// Each holder sees every change for itself.
#[derive(Default)]
pub struct Changes {
    values: Vec<Box<dyn Watched>>,
    watches: Vec<WatchStatus>,
}

impl FromIterator<Self> for Changes {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.values.extend(part.values);
            all.watches.extend(part.watches);
        }
        all
    }
}

impl Changes {
    pub(super) fn of_watch(status: WatchStatus) -> Self {
        Self {
            values: vec![Box::new(status.clone())],
            watches: vec![status],
        }
    }

    pub fn or(mut self, value: watch::Receiver<impl Send + Sync + 'static>) -> Self {
        self.values.push(Box::new(value));
        self
    }

    pub fn mark_seen(&mut self) {
        self.values.iter_mut().for_each(|value| value.mark_seen());
    }

    /// Resolves once there is a change since `mark_seen`.
    pub async fn next(&mut self) {
        let changes = self.values.iter_mut().map(|value| value.next());
        select_all(changes.chain([std::future::pending().boxed()])).await;
    }

    /// Resolves once each watch's first list has come or failed.
    pub async fn listed(&mut self) {
        for status in &mut self.watches {
            let is_over = |error: &_| !matches!(error, Some(ClusterError::NotListed(_)));
            let _ = status.wait_for(is_over).await;
        }
    }
}
