//! Which model to ask, and the request that each API wants.

use std::fmt;
use std::time::Duration;

use reqwest::Url;
use serde_json::{Map, Value, json};

use crate::http_client::parse_url;
use crate::provider::{Api, Provider};
use crate::secrets::Secrets;

/// A model and where it is served.
#[derive(Clone)]
pub struct Model {
    pub(super) provider: Provider,
    name: String,
    base_url: Option<String>,
    api_key: Option<String>,
    streams: bool,
    parameters: Map<String, Value>,
    pub(super) max_retries: u32,
    pub(super) timeout: Duration,
}

impl Model {
    /// The model of this name at the provider's own address, or for [`Provider::local`] at Ollama's.
    pub fn new(provider: Provider, name: impl Into<String>) -> Self {
        let (name, timeout) = (name.into(), Duration::from_secs(600));
        Self {
            provider,
            name,
            base_url: None,
            api_key: None,
            streams: true,
            parameters: Map::new(),
            max_retries: 4,
            timeout,
        }
    }

    /// Uses another server, such as `http://localhost:8080/v1`. It is sent no key unless given one.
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

    /// The vendor's own address, and the variable that holds its key.
    fn vendor(&self) -> (&'static str, Option<&'static str>) {
        match self.provider.api {
            Api::Chat | Api::Responses => ("https://api.openai.com/v1", Some("OPENAI_API_KEY")),
            Api::Anthropic => ("https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY")),
            Api::Gemini => ("https://generativelanguage.googleapis.com/v1beta", Some("GEMINI_API_KEY")),
            Api::Local => ("http://localhost:11434/v1", None),
        }
    }

    pub(super) fn url(&self) -> Result<Url, String> {
        let mut url = parse_url(self.base_url.as_deref().unwrap_or(self.vendor().0))?;
        let has_version =
            url.path().trim_end_matches('/').rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
        let method = if self.streams { "streamGenerateContent" } else { "generateContent" };
        let model = format!("{}:{method}", self.name.trim_start_matches("models/"));
        // Two vendors' SDKs take a base URL without the version, so people have it both ways.
        let (version, path): (_, &[&str]) = match self.provider.api {
            Api::Chat | Api::Local => (None, &["chat", "completions"]),
            Api::Responses => (None, &["responses"]),
            Api::Anthropic => (Some("v1"), &["messages"]),
            Api::Gemini => (Some("v1beta"), &["models", &model]),
        };
        url.path_segments_mut()
            .map_err(|()| "the URL has no path")?
            .pop_if_empty()
            .extend(version.filter(|_| !has_version))
            .extend(path);
        if self.provider.api == Api::Gemini && self.streams {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        Ok(url)
    }

    pub(super) fn key(&self, url: &Url) -> Result<Option<String>, String> {
        let (address, variable) = self.vendor();
        let variable = variable.filter(|_| Url::parse(address).is_ok_and(|vendor| vendor.origin() == url.origin()));
        let from_environment = |name| {
            std::env::var(name).ok().filter(|key| !key.is_empty()).ok_or(format!("there is no key: {name} is not set"))
        };
        let key = self.api_key.clone().map(Ok).or_else(|| variable.map(from_environment)).transpose()?;
        Ok(key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()))
    }

    /// The key, and whatever in the URL may stand in for one.
    pub(super) fn secrets(&self, key: Option<&str>) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add_password(key.unwrap_or_default());
        secrets.add_url(self.base_url.as_deref().unwrap_or_default());
        secrets
    }

    pub(super) fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let mut headers = vec![("content-type", "application/json".into())];
        headers.extend((self.provider.api == Api::Anthropic).then(|| ("anthropic-version", "2023-06-01".into())));
        headers.extend(key.map(|key| match self.provider.api {
            Api::Anthropic => ("x-api-key", key.into()),
            Api::Gemini => ("x-goog-api-key", key.into()),
            Api::Chat | Api::Responses | Api::Local => ("authorization", format!("Bearer {key}")),
        }));
        headers
    }

    pub(super) fn body(&self, system: Option<&str>, history: &[Value], tools: &[Value]) -> Map<String, Value> {
        let (model, stream, tools) = (&self.name, self.streams, (!tools.is_empty()).then_some(tools));
        let body = match self.provider.api {
            Api::Chat | Api::Local => {
                let system = system.map(|text| json!({ "role": "system", "content": text }));
                let (messages, options): (Vec<_>, _) =
                    (system.iter().chain(history).collect(), stream.then(|| json!({ "include_usage": true })));
                json!({ "model": model, "messages": messages, "tools": tools, "stream": stream, "stream_options": options })
            }
            Api::Responses => {
                json!({ "model": model, "instructions": system, "input": history, "tools": tools, "stream": stream })
            }
            Api::Anthropic => {
                json!({ "model": model, "system": system, "messages": history, "tools": tools, "stream": stream, "max_tokens": 8192 })
            }
            Api::Gemini => {
                let system = system.map(|text| json!({ "parts": [{ "text": text }] }));
                json!({ "systemInstruction": system, "contents": history, "tools": tools })
            }
        };
        let mut body = if let Value::Object(body) = body { body } else { Map::new() };
        body.extend(self.parameters.clone());
        body.retain(|_, value| !value.is_null());
        body
    }

    pub(super) fn user_message(&self, text: &str) -> Value {
        self.provider.api.user_message(text)
    }
}

/// Shows neither the key nor the URL, which may hold one.
impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("provider", &self.provider)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
