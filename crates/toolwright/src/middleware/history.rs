//! What one call's attempts have done so far, and so whether there may be another.

use crate::context::Effect;
use crate::tool::{ToolError, ToolResult, ToolSpec};

/// When a handler that has run may be started again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Restart {
    Freely,
    /// Only if it has reported that its work never began, as a request to a server that is down does.
    IfNothingWasDone,
    /// A door's calls have middleware and records of their own, and may have been claimed although they did not run.
    Never,
}

impl Restart {
    #[inline]
    pub(super) fn of(spec: &ToolSpec) -> Self {
        if spec.handler.door.is_some() {
            Self::Never
        } else if spec.has_effects() && !spec.is_idempotent() {
            Self::IfNothingWasDone
        } else {
            Self::Freely
        }
    }
}

#[derive(Default)]
pub(crate) struct History {
    /// How many attempts have begun, and how many of those have ended.
    pub(super) begun: usize,
    pub(super) ended: usize,
    /// How many of those that have ended had reached the handler.
    pub(super) runs: usize,
    has_succeeded: bool,
    has_finished: bool,
    has_unknown_outcome: bool,
    /// Kept if it is a failure, or may have to stand in for another attempt.
    pub(super) last_result: Option<ToolResult>,
}

impl History {
    #[inline]
    pub(super) fn allows_start(&self, restart: Restart) -> bool {
        let is_idle = self.begun == self.ended;
        match restart {
            Restart::Freely => true,
            Restart::IfNothingWasDone => is_idle && self.effect() == Effect::NotStarted,
            Restart::Never => is_idle && self.runs == 0,
        }
    }

    /// Adds an attempt that reached the handler.
    #[inline]
    pub(super) fn add_run(&mut self, effect: Effect, is_success: bool) {
        self.runs += 1;
        self.has_succeeded |= effect == Effect::Finished && is_success;
        self.has_finished |= effect == Effect::Finished;
        self.has_unknown_outcome |= effect == Effect::Unknown;
    }

    /// Of all the runs together. After a success the work is done, whatever became of the others.
    #[inline]
    pub(super) fn effect(&self) -> Effect {
        if self.has_unknown_outcome && !self.has_succeeded {
            Effect::Unknown
        } else if self.has_finished {
            Effect::Finished
        } else {
            Effect::NotStarted
        }
    }

    /// The effect of a call for which the middleware has given this result.
    #[inline]
    pub(crate) fn effect_of(&self, result: &ToolResult) -> Effect {
        // An attempt can outlast its middleware only through `mem::forget`.
        if self.begun > self.ended {
            return Effect::Unknown;
        }
        if self.effect() != Effect::NotStarted {
            return self.effect();
        }
        // No handler did any work. An error that is made by hand is `Finished` by default, so that is corrected. A success
        // stays `Finished`, since the middleware may have done the work itself.
        if result.is_error() && result.effect() == Effect::Finished { Effect::NotStarted } else { result.effect() }
    }

    #[inline]
    pub(crate) fn last_failure(&self) -> Option<&ToolError> {
        self.last_result.as_ref()?.as_error()
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::{Finished, NotStarted, Unknown};
    use super::*;

    fn after(runs: &[(Effect, bool)]) -> History {
        let mut history = History::default();
        for &(effect, is_success) in runs {
            history.add_run(effect, is_success);
        }
        history
    }

    #[test]
    fn only_a_success_settles_an_unknown_outcome() {
        assert_eq!(after(&[(Unknown, false), (Finished, false)]).effect(), Unknown);
        assert_eq!(after(&[(Unknown, false), (Finished, true), (Unknown, false)]).effect(), Finished);
        assert_eq!(after(&[(Finished, false), (NotStarted, false)]).effect(), Finished);
    }

    #[test]
    fn a_write_starts_again_only_if_nothing_was_done() {
        let may_restart = |effect, restart| after(&[(effect, false)]).allows_start(restart);
        let verdicts = [NotStarted, Finished, Unknown].map(|effect| may_restart(effect, Restart::IfNothingWasDone));
        assert_eq!(verdicts, [true, false, false]);
        assert!(!may_restart(NotStarted, Restart::Never));
        assert!(!History { begun: 1, ..History::default() }.allows_start(Restart::IfNothingWasDone));
    }
}
