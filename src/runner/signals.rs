//! The two ways in which a process is asked to stop, on each system.

#[cfg(unix)]
pub use tokio::signal::unix::Signal as Interrupt;
#[cfg(unix)]
pub use tokio::signal::unix::Signal as Terminate;
#[cfg(windows)]
pub use tokio::signal::windows::{CtrlC as Interrupt, CtrlShutdown as Terminate};

/// From now on neither ends the process by itself.
#[cfg(unix)]
pub fn listen() -> std::io::Result<(Interrupt, Terminate)> {
    use tokio::signal::unix::{SignalKind, signal};
    Ok((
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    ))
}

#[cfg(windows)]
pub fn listen() -> std::io::Result<(Interrupt, Terminate)> {
    use tokio::signal::windows::{ctrl_c, ctrl_shutdown};
    Ok((ctrl_c()?, ctrl_shutdown()?))
}
