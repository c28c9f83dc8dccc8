//! The steps of a script: what it asked of the host, and what it got.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::effects::MadeCall;
use crate::tool::ToolResult;

/// One request of a script's. It is stored as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    /// The digest of the [`Request`].
    pub(crate) request: String,
    pub(crate) result: Option<ToolResult>,
    /// For an awaited call, the number of the wait that its result ended.
    pub(crate) round: Option<usize>,
    /// How many microseconds that wait took. Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) waited: Option<u64>,
    /// The script paused at this call, whose record has a plan. Since format 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_plan: bool,
}

impl Step {
    /// About how many bytes it takes to keep.
    pub(crate) fn size(&self) -> usize {
        self.request.len() + self.result.as_ref().map_or(0, ToolResult::size)
    }
}

/// The result of a script's first step: what it begins with.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) inputs: Map<String, Value>,
    /// The [`key`](Need::key) of each function that it mentions, and of each grant.
    pub(crate) needs: BTreeSet<String>,
    /// The effects of the failed run that it continues. Since format 2.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) inherited: Vec<MadeCall>,
}

/// Something that a script had when it began, and must still have to go on.
pub(crate) enum Need<'a> {
    Function(&'a str),
    Folder(&'a str),
    WritableFolder(&'a str),
    Variable(&'a str),
    Clock,
    /// A module that was preloaded. Since format 2.
    Module(&'a str),
}

impl Need<'_> {
    /// It reads as English, but it is stored and compared, so it cannot be reworded.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Function(name) => format!("the function {name}"),
            Self::Folder(path) => format!("the folder {path}"),
            Self::WritableFolder(path) => format!("leave to write in {path}"),
            Self::Variable(name) => format!("the variable {name}"),
            Self::Clock => "the clock".to_owned(),
            Self::Module(name) => format!("the module {name}"),
        }
    }
}

/// What a script asked for, whichever engine runs it.
pub(crate) enum Request<'a> {
    Start,
    /// A tool or a host function, by its Python name and with its arguments as the script passed them.
    Call {
        name: &'a str,
        args: &'a [Value],
        kwargs: &'a Map<String, Value>,
    },
    File(&'a str, FileOperation<'a>),
    Environment,
    Clock,
    /// A wait that ended because its time was up. Since format 2.
    Timer,
}

#[derive(Serialize)]
pub(crate) enum FileOperation<'a> {
    Inspect { follows_links: bool },
    Read { is_binary: bool },
    Write { contents: &'a str, is_binary: bool, appends: bool },
    List,
    MakeFolder { parents: bool, may_exist: bool },
    RemoveFile,
    RemoveFolder,
    Rename(&'a str),
}

impl Request<'_> {
    pub(crate) fn to_value(&self) -> Value {
        match self {
            Self::Start => json!("start"),
            Self::Call { name, args, kwargs } => json!({ "name": name, "args": args, "kwargs": kwargs }),
            Self::File(path, operation) => json!({ "File": [path, operation] }),
            Self::Environment => json!("Environment"),
            Self::Clock => json!("Clock"),
            Self::Timer => json!("Timer"),
        }
    }
}
