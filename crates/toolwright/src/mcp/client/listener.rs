//! Takes what a server says unasked: progress, and changes to its tools.

use std::collections::HashMap;

use rmcp::model::{
    ClientCapabilities, ClientConfig, Implementation, ProgressNotificationParam, ProgressToken, ProtocolVersion,
    SubscriptionFilter,
};
use rmcp::service::NotificationContext;
use rmcp::{ClientHandler, Peer, RoleClient};
use tokio::sync::{Mutex, Notify};

use super::pacing::Backoff;
use crate::context::{Progress, ToolContext};

#[derive(Default)]
pub(super) struct Listener {
    pub(super) list_changed: Notify,
    /// Locked while a request is sent, since its token is known only afterwards.
    pub(super) calls: Mutex<HashMap<ProgressToken, ToolContext>>,
}

impl Listener {
    /// On revision 2026-07-28 changes must be subscribed to. This keeps a subscription open until it is dropped, and
    /// returns at once if the server needs or offers none.
    pub(super) async fn subscribe(&self, peer: &Peer<RoleClient>) {
        let Some(server) = peer.peer_info() else { return };
        let announces_changes =
            server.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true));
        if server.protocol_version.has_initialize() || !announces_changes {
            return;
        }
        let mut backoff = Backoff::for_subscriptions();
        loop {
            if let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await {
                backoff.reset();
                // Something may have changed while nobody listened.
                self.list_changed.notify_one();
                while let Ok(Some(_)) = changes.next().await {
                    self.list_changed.notify_one();
                }
            }
            tokio::time::sleep(backoff.next_pause()).await;
        }
    }
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new("toolwright", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), name).with_protocol_version(ProtocolVersion::V_2025_11_25)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.notify_one();
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let calls = self.calls.lock().await;
        let Some(ctx) = calls.get(&report.progress_token) else { return };
        let mut progress = Progress::new(report.progress);
        if let Some(total) = report.total {
            progress = progress.with_total(total);
        }
        if let Some(message) = report.message {
            progress = progress.with_message(message);
        }
        ctx.report_progress(progress);
    }
}
