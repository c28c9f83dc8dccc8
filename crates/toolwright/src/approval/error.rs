//! Why a queue could not do what was asked.

use std::fmt;

use super::record::Record;
use crate::context::Effect;
use crate::tool::ToolError;

/// Why a journal could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JournalError {
    kind: JournalErrorKind,
    message: String,
}

/// The kinds of [`JournalError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JournalErrorKind {
    /// No record has the id.
    NotFound,
    /// The record's state does not allow the change.
    WrongState,
    /// The database was written by a later release, and has been left as it is.
    NewerFormat,
    /// The database cannot be opened, read or written.
    Storage,
    /// An approval's arguments are not an object, are nested too deeply, or change a bound argument.
    InvalidAmendment,
}

impl JournalError {
    pub(crate) fn new(kind: JournalErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn storage(cause: impl fmt::Display) -> Self {
        Self::new(JournalErrorKind::Storage, format!("the journal failed: {cause}"))
    }

    pub(crate) fn taken_over() -> Self {
        Self::storage("another process has taken over the script")
    }

    pub(crate) fn not_found(id: &str) -> Self {
        Self::new(JournalErrorKind::NotFound, format!("the journal has no call with the id {}", crate::text::quote(id)))
    }

    pub(crate) fn wrong_state(record: &Record, wanted: &str) -> Self {
        Self::refused(record, wanted, &format!("its state is {}", record.state))
    }

    pub(super) fn refused(record: &Record, wanted: &str, reason: &str) -> Self {
        Self::new(JournalErrorKind::WrongState, format!("the call {} cannot be {wanted}, because {reason}", record.id))
    }

    /// What went wrong.
    pub fn kind(&self) -> JournalErrorKind {
        self.kind
    }

    /// As the outcome of a call. This error stays among its causes.
    pub(crate) fn for_model(self) -> ToolError {
        let is_storage_failure = self.kind == JournalErrorKind::Storage;
        let cause = anyhow::Error::new(self).context("Nothing more was run");
        let mut error = ToolError::from_handler(cause, false).with_effect(Effect::NotStarted);
        if is_storage_failure {
            error.mark_as_storage_failure();
        }
        error
    }
}

impl fmt::Display for JournalError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for JournalError {}
