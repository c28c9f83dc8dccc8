//! The record of one thing that is wrong with a call's arguments.

use serde::{Deserialize, Serialize};

/// One thing wrong with the arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub(crate) path: String,
    pub(crate) message: String,
}

impl Problem {
    /// A JSON pointer to the value, or to where it is missing; empty for the whole text.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What was expected and what came.
    pub fn message(&self) -> &str {
        &self.message
    }
}
