//! All that has arrived of one call.

use super::by_path::ArgumentsByPath;
use super::pieces::ArgumentPieces;
use crate::provider::raw::Raw;

#[derive(Clone, Default)]
pub(in crate::provider) struct PartialCall {
    pub(in crate::provider) id: String,
    pub(in crate::provider) name: String,
    pub(in crate::provider) arguments: ArgumentPieces,
    pub(in crate::provider) state: CallState,
    /// The number of the event in which it began.
    pub(in crate::provider) event: usize,
    /// It is a call to one of OpenAI's custom tools, which take free text. None is ever offered.
    pub(in crate::provider) is_custom: bool,
    /// Its name came again after its arguments were whole. That is an echo, unless more arguments follow.
    pub(in crate::provider) is_named_again: bool,
    /// Anthropic has sent a piece of its input since the block started.
    pub(in crate::provider) has_deltas: bool,
    /// Its arguments so far, while Vertex is sending them value by value.
    pub(in crate::provider) by_path: Option<ArgumentsByPath>,
}

/// What the provider has said of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::provider) enum CallState {
    /// More of it may come, so empty arguments may be lost ones.
    Open,
    #[default]
    Closed,
    /// It is marked as unfinished, or a piece of it could not be read.
    Broken,
}

impl PartialCall {
    pub(in crate::provider) fn new(id: Raw<'_>, name: Raw<'_>, event: usize) -> Self {
        Self { id: id.text(), name: name.text(), event, ..Self::default() }
    }

    /// Adds a piece of the arguments, or all of them.
    pub(in crate::provider) fn add_arguments(&mut self, piece: Raw<'_>) {
        // A string with half of a surrogate pair has no contents that could be added.
        if piece.is_string() && piece.string().is_none() {
            self.state = CallState::Broken;
        }
        self.arguments.push(&piece.text());
    }

    /// Notes what the provider now says of the call. A broken one stays so.
    pub(in crate::provider) fn mark(&mut self, state: CallState) {
        if self.state != CallState::Broken {
            self.state = state;
        }
    }

    /// Closes a call of an API that sends arguments as an object, and leaves out an empty one.
    pub(in crate::provider) fn close_object(&mut self) {
        if self.arguments.is_empty() {
            self.arguments.push("{}");
        }
        self.mark(CallState::Closed);
    }
}
