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

// `export` writes the definitions. `read` splits a response into events, which the API's format in `wire` adds to a
// `partial` reply. `read` then decides, by the list in `ending`, which calls may run, and makes the `Reply`.

mod api;
mod ending;
mod error;
mod export;
mod offer;
mod partial;
mod raw;
mod read;
mod reply;
mod usage;
mod wire;

pub(crate) use self::api::Api;
pub use self::ending::Finish;
pub use self::error::ProviderError;
use self::export::Mode;
pub use self::offer::{Loss, Offer};
#[cfg(feature = "agent")]
pub(crate) use self::read::ReplySoFar;
pub use self::read::{OfferedTool, ReplyStream};
pub use self::reply::Reply;
pub use self::usage::Usage;
use crate::ToolRegistry;

/// A model API, and whether to use its strict mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Provider {
    pub(crate) api: Api,
    mode: Mode,
}

impl Provider {
    fn new(api: Api) -> Self {
        Self { api, mode: Mode::Plain }
    }

    /// OpenAI's Chat Completions.
    pub fn openai_chat() -> Self {
        Self::new(Api::Chat)
    }

    /// OpenAI's Responses.
    pub fn openai_responses() -> Self {
        Self::new(Api::Responses)
    }

    /// Anthropic's Messages.
    pub fn anthropic() -> Self {
        Self::new(Api::Anthropic)
    }

    /// Gemini's `generateContent`.
    pub fn gemini() -> Self {
        Self::new(Api::Gemini)
    }

    /// Chat Completions as Ollama and llama.cpp serve it, with schemas cut down to what both keep.
    pub fn local() -> Self {
        Self::new(Api::Local)
    }

    /// With `true`, each tool that can be strict is sent so. Only OpenAI and Anthropic have such a mode.
    #[must_use]
    pub fn with_strict(mut self, strict: bool) -> Self {
        self.mode = if strict { Mode::Strict } else { Mode::Plain };
        self
    }

    /// Describes the tools that the registry has now. The same tools always give the same bytes.
    /// If it has rules of visibility, pass the caller's [`view`](ToolRegistry::view).
    ///
    /// # Errors
    ///
    /// None yet: a tool that does not fit is sent in a looser form, and [`Offer::losses`] says so.
    pub fn offer<Ctx: Send + Sync + 'static>(self, registry: &ToolRegistry<Ctx>) -> Result<Offer, ProviderError> {
        Ok(Offer::new(self.api, self.mode, registry))
    }
}
