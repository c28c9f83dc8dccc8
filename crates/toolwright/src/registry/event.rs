//! What an observer is told of a call.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use crate::context::{Effect, Scope};
use crate::tool::{ErrorKind, ToolCall, ToolResult};

/// One call that has ended, for an [observer](crate::ToolRegistry::with_observer).
pub struct CallEvent<'a> {
    pub(crate) tool: &'a str,
    pub(crate) call: &'a ToolCall,
    pub(crate) caller: &'a Scope,
    /// Absent if no tool was found for the call.
    pub(crate) scope: Option<&'a Scope>,
    pub(crate) duration: Duration,
    pub(crate) result: &'a ToolResult,
}

impl CallEvent<'_> {
    /// The name that was called, which may be no tool's. The observer of a merged tool's source gets the name there.
    pub fn tool(&self) -> &str {
        self.tool
    }

    /// The arguments as they came: unchecked, unmended, and without bound ones.
    pub fn arguments(&self) -> Cow<'_, str> {
        self.call.arguments()
    }

    /// The [id of the call](crate::ToolContext::call_id). One that came without an id and found no tool has none.
    /// A resumed call has its id in the journal.
    pub fn call_id(&self) -> Option<&str> {
        self.scope.map_or(self.call.id(), Scope::call_id)
    }

    /// The id of the call that made this one, such as a script's.
    pub fn parent_call_id(&self) -> Option<&str> {
        self.caller.call_id()
    }

    /// Who called.
    pub fn principal(&self) -> Option<&str> {
        self.caller.principal()
    }

    /// The organisation that the caller belongs to.
    pub fn tenant(&self) -> Option<&str> {
        self.caller.tenant()
    }

    /// How long the call took, with its checks, hooks and any wait for an approver.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Why the call failed. For one whose future was dropped, it is [`ErrorKind::Cancelled`].
    pub fn error_kind(&self) -> Option<ErrorKind> {
        self.result.error_kind()
    }

    /// How far the handler got.
    pub fn effect(&self) -> Effect {
        self.result.effect()
    }

    /// The result as the caller gets it, after the hooks.
    pub fn result(&self) -> &ToolResult {
        self.result
    }
}

/// Shows neither the arguments nor the result, which may hold secrets.
impl fmt::Debug for CallEvent<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("CallEvent")
            .field("tool", &self.tool())
            .field("call_id", &self.call_id())
            .field("principal", &self.principal())
            .field("tenant", &self.tenant())
            .field("duration", &self.duration())
            .field("error_kind", &self.error_kind())
            .field("effect", &self.effect())
            .finish_non_exhaustive()
    }
}
