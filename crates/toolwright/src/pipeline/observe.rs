//! The observe step: one event and one span for each call, however it ends.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::span;
use crate::context::{Effect, Scope, ToolContext};
use crate::registry::{CallEvent, Entry, Policy};
use crate::text::{clip_name, panic_message};
use crate::tool::{ErrorKind, ToolCall, ToolError, ToolResult};

/// Whether a subscriber or an observer could want to know of the call.
#[inline]
pub(super) fn is_wanted<Ctx>(policy: &Policy<Ctx>, entry: Option<&Entry<Ctx>>) -> bool {
    span::is_wanted() || has_observers(policy, entry)
}

#[inline]
fn has_observers<Ctx>(policy: &Policy<Ctx>, entry: Option<&Entry<Ctx>>) -> bool {
    let has_any = |policy: &Policy<Ctx>| !policy.observers.is_empty();
    entry.map_or(has_any(policy), |entry| entry.any_layer(policy, has_any))
}

/// A call from its start. If it is dropped before it has ended, it reports the call as cancelled.
pub(super) struct Observation<'a, Ctx> {
    policy: &'a Policy<Ctx>,
    /// The tool of that name, even if this caller cannot see it.
    entry: Option<&'a Entry<Ctx>>,
    caller: &'a Scope,
    call: &'a ToolCall,
    /// The call's own scope, from when its tool is found.
    scope: &'a OnceLock<Arc<Scope>>,
    span: Span,
    /// Absent if there is no observer.
    started: Option<Instant>,
    has_ended: bool,
}

impl<'a, Ctx> Observation<'a, Ctx> {
    pub(super) fn begin(
        policy: &'a Policy<Ctx>,
        entry: Option<&'a Entry<Ctx>>,
        caller: &'a ToolContext<Ctx>,
        call: &'a ToolCall,
        scope: &'a OnceLock<Arc<Scope>>,
    ) -> Self {
        let span = span::open(call, entry.map(|entry| &entry.spec), &caller.scope, &policy.settings);
        let started = has_observers(policy, entry).then(Instant::now);
        Self { policy, entry, caller: &caller.scope, call, scope, span, started, has_ended: false }
    }

    /// Takes the other steps inside the span.
    pub(super) async fn around(mut self, steps: impl Future<Output = ToolResult>) -> ToolResult {
        let result = steps.instrument(self.span.clone()).await;
        self.end(&result);
        result
    }

    pub(super) fn end(&mut self, result: &ToolResult) {
        self.has_ended = true;
        span::close(&self.span, result, &self.policy.settings);
        let Some(started) = self.started else { return };
        let _entered = self.span.enter();
        let mut event = CallEvent {
            tool: self.call.name(),
            call: self.call,
            caller: self.caller,
            scope: self.scope.get().map(Arc::as_ref),
            duration: started.elapsed(),
            result,
        };
        let Some(entry) = self.entry else {
            return self.policy.observers.iter().for_each(|observer| tell(&**observer, &event));
        };
        let mut layers = entry.layers(self.policy);
        while let Some(layer) = layers.next() {
            event.tool = layer.spec.name();
            for observer in &layer.policy.observers {
                // Handles that are cloned from one share its observers. Each hears once, of the name that was called.
                let mut further_out = layers.clone().flat_map(|outer| &outer.policy.observers);
                if !further_out.any(|outer| Arc::ptr_eq(outer, observer)) {
                    tell(&**observer, &event);
                }
            }
        }
    }
}

impl<Ctx> Drop for Observation<'_, Ctx> {
    fn drop(&mut self) {
        if self.has_ended {
            return;
        }
        let effect = self.scope.get().map_or(Effect::NotStarted, |scope| scope.effect().get());
        let message = format!("The caller left before the call to `{}` had ended.", clip_name(self.call.name()));
        self.end(&ToolError::new(ErrorKind::Cancelled, message).with_effect(effect).into());
    }
}

/// The call is over, so an observer's panic cannot fail it, and must not keep the other observers from hearing of it.
fn tell(observer: &dyn Fn(&CallEvent<'_>), event: &CallEvent<'_>) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| observer(event))) {
        tracing::error!(panic = panic_message(&*panic), "an observer panicked");
    }
}
