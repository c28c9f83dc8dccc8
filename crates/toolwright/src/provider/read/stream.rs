//! Reads a reply from bytes, event by event.

use std::fmt;
use std::sync::Arc;

use super::assemble::assemble;
use super::body::{Body, Rest};
use super::events::Event;
use super::offered::Offered;
use crate::provider::ending::Finish;
use crate::provider::error::{Cause, ProviderError};
use crate::provider::partial::PartialReply;
use crate::provider::raw::Raw;
use crate::provider::reply::Reply;
use crate::text::quote;

const MAX_BLOCKS: usize = 10_000;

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
    pub(super) offered: Arc<Offered>,
    pub(super) reply: PartialReply,
    body: Body,
    /// The stream has said that it is over, and whatever follows is no part of the reply.
    is_done: bool,
    error: Option<ProviderError>,
}

impl ReplyStream {
    pub(in crate::provider) fn new(offered: Arc<Offered>) -> Self {
        Self { offered, body: Body::default(), reply: PartialReply::default(), is_done: false, error: None }
    }

    /// Takes the next bytes, and gives the text that they add to the reply.
    ///
    /// # Errors
    ///
    /// If the provider reports an error, an event is not JSON, or the body passes 256 MiB. The stream then stays
    /// failed.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<&str, ProviderError> {
        self.reply.new_text.clear();
        if self.error.is_none() {
            self.error = self.body.feed(bytes).and_then(|events| self.read_events(events)).err();
        }
        match &self.error {
            Some(error) => Err(error.clone()),
            None => Ok(&self.reply.new_text),
        }
    }

    /// Ends the reply. If the stream stopped early, its calls are marked as truncated.
    ///
    /// # Errors
    ///
    /// If [`feed`](Self::feed) failed, or the bytes were not this provider's reply.
    pub fn finish(mut self) -> Result<Reply, ProviderError> {
        self.end_body()?;
        Ok(assemble(self.reply, &self.offered))
    }

    pub(super) fn end_body(&mut self) -> Result<(), ProviderError> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        self.reply.new_text.clear();
        match self.body.end()? {
            Rest::Events(events) => self.read_events(events)?,
            Rest::Json(text) => {
                let outcome = self.read_json(&text);
                self.end_at_unreadable_call(outcome)?;
            }
        }
        if self.reply.event == 0 {
            return Err(self.body.without_events());
        }
        if !self.reply.is_recognised {
            return Err(ProviderError::new(
                "the body holds no reply in this provider's shape; is it another provider's?",
            ));
        }
        self.offered.api.format().end(&mut self.reply);
        if self.is_done {
            self.reply.end_as(Finish::Stop);
        }
        Ok(())
    }

    fn read_events(&mut self, events: Vec<Event>) -> Result<(), ProviderError> {
        for event in events {
            let outcome = match event {
                _ if self.is_done => break,
                Event::Data(data) => parse(&data).and_then(|event| self.read_event(event)),
                Event::Error(error) => Err(error_event(&error)),
                Event::NotUtf8 => Err(ProviderError::new("the reply is not UTF-8")),
                Event::Done => {
                    self.is_done = true;
                    Ok(())
                }
            };
            self.end_at_unreadable_call(outcome)?;
        }
        Ok(())
    }

    fn read_json(&mut self, text: &str) -> Result<(), ProviderError> {
        let body = parse(text)?;
        self.reply.event += 1;
        // Gemini streams as one JSON array unless it is asked for events.
        if body.is_array() {
            return body.items().into_iter().try_for_each(|event| self.read_event(event));
        }
        refuse_error(body)?;
        self.offered.api.format().read_whole(body, &mut self.reply)?;
        self.is_done = true;
        self.check_size()
    }

    fn read_event(&mut self, event: Raw<'_>) -> Result<(), ProviderError> {
        refuse_error(event)?;
        self.reply.event += 1;
        self.offered.api.format().read_event(event, &mut self.reply)?;
        self.check_size()
    }

    fn check_size(&self) -> Result<(), ProviderError> {
        if self.reply.block_count() > MAX_BLOCKS {
            return Err(ProviderError::new(format!("the reply has more than {MAX_BLOCKS} parts")));
        }
        Ok(())
    }

    /// Some servers report the model's slip as an error. It ends the reply, and not the conversation.
    fn end_at_unreadable_call(&mut self, outcome: Result<(), ProviderError>) -> Result<(), ProviderError> {
        match outcome {
            Err(error) if error.cause == Cause::UnreadableCall => {
                self.reply.event += 1;
                self.reply.is_recognised = true;
                self.reply.end_as(Finish::CallAsText);
                self.is_done = true;
                Ok(())
            }
            outcome => outcome,
        }
    }
}

fn parse(text: &str) -> Result<Raw<'_>, ProviderError> {
    Raw::parse(text).map_err(|error| {
        let message = format!("the reply is not JSON ({error}): {}", quote(text));
        // JSON that only ends early was cut off on its way.
        if error.is_eof() { ProviderError::transient(message) } else { ProviderError::new(message) }
    })
}

fn refuse_error(value: Raw<'_>) -> Result<(), ProviderError> {
    ProviderError::held_by(value).map_or(Ok(()), Err)
}

fn error_event(data: &str) -> ProviderError {
    match Raw::parse(data) {
        Ok(error) => ProviderError::reported(error),
        Err(_) => ProviderError::new(format!("the provider reported an error: {}", quote(data))),
    }
}

impl fmt::Debug for ReplyStream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ReplyStream").field("events", &self.reply.event).finish_non_exhaustive()
    }
}
