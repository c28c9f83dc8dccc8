//! Whether a failed request is worth sending again, and when.

use std::time::{Duration, SystemTime};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::http_client::describe;
use crate::provider::ProviderError;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LAST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait is taken to have refused.
const MAX_WAIT: Duration = Duration::from_secs(120);

/// A request that gave no reply.
pub(super) struct Failure {
    pub(super) message: String,
    is_transient: bool,
    /// How long the server asks the client to wait.
    delay: Option<Duration>,
}

impl Failure {
    pub(super) fn transient(message: String) -> Self {
        Self { message, is_transient: true, delay: None }
    }

    /// A response that is not a success. `reported` is the provider's error, if the body holds one.
    pub(super) fn of_response(
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        reported: Option<ProviderError>,
    ) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        // Gemini puts it in an array when a stream was asked for.
        let error = &json.get(0).unwrap_or(&json)["error"];
        let stated = error["message"].as_str().map_or_else(|| String::from_utf8_lossy(body), Into::into);

        let is_transient = match header(headers, "x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            // OpenAI says 429 when the money has run out, too.
            _ if error["code"] == "insufficient_quota" => false,
            _ => status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429),
        };
        let delay = delay_in(headers).or_else(|| reported?.retry_delay);
        Self { message: format!("the server answered {status}: {}", stated.trim()), is_transient, delay }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self { is_transient: !error.is_builder(), message: describe(error), delay: None }
    }
}

impl From<ProviderError> for Failure {
    fn from(error: ProviderError) -> Self {
        Self { message: error.to_string(), is_transient: error.is_transient(), delay: error.retry_delay }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The delay that the headers ask for, from the most exact one that can be read.
fn delay_in(headers: &HeaderMap) -> Option<Duration> {
    let duration = |text: &str, units_per_second: f64| {
        let units: f64 = text.parse().ok()?;
        Duration::try_from_secs_f64(units / units_per_second).ok()
    };
    if let Some(delay) = header(headers, "retry-after-ms").and_then(|text| duration(text, 1000.0)) {
        return Some(delay);
    }
    let retry_after = header(headers, "retry-after")?;
    duration(retry_after, 1.0).or_else(|| {
        let time = httpdate::parse_http_date(retry_after).ok()?;
        Some(time.duration_since(SystemTime::now()).unwrap_or_default())
    })
}

/// The retries that one request has left.
pub(super) struct Retries(ExponentialBackoff);

impl Retries {
    pub(super) fn new(count: u32) -> Self {
        let backoff = ExponentialBuilder::new().with_min_delay(FIRST_BACKOFF).with_max_delay(LAST_BACKOFF);
        Self(backoff.with_jitter().with_max_times(count as usize).build())
    }

    /// How long to wait before the next try, or `None` to give up.
    pub(super) fn wait_after(&mut self, failure: &Failure) -> Option<Duration> {
        let backoff = self.0.next()?;
        let wait = failure.delay.unwrap_or(backoff);
        (failure.is_transient && wait <= MAX_WAIT).then_some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(status: u16, headers: &[(&'static str, &str)], body: &str) -> Option<Duration> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let failure = Failure::of_response(status.try_into().unwrap(), &headers, body.as_bytes(), None);
        Retries::new(1).wait_after(&failure)
    }

    #[test]
    fn the_most_exact_hint_sets_the_wait() {
        let seconds = ("retry-after", "3");
        assert_eq!(wait(429, &[seconds, ("retry-after-ms", "2250")], ""), Some(Duration::from_millis(2250)));
        assert_eq!(wait(429, &[seconds, ("retry-after-ms", "-1")], ""), Some(Duration::from_secs(3)));
        assert_eq!(wait(503, &[("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT")], ""), Some(Duration::ZERO));
        assert!(wait(503, &[("retry-after", "soon")], "") >= Some(FIRST_BACKOFF));
    }

    #[test]
    fn the_server_may_overrule_its_status() {
        assert_eq!(wait(500, &[("x-should-retry", "false")], ""), None);
        assert_eq!(wait(429, &[("retry-after", "3600")], ""), None);
        assert_eq!(wait(429, &[], r#"{"error": {"code": "insufficient_quota"}}"#), None);
        assert_eq!(wait(400, &[], "[1]"), None);
        assert!(wait(400, &[("x-should-retry", "true")], "").is_some());
    }

    #[test]
    fn retries_run_out() {
        let mut retries = Retries::new(2);
        let waits = [(); 3].map(|()| retries.wait_after(&Failure::transient(String::new())).is_some());
        assert_eq!(waits, [true, true, false]);
    }
}
