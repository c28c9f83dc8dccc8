//! A small agent loop over HTTP. Feature `agent`.
//!
//! It is built on the public API alone, so `run.rs` is also the pattern for a loop of your own.
//!
//! ```no_run
//! use toolwright::agent::{AgentBuilder, Event, Model};
//! use toolwright::prelude::*;
//! use toolwright::provider::Provider;
//!
//! /// Count a word's letters.
//! #[tool(tier = Observe)]
//! fn letters(word: &str) -> usize {
//!     word.chars().count()
//! }
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let agent = AgentBuilder::new("speller")
//!     .model(Model::new(Provider::local(), "qwen3").with_base_url("http://localhost:11434/v1"))
//!     .with_tool(LettersTool)
//!     .build()?
//!     .with_listener(|event| if let Event::Text(text) = event { print!("{text}") });
//! let run = agent.run(&ToolContext::new(()), "How many letters are in 'wheelwright'?").await?;
//! println!("\n{} tokens", run.usage().output_tokens());
//! # Ok(()) }
//! ```

mod builder;
mod endpoint;
mod event;
mod model;
mod run;
mod state;

use std::fmt;
use std::sync::Arc;

pub use self::builder::AgentBuilder;
use self::endpoint::Endpoint;
pub use self::event::Event;
use self::event::Listener;
pub use self::model::Model;
pub use self::state::{AgentError, AgentErrorKind, Run};
use crate::ToolRegistry;

/// A model with tools. It keeps no state between runs. Cheap to clone.
pub struct Agent<Ctx = ()> {
    name: Arc<str>,
    endpoint: Arc<Endpoint>,
    registry: ToolRegistry<Ctx>,
    max_turns: usize,
    listener: Listener,
}

impl<Ctx> Agent<Ctx> {
    /// The same agent, telling `listener` of each event. The listener must not block.
    #[must_use]
    pub fn with_listener(mut self, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.listener = Arc::new(listener);
        self
    }

    /// The name that it has in traces.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl<Ctx> Clone for Agent<Ctx> {
    fn clone(&self) -> Self {
        let Self { name, endpoint, registry, max_turns, listener } = self;
        Self {
            name: name.clone(),
            endpoint: endpoint.clone(),
            registry: registry.clone(),
            max_turns: *max_turns,
            listener: listener.clone(),
        }
    }
}

impl<Ctx> fmt::Debug for Agent<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Agent")
            .field("name", &self.name)
            .field("model", &self.endpoint.model)
            .finish_non_exhaustive()
    }
}
