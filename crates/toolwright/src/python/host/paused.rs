//! Keeps the workers of paused scripts for a while, so that a script with many approvals is not run again for each.
//!
//! This only saves time. A script that is not found here is resumed from its record, with the same outcome.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::conversation::Conversation;
use super::outcome::Trace;
use crate::approval::StoredScript;
use crate::python::functions::catalog::Catalog;
use crate::python::worker::Worker;
use crate::replay::Bookmark;
use crate::sync::lock;

const KEPT_FOR: Duration = Duration::from_secs(600);

/// A script whose worker still waits for the answer to its last request.
pub(super) struct PausedScript {
    pub(super) worker: Worker,
    pub(super) bookmark: Bookmark,
    pub(super) conversation: Box<Conversation>,
    pub(super) trace: Trace,
    pub(super) catalog: Arc<Catalog>,
}

struct Kept {
    script: PausedScript,
    _expiry: AbortOnDropHandle<()>,
}

pub(super) struct PausedScripts {
    /// The oldest first.
    kept: Arc<Mutex<VecDeque<Kept>>>,
    capacity: usize,
}

impl PausedScripts {
    pub(super) fn new(capacity: usize) -> Self {
        Self { kept: Arc::default(), capacity }
    }

    pub(super) fn keep(&self, script: PausedScript) {
        let id = script.bookmark.script_id().to_owned();
        remove(&self.kept, &id);
        let shared = Arc::downgrade(&self.kept);
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            if let Some(kept) = shared.upgrade() {
                remove(&kept, &id);
            }
        });
        let mut kept = lock(&self.kept);
        kept.push_back(Kept { script, _expiry: AbortOnDropHandle::new(expiry) });
        if kept.len() > self.capacity {
            kept.pop_front();
        }
    }

    /// The script that is being resumed, if it is here and nothing has changed since it paused.
    pub(super) fn take(&self, stored_script: &StoredScript, catalog: &Arc<Catalog>) -> Option<PausedScript> {
        let mut script = remove(&self.kept, stored_script.record.id())?;
        let has_same_tools = Arc::ptr_eq(&script.catalog, catalog);
        (script.bookmark.is_current(stored_script) && has_same_tools && script.worker.is_usable()).then_some(script)
    }
}

fn remove(kept: &Mutex<VecDeque<Kept>>, script_id: &str) -> Option<PausedScript> {
    let mut kept = lock(kept);
    let position = kept.iter().position(|entry| entry.script.bookmark.script_id() == script_id)?;
    kept.remove(position).map(|entry| entry.script)
}
