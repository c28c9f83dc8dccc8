//! Bounds the replies that wait for a peer to read them.
//!
//! A peer that falls behind is not read from until it has caught up, so it cannot ask for more. Requests that were
//! already running still add their replies, so there is a second bound, at which the peer is given up.

use std::io;
use std::time::Duration;

use tokio::sync::watch;

/// Roomy, because a client may send thousands of requests before it reads the first reply.
const PAUSE_BYTES: usize = 64 << 20;
const MAX_BYTES: usize = 256 << 20;
/// What the task that writes a reply costs, beside the reply.
const OVERHEAD_BYTES: usize = 4 << 10;
/// How long a peer that has fallen behind may go without reading a reply.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Default)]
pub(super) struct Backlog(watch::Sender<State>);

#[derive(Default)]
struct State {
    bytes: usize,
    has_given_up: bool,
}

/// A reply's place in the backlog, which it leaves when this is dropped.
pub(super) struct Place {
    backlog: Backlog,
    bytes: usize,
}

impl Backlog {
    /// Counts a reply of this size. It fails if the peer has been given up.
    pub(super) fn add(&self, bytes: usize) -> io::Result<Place> {
        let place = Place { backlog: self.clone(), bytes: bytes + OVERHEAD_BYTES };
        self.0.send_modify(|state| {
            // The reply itself does not count yet, so that one of any size can be sent.
            state.has_given_up |= state.bytes > MAX_BYTES;
            state.bytes += place.bytes;
        });
        if self.has_given_up() { Err(io::Error::other("the peer does not read its replies")) } else { Ok(place) }
    }

    /// Waits until another message may be read. `false` if the peer has been given up.
    pub(super) async fn wait_for_room(&self) -> bool {
        if self.0.borrow().bytes >= PAUSE_BYTES {
            let mut changes = self.0.subscribe();
            while changes.borrow_and_update().bytes >= PAUSE_BYTES && !self.has_given_up() {
                if tokio::time::timeout(PATIENCE, changes.changed()).await.is_err() {
                    self.0.send_modify(|state| state.has_given_up = true);
                }
            }
        }
        !self.has_given_up()
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.0.borrow().has_given_up
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.backlog.0.send_modify(|state| state.bytes -= self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn reading_pauses_until_the_peer_catches_up() {
        let backlog = Backlog::default();
        let place = backlog.add(2 * MAX_BYTES).unwrap();
        assert_eq!(backlog.wait_for_room().now_or_never(), None);
        drop(place);
        assert_eq!(backlog.wait_for_room().now_or_never(), Some(true));
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_never_catches_up_is_given_up() {
        let backlog = Backlog::default();
        let _place = backlog.add(PAUSE_BYTES).unwrap();
        assert!(!backlog.wait_for_room().await);
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_falls_too_far_behind_is_given_up() {
        let backlog = Backlog::default();
        let place = backlog.add(MAX_BYTES).unwrap();
        assert!(backlog.add(1).is_err());
        drop(place);
        assert!(!backlog.wait_for_room().await);
    }
}
