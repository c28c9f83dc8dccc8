//! Splits a response's bytes into server-sent events, or finds that they are one JSON value.

use std::fmt;

use super::draft::Draft;
use super::raw::Raw;
use super::{Finish, Offer, ProviderError, Reply};
use crate::text::quote;

const MAX_BODY_BYTES: usize = 256 << 20;
const MAX_BLOCKS: usize = 10_000;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads a reply from bytes that may be split anywhere.
///
/// ```
/// # use toolwright::{ToolRegistry, provider::Provider};
/// let mut stream = Provider::openai_chat().offer(&ToolRegistry::<()>::new())?.read_stream();
/// assert_eq!(stream.feed(br#"data: {"choices":[{"delta":{"content":"Hel"#)?, "");
/// assert_eq!(stream.feed(b"lo\"},\"finish_reason\":\"stop\"}]}\n\n")?, "Hello");
/// assert_eq!(stream.finish()?.text(), "Hello");
/// # anyhow::Ok(())
/// ```
pub struct ReplyStream {
    offer: Offer,
    draft: Draft,
    /// The unfinished line of a stream, or all of a body that is not one.
    buffer: Vec<u8>,
    /// The data of the unfinished event.
    data: String,
    /// The unfinished event is named `error`.
    is_error: bool,
    is_events: Option<bool>,
    after_return: bool,
    received: usize,
    error: Option<ProviderError>,
}

impl ReplyStream {
    pub(super) fn new(offer: Offer) -> Self {
        let (draft, buffer, data) = Default::default();
        Self {
            offer,
            draft,
            buffer,
            data,
            is_error: false,
            is_events: None,
            after_return: false,
            received: 0,
            error: None,
        }
    }

    /// Takes the next bytes, and gives the text that they add to the reply.
    ///
    /// # Errors
    ///
    /// If the provider reports an error, an event is not JSON, or the body passes 256 MiB. The stream then stays
    /// failed.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<&str, ProviderError> {
        let known = self.draft.text.len();
        if self.error.is_none() {
            self.error = self.take(bytes).err();
        }
        self.error.clone().map_or(Ok(&self.draft.text[known..]), Err)
    }

    /// Ends the reply. If the stream stopped early, its last call is marked as truncated.
    ///
    /// # Errors
    ///
    /// If [`feed`](Self::feed) failed, or the bytes were not this provider's reply.
    pub fn finish(mut self) -> Result<Reply, ProviderError> {
        self.error.take().map_or(Ok(()), Err)?;
        if self.is_events == Some(true) {
            // The last event may lack its blank line. If it is cut short instead, it is dropped.
            self.take_line()?;
            self.take_whole_event()?;
        } else {
            self.take_whole()?;
        }
        if !self.draft.is_recognised {
            return Err(ProviderError::new(
                "the body holds no reply in this provider's shape; is it another provider's?",
            ));
        }
        Ok(self.draft.into_reply(&self.offer.0))
    }

    fn take(&mut self, bytes: &[u8]) -> Result<(), ProviderError> {
        self.received = self.received.saturating_add(bytes.len());
        if self.received > MAX_BODY_BYTES {
            return Err(ProviderError::new(format!("the reply is over the limit of {MAX_BODY_BYTES} bytes")));
        }
        if self.is_events == Some(true) {
            return self.take_lines(bytes);
        }
        self.buffer.extend_from_slice(bytes);
        if self.is_events.is_none() && !BYTE_ORDER_MARK.starts_with(&self.buffer) {
            self.buffer = self.buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.buffer).trim_ascii_start().to_vec();
            self.is_events = self.buffer.first().map(|first| !matches!(first, b'{' | b'['));
        }
        if self.is_events == Some(true) {
            let start = std::mem::take(&mut self.buffer);
            return self.take_lines(&start);
        }
        Ok(())
    }

    fn take_lines(&mut self, bytes: &[u8]) -> Result<(), ProviderError> {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let follows_return = std::mem::replace(&mut self.after_return, piece.ends_with(b"\r"));
            match piece {
                b"\n" if follows_return => {}
                [line @ .., b'\n' | b'\r'] => {
                    self.buffer.extend_from_slice(line);
                    self.take_line()?;
                }
                unfinished => self.buffer.extend_from_slice(unfinished),
            }
        }
        Ok(())
    }

    fn take_line(&mut self) -> Result<(), ProviderError> {
        let line = std::mem::take(&mut self.buffer);
        if line.trim_ascii().is_empty() {
            return self.take_event();
        }
        if let Some(error) = line.strip_prefix(b"error:") {
            return Err(stream_error(&String::from_utf8_lossy(error)));
        }
        if let Some(name) = line.strip_prefix(b"event:") {
            self.take_whole_event()?;
            self.is_error = name.trim_ascii() == b"error";
        }
        if let Some(data) = line.strip_prefix(b"data:") {
            self.take_whole_event()?;
            self.data.push_str(&String::from_utf8_lossy(data));
            self.data.push('\n');
        }
        Ok(())
    }

    /// Some servers leave out the blank line that ends an event.
    fn take_whole_event(&mut self) -> Result<(), ProviderError> {
        if Raw::parse(&self.data).is_ok() || self.data.trim() == "[DONE]" { self.take_event() } else { Ok(()) }
    }

    fn take_event(&mut self) -> Result<(), ProviderError> {
        let (data, is_error) = (std::mem::take(&mut self.data), std::mem::take(&mut self.is_error));
        match data.trim() {
            "" => {}
            "[DONE]" => self.draft.close(),
            event if is_error => return Err(stream_error(event)),
            event => self.offer.0.api.wire().read_event(checked(event)?, &mut self.draft)?,
        }
        if self.draft.blocks.len() > MAX_BLOCKS {
            return Err(ProviderError::new(format!("the reply has more than {MAX_BLOCKS} parts")));
        }
        Ok(())
    }

    fn take_whole(&mut self) -> Result<(), ProviderError> {
        let text = std::str::from_utf8(&self.buffer)
            .map_err(|error| ProviderError::new(format!("the reply is not UTF-8: {error}")))?;
        let (body, wire) = (checked(text)?, self.offer.0.api.wire());
        if body.is_array() {
            // Gemini streams as one JSON array unless it is asked for events.
            return body
                .items()
                .into_iter()
                .try_for_each(|event| wire.read_event(unless_error(event)?, &mut self.draft));
        }
        wire.read_whole(body, &mut self.draft)?;
        self.draft.finish.get_or_insert(Finish::Stop);
        Ok(())
    }
}

fn checked(text: &str) -> Result<Raw<'_>, ProviderError> {
    let not_json = |error| ProviderError::new(format!("the reply is not JSON ({error}): {}", quote(text)));
    unless_error(Raw::parse(text).map_err(not_json)?)
}

fn unless_error(value: Raw<'_>) -> Result<Raw<'_>, ProviderError> {
    let is_error = !value.get("error").is_null() || value.get("object").text() == "error";
    if is_error { Err(ProviderError::reported(value)) } else { Ok(value) }
}

fn stream_error(text: &str) -> ProviderError {
    Raw::parse(text).map_or_else(
        |_| ProviderError::new(format!("the provider reported an error: {}", quote(text))),
        ProviderError::reported,
    )
}

impl fmt::Debug for ReplyStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ReplyStream").field("received", &self.received).finish_non_exhaustive()
    }
}
