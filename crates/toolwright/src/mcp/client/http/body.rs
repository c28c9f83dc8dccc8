//! Reads the body of a response, within bounds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Response;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use sse_stream::SseStream;

use crate::http_client::{describe, read_error_body};
use crate::mcp::client::failure::Failure;
use crate::mcp::client::replies;

const EXCERPT_TIME: Duration = Duration::from_secs(2);

pub(super) async fn whole(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cut)? {
        if body.len() + chunk.len() > max_bytes {
            return Err(too_large(max_bytes));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// As much of a refusal's body as comes at once. Its status has told how the request went, even if the body stalls.
pub(super) async fn excerpt(response: &mut Response) -> Vec<u8> {
    let mut body = Vec::new();
    let _ = tokio::time::timeout(EXCERPT_TIME, read_error_body(response, &mut body)).await;
    body
}

/// The events of a stream, which fails once `max_bytes` have come without one.
pub(super) fn events(response: Response, max_bytes: usize) -> BoxedSseResponse {
    let since_last_event = Arc::new(AtomicUsize::new(0));
    let counter = since_last_event.clone();
    let chunks = stream::try_unfold((response, counter), move |(mut response, counter)| async move {
        let Some(chunk) = response.chunk().await.map_err(cut)? else { return Ok(None) };
        if counter.fetch_add(chunk.len(), Ordering::Relaxed) > max_bytes {
            return Err(too_large(max_bytes));
        }
        Ok(Some((chunk, (response, counter))))
    });
    let events = SseStream::from_bytes_stream(chunks).inspect(move |_| since_last_event.store(0, Ordering::Relaxed));
    prepared(events.boxed())
}

/// The same events, each in a form that rmcp reads whole.
pub(super) fn prepared(events: BoxedSseResponse) -> BoxedSseResponse {
    let events = events.map_ok(|mut event| {
        event.data = event.data.map(|data| replies::prepare(&data).into_owned());
        event
    });
    events.boxed()
}

fn cut(error: reqwest::Error) -> Failure {
    Failure::Lost(describe(error))
}

fn too_large(max_bytes: usize) -> Failure {
    Failure::Unreadable(format!("it is over {max_bytes} bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(chunks: &[&'static str]) -> Response {
        let chunks: Vec<std::io::Result<&str>> = chunks.iter().copied().map(Ok).collect();
        http::Response::new(reqwest::Body::wrap_stream(stream::iter(chunks))).into()
    }

    #[tokio::test]
    async fn a_body_is_bounded() {
        assert_eq!(whole(response(&["ab", "cd"]), 4).await.unwrap(), b"abcd");
        assert!(matches!(whole(response(&["ab", "cde"]), 4).await, Err(Failure::Unreadable(_))));
    }

    #[tokio::test]
    async fn the_bound_holds_for_each_event_and_not_for_the_stream() {
        let short: Vec<_> = events(response(&["data: 1\n\n"; 9]), 20).try_collect().await.unwrap();
        assert_eq!(short.len(), 9);
        assert!(events(response(&["data: 1\n"; 9]), 20).next().await.unwrap().is_err());
    }
}
