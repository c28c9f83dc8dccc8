//! A small agent loop over HTTP. Feature `agent`.
//!
//! Its `runner.rs` is also the pattern for a loop of your own.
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

mod address;
mod builder;
mod endpoint;
mod error;
mod event;
mod model;
mod request;
mod retry;
mod run;
mod runner;
mod scripted;

pub use self::builder::AgentBuilder;
pub use self::error::{AgentError, AgentErrorKind};
pub use self::event::Event;
pub use self::model::Model;
pub use self::run::Run;
pub use self::runner::Agent;
pub use self::scripted::ScriptedReply;
