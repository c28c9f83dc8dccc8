//! Bounds how many scripts run at once.

use std::io;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

const QUEUE_TIME: Duration = Duration::from_secs(600);
/// How many scripts may wait for an approver without holding a place. Each still has its worker.
const MAX_SET_ASIDE: usize = 64;

pub(super) struct Pool {
    /// One permit for each script that may run at once.
    places: Semaphore,
    set_aside: Semaphore,
}

/// A script's turn to run.
pub(super) struct Place<'a> {
    pool: &'a Pool,
    /// One of the pool's `places`, or of its `set_aside`.
    _permit: SemaphorePermit<'a>,
    is_set_aside: bool,
}

impl Pool {
    pub(super) fn new(max_workers: usize) -> Self {
        let max_workers = max_workers.clamp(1, Semaphore::MAX_PERMITS);
        Self { places: Semaphore::new(max_workers), set_aside: Semaphore::new(MAX_SET_ASIDE) }
    }

    pub(super) async fn wait_for_place(&self) -> io::Result<Place<'_>> {
        match tokio::time::timeout(QUEUE_TIME, self.places.acquire()).await {
            Ok(Ok(permit)) => Ok(Place { pool: self, _permit: permit, is_set_aside: false }),
            _ => Err(io::Error::other(format!("all were busy for {QUEUE_TIME:?}"))),
        }
    }
}

impl Place<'_> {
    /// Lets another script run while this one waits for a person, unless too many wait already.
    pub(super) fn set_aside(&mut self) {
        if !self.is_set_aside
            && let Ok(permit) = self.pool.set_aside.try_acquire()
        {
            *self = Self { pool: self.pool, _permit: permit, is_set_aside: true };
        }
    }

    /// Waits for the script's turn again, if it has given it up.
    pub(super) async fn take_again(&mut self) -> io::Result<()> {
        if self.is_set_aside {
            *self = self.pool.wait_for_place().await?;
        }
        Ok(())
    }
}
