//! Why a script cannot go on.

use crate::approval::{JournalError, Record};
use crate::tool::{ToolError, ToolResult};

pub(crate) const DIVERGED: &str = "The script took another path than before it paused, so it was stopped. \
    Nothing was repeated. The calls that it made before the pause stand, so send a script that does only the rest.";

/// It is no exception, so the script cannot catch it.
pub(crate) enum Halt {
    /// The call must wait, and is to be queued once the calls beside it have finished.
    Hold { number: usize, call: Box<Record> },
    /// The call was put off, because another has halted the script.
    Deferred,
    /// The script's caller is to be told this.
    Stop(ToolError),
    /// The same, and resuming the script would not help.
    End(ToolError),
}

impl Halt {
    pub(crate) fn diverged() -> Self {
        Self::Stop(ToolError::failed(DIVERGED))
    }

    /// Stops the script at a call that is still open. A hook may have made its result look like a success.
    pub(crate) fn at_open_call(result: &ToolResult) -> Self {
        let error = result.as_error().cloned().unwrap_or_else(|| ToolError::failed(result.text()));
        Self::Stop(error.with_effect(result.effect()))
    }
}

impl From<JournalError> for Halt {
    fn from(error: JournalError) -> Self {
        Self::Stop(error.for_model())
    }
}
