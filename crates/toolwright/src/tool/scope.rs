//! The tree of calls behind contexts: cancellation, deadlines and what descendants inherit.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::Instant;

pub(crate) type Attachment = Box<dyn Any + Send + Sync>;

#[derive(Default)]
pub(crate) struct Scope {
    parent: Option<Arc<Scope>>,
    attachment: Option<Attachment>,
    /// Present if the scope is a call. The id is made up on first use if the model gave none.
    call_id: Option<OnceLock<String>>,
    timeout: Option<Duration>,
    clock: Mutex<Clock>,
    cancelled: AtomicBool,
    on_cancel: Notify,
    slot: OnceLock<Weak<OwnedSemaphorePermit>>,
}

#[derive(Default)]
struct Clock {
    /// Set on first use, so that a call that never waits never reads the time. Moves on by each suspension.
    started: Option<Instant>,
    suspensions: u32,
    suspended_at: Option<Instant>,
}

/// Why work did not finish.
pub(crate) enum Stop {
    Panicked(String),
    TimedOut,
    Cancelled,
}

impl From<Box<dyn Any + Send>> for Stop {
    fn from(panic: Box<dyn Any + Send>) -> Self {
        Self::Panicked(crate::text::panic_message(&*panic).to_owned())
    }
}

impl Scope {
    pub(crate) fn child(self: &Arc<Self>, attachment: Option<Attachment>) -> Arc<Self> {
        Arc::new(Self { parent: Some(self.clone()), attachment, ..Self::default() })
    }

    /// A child whose time-out starts now.
    pub(crate) fn timed(self: &Arc<Self>, timeout: Duration) -> Arc<Self> {
        let clock = Mutex::new(Clock { started: Some(Instant::now()), ..Clock::default() });
        Arc::new(Self { parent: Some(self.clone()), timeout: Some(timeout), clock, ..Self::default() })
    }

    #[inline]
    pub(crate) fn call(self: &Arc<Self>, id: Option<String>, timeout: Duration) -> Arc<Self> {
        let call_id = Some(id.map_or_else(OnceLock::new, OnceLock::from));
        Arc::new(Self { parent: Some(self.clone()), call_id, timeout: Some(timeout), ..Self::default() })
    }

    /// A child that inherits attachments, but neither cancellation nor deadlines.
    pub(crate) fn detached(self: &Arc<Self>) -> Arc<Self> {
        self.child(Some(Box::new(Detached)))
    }

    #[inline]
    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    /// The scopes whose cancellation and deadlines bind this one.
    #[inline]
    fn binding(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| match scope.attached::<Detached>() {
            Some(Detached) => None,
            None => scope.parent.as_deref(),
        })
    }

    #[inline]
    fn attached<T: Any>(&self) -> Option<&T> {
        self.attachment.as_ref()?.downcast_ref()
    }

    /// The nearest attachment of this type.
    pub(crate) fn inherited<T: Any>(&self) -> Option<&T> {
        self.lineage().find_map(Self::attached)
    }

    /// The same, but only if it was attached to the current call.
    pub(crate) fn own<T: Any>(&self) -> Option<&T> {
        self.lineage().take_while(|scope| scope.call_id.is_none()).find_map(Self::attached)
    }

    /// How many calls enclose this scope.
    #[inline]
    pub(crate) fn nesting(&self) -> usize {
        self.lineage().filter(|scope| scope.call_id.is_some()).count()
    }

    /// The id of the current call (0), of its parent (1), and so on.
    pub(crate) fn call_id(&self, generation: usize) -> Option<&str> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = self.lineage().filter_map(|scope| scope.call_id.as_ref()).nth(generation)?;
        Some(id.get_or_init(|| format!("call_{}", NEXT.fetch_add(1, Ordering::Relaxed))))
    }

    pub(crate) fn hold_slot(&self, slot: &Arc<OwnedSemaphorePermit>) {
        self.slot.get_or_init(|| Arc::downgrade(slot));
    }

    /// The current call's place under its tool's concurrency limit.
    pub(crate) fn slot(&self) -> Option<Arc<OwnedSemaphorePermit>> {
        self.lineage().find_map(|scope| scope.slot.get())?.upgrade()
    }

    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        self.on_cancel.notify_waiters();
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.binding().any(|scope| scope.cancelled.load(Ordering::SeqCst))
    }

    pub(crate) async fn cancelled(&self) {
        let signals: Vec<_> = self.binding().map(|scope| Box::pin(scope.on_cancel.notified())).collect();
        if !self.is_cancelled() {
            select_all(signals).await;
        }
    }

    fn clock(&self) -> MutexGuard<'_, Clock> {
        self.clock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn own_deadline(&self, timeout: Duration) -> Option<Instant> {
        let mut clock = self.clock();
        let suspended = clock.suspended_at.map_or(Duration::ZERO, |since| since.elapsed());
        clock.started.get_or_insert_with(Instant::now).checked_add(timeout.saturating_add(suspended))
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.binding().filter_map(|scope| scope.own_deadline(scope.timeout?)).min()
    }

    /// Why no new work may start here, if so.
    #[inline]
    pub(crate) fn stopped(&self) -> Option<Stop> {
        if self.is_cancelled() {
            return Some(Stop::Cancelled);
        }
        self.deadline().filter(|deadline| *deadline <= Instant::now()).map(|_| Stop::TimedOut)
    }

    pub(crate) async fn expired(&self) {
        let mut least_wait = Duration::ZERO;
        while let Some(deadline) = self.deadline() {
            let now = Instant::now();
            if deadline <= now {
                return;
            }
            tokio::time::sleep((deadline - now).max(least_wait)).await;
            // Waking early means that the clock is suspended; do not spin on what little time may be left.
            least_wait = Duration::from_millis(10);
        }
        std::future::pending().await
    }

    /// Stops the clock of this scope and of all that enclose it, until the guard is dropped.
    pub(crate) fn suspend(&self) -> Suspension<'_> {
        for scope in self.binding() {
            let mut clock = scope.clock();
            let now = Instant::now();
            clock.started.get_or_insert(now);
            clock.suspended_at.get_or_insert(now);
            clock.suspensions += 1;
        }
        Suspension(self)
    }

    /// Runs `work` under this scope's deadline and cancellation, catching panics.
    /// If it does not finish, also because this future is dropped, the scope is cancelled.
    #[inline]
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let mut work = pin!(AssertUnwindSafe(work).catch_unwind());
        let outcome = match std::future::poll_fn(|waker| Poll::Ready(work.as_mut().poll(waker))).await {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => Box::pin(self.wait_for(work)).await?,
        };
        outcome.map_err(Stop::from)
    }

    async fn wait_for<T>(&self, work: Pin<&mut impl Future<Output = T>>) -> Result<T, Stop> {
        let mut unfinished = CancelOnDrop(Some(self));
        tokio::select! {
            biased;
            () = self.cancelled() => Err(Stop::Cancelled),
            outcome = work => {
                unfinished.0 = None;
                Ok(outcome)
            }
            () = self.expired() => Err(Stop::TimedOut),
        }
    }
}

struct Detached;

struct CancelOnDrop<'a>(Option<&'a Scope>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(scope) = self.0 {
            scope.cancel();
        }
    }
}

pub(crate) struct Suspension<'a>(&'a Scope);

impl Drop for Suspension<'_> {
    fn drop(&mut self) {
        for scope in self.0.binding() {
            let mut clock = scope.clock();
            clock.suspensions -= 1;
            if clock.suspensions == 0
                && let (Some(started), Some(since)) = (clock.started, clock.suspended_at.take())
            {
                clock.started = Some(started + since.elapsed());
            }
        }
    }
}
