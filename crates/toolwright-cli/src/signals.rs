//! The requests to end that can be caught, so that child processes are ended first.

use crate::output::Status;

/// Listens from the moment that it is made.
#[cfg(unix)]
pub(crate) fn termination(counts_ctrl_c: bool) -> std::io::Result<impl Future<Output = Status>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut hangup, mut interrupt) = (signal(SignalKind::hangup())?, signal(SignalKind::interrupt())?);
    let (mut quit, mut terminate) = (signal(SignalKind::quit())?, signal(SignalKind::terminate())?);
    Ok(async move {
        Status::Signalled(tokio::select! {
            _ = hangup.recv() => 1,
            _ = interrupt.recv(), if counts_ctrl_c => 2,
            _ = quit.recv() => 3,
            _ = terminate.recv() => 15,
        })
    })
}

#[cfg(not(unix))]
pub(crate) fn termination(counts_ctrl_c: bool) -> std::io::Result<impl Future<Output = Status>> {
    Ok(async move {
        while tokio::signal::ctrl_c().await.is_ok() && !counts_ctrl_c {}
        Status::Signalled(2)
    })
}
