//! A server and its settings. `stream` and `http` add the ways to run it.

use std::fmt;
use std::sync::Arc;

use crate::mcp::gateway::Gateway;
use crate::registry::ToolRegistry;

/// Serves a registry's tools. Every call takes the registry's own path.
///
/// Bad arguments and failures are results with `isError`, and an unknown tool is the protocol error -32602.
/// Clients are told when the tools change.
pub struct McpServer<Ctx = ()> {
    pub(super) registry: ToolRegistry<Ctx>,
    pub(super) name: String,
    pub(super) version: String,
    pub(super) instructions: Option<String>,
    pub(super) elicits: bool,
    /// A request that waits in the journal goes on when it is sent again. Only the command sets this, and the next.
    pub(crate) resumes_resent: bool,
    pub(crate) gateway: Option<Arc<Gateway>>,
    pub(super) max_calls: usize,
}

impl<Ctx: Send + Sync + 'static> McpServer<Ctx> {
    /// A server for the registry.
    pub fn new(registry: ToolRegistry<Ctx>) -> Self {
        Self {
            registry,
            name: "toolwright".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            instructions: None,
            elicits: false,
            resumes_resent: false,
            gateway: None,
            max_calls: 256,
        }
    }

    /// Sets the name and version that clients are shown.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.name = name.into();
        self.version = version.into();
        self
    }

    /// Sets advice for the client's model.
    #[must_use]
    pub fn with_instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// With `true`, a call that needs approval is put to the client's user, if the client can ask. It is off by
    /// default, because it lets whoever runs the client approve.
    #[must_use]
    pub fn with_elicitation(mut self, elicits: bool) -> Self {
        self.elicits = elicits;
        self
    }

    /// Sets how many calls run at once. 256 by default. On a stream up to 16,384 more wait their turn; over HTTP
    /// further ones are refused.
    #[must_use]
    pub fn with_max_calls(mut self, calls: usize) -> Self {
        self.max_calls = calls.max(1);
        self
    }

    /// Room for the largest arguments allowed, and an envelope.
    pub(super) fn max_message_bytes(&self) -> usize {
        self.registry.policy.settings.rules.max_bytes.saturating_add(64 << 10)
    }
}

impl<Ctx> fmt::Debug for McpServer<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("McpServer").field("name", &self.name).finish_non_exhaustive()
    }
}
