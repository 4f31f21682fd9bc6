//! Stopping in good order.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub struct Shutdown {
    /// Take no more work, and let what is under way finish.
    pub drain: CancellationToken,
    /// Wait for it no longer.
    pub hurry: CancellationToken,
}

/// Is cancelled by Ctrl-C, by `kill` and by a closing terminal.
pub fn cancel_on_signal() -> Result<CancellationToken> {
    Ok(shutdown_on_signals()?.drain)
}

/// The first of those signals begins it, and the second hurries it.
pub fn shutdown_on_signals() -> Result<Shutdown> {
    let (drain, hurry) = (CancellationToken::new(), CancellationToken::new());
    for kind in
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()]
    {
        let (mut signals, drain, hurry) = (signal(kind)?, drain.clone(), hurry.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if drain.is_cancelled() { &hurry } else { &drain }.cancel();
            }
        });
    }
    Ok(Shutdown { drain, hurry })
}
