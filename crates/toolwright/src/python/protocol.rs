//! What the host and a worker say to each other: one JSON value a line.
//!
//! The host sends one message and then listens until the worker needs another. `cpython/worker` writes the same JSON by
//! hand, so a change here is a change there too.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// A worker must be of the host's release, and speak the same revision of this protocol.
pub(crate) const RELEASE: &str = concat!(env!("CARGO_PKG_VERSION"), "+3");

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
    /// Answers a `Call`, a `System` or a `Library`.
    Reply(Reply),
    /// Answers a `Wait` or a `WaitAtMost`.
    Finished {
        /// By token. There are none only if the time was up.
        results: Vec<(u32, Reply)>,
        /// How many seconds the wait took, or took in the run that is being replayed.
        waited: f64,
    },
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
    /// Some replies will be stand-ins.
    pub(crate) is_rehearsal: bool,
    pub(crate) surroundings: Option<Surroundings>,
}

/// What CPython's own library expects to have without asking. Monty asks for each thing as it needs it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Surroundings {
    pub(crate) environment: BTreeMap<String, String>,
    /// In hexadecimal. All of the script's randomness follows from it.
    pub(crate) seed: String,
    /// Of the local time zone, in seconds.
    pub(crate) utc_offset: i32,
}

pub(crate) type Reply = Result<Box<RawValue>, Raise>;

/// In a rehearsal, a reply that raises this class gives the script a stand-in for the call's result instead.
pub(crate) const STAND_IN: &str = "StandIn";
/// What a stand-in is as text. By this the host knows one that is passed on, whatever has been put around it.
pub(crate) const STAND_IN_TEXT: &str = "<rehearsed_result>";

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
    /// Its first message, with its [`RELEASE`].
    Ready(String),
    /// Its second: whether it has shut itself in, or why not.
    Confined(Result<(), String>),
    Printed(String),
    /// Text for standard error.
    Logged(String),
    Call(Call),
    System(SystemCall),
    /// Reads the interpreter's own library. It is no step of the script's, so it is neither counted nor recorded.
    Library(String, FileOperation),
    /// A call that belongs to the wait that follows, with its token.
    Awaited(u32, Call),
    /// The script has cancelled the awaited call with this token, which is not to be made unless it has started.
    Withdrawn(u32),
    /// Every task is blocked. These calls were awaited since the last wait, as were those just sent as `Awaited`.
    Wait(Vec<(u32, Call)>),
    /// The same, but a timer of the script's is due in so many seconds.
    WaitAtMost(f64),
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
    #[serde(default)]
    pub(crate) is_read_only: bool,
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
