//! What happened to a call, which neither a hook nor a middleware can change.

use crate::context::Effect;
use crate::tool::{ErrorKind, ToolError, ToolResult};

/// What happened to a call, as opposed to what is shown of it.
pub(super) struct Facts {
    effect: Effect,
    /// The call's error, if it says that the call is not over: it waits for a person, or its record could not be
    /// stored. Whoever is not told so would drop the call's id.
    still_open: Option<ToolError>,
}

impl Facts {
    #[inline]
    pub(super) fn of(result: &ToolResult) -> Self {
        Self::new(result.effect(), Some(result))
    }

    /// For a call with this effect, whose handler gave this result, if any.
    #[inline]
    pub(super) fn new(effect: Effect, result: Option<&ToolResult>) -> Self {
        let error = result.and_then(ToolResult::as_error);
        let still_open = error.filter(|error| is_pause(error) || error.is_storage_failure());
        Self { effect, still_open: still_open.cloned() }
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
