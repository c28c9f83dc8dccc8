//! A failure, with the code that the server gave it.

use std::fmt;

use tokio_postgres::error::SqlState;

use crate::approval::JournalError;
use crate::text::printable;

#[derive(Debug)]
pub(super) enum Error {
    Storage { message: String, code: Option<SqlState> },
    NewerFormat(JournalError),
}

impl Error {
    pub(super) fn new(message: impl fmt::Display) -> Self {
        Self::Storage { message: message.to_string(), code: None }
    }

    pub(super) fn code(&self) -> Option<&SqlState> {
        match self {
            Self::Storage { code, .. } => code.as_ref(),
            Self::NewerFormat(_) => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Storage { message, .. } => formatter.write_str(message),
            Self::NewerFormat(error) => error.fmt(formatter),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let code = error.code().cloned();
        let message = match error.as_db_error() {
            // The server's detail is left out, since it may quote a row.
            Some(refusal) => refusal.message().to_owned(),
            None => format!("{:#}", anyhow::Error::new(error)),
        };
        Self::Storage { message: printable(&message).into_owned(), code }
    }
}

impl From<Error> for JournalError {
    fn from(error: Error) -> Self {
        match error {
            Error::Storage { message, .. } => Self::storage(message),
            Error::NewerFormat(error) => error,
        }
    }
}
