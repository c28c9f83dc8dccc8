//! The headers and the body that each API wants.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value, json};

use super::address::Address;
use super::model::Model;
use crate::provider::Api;
use crate::text::quote;

/// Anthropic has no default.
const MAX_TOKENS: u32 = 8192;
/// How Google's OAuth access tokens start. Vertex takes one of those or an API key, each in a header of its own.
const ACCESS_TOKEN_PREFIX: &str = "ya29.";

/// What a request says of the conversation.
#[derive(Clone, Copy)]
pub(super) struct Conversation<'a> {
    pub(super) system_prompt: Option<&'a str>,
    pub(super) history: &'a [Value],
    pub(super) tools: &'a [Value],
}

pub(super) fn headers(api: Api, address: &Address, key: Option<&str>) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    headers.insert("content-type", HeaderValue::from_static("application/json"));
    if api == Api::Anthropic && !address.is_vertex {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    if let Some(key) = key {
        let (name, value) = match api {
            Api::Anthropic if !address.is_vertex => ("x-api-key", key.to_owned()),
            Api::Gemini if !key.starts_with(ACCESS_TOKEN_PREFIX) => ("x-goog-api-key", key.to_owned()),
            _ => ("authorization", format!("Bearer {key}")),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| "the key has a character that HTTP does not allow")?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

/// Sets the user's own headers.
pub(super) fn add_headers(headers: &mut HeaderMap, custom: &[(String, String)]) -> Result<(), String> {
    for (position, (name, value)) in custom.iter().enumerate() {
        // A name that is unfit may be a whole header line, with its secret.
        let unfit_name = |_| format!("the name of header number {} is not one that HTTP allows", position + 1);
        let unfit_value = |_| format!("the header {} has a character that HTTP does not allow", quote(name));
        let name = HeaderName::try_from(name).map_err(unfit_name)?;
        let mut value = HeaderValue::try_from(value.trim()).map_err(unfit_value)?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(())
}

pub(super) fn body(model: &Model, address: &Address, conversation: Conversation<'_>) -> Map<String, Value> {
    let Conversation { system_prompt, history, tools } = conversation;
    let mut body = Map::new();
    let mut set = |key: &str, value: Value| body.insert(key.to_owned(), value);

    let api = model.provider.api;
    if api != Api::Gemini {
        set("stream", model.streams.into());
    }
    if api != Api::Gemini && !address.is_vertex {
        set("model", model.name.as_str().into());
    }
    if !tools.is_empty() {
        set("tools", tools.into());
    }
    match api {
        Api::Chat | Api::Local => {
            let system_message = system_prompt.map(|text| json!({ "role": "system", "content": text }));
            set("messages", system_message.iter().chain(history).cloned().collect());
            set("stream_options", model.streams.then(|| json!({ "include_usage": true })).into());
        }
        Api::Responses => {
            set("instructions", system_prompt.into());
            set("input", history.into());
        }
        Api::Anthropic => {
            set("system", system_prompt.into());
            set("messages", history.into());
            set("max_tokens", MAX_TOKENS.into());
            set("anthropic_version", address.is_vertex.then_some("vertex-2023-10-16").into());
        }
        Api::Gemini => {
            set("systemInstruction", system_prompt.map(|text| json!({ "parts": [{ "text": text }] })).into());
            set("contents", history.into());
        }
    }
    body.extend(model.parameters.clone());
    body.retain(|_, value| !value.is_null());
    body
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::Provider;

    const VERTEX: &str = "https://a.test/v1/projects/p/locations/l";

    #[test]
    fn anthropic_on_vertex_has_its_version_in_the_body_and_no_model() {
        let model = Model::new(Provider::anthropic(), "m").with_base_url(VERTEX).with_parameter("stream", Value::Null);
        let conversation = Conversation { system_prompt: None, history: &[], tools: &[] };
        assert_eq!(
            Value::from(body(&model, &Address::of(&model).unwrap(), conversation)),
            json!({ "anthropic_version": "vertex-2023-10-16", "max_tokens": 8192, "messages": [] })
        );
    }

    #[test]
    fn vertex_gets_an_access_token_as_a_bearer() {
        let address = Address::of(&Model::new(Provider::gemini(), "m").with_base_url(VERTEX)).unwrap();
        let headers = |api, key| headers(api, &address, Some(key)).unwrap();
        assert_eq!(headers(Api::Gemini, "ya29.token")["authorization"], "Bearer ya29.token");
        assert_eq!(headers(Api::Anthropic, "token")["authorization"], "Bearer token");
        assert_eq!(headers(Api::Gemini, "key")["x-goog-api-key"], "key");
    }
}
