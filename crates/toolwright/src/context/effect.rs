//! How far a call got.

use std::sync::atomic::{AtomicU8, Ordering};

/// How far a call's handler got. Every [`ToolResult`](crate::ToolResult) has one, and no hook can change it.
///
/// It answers the question "is it safe to call again?", which the kind of an error cannot: a call may time out before
/// its handler starts, or after a payment has gone through.
///
/// ```
/// use toolwright::Effect;
/// use toolwright::prelude::*;
///
/// /// Send a reminder.
/// #[tool]
/// async fn remind(customer: u32) {}
///
/// # #[tokio::main] async fn main() -> anyhow::Result<()> {
/// let registry = ToolRegistry::new();
/// registry.register(RemindTool)?;
/// let ctx = ToolContext::new(());
///
/// let refused = registry.call(&ctx, ToolCall::new("remind", "{}")).await;
/// assert_eq!(refused.effect(), Effect::NotStarted);
///
/// let sent = registry.call(&ctx, ToolCall::new("remind", r#"{"customer": 7}"#)).await;
/// assert_eq!(sent.effect(), Effect::Finished);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Effect {
    /// Nothing was done: the call was refused, waits for approval, or was stopped before its work began.
    NotStarted,
    /// The handler returned, with a result or with an error.
    Finished,
    /// The work began and its end was not seen, as after a time-out, a panic or a lost connection.
    Unknown,
}

/// The [`Effect`] of a call in flight. It can be read at any moment, also by whoever drops the call.
#[derive(Default)]
pub(crate) struct EffectCell(AtomicU8);

const NOT_REACHED: u8 = 0;
/// The handler has started and has reported nothing.
const RUNNING: u8 = 1;
const FINISHED: u8 = 2;
const UNKNOWN: u8 = 3;
/// The handler has started, and reports that its work has not.
const NOT_STARTED: u8 = 4;

impl EffectCell {
    #[inline]
    pub(crate) fn handler_started(&self) {
        self.0.store(RUNNING, Ordering::Release);
    }

    /// What the handler itself has reported stands.
    #[inline]
    pub(crate) fn handler_returned(&self) {
        if self.0.load(Ordering::Acquire) == RUNNING {
            self.0.store(FINISHED, Ordering::Release);
        }
    }

    /// For a handler that knows better, such as one whose request has not been sent yet.
    pub(crate) fn report(&self, effect: Effect) {
        let state = match effect {
            Effect::NotStarted => NOT_STARTED,
            Effect::Finished => FINISHED,
            Effect::Unknown => UNKNOWN,
        };
        self.0.store(state, Ordering::Release);
    }

    pub(crate) fn handler_was_reached(&self) -> bool {
        self.0.load(Ordering::Acquire) != NOT_REACHED
    }

    /// The effect, if the call were to end now.
    #[inline]
    pub(crate) fn get(&self) -> Effect {
        match self.0.load(Ordering::Acquire) {
            NOT_REACHED | NOT_STARTED => Effect::NotStarted,
            FINISHED => Effect::Finished,
            _ => Effect::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handler_is_unknown_between_its_start_and_its_return() {
        let cell = EffectCell::default();
        assert_eq!(cell.get(), Effect::NotStarted);
        cell.handler_started();
        assert_eq!(cell.get(), Effect::Unknown);
        cell.handler_returned();
        assert_eq!(cell.get(), Effect::Finished);
    }

    #[test]
    fn a_report_outlasts_the_return() {
        for effect in [Effect::NotStarted, Effect::Unknown] {
            let cell = EffectCell::default();
            cell.handler_started();
            cell.report(effect);
            cell.handler_returned();
            assert_eq!(cell.get(), effect);
        }
    }
}
