//! What the host and a worker say to each other: one JSON value a line.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// The only variable in a worker's environment. Its value is the host's release.
pub(super) const WORKER_VARIABLE: &str = "TOOLWRIGHT_PYTHON_WORKER";
pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Limits {
    pub(super) time: Duration,
    pub(super) memory_bytes: usize,
    pub(super) output_bytes: usize,
    pub(super) value_bytes: usize,
    pub(super) value_depth: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToWorker {
    Run(Job),
    /// Answers a `Call` or a `System`.
    Reply(Reply),
    /// Answers a `Wait` with one or more finished calls.
    Finished(Vec<(u32, Reply)>),
    /// Answers anything by ending the script, past its `except` clauses.
    Abort(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) source: String,
    /// The host's functions that the source mentions.
    pub(super) functions: Vec<String>,
    pub(super) inputs: Vec<(String, Box<RawValue>)>,
    pub(super) limits: Limits,
    pub(super) keeps_state: bool,
}

pub(super) type Reply = Result<Box<RawValue>, Raise>;

/// A Python exception, by the name of its class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Raise {
    pub(super) class: String,
    pub(super) message: String,
}

impl Raise {
    pub(super) fn new(class: &str, message: impl Into<String>) -> Self {
        Self { class: class.to_owned(), message: message.into() }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum FromWorker {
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
pub(super) struct Call {
    pub(super) name: String,
    pub(super) args: Vec<Value>,
    pub(super) kwargs: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Failure {
    /// The frames, then the exception that nothing caught.
    Exception(String, Raise),
    Time,
    Memory,
    Output,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum SystemCall {
    File(String, FileOperation),
    Environment,
    /// Gives microseconds since 1970, and the local offset in seconds.
    Clock,
}

/// Contents travel as text, or as base64 if they are binary.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum FileOperation {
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
pub(super) struct Status {
    pub(super) is_file: bool,
    pub(super) is_folder: bool,
    pub(super) is_link: bool,
    pub(super) bytes: u64,
    pub(super) modified: f64,
}

impl SystemCall {
    pub(super) fn has_effects(&self) -> bool {
        matches!(self, Self::File(_, operation) if operation.writes())
    }
}

impl FileOperation {
    pub(super) fn writes(&self) -> bool {
        !matches!(self, Self::Inspect { .. } | Self::Read { .. } | Self::List)
    }
}

/// An absolute path without `.`, `..` or doubled slashes. The script's working folder is the root.
pub(super) fn normalise(path: &str) -> String {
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
