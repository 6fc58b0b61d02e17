//! Ctrl-C, for runs that have something to say about what they leave behind.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// From now on Ctrl-C and SIGTERM cancel the token, rather than ending the process.
pub fn on_signal() -> CancellationToken {
    let token = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        if let Ok(mut signals) = signal(kind) {
            let cancel = token.clone();
            tokio::spawn(async move {
                signals.recv().await;
                cancel.cancel();
            });
        }
    }
    token
}
