//! Why an agent cannot be built, or stopped short.

use std::fmt;

use super::run::Run;

/// An agent that cannot be built, or a run that stopped without an answer.
#[derive(Clone, Debug)]
pub struct AgentError {
    kind: AgentErrorKind,
    message: String,
    pub(super) run: Box<Run>,
}

/// The kinds of [`AgentError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AgentErrorKind {
    /// The builder was given something unfit.
    Configuration,
    /// The model could not be reached, refused the request, or sent what cannot be read.
    Model,
    /// The model was still calling tools after the last turn allowed.
    MaxTurns,
    /// The context was cancelled, or its deadline passed.
    Cancelled,
}

impl AgentError {
    pub(super) fn new(kind: AgentErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), run: Box::default() }
    }

    /// What went wrong.
    pub fn kind(&self) -> AgentErrorKind {
        self.kind
    }

    /// The run up to the failure, with every result that it had. Resuming it repeats no call.
    pub fn into_run(self) -> Run {
        *self.run
    }
}

impl fmt::Display for AgentError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for AgentError {}
