//! What a run tells its listener.

use std::sync::Arc;
use std::time::Duration;

use crate::{ToolCall, ToolResult};

pub(super) type Listener = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// Something that happens during a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The model said more.
    Text(&'a str),
    /// The model made a call, which is about to be checked.
    Call(&'a ToolCall),
    /// A call gave its result.
    Result(&'a ToolCall, &'a ToolResult),
    /// The turn's call was written as text or was lost. It was not run, and the model will be asked to make it again.
    CallAsText,
    /// The request failed and will be sent again. The turn's text so far is void.
    #[non_exhaustive]
    Retry {
        /// Why it failed.
        reason: &'a str,
        /// How long until the next try.
        wait: Duration,
    },
}
