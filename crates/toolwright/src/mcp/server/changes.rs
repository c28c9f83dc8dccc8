//! Tells clients when the tools change, and a gateway's clients when resources and prompts do.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::join_all;
use rmcp::model::Extensions;
use rmcp::model::ResourceUpdatedNotificationParam;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, Peer, RoleServer};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};
use tokio_util::task::AbortOnDropHandle;

use super::builder::McpServer;
use super::calls::too_many;
use crate::mcp::client::Notice;
use crate::mcp::gateway::{Gateway, Subscription};
use crate::sync::lock;

/// Changes come in bursts, and one notice serves for all.
const GATHERING_TIME: Duration = Duration::from_millis(20);
/// Nothing announces the end of a session, so it is looked for this often.
const CLOSING_POLL: Duration = Duration::from_secs(60);
const MAX_SESSION_SUBSCRIPTIONS: usize = 4_096;

/// The changes that one client may want to hear of.
pub(super) struct Changes {
    tools: watch::Receiver<u64>,
    gateway: Option<(Arc<Gateway>, broadcast::Receiver<Notice>)>,
}

enum Event {
    Tools,
    Notice(Notice),
    /// The client was slow, and notices were lost. Anything may have changed.
    Missed,
}

impl Changes {
    pub(super) fn of<Ctx: Send + Sync + 'static>(server: &McpServer<Ctx>) -> Self {
        let gateway = server.gateway.as_ref().map(|gateway| (gateway.clone(), gateway.servers.notices()));
        Self { tools: server.registry.changes(), gateway }
    }

    /// For a client that began with a handshake, until its session ends.
    async fn announce_to_session(mut self, peer: Peer<RoleServer>) {
        while let Some(event) = while_open(&peer, self.next()).await.flatten() {
            if matches!(event, Event::Tools) {
                let _ = peer.notify_tool_list_changed().await;
            }
            if matches!(event, Event::Notice(Notice::Resources) | Event::Missed) {
                let _ = peer.notify_resource_list_changed().await;
            }
            if matches!(event, Event::Notice(Notice::Prompts) | Event::Missed) {
                let _ = peer.notify_prompt_list_changed().await;
            }
        }
    }

    /// For a client of 2026-07-28, until this is dropped. The sink refuses what the client has not asked for.
    pub(super) async fn announce_to_subscriber(mut self, cx: &SubscriptionContext) {
        let mut subscriptions = Vec::new();
        if let Some((gateway, _)) = &self.gateway {
            let uris = cx.accepted().resource_subscriptions.iter().flatten();
            for subscribed in join_all(uris.map(|uri| gateway.subscribe(uri))).await {
                match subscribed {
                    Ok(subscription) => subscriptions.push(subscription),
                    Err(error) => gateway.host.warn(format!("a subscription has no effect: {}", error.message)),
                }
            }
        }
        while let Some(event) = self.next().await {
            if matches!(event, Event::Tools) {
                let _ = cx.sink().notify_tool_list_changed().await;
            }
            if matches!(event, Event::Notice(Notice::Resources) | Event::Missed) {
                let _ = cx.sink().notify_resource_list_changed().await;
            }
            if matches!(event, Event::Notice(Notice::Prompts) | Event::Missed) {
                let _ = cx.sink().notify_prompt_list_changed().await;
            }
            for subscription in subscriptions.iter().filter(|subscription| event.updates(subscription).is_some()) {
                let _ = cx.sink().notify_resource_updated(subscription.uri()).await;
            }
        }
    }

    async fn next(&mut self) -> Option<Event> {
        let notice = async {
            match &mut self.gateway {
                Some((_, notices)) => next_notice(notices).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            changed = self.tools.changed() => changed.ok()?,
            event = notice => return event,
        }
        tokio::time::sleep(GATHERING_TIME).await;
        self.tools.mark_unchanged();
        Some(Event::Tools)
    }
}

impl Event {
    /// The address to tell a subscriber of.
    fn updates(&self, subscription: &Subscription) -> Option<String> {
        match self {
            Self::Tools => None,
            Self::Notice(notice) => subscription.updated_by(notice),
            Self::Missed => Some(subscription.uri()),
        }
    }
}

async fn next_notice(notices: &mut broadcast::Receiver<Notice>) -> Option<Event> {
    match notices.recv().await {
        Ok(notice) => Some(Event::Notice(notice)),
        Err(RecvError::Lagged(_)) => Some(Event::Missed),
        Err(RecvError::Closed) => None,
    }
}

/// `None` if the session ends first.
async fn while_open<T>(peer: &Peer<RoleServer>, waiting: impl Future<Output = T>) -> Option<T> {
    let closed = async {
        while !peer.is_transport_closed() {
            tokio::time::sleep(CLOSING_POLL).await;
        }
    };
    tokio::select! {
        biased;
        () = closed => None,
        outcome = waiting => Some(outcome),
    }
}

/// A session's id, which a stream does not need, and the address of a resource, or none for the server's lists.
type SubscriptionKey = (Option<http::HeaderValue>, Option<String>);

/// What clients of the older revisions are told of. Each subscription has a task that announces its updates.
#[derive(Default)]
pub(super) struct SessionSubscriptions(Mutex<HashMap<SubscriptionKey, AbortOnDropHandle<()>>>);

impl SessionSubscriptions {
    /// A session has one such task, however often its client says that it is ready.
    pub(super) fn follow_lists(&self, changes: Changes, cx: NotificationContext<RoleServer>) {
        let mut tasks = self.tasks();
        tasks.retain(|_, task| !task.is_finished());
        let start = || AbortOnDropHandle::new(tokio::spawn(changes.announce_to_session(cx.peer)));
        tasks.entry((session_id(&cx.extensions), None)).or_insert_with(start);
    }

    pub(super) async fn add(
        &self,
        gateway: &Gateway,
        uri: String,
        cx: &RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        let mut notices = gateway.servers.notices();
        let subscription = gateway.subscribe(&uri).await?;
        let peer = cx.peer.clone();
        let announce = async move {
            while let Some(event) = while_open(&peer, next_notice(&mut notices)).await.flatten() {
                if let Some(uri) = event.updates(&subscription) {
                    let _ = peer.notify_resource_updated(ResourceUpdatedNotificationParam::new(uri)).await;
                }
            }
        };

        let mut tasks = self.tasks();
        tasks.retain(|_, task| !task.is_finished());
        if tasks.keys().filter(|(_, uri)| uri.is_some()).count() >= MAX_SESSION_SUBSCRIPTIONS {
            return Err(too_many("subscriptions"));
        }
        tasks.insert((session_id(&cx.extensions), Some(uri)), AbortOnDropHandle::new(tokio::spawn(announce)));
        Ok(())
    }

    pub(super) fn remove(&self, uri: String, cx: &RequestContext<RoleServer>) {
        self.tasks().remove(&(session_id(&cx.extensions), Some(uri)));
    }

    fn tasks(&self) -> MutexGuard<'_, HashMap<SubscriptionKey, AbortOnDropHandle<()>>> {
        lock(&self.0)
    }
}

fn session_id(extensions: &Extensions) -> Option<http::HeaderValue> {
    extensions.get::<http::request::Parts>()?.headers.get("mcp-session-id").cloned()
}
