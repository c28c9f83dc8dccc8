//! The shapes that each API sends and takes. Each API implements [`WireFormat`].

mod anthropic;
mod chat;
mod format;
mod gemini;
mod images;
mod outgoing;
mod responses;
mod strings;

use self::format::WireFormat;
pub(super) use self::outgoing::{OutgoingCall, OutgoingMessage, OutgoingResult, Slot, plain_text};
use super::api::Api;

impl Api {
    pub(super) fn format(self) -> &'static dyn WireFormat {
        match self {
            Self::Chat | Self::Local => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
        }
    }

    #[cfg(feature = "agent")]
    pub(crate) fn user_message(self, text: &str) -> serde_json::Value {
        self.format().user_message(text)
    }
}
