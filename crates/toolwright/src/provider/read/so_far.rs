//! A reply at the end of one response. Gemini may need several responses for one reply.

use std::sync::Arc;

use super::assemble::assemble;
use super::offered::Offered;
use super::stream::ReplyStream;
use crate::provider::ending::Finish;
use crate::provider::error::ProviderError;
use crate::provider::partial::PartialReply;
use crate::provider::reply::Reply;
use crate::text::quote;

pub(crate) struct ReplySoFar {
    offered: Arc<Offered>,
    reply: PartialReply,
}

impl ReplySoFar {
    /// Ends a stream's response. It fails as [`ReplyStream::finish`] does.
    pub(crate) fn at_end_of(mut stream: ReplyStream) -> Result<Self, ProviderError> {
        stream.end_body()?;
        Ok(Self { offered: stream.offered, reply: stream.reply })
    }

    /// How the provider says that the response ended.
    pub(crate) fn finish(&self) -> Option<Finish> {
        self.reply.finish
    }

    /// The text that the end of the response added, which is all of it if the body was not a stream.
    pub(crate) fn last_text(&self) -> &str {
        &self.reply.new_text
    }

    /// Says why, if the response broke off.
    pub(crate) fn interruption(&self) -> Option<String> {
        match (self.reply.finish, &self.reply.finish_reason) {
            (Some(Finish::Interrupted), Some(reason)) => Some(format!("the reply broke off with {}", quote(reason))),
            (Some(Finish::Interrupted) | None, _) => Some("the stream ended before the reply did".to_owned()),
            _ => None,
        }
    }

    /// What to send with the same request to get the rest of the reply.
    pub(crate) fn continuation_token(&self) -> Option<&str> {
        self.reply.continuation_token.as_deref().filter(|_| self.reply.finish == Some(Finish::Length))
    }

    /// A stream that adds the next response to this reply.
    pub(crate) fn read_on(&self) -> ReplyStream {
        let mut reply = self.reply.clone();
        reply.earlier_usage += std::mem::take(&mut reply.usage);
        reply.finish = None;
        reply.finish_reason = None;
        reply.continuation_token = None;

        let mut stream = ReplyStream::new(self.offered.clone());
        stream.reply = reply;
        stream
    }

    pub(crate) fn into_reply(self) -> Reply {
        assemble(self.reply, &self.offered)
    }
}
