//! What happened to a call, which neither a hook nor a middleware can change.

use std::time::Duration;

use crate::context::Effect;
use crate::tool::{ErrorKind, ToolError, ToolResult};

/// Stands in for a notice that a hook has removed, perhaps for the values in it.
const BARE_NOTICE: &str = "An approval changed the arguments of a call here.";

/// What happened to a call, as opposed to what is shown of it.
pub(super) struct Facts {
    effect: Effect,
    /// A call that has succeeded must not be made again, even if it is shown as a failure.
    has_succeeded: bool,
    /// The call's error, if it says that the call is not over: it waits for a person, or its record could not be
    /// stored. Whoever is not told so would drop the call's id.
    still_open: Option<ToolError>,
    /// The wait that the error asked for. By it, a call that was turned away is known to be worth making later.
    retry_after: Option<Duration>,
    has_notice: bool,
    max_bytes: Option<usize>,
}

impl Facts {
    #[inline]
    pub(super) fn of(result: &ToolResult) -> Self {
        let max_bytes = result.details().and_then(|details| details.max_bytes);
        Self {
            has_succeeded: result.has_succeeded(),
            has_notice: result.notice().is_some(),
            max_bytes,
            ..Self::of_handler(result.effect(), result.as_error())
        }
    }

    /// For a call that runs from its record. If it was turned away it is still open there, like one that waits.
    pub(super) fn of_resumed(result: &ToolResult) -> Self {
        let mut facts = Self::of(result);
        if result.was_turned_away() {
            facts.still_open = result.as_error().cloned();
        }
        facts
    }

    /// For a call with this effect, whose handler last failed in this way, if it did.
    #[inline]
    pub(super) fn of_handler(effect: Effect, error: Option<&ToolError>) -> Self {
        let still_open = error.filter(|error| is_pause(error) || error.is_storage_failure()).cloned();
        let retry_after = error.and_then(ToolError::retry_after);
        let has_succeeded = effect == Effect::Finished && error.is_none();
        Self { effect, has_succeeded, still_open, retry_after, has_notice: false, max_bytes: None }
    }

    /// Puts the facts back into whatever a hook or a middleware has left, and keeps its words.
    #[inline]
    pub(super) fn restore(&self, result: &mut ToolResult) {
        match (&self.still_open, result.error_mut()) {
            (Some(open), Some(error)) => *error = open.with_words_of(error),
            (Some(open), None) => result.replace_parts_with(open.reworded(result.text().into_owned())),
            // Another call's pause has been put in its place. This call waits for nothing.
            (None, Some(error)) if is_pause(error) => error.relabel(ErrorKind::Failed, None),
            (None, _) => {}
        }
        result.set_effect(self.effect);
        if result.is_error() {
            result.details_mut().hides_success = self.has_succeeded;
        }
        if let (Some(wait), Some(error)) = (self.retry_after, result.error_mut())
            && error.retry_after().is_none()
        {
            *error = error.clone().with_retry_after(wait);
        }
        if self.has_notice && result.notice().is_none() {
            result.details_mut().notice = Some(BARE_NOTICE.into());
        }
        if self.max_bytes.is_some() {
            result.details_mut().max_bytes = self.max_bytes;
        }
    }
}

fn is_pause(error: &ToolError) -> bool {
    error.kind() == ErrorKind::ApprovalRequired || error.pending_id().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting() -> ToolResult {
        ToolError::new(ErrorKind::ApprovalRequired, "wait").with_pending_id("7").with_effect(Effect::NotStarted).into()
    }

    #[test]
    fn a_pause_outlives_any_replacement() {
        for mut replacement in [ToolResult::success("hidden"), ToolResult::error("hidden")] {
            Facts::of(&waiting()).restore(&mut replacement);
            assert_eq!(replacement.text(), "hidden");
            assert_eq!(replacement.error_kind(), Some(ErrorKind::ApprovalRequired));
            assert_eq!((replacement.pending_id(), replacement.effect()), (Some("7"), Effect::NotStarted));
        }
    }

    #[test]
    fn a_hook_cannot_invent_a_pause() {
        let mut replacement = waiting();
        Facts::of(&ToolResult::success("paid")).restore(&mut replacement);
        assert_eq!(replacement.error_kind(), Some(ErrorKind::Failed));
        assert_eq!((replacement.pending_id(), replacement.effect()), (None, Effect::Finished));
    }
}
