//! Why a call failed, and why a tool cannot be registered.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::json_text::MapText;
use crate::arguments::{Problem, Refusal, RefusalKind};
use crate::context::Effect;

/// Why a call gave no result. Whether anything was done is told by [`ToolResult::effect`](crate::ToolResult::effect).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// No tool has that name. Nothing ran.
    UnknownTool,
    /// The arguments do not parse, or the schema, the input type, a validator or the handler refused them.
    InvalidArguments,
    /// The call was cut off, or its reply does not vouch for it in another way. Nothing ran.
    Truncated,
    /// The arguments are over the size or depth limit, or a script passed a limit.
    TooLarge,
    /// A hook or an approver refused. Nothing ran.
    Denied,
    /// The call needs an approval that it does not have, or waits for a result from outside.
    ApprovalRequired,
    /// An earlier call of the same batch waits for approval. Nothing ran.
    Skipped,
    /// The handler failed.
    Failed,
    /// The handler panicked, or other code of yours around it, such as a hook.
    Panicked,
    /// The deadline passed.
    TimedOut,
    /// The caller cancelled.
    Cancelled,
    /// A call with effects started, and how it ended is not known. In a journal, a person must settle it.
    OutcomeUnknown,
    /// A rate limit or a circuit breaker turned the call away. [`ToolError::retry_after`] says for how long.
    Unavailable,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A failed call. Its message is written for the model; [`Error::source`] leads to the handler's own error.
///
/// ```
/// use toolwright::{ErrorKind, ToolError};
///
/// let error = ToolError::invalid("from must be before to");
/// assert_eq!(error.kind(), ErrorKind::InvalidArguments);
/// ```
#[derive(Clone, Debug)]
pub struct ToolError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    effect: Effect,
    problems: Vec<Problem>,
    pending_id: Option<String>,
    source: Option<Arc<anyhow::Error>>,
    is_transient: bool,
    retry_after: Option<Duration>,
    /// It is the outcome of a whole call, so a handler that returns it is passing it up.
    is_concluded: bool,
    /// The message was not written for a model.
    is_internal: bool,
    /// The call's record could not be read or written, so the call is as open as it was before.
    is_storage_failure: bool,
}

impl ToolError {
    /// An error whose effect is [`Effect::Finished`], until whoever knows better says otherwise. That is the safe
    /// default, since it invites no repeat. The pipeline sets the effect of whatever a step refuses or a handler returns.
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            effect: Effect::Finished,
            problems: Vec::new(),
            pending_id: None,
            source: None,
            is_transient: false,
            retry_after: None,
            is_concluded: false,
            is_internal: false,
            is_storage_failure: false,
        }))
    }

    /// The arguments are wrong in a way that the model can put right.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArguments, message)
    }

    /// The work failed. The model sees the message even where internal errors are hidden.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// The same as [`failed`](Self::failed), for a cause that may pass, such as a busy service.
    /// Only such a failure is tried again by [`Retry`](crate::middleware::Retry).
    pub fn transient(message: impl Into<String>) -> Self {
        Self::failed(message).with_transient(true)
    }

    /// Says how long to wait before trying again, as a service's `Retry-After` header does.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Whether the cause may pass. It does not say that calling again is safe, which the result's effect does.
    pub fn is_transient(&self) -> bool {
        self.0.is_transient
    }

    /// How long to wait before trying again, if that is known.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Why the call gave no result.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong with the arguments: the first twenty problems.
    pub fn problems(&self) -> &[Problem] {
        &self.0.problems
    }

    /// The id under which a journal holds the call.
    pub fn pending_id(&self) -> Option<&str> {
        self.0.pending_id.as_deref()
    }

    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn effect(&self) -> Effect {
        self.0.effect
    }

    /// The same failure in other words, as the outcome of the call that now reports it.
    pub(crate) fn reworded(&self, message: String) -> Self {
        Self(Box::new(Details { message, is_concluded: false, ..(*self.0).clone() }))
    }

    /// The same failure in the words of another, which are hidden from a model if they would be there.
    pub(crate) fn with_words_of(&self, other: &Self) -> Self {
        let mut error = self.reworded(other.0.message.clone());
        error.0.is_internal = other.0.is_internal;
        error
    }

    pub(crate) fn with_transient(mut self, is_transient: bool) -> Self {
        self.0.is_transient = is_transient;
        self
    }

    pub(crate) fn with_problems(mut self, problems: Vec<Problem>) -> Self {
        self.0.problems = problems;
        self
    }

    pub(crate) fn with_pending_id(mut self, id: impl Into<String>) -> Self {
        self.0.pending_id = Some(id.into());
        self
    }

    pub(crate) fn clear_pending_id(&mut self) {
        self.0.pending_id = None;
    }

    pub(crate) fn with_effect(mut self, effect: Effect) -> Self {
        self.set_effect(effect);
        self
    }

    pub(super) fn set_effect(&mut self, effect: Effect) {
        self.0.effect = effect;
    }

    /// Changes what the error says happened, and keeps its words.
    pub(crate) fn relabel(&mut self, kind: ErrorKind, pending_id: Option<String>) {
        self.0.kind = kind;
        self.0.pending_id = pending_id;
    }

    pub(super) fn map_text(&mut self, map: MapText<'_>) {
        self.0.message = map(&self.0.message);
        for problem in &mut self.0.problems {
            problem.message = map(&problem.message);
        }
    }

    pub(crate) fn refused(refusal: Refusal) -> Self {
        let kind = match refusal.kind {
            RefusalKind::Invalid => ErrorKind::InvalidArguments,
            RefusalKind::Truncated => ErrorKind::Truncated,
            RefusalKind::TooLarge => ErrorKind::TooLarge,
        };
        Self::new(kind, refusal.message).with_problems(refusal.problems).with_effect(Effect::NotStarted)
    }

    pub(crate) fn denied(tool: &str, reason: &str) -> Self {
        let reason = if reason.is_empty() { "no reason was given" } else { reason };
        let message = format!("`{}` was denied and did not run: {reason}", crate::text::clip_name(tool));
        Self::new(ErrorKind::Denied, message).with_effect(Effect::NotStarted)
    }

    pub(crate) fn panicked(what: &str, message: &str) -> Self {
        let mut error = Self::new(ErrorKind::Panicked, format!("{what} panicked: {message}"));
        error.0.is_internal = true;
        error
    }

    /// Classifies a handler's `Err`. If a `ToolError` is among its causes, that one gives the kind.
    pub(crate) fn from_handler(error: anyhow::Error, hides_internals: bool) -> Self {
        let written_for_model =
            error.downcast_ref::<Self>().or_else(|| error.chain().find_map(|link| link.downcast_ref()));
        let has_added_context = error.chain().next().is_some_and(|outermost| !outermost.is::<Self>());
        let mut outcome = written_for_model.cloned().unwrap_or_else(|| Self::failed(""));
        if written_for_model.is_none() || (has_added_context && !hides_internals) {
            outcome.0.message = chain_text(&error);
            outcome.0.is_internal = true;
        }
        outcome.0.source = Some(Arc::new(error));
        outcome
    }

    /// Makes a nested call's error the handler's own. Its kind was about that call: `InvalidArguments`, say, would have
    /// the model correct arguments that were right. Only a wait and an unknown outcome hold for both calls.
    pub(crate) fn pass_up(&mut self) {
        let holds_for_both = matches!(self.0.kind, ErrorKind::ApprovalRequired | ErrorKind::OutcomeUnknown);
        if self.0.is_concluded && !holds_for_both {
            self.0.kind = ErrorKind::Failed;
            self.0.problems.clear();
            self.0.retry_after = None;
        }
    }

    /// Marks the error as the outcome of a call.
    pub(crate) fn conclude(&mut self) {
        self.0.is_concluded = true;
    }

    /// Makes a nested call's error the handler's own as it is, so that it keeps its kind.
    pub(crate) fn adopt(&mut self) {
        self.0.is_concluded = false;
    }

    pub(crate) fn mark_as_storage_failure(&mut self) {
        self.0.is_storage_failure = true;
    }

    pub(crate) fn is_storage_failure(&self) -> bool {
        self.0.is_storage_failure
    }

    /// Logs a message that was not written for a model, and puts a plain one in its place.
    pub(crate) fn hide_internals(&mut self) {
        if std::mem::take(&mut self.0.is_internal) {
            tracing::error!(error = ?self.0.message, "the tool failed");
            let hidden = std::mem::replace(&mut self.0.message, "The tool failed with an internal error.".into());
            self.0.source.get_or_insert_with(|| Arc::new(anyhow::Error::msg(hidden)));
        }
    }
}

/// Joins an error's causes, down to the first `ToolError`: whatever lies below that was shown or hidden already.
fn chain_text(error: &anyhow::Error) -> String {
    let mut links = Vec::new();
    for link in error.chain() {
        links.push(link.to_string());
        if link.is::<ToolError>() {
            break;
        }
    }
    links.join(": ")
}

impl fmt::Display for ToolError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl Error for ToolError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source.as_deref().map(|source| source.as_ref() as &(dyn Error + 'static))
    }
}

/// A tool that cannot be registered, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefinitionError {
    name: String,
    cause: String,
}

impl DefinitionError {
    pub(crate) fn new(name: &str, cause: impl Into<String>) -> Self {
        Self { name: name.to_owned(), cause: cause.into() }
    }

    /// The name of the tool.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for DefinitionError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the tool {} is refused: {}", crate::text::quote(&self.name), self.cause)
    }
}

impl Error for DefinitionError {}
