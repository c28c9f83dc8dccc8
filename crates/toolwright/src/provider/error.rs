//! Why a body gave no reply.

use std::fmt;
use std::time::Duration;

use super::raw::Raw;
use crate::text::clip;

const MAX_MESSAGE_BYTES: usize = 1000;

/// Pieces of an error's type, status or code that mean that the provider is busy or broken.
const TRANSIENT_SIGNS: [&str; 9] = [
    "overloaded",
    "rate_limit",
    "server_error",
    "api_error",
    "network_error",
    "timeout",
    "unavailable",
    "internal",
    "resource_exhausted",
];

/// How Groq, Ollama and llama.cpp say, in a code or a message, that the model wrote a call that they cannot parse.
const UNREADABLE_CALL_SIGNS: [&str; 3] = ["tool_use_failed", "error parsing tool call", "failed to parse tool call"];

/// A reply that cannot be read or that reports an error, or results that do not match their calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderError {
    message: String,
    pub(super) cause: Cause,
    /// How long the body asks the client to wait.
    pub(crate) retry_delay: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Lasting,
    Transient,
    /// The fault is the model's, so the model should hear of it.
    UnreadableCall,
}

impl ProviderError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), cause: Cause::Lasting, retry_delay: None }
    }

    pub(super) fn transient(message: impl Into<String>) -> Self {
        Self { cause: Cause::Transient, ..Self::new(message) }
    }

    /// The error that a body or an event holds, if it holds one.
    pub(super) fn held_by(value: Raw<'_>) -> Option<Self> {
        let is_error = !value.get("error").is_blank() || value.get("object").text() == "error";
        is_error.then(|| Self::reported(value))
    }

    /// An error that the provider itself sent, with or without the object around it.
    pub(super) fn reported(value: Raw<'_>) -> Self {
        let inner = value.get("error");
        let error = if inner.is_blank() { value } else { inner };
        let message = error.get("message").string().unwrap_or_else(|| error.text());
        Self {
            message: format!("the provider reported an error: {}", clip(&message, MAX_MESSAGE_BYTES)),
            cause: cause_of(error, &message),
            retry_delay: retry_delay_of(error),
        }
    }

    /// Whether the provider was busy or broken, so that the same request may work later.
    pub fn is_transient(&self) -> bool {
        self.cause == Cause::Transient
    }
}

fn cause_of(error: Raw<'_>, message: &str) -> Cause {
    let labels = ["type", "status", "code"].map(|key| error.get(key).text().to_lowercase());
    let is_labelled = |sign: &&str| labels.iter().any(|label| label.contains(sign));
    let message = message.to_lowercase();
    if UNREADABLE_CALL_SIGNS.iter().any(|sign| is_labelled(sign) || message.contains(sign)) {
        return Cause::UnreadableCall;
    }
    let has_transient_status = labels.iter().any(|label| matches!(label.parse::<u16>(), Ok(408 | 429 | 500..600)));
    if has_transient_status || TRANSIENT_SIGNS.iter().any(is_labelled) { Cause::Transient } else { Cause::Lasting }
}

/// Google gives the delay only here, in a `RetryInfo` among the details, as in `"2.25s"`.
fn retry_delay_of(error: Raw<'_>) -> Option<Duration> {
    let details = error.get("details").items();
    let delay = details.iter().find_map(|detail| detail.get("retryDelay").string())?;
    let seconds = delay.strip_suffix('s')?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}

impl fmt::Display for ProviderError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ProviderError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn held_by(body: &str) -> Option<ProviderError> {
        ProviderError::held_by(Raw::parse(body).unwrap())
    }

    #[test]
    fn errors_are_sorted_by_what_may_help() {
        for (body, cause) in [
            (r#"{"error": {"type": "overloaded_error"}}"#, Cause::Transient),
            (r#"{"error": {"code": 503}}"#, Cause::Transient),
            (r#"{"error": {"code": 50012}}"#, Cause::Lasting),
            (r#"{"error": {"type": "invalid_request_error", "code": "tool_use_failed"}}"#, Cause::UnreadableCall),
            (r#"{"error": "error parsing tool call: raw='{'"}"#, Cause::UnreadableCall),
        ] {
            assert_eq!(held_by(body).unwrap().cause, cause, "{body}");
        }
    }

    #[test]
    fn an_empty_error_is_none() {
        for body in [r#"{"error": null}"#, r#"{"error": {}}"#, r#"{"error": ""}"#, r#"{"error": false}"#] {
            assert_eq!(held_by(body), None);
        }
    }

    #[test]
    fn a_delay_is_found_among_the_details() {
        let delay = |text: &str| {
            let body = format!(r#"{{"error": {{"details": [{{"reason": "quota"}}, {{"retryDelay": "{text}"}}]}}}}"#);
            held_by(&body).unwrap().retry_delay
        };
        assert_eq!(delay("1.5s"), Some(Duration::from_millis(1500)));
        assert_eq!(delay("-1s"), None);
    }
}
