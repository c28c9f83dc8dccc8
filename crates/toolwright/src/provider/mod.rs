//! A registry in each model provider's terms: definitions out, calls in, results out. Nothing here does I/O.
//!
//! ```
//! use toolwright::prelude::*;
//! use toolwright::provider::Provider;
//!
//! /// Halve a number.
//! #[tool(tier = Observe)]
//! async fn halve(number: f64) -> f64 {
//!     number / 2.0
//! }
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let registry = ToolRegistry::new();
//! registry.register(HalveTool)?;
//! let offer = Provider::anthropic().offer(&registry)?;
//! let request = json!({ "tools": offer.definitions(), "messages": [] });
//!
//! // Send the request with any HTTP client, and hand over the body of the response.
//! # let body = br#"{"stop_reason":"tool_use","content":[{"type":"tool_use","id":"t1","name":"halve","input":{"number":5}}]}"#;
//! let reply = offer.read_reply(body)?;
//! let results = registry.call_all(&ToolContext::new(()), reply.calls()).await;
//!
//! let mut history = Vec::new();
//! reply.append_to(&mut history);
//! history.extend(reply.answer(&results)?);
//! assert_eq!(history[1]["content"][0]["content"], "2.5");
//! # Ok(()) }
//! ```

mod api;
mod draft;
mod export;
mod offer;
mod raw;
mod reply;
mod stream;
mod wire;

use std::fmt;

pub(crate) use self::api::Api;
pub use self::offer::{Loss, Offer};
pub use self::reply::{Finish, Reply, Usage};
pub use self::stream::ReplyStream;
use crate::ToolRegistry;

/// A model API, and whether to use its strict mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Provider {
    pub(crate) api: Api,
    strict: bool,
}

impl Provider {
    /// OpenAI's Chat Completions.
    pub fn openai_chat() -> Self {
        Self { api: Api::Chat, strict: false }
    }

    /// OpenAI's Responses.
    pub fn openai_responses() -> Self {
        Self { api: Api::Responses, strict: false }
    }

    /// Anthropic's Messages.
    pub fn anthropic() -> Self {
        Self { api: Api::Anthropic, strict: false }
    }

    /// Gemini's `generateContent`.
    pub fn gemini() -> Self {
        Self { api: Api::Gemini, strict: false }
    }

    /// Chat Completions as Ollama and llama.cpp serve it, with schemas cut down to what both keep.
    pub fn local() -> Self {
        Self { api: Api::Local, strict: false }
    }

    /// With `true`, each tool that can be strict is sent so. Only OpenAI and Anthropic have such a mode.
    #[must_use]
    pub fn with_strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Describes the tools that the registry has now. The same tools always give the same bytes.
    ///
    /// # Errors
    ///
    /// None yet: a tool that does not fit is sent in a looser form, and [`Offer::losses`] says so.
    pub fn offer<Ctx: Send + Sync + 'static>(self, registry: &ToolRegistry<Ctx>) -> Result<Offer, ProviderError> {
        Ok(Offer::new(self, &registry.specs(), registry.policy.settings.max_result_bytes))
    }
}

/// A reply that cannot be read or that reports an error, or results that do not match their calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderError {
    message: String,
    transient: bool,
}

impl ProviderError {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), transient: false }
    }

    /// An error that the provider itself sent.
    fn reported(error: raw::Raw<'_>) -> Self {
        let error = Some(error.get("error")).filter(|inner| !inner.is_null()).unwrap_or(error);
        let kind = ["type", "status", "code"].map(|key| error.get(key).text()).join(" ");
        let signs = ["overloaded", "rate_limit", "server_error", "api_error", "UNAVAILABLE", "INTERNAL", "429", " 50"];
        let message = error.get("message").string().unwrap_or_else(|| error.text());
        Self {
            message: format!("the provider reported an error: {}", crate::text::clip(&message, 1000)),
            transient: signs.iter().any(|sign| kind.contains(sign)),
        }
    }

    /// Whether the provider said that it was busy or broken, so that the same request may work later.
    pub fn is_transient(&self) -> bool {
        self.transient
    }
}

impl fmt::Display for ProviderError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ProviderError {}
