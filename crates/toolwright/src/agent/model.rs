//! Which model to ask, and how.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::scripted::{ScriptedReplies, ScriptedReply};
use crate::provider::Provider;

/// A model and where it is served.
#[derive(Clone)]
pub struct Model {
    pub(super) provider: Provider,
    pub(super) name: String,
    pub(super) base_url: Option<String>,
    pub(super) api_key: Option<String>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) streams: bool,
    pub(super) parameters: Map<String, Value>,
    pub(super) max_retries: u32,
    pub(super) timeout: Duration,
    /// Present if it needs no server.
    pub(super) script: Option<Arc<ScriptedReplies>>,
}

impl Model {
    /// The model of this name at the provider's own address, or for [`Provider::local`] at Ollama's.
    pub fn new(provider: Provider, name: impl Into<String>) -> Self {
        Self {
            provider,
            name: name.into(),
            base_url: None,
            api_key: None,
            headers: Vec::new(),
            streams: true,
            parameters: Map::new(),
            max_retries: 4,
            timeout: Duration::from_secs(600),
            script: None,
        }
    }

    /// A model for tests, which needs no server and gives these replies in order, whatever it is asked. The tools
    /// really run, and the history has the shape of Chat Completions.
    ///
    /// Each reply is given once, over all runs and all clones of the model. A run that needs one more fails.
    pub fn scripted(replies: impl IntoIterator<Item = ScriptedReply>) -> Self {
        Self { script: Some(Arc::new(ScriptedReplies::new(replies))), ..Self::new(Provider::openai_chat(), "scripted") }
    }

    /// Uses another server, such as `http://localhost:8080/v1`. It is sent no key unless given one.
    ///
    /// For Gemini or Anthropic on Vertex, give the address up to `/locations/LOCATION` or `/publishers/PUBLISHER`.
    #[must_use]
    pub fn with_base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Sets the key. Without it, the vendor's own address gets `OPENAI_API_KEY`, `ANTHROPIC_API_KEY` or
    /// `GEMINI_API_KEY` from the environment.
    #[must_use]
    pub fn with_api_key(mut self, key: impl Into<String>) -> Self {
        self.api_key = Some(key.into());
        self
    }

    /// Sends a header with every request, in place of any of that name, the key's included. A value that is long
    /// enough to be a secret is kept out of error messages. One that HTTP does not allow fails when the agent is built.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// With `false`, each reply is asked for whole rather than as a stream.
    #[must_use]
    pub fn with_streaming(mut self, streams: bool) -> Self {
        self.streams = streams;
        self
    }

    /// Sets a top-level field of every request, such as `temperature` or `max_tokens`. Null removes one.
    #[must_use]
    pub fn with_parameter(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }

    /// Sets how often a request is sent again after a 429, a 5xx or a dropped connection. 4 times by default.
    #[must_use]
    pub fn with_max_retries(mut self, retries: u32) -> Self {
        self.max_retries = retries;
        self
    }

    /// Sets how long one request may take, to the end of its reply. Ten minutes by default.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }
}

/// Shows neither the key, nor the URL and the headers, which may hold one.
impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("provider", &self.provider)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
