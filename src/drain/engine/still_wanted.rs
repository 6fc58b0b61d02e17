//! Whether a drain is still wanted. It is asked before each write, so that none follows a cancel.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::{Cluster, ClusterError, read};

/// The writes that follow one reading of a pool within this time share it.
const READING_LIFE: Duration = Duration::from_millis(100);

pub enum StillWanted<'a> {
    /// Ending a surge is.
    Always,
    UnlessCancelled(&'a CancellationToken),
    /// A watch can fall silent, so the pool is read afresh.
    WhilePoolIsUnchanged {
        name: &'a str,
        uid: &'a str,
        generation: i64,
        read_at: Mutex<Option<Instant>>,
    },
}

impl StillWanted<'_> {
    pub(super) async fn ask(&self, cluster: &Cluster) -> Result<bool, ClusterError> {
        match self {
            Self::Always => Ok(true),
            Self::UnlessCancelled(cancel) => Ok(!cancel.is_cancelled()),
            Self::WhilePoolIsUnchanged {
                name,
                uid,
                generation,
                read_at,
            } => {
                let mut read_at = read_at.lock().await;
                if read_at.is_some_and(|at| at.elapsed() < READING_LIFE) {
                    return Ok(true);
                }
                let live = read::pool(cluster, name).await?;
                let is_unchanged =
                    live.is_some_and(|live| live.uid == *uid && live.generation == *generation);
                *read_at = is_unchanged.then(Instant::now);
                Ok(is_unchanged)
            }
        }
    }
}
