//! What the host and a worker say to each other: one JSON value a line.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// The only variable in a worker's environment. Its value is the host's release.
pub(crate) const WORKER_VARIABLE: &str = "TOOLWRIGHT_PYTHON_WORKER";
pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub(crate) time: Duration,
    pub(crate) memory_bytes: usize,
    pub(crate) output_bytes: usize,
    pub(crate) value_bytes: usize,
    pub(crate) value_depth: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToWorker {
    Run(Job),
    /// Answers a `Call` or a `System`.
    Reply(Reply),
    /// Answers a `Wait` with one or more finished calls.
    Finished(Vec<(u32, Reply)>),
    /// Answers anything by ending the script, past its `except` clauses.
    Abort(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) source: String,
    /// The host's functions that the source mentions.
    pub(crate) functions: Vec<String>,
    pub(crate) inputs: Vec<(String, Box<RawValue>)>,
    pub(crate) limits: Limits,
    pub(crate) keeps_state: bool,
    /// The script paused in journal format 1, and must meet the same Python as it did then.
    pub(crate) is_format_1: bool,
}

pub(crate) type Reply = Result<Box<RawValue>, Raise>;

/// A Python exception, by the name of its class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Raise {
    pub(crate) class: String,
    pub(crate) message: String,
}

impl Raise {
    pub(crate) fn new(class: &str, message: impl Into<String>) -> Self {
        Self { class: class.to_owned(), message: message.into() }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FromWorker {
    Ready(String),
    Printed(String),
    Call(Call),
    System(SystemCall),
    /// Every task is blocked. These calls were awaited since the last wait.
    Wait(Vec<(u32, Call)>),
    Ended {
        outcome: Result<Value, Failure>,
        /// The worker is exiting, or should not be used again.
        is_spent: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) args: Vec<Value>,
    pub(crate) kwargs: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Failure {
    /// The frames, then the exception that nothing caught.
    Exception(String, Raise),
    Time,
    Memory,
    Output,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum SystemCall {
    File(String, FileOperation),
    Environment,
    /// Gives microseconds since 1970, and the local offset in seconds.
    Clock,
}

/// Contents travel as text, or as base64 if they are binary.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum FileOperation {
    /// Gives a [`Status`], or null if there is nothing at the path.
    Inspect {
        follows_links: bool,
    },
    Read {
        is_binary: bool,
    },
    Write {
        contents: String,
        is_binary: bool,
        appends: bool,
    },
    List,
    MakeFolder {
        parents: bool,
        may_exist: bool,
    },
    RemoveFile,
    RemoveFolder,
    Rename(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) is_file: bool,
    pub(crate) is_folder: bool,
    pub(crate) is_link: bool,
    pub(crate) bytes: u64,
    pub(crate) modified: f64,
}

impl SystemCall {
    pub(crate) fn has_effects(&self) -> bool {
        matches!(self, Self::File(_, operation) if operation.writes())
    }
}

impl FileOperation {
    pub(crate) fn writes(&self) -> bool {
        !matches!(self, Self::Inspect { .. } | Self::Read { .. } | Self::List)
    }
}

/// An absolute path without `.`, `..` or doubled slashes. The script's working folder is the root.
pub(crate) fn normalise(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    format!("/{}", parts.join("/"))
}
