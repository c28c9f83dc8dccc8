//! Starts the parent when it is wanted, and again if it has died.

use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::watch;

use super::parent::Parent;
use super::setup::{Setup, Unavailable};
use crate::sync::lock;

type Started = Result<Arc<Parent>, Unavailable>;
/// Holds `None` while the parent is starting.
type Start = watch::Receiver<Option<Started>>;

pub(crate) struct CPython {
    setup: Setup,
    latest_start: Mutex<Option<Start>>,
}

impl CPython {
    /// Starts nothing yet.
    pub(crate) fn new(setup: Setup) -> Self {
        Self { setup, latest_start: Mutex::new(None) }
    }

    /// Blocks until the parent has passed its self-test.
    pub(crate) fn start_now(&self) -> Result<(), Unavailable> {
        let parent = Arc::new(Parent::start(&self.setup)?);
        *self.latest_start() = Some(watch::channel(Some(Ok(parent))).1);
        Ok(())
    }

    /// Starts the parent on a thread, unless it is running or starting already.
    pub(crate) fn start_in_background(&self) -> Start {
        let mut latest = self.latest_start();
        latest.take_if(|start| matches!(&*start.borrow(), Some(Ok(parent)) if !parent.is_alive()));
        let start = latest.get_or_insert_with(|| {
            let (sender, start) = watch::channel(None);
            let setup = self.setup.clone();
            // If there is no thread to be had, the sender is dropped, and that is reported.
            let _ = std::thread::Builder::new()
                .name("start-python".into())
                .spawn(move || sender.send(Some(Parent::start(&setup).map(Arc::new))));
            start
        });
        start.clone()
    }

    /// The running parent. After a failure, the next call tries again.
    pub(crate) async fn parent(&self) -> Started {
        let mut start = self.start_in_background();
        let started = start.wait_for(Option::is_some).await.ok().and_then(|started| started.clone());
        let started = started.unwrap_or_else(|| Err(Unavailable::Interpreter("no thread could start it".into())));
        if started.is_err() {
            self.latest_start().take_if(|latest| latest.same_channel(&start));
        }
        started
    }

    fn latest_start(&self) -> MutexGuard<'_, Option<Start>> {
        lock(&self.latest_start)
    }
}
