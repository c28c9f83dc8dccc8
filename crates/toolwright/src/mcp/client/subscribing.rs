//! Asks a server for notices of change, in the way of its revision, for as long as a connection lasts.

#![allow(deprecated, reason = "the older revisions have no other way than `resources/subscribe`")]

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rmcp::model::{
    ClientRequest, ServerCapabilities, ServerNotification, SubscribeRequest, SubscribeRequestParams,
    SubscriptionFilter, UnsubscribeRequest, UnsubscribeRequestParams,
};
use rmcp::{Peer, RoleClient};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::listener::Listener;
use super::offers::Notice;
use super::pacing::Backoff;

const ANSWERING_TIME: Duration = Duration::from_secs(10);

type Wanted = watch::Receiver<BTreeMap<String, usize>>;

/// Never returns, unless there is nothing to ask for.
pub(super) async fn subscribe(listener: &Listener, peer: &Peer<RoleClient>) {
    let Some(server) = peer.peer_info() else { return };
    let wanted = listener.watched.wanted.subscribe();
    if server.protocol_version.has_initialize() {
        subscribe_one_by_one(listener, peer, wanted).await;
    } else {
        keep_listening(listener, peer, &server.capabilities, wanted).await;
    }
}

fn uris_in(wanted: &mut Wanted) -> BTreeSet<String> {
    wanted.borrow_and_update().keys().cloned().collect()
}

/// On the older revisions, changes to lists come unasked, and each resource takes a request.
async fn subscribe_one_by_one(listener: &Listener, peer: &Peer<RoleClient>, mut wanted: Wanted) {
    let mut subscribed = BTreeSet::new();
    loop {
        let uris = uris_in(&mut wanted);
        let mut requests = Vec::new();
        for uri in uris.difference(&subscribed) {
            requests.push(ClientRequest::SubscribeRequest(SubscribeRequest::new(SubscribeRequestParams::new(uri))));
        }
        for uri in subscribed.difference(&uris) {
            let params = UnsubscribeRequestParams::new(uri);
            requests.push(ClientRequest::UnsubscribeRequest(UnsubscribeRequest::new(params)));
        }
        for request in requests {
            if !matches!(timeout(ANSWERING_TIME, peer.send_request(request)).await, Ok(Ok(_))) {
                tracing::warn!(server = listener.server, "a server did not take a change of subscriptions");
            }
        }
        subscribed = uris;
        listener.watched.requested.send_replace(subscribed.clone());
        if wanted.changed().await.is_err() {
            return;
        }
    }
}

/// On 2026-07-28 one long request carries all notices. It is made anew when the resources change.
async fn keep_listening(
    listener: &Listener,
    peer: &Peer<RoleClient>,
    offered: &ServerCapabilities,
    mut wanted: Wanted,
) {
    let mut backoff = Backoff::for_subscriptions();
    loop {
        let uris = uris_in(&mut wanted);
        let filter = filter_for(listener, &uris).supported_by(offered);
        let listening = async {
            if filter == SubscriptionFilter::default() {
                listener.watched.requested.send_replace(uris);
                return std::future::pending().await;
            }
            if let Ok(mut notices) = peer.listen(filter).await {
                backoff.reset();
                listener.watched.requested.send_replace(uris);
                // Something may have changed while nobody listened.
                listener.list_changed.notify_one();
                while let Ok(Some(notice)) = notices.next().await {
                    take_notice(listener, notice);
                }
            }
            sleep(backoff.next_pause()).await;
        };
        tokio::select! {
            () = listening => {}
            Ok(()) = wanted.changed() => {}
        }
    }
}

fn filter_for(listener: &Listener, uris: &BTreeSet<String>) -> SubscriptionFilter {
    let mut filter = SubscriptionFilter::builder().tools_list_changed().build();
    if listener.is_behind_gateway {
        filter.prompts_list_changed = Some(true);
        filter.resources_list_changed = Some(true);
        filter.resource_subscriptions = (!uris.is_empty()).then(|| uris.iter().cloned().collect());
    }
    filter
}

fn take_notice(listener: &Listener, notice: ServerNotification) {
    match notice {
        ServerNotification::ResourceListChangedNotification(_) => listener.offers.announce(Notice::Resources),
        ServerNotification::PromptListChangedNotification(_) => listener.offers.announce(Notice::Prompts),
        ServerNotification::ResourceUpdatedNotification(update) => listener.announce_update(update.params.uri),
        _ => listener.list_changed.notify_one(),
    }
}
