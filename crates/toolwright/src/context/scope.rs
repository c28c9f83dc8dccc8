//! The tree behind contexts: cancellation, deadlines and what descendants inherit.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::Instant;

use super::clock::Clock;
use super::effect::EffectCell;
use super::progress::{Progress, ProgressListener, ToolName};
use crate::sync::lock;

/// A value that a scope carries. It is found by its type, so the scope need not know what it is for.
pub(crate) type Attachment = Box<dyn Any + Send + Sync>;

/// One node of the tree. Each call is a scope, and so is each `with_*` on a context.
#[derive(Default)]
pub(crate) struct Scope {
    parent: Option<Arc<Scope>>,
    attachment: Option<Attachment>,
    /// Present if the scope is a call. The id is made up on first use if the model gave none.
    call_id: Option<OnceLock<String>>,
    effect: EffectCell,
    timeout: Option<Duration>,
    /// This and `on_cancel` are made on first use, so that a call that never waits is small and takes no lock.
    clock: OnceLock<Box<Mutex<Clock>>>,
    on_cancel: OnceLock<Box<Notify>>,
    /// The parent's cancellation and deadlines do not bind this scope.
    is_detached: bool,
    /// The scope is one of the runs of a handler under middleware, and has an effect of its own.
    is_attempt: bool,
    cancelled: AtomicBool,
    slot: OnceLock<Weak<OwnedSemaphorePermit>>,
}

/// Why work did not finish.
pub(crate) enum Stop {
    Panicked(Box<str>),
    TimedOut,
    Cancelled,
}

type Panic = Box<dyn Any + Send>;

impl From<Panic> for Stop {
    #[cold]
    fn from(panic: Panic) -> Self {
        Self::Panicked(crate::text::panic_message(&*panic).into())
    }
}

impl Scope {
    pub(crate) fn child(self: &Arc<Self>, attachment: Option<Attachment>) -> Arc<Self> {
        Arc::new(Self { parent: Some(self.clone()), attachment, ..Self::default() })
    }

    /// A child whose time-out starts now.
    pub(crate) fn timed(self: &Arc<Self>, timeout: Duration) -> Arc<Self> {
        let clock = OnceLock::from(Box::new(Mutex::new(Clock::starting_now())));
        Arc::new(Self { parent: Some(self.clone()), timeout: Some(timeout), clock, ..Self::default() })
    }

    /// A child that is a call to `tool`. Its time-out starts when it first waits.
    #[inline]
    pub(crate) fn call(self: &Arc<Self>, tool: &str, id: Option<String>, timeout: Duration) -> Arc<Self> {
        let call_id = Some(id.map_or_else(OnceLock::new, OnceLock::from));
        // Only reports of progress need the name, so other calls are spared the copy.
        let attachment = self.inherited::<ProgressListener>().map(|_| Box::new(ToolName(tool.to_owned())) as _);
        Arc::new(Self { parent: Some(self.clone()), attachment, call_id, timeout: Some(timeout), ..Self::default() })
    }

    /// A child that is one run of the current call's handler.
    #[inline]
    pub(crate) fn attempt(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { parent: Some(self.clone()), is_attempt: true, ..Self::default() })
    }

    /// A child that inherits attachments, but neither cancellation nor deadlines.
    pub(crate) fn detached(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { parent: Some(self.clone()), is_detached: true, ..Self::default() })
    }

    /// This scope and its ancestors, the nearest first.
    #[inline]
    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    /// The scopes whose cancellation and deadlines bind this one.
    #[inline]
    fn governing(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| if scope.is_detached { None } else { scope.parent.as_deref() })
    }

    /// The calls that enclose this scope, the current one first.
    #[inline]
    fn calls(&self) -> impl Iterator<Item = &Self> {
        self.lineage().filter(|scope| scope.call_id.is_some())
    }

    fn attached<T: Any>(&self) -> Option<&T> {
        self.attachment.as_ref()?.downcast_ref()
    }

    /// The nearest attachment of this type.
    #[inline]
    pub(crate) fn inherited<T: Any>(&self) -> Option<&T> {
        self.lineage().find_map(Self::attached)
    }

    /// The same, but only if it was attached to the current call. The calls that it makes do not see it.
    pub(crate) fn own<T: Any>(&self) -> Option<&T> {
        self.lineage().take_while(|scope| scope.call_id.is_none()).find_map(Self::attached)
    }

    /// Whether this is `other` or descends from it, within the same call.
    #[inline]
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        let end_of_search = self.lineage().find(|scope| std::ptr::eq(*scope, other) || scope.call_id.is_some());
        end_of_search.is_some_and(|scope| std::ptr::eq(scope, other))
    }

    /// Tells the nearest listener, and names the current call.
    pub(crate) fn report_progress(&self, progress: Progress) {
        let Some(ProgressListener(listener)) = self.inherited() else { return };
        let tool = self.calls().next().and_then(Self::attached::<ToolName>);
        listener(progress.of_call(tool, self.call_id()));
    }

    /// How many calls enclose this scope.
    #[inline]
    pub(crate) fn nesting(&self) -> usize {
        self.calls().count()
    }

    pub(crate) fn call_id(&self) -> Option<&str> {
        self.calls().next()?.own_id()
    }

    pub(crate) fn parent_call_id(&self) -> Option<&str> {
        self.calls().nth(1)?.own_id()
    }

    fn own_id(&self) -> Option<&str> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = self.call_id.as_ref()?;
        Some(id.get_or_init(|| format!("call_{}", NEXT.fetch_add(1, Ordering::Relaxed))))
    }

    /// How far the current call has got, or under middleware its current attempt.
    #[inline]
    pub(crate) fn effect(&self) -> &EffectCell {
        &self.lineage().find(|scope| scope.call_id.is_some() || scope.is_attempt).unwrap_or(self).effect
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
        self.on_cancel().notify_waiters();
    }

    fn on_cancel(&self) -> &Notify {
        self.on_cancel.get_or_init(Box::default)
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.governing().any(|scope| scope.cancelled.load(Ordering::SeqCst))
    }

    pub(crate) async fn cancelled(&self) {
        // Listening comes before looking, so that a cancellation between the two is not missed.
        let signals: Vec<_> = self.governing().map(|scope| Box::pin(scope.on_cancel().notified())).collect();
        if !self.is_cancelled() {
            select_all(signals).await;
        }
    }

    #[inline]
    fn clock(&self) -> MutexGuard<'_, Clock> {
        lock(self.clock.get_or_init(Box::default))
    }

    /// The earliest deadline that binds this scope. This starts the clocks.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.governing().filter_map(|scope| scope.timeout.and_then(|timeout| scope.clock().deadline(timeout))).min()
    }

    /// Why no new work may start here, if so. This starts the clocks.
    pub(crate) fn stopped(&self) -> Option<Stop> {
        if self.is_cancelled() {
            return Some(Stop::Cancelled);
        }
        let deadline = self.deadline()?;
        (deadline <= Instant::now()).then_some(Stop::TimedOut)
    }

    /// The same as [`stopped`](Self::stopped), but it does not read the time while no clock is running.
    #[inline]
    pub(crate) fn stopped_already(&self) -> Option<Stop> {
        let may_have_stopped = |scope: &Self| {
            scope.cancelled.load(Ordering::SeqCst) || (scope.timeout.is_some() && scope.clock.get().is_some())
        };
        if self.governing().any(may_have_stopped) { self.stopped() } else { None }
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
        for scope in self.governing() {
            scope.clock().suspend();
        }
        Suspension(self)
    }

    /// Whether this scope, or a call within it, waits for a person.
    pub(crate) fn is_suspended(&self) -> bool {
        self.clock.get().is_some() && self.clock().is_suspended()
    }

    /// Runs `work` under this scope's deadline and cancellation, catching panics. It does not start if the scope has
    /// stopped. If it does not finish, also because this future is dropped, the scope is cancelled.
    #[inline]
    pub(crate) async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        if let Some(stop) = self.stopped_already() {
            return Err(stop);
        }
        let mut work = pin!(work);
        match poll_once(work.as_mut()).await? {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => Box::pin(self.wait_for(work)).await,
        }
    }

    /// The slow half of [`run`](Self::run), for work that did not finish at once.
    pub(crate) async fn wait_for<T>(&self, work: Pin<&mut impl Future<Output = T>>) -> Result<T, Stop> {
        let mut unfinished = CancelOnDrop(Some(self));
        tokio::select! {
            biased;
            () = self.cancelled() => Err(Stop::Cancelled),
            outcome = AssertUnwindSafe(work).catch_unwind() => {
                unfinished.0 = None;
                Ok(outcome?)
            }
            () = self.expired() => Err(Stop::TimedOut),
        }
    }
}

/// Polls `work` once, catching a panic. Most handlers and hooks finish at once, and so need no timer.
#[inline]
pub(crate) fn poll_once<F: Future>(mut work: Pin<&mut F>) -> impl Future<Output = Result<Poll<F::Output>, Panic>> {
    std::future::poll_fn(move |task| Poll::Ready(catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(task)))))
}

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
        for scope in self.0.governing() {
            scope.clock().resume();
        }
    }
}
