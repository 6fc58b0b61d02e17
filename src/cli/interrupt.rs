//! Ctrl-C, for runs that have something to say about what they leave behind.

use tokio_util::sync::CancellationToken;

/// From now on Ctrl-C cancels the token, rather than ending the process.
pub fn on_ctrl_c() -> CancellationToken {
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            cancel.cancel();
        }
    });
    token
}
