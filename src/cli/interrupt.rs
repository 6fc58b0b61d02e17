//! Ctrl-C, for runs that have something to say about what they leave behind.

use tokio_util::sync::CancellationToken;

use crate::runner::signals;

/// From now on Ctrl-C and SIGTERM cancel the token, rather than ending the process.
pub fn on_signal() -> CancellationToken {
    let token = CancellationToken::new();
    if let Ok((mut interrupt, mut terminate)) = signals::listen() {
        let cancel = token.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            cancel.cancel();
        });
    }
    token
}
