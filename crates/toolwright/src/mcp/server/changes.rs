//! Tells clients when the tools change.

use std::time::Duration;

use rmcp::service::SubscriptionContext;
use rmcp::{Peer, RoleServer};
use tokio::sync::watch;

/// Changes come in bursts, and one notice serves for all.
const GATHERING_TIME: Duration = Duration::from_millis(20);
/// Nothing announces the end of a session, so it is looked for this often.
const CLOSING_POLL: Duration = Duration::from_secs(60);

/// For a client that began with a handshake, until its session ends.
pub(super) async fn announce_to_session(mut changes: watch::Receiver<u64>, peer: Peer<RoleServer>) {
    while !peer.is_transport_closed() {
        let Ok(changed) = tokio::time::timeout(CLOSING_POLL, changes.changed()).await else { continue };
        if changed.is_err() {
            return;
        }
        gather(&mut changes).await;
        let _ = peer.notify_tool_list_changed().await;
    }
}

/// For a client of 2026-07-28, until this is dropped.
pub(super) async fn announce_to_subscriber(mut changes: watch::Receiver<u64>, subscription: &SubscriptionContext) {
    while changes.changed().await.is_ok() {
        gather(&mut changes).await;
        let _ = subscription.sink().notify_tool_list_changed().await;
    }
}

async fn gather(changes: &mut watch::Receiver<u64>) {
    tokio::time::sleep(GATHERING_TIME).await;
    changes.mark_unchanged();
}
