//! Marks a call during which nobody may be asked anything, such as a rehearsal's read.

use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub(crate) struct Unattended {
    had_question: AtomicBool,
}

impl Unattended {
    pub(crate) fn note_question(&self) {
        self.had_question.store(true, Ordering::Release);
    }

    /// If so, the call's result is not what it would have been.
    pub(crate) fn had_question(&self) -> bool {
        self.had_question.load(Ordering::Acquire)
    }
}
