use std::error::Error;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::arguments::{Problem, Refusal, RefusalKind};

/// Why a call gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// No tool has that name. Nothing ran.
    UnknownTool,
    /// The arguments do not parse, or the schema, a validator or the handler refused them.
    InvalidArguments,
    /// The call was cut off. Nothing ran.
    Truncated,
    /// The arguments are over the size or depth limit. Nothing ran.
    TooLarge,
    /// A hook or an approver refused. Nothing ran.
    Denied,
    /// The call needs an approval that it does not have.
    ApprovalRequired,
    /// An earlier call of the same batch waits for approval. Nothing ran.
    Skipped,
    /// The handler failed.
    Failed,
    /// The handler, a hook or a validator panicked.
    Panicked,
    /// The deadline passed. The effect may still happen.
    TimedOut,
    /// The caller cancelled. The effect may still happen.
    Cancelled,
    /// A call with effects started, and how it ended is not known. In a journal, a person must settle it.
    OutcomeUnknown,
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolError(Box<Details>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    problems: Vec<Problem>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pending_id: Option<String>,
    #[serde(skip)]
    source: Option<Arc<anyhow::Error>>,
    /// It is the outcome of a whole call, so a handler that returns it is passing it up.
    #[serde(skip)]
    from_call: bool,
    /// The message was not written for a model.
    #[serde(skip)]
    internal: bool,
}

impl ToolError {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        let (problems, pending_id, source) = (Vec::new(), None, None);
        Self(Box::new(Details { kind, message, problems, pending_id, source, from_call: false, internal: false }))
    }

    /// The arguments are wrong in a way that the model can put right.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArguments, message)
    }

    /// The work failed. The model sees the message even where internal errors are hidden.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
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

    /// The same failure in other words, as the outcome of the call that now reports it.
    pub(crate) fn reworded(&self, message: String) -> Self {
        Self(Box::new(Details { message, from_call: false, ..(*self.0).clone() }))
    }

    pub(crate) fn with_problems(mut self, problems: Vec<Problem>) -> Self {
        self.0.problems = problems;
        self
    }

    pub(crate) fn with_pending_id(mut self, id: impl Into<String>) -> Self {
        self.0.pending_id = Some(id.into());
        self
    }

    pub(crate) fn panicked(what: &str, message: &str) -> Self {
        let mut error = Self::new(ErrorKind::Panicked, format!("{what} panicked: {message}"));
        error.0.internal = true;
        error
    }

    /// Classifies a handler's `Err`.
    pub(crate) fn from_handler(error: anyhow::Error, hide_internals: bool) -> Self {
        let made = error.downcast_ref::<Self>().or_else(|| error.chain().find_map(|link| link.downcast_ref()));
        let mut outcome = made.cloned().unwrap_or_else(|| Self::failed(""));
        if made.is_none() || (!hide_internals && !error.chain().take(1).all(|link| link.is::<Self>())) {
            outcome.0.message = chain_text(&error);
            outcome.0.internal = true;
        }
        outcome.0.source = Some(Arc::new(error));
        outcome
    }

    /// A nested call's refusal would tell the caller that nothing ran, though the handler did.
    pub(crate) fn pass_up(&mut self) {
        if self.0.from_call && self.0.kind != ErrorKind::ApprovalRequired {
            self.0.kind = ErrorKind::Failed;
            self.0.problems.clear();
        }
    }

    /// Marks the error as the outcome of a call, and logs rather than shows what must be hidden.
    pub(crate) fn conclude(&mut self, hide_internals: bool) {
        self.0.from_call = true;
        if hide_internals && std::mem::take(&mut self.0.internal) {
            tracing::error!(error = ?self.0.message, "the tool failed");
            let hidden = std::mem::replace(&mut self.0.message, "The tool failed with an internal error.".into());
            self.0.source.get_or_insert_with(|| Arc::new(anyhow::Error::msg(hidden)));
        }
    }
}

impl ToolError {
    pub(crate) fn refused(refusal: Refusal) -> Self {
        let kind = match refusal.kind {
            RefusalKind::Invalid => ErrorKind::InvalidArguments,
            RefusalKind::Truncated => ErrorKind::Truncated,
            RefusalKind::TooLarge => ErrorKind::TooLarge,
        };
        Self::new(kind, refusal.message).with_problems(refusal.problems)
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
