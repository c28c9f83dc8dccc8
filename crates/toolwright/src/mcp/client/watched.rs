//! The resources of one server whose updates the gateway's clients want.
//!
//! The set outlasts a connection, so a server that is restarted is subscribed to again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

/// How long a new subscriber waits for the server to take the subscription.
const SUBSCRIBING_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(in crate::mcp) struct Watched {
    /// For each resource, how many subscribers it has.
    pub(super) wanted: watch::Sender<BTreeMap<String, usize>>,
    /// Those that the server has been asked about.
    pub(super) requested: watch::Sender<BTreeSet<String>>,
}

/// One subscriber's interest, which ends when this is dropped.
pub(in crate::mcp) struct Watch {
    watched: Arc<Watched>,
    uri: String,
}

impl Watched {
    pub(in crate::mcp) fn watch(self: &Arc<Self>, uri: &str) -> Watch {
        self.wanted.send_if_modified(|wanted| {
            let subscribers = wanted.entry(uri.to_owned()).or_default();
            *subscribers += 1;
            *subscribers == 1
        });
        Watch { watched: self.clone(), uri: uri.to_owned() }
    }
}

impl Watch {
    pub(in crate::mcp) async fn requested(&self) {
        let mut requested = self.watched.requested.subscribe();
        let _ = tokio::time::timeout(SUBSCRIBING_TIME, requested.wait_for(|uris| uris.contains(&self.uri))).await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.watched.wanted.send_if_modified(|wanted| match wanted.get_mut(&self.uri) {
            Some(subscribers) if *subscribers > 1 => {
                *subscribers -= 1;
                false
            }
            _ => wanted.remove(&self.uri).is_some(),
        });
    }
}
