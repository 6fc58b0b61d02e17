//! The background tasks of a long-running process, and whether they are all well.

use tokio_util::sync::CancellationToken;

use super::heartbeats::Heartbeats;

#[derive(Clone, Default)]
pub struct Tasks {
    /// Cancelled when a task that should never end has ended.
    pub broken: CancellationToken,
    /// Cancelled once the process is on its way out.
    pub stopping: CancellationToken,
    pub heartbeats: Heartbeats,
}

impl Tasks {
    /// If `task` ends or panics, the process is broken, and exits.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let alarm = self.broken.clone().drop_guard();
        tokio::spawn(async move {
            let _alarm = alarm;
            task.await;
        });
    }
}
