//! Tells a body of one JSON value from a stream of events. Servers do not always send the one that was asked for.

use super::events::{Event, EventSplitter};
use crate::provider::error::ProviderError;
use crate::text::quote;

const MAX_BYTES: usize = 256 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// How much of a stream's start is kept, to show what came in place of a reply.
const SHOWN_BYTES: usize = 200;

#[derive(Default)]
pub(super) struct Body {
    kind: Kind,
    /// All of a JSON value, or the start of a stream.
    bytes: Vec<u8>,
    received: usize,
    events: EventSplitter,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Undecided,
    Json,
    Events,
}

/// What is left to read when a body ends.
pub(super) enum Rest {
    Json(String),
    Events(Vec<Event>),
}

impl Body {
    /// Gives the events that these bytes complete.
    pub(super) fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Event>, ProviderError> {
        self.received = self.received.saturating_add(bytes.len());
        if self.received > MAX_BYTES {
            return Err(ProviderError::new(format!("the reply is over the limit of {MAX_BYTES} bytes")));
        }
        match self.kind {
            Kind::Undecided => Ok(self.decide(bytes)),
            Kind::Json => {
                self.bytes.extend_from_slice(bytes);
                Ok(Vec::new())
            }
            Kind::Events => {
                let room = SHOWN_BYTES - self.bytes.len();
                self.bytes.extend(bytes.iter().take(room));
                Ok(self.events.feed(bytes))
            }
        }
    }

    fn decide(&mut self, bytes: &[u8]) -> Vec<Event> {
        self.bytes.extend_from_slice(bytes);
        if BYTE_ORDER_MARK.starts_with(&self.bytes) {
            return Vec::new();
        }
        let unmarked = self.bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.bytes);
        self.bytes = unmarked.trim_ascii_start().to_vec();
        match self.bytes.first() {
            None => Vec::new(),
            Some(b'{' | b'[') => {
                self.kind = Kind::Json;
                Vec::new()
            }
            Some(_) => {
                self.kind = Kind::Events;
                let events = self.events.feed(&self.bytes);
                self.bytes.truncate(SHOWN_BYTES);
                events
            }
        }
    }

    pub(super) fn end(&mut self) -> Result<Rest, ProviderError> {
        match self.kind {
            Kind::Undecided => Err(ProviderError::transient("the body is empty")),
            Kind::Events => Ok(Rest::Events(self.events.end())),
            Kind::Json => match String::from_utf8(std::mem::take(&mut self.bytes)) {
                Ok(text) => Ok(Rest::Json(text)),
                Err(error) => Err(ProviderError::new(format!("the reply is not UTF-8: {error}"))),
            },
        }
    }

    /// The error for a body in which no event was found.
    pub(super) fn without_events(&self) -> ProviderError {
        let start = String::from_utf8_lossy(&self.bytes);
        let is_stream = ["data:", "event:", ":"].iter().any(|field| start.starts_with(field));
        if is_stream {
            return ProviderError::transient("the stream ended before its first event");
        }
        ProviderError::new(format!("the body is neither JSON nor a stream of events: {}", quote(&start)))
    }
}
