//! What a failed script had done, kept so that its corrected version need not do it again. Since format 2.

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::step::FileOperation;
use crate::tool::ToolResult;

/// The part of a record's body that makes it a failed run's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FailedRun {
    pub(crate) effects: Vec<MadeCall>,
    /// Present if the script passed a limit after a pause, and so can be resumed too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) paused: Option<PausedAt>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_continued: bool,
}

/// A stored script, as it was after one of its runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PausedAt {
    pub(crate) script_id: String,
    pub(crate) resumes: u64,
}

/// A call with effects that succeeded, or that may have.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MadeCall {
    pub(crate) call: DescribedCall,
    /// The arguments that an approval gave in place of the script's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) amended: Option<Value>,
    /// What the script got. It is absent if the outcome is unknown.
    pub(crate) result: Option<ToolResult>,
}

/// A call in the form in which two are compared, however a script has spelt them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DescribedCall {
    pub(crate) callee: Callee,
    pub(crate) tool: String,
    /// For a tool, as its handler gets them.
    pub(crate) arguments: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) bound: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Callee {
    Tool,
    HostFunction,
    File,
}

/// The arguments of a call whose callee is [`Callee::File`].
#[derive(Deserialize)]
pub(crate) struct FileChange<'a> {
    pub(crate) operation: Operation,
    pub(crate) path: &'a str,
    /// What is written, unless it is not text.
    text: Option<&'a str>,
    /// The new path of what is renamed.
    pub(crate) to: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operation {
    Read,
    Write,
    Append,
    MakeFolder,
    Remove,
    RemoveFolder,
    Rename,
}

impl DescribedCall {
    pub(crate) fn of_host_function(name: &str, args: &[Value], kwargs: &Map<String, Value>) -> Self {
        let arguments = json!({ "args": args, "kwargs": kwargs });
        Self { callee: Callee::HostFunction, tool: name.to_owned(), arguments, bound: Vec::new() }
    }

    /// `path` is normalised. Contents are given as text wherever they are text, so that a person can read them.
    pub(crate) fn of_file(path: &str, requested: &FileOperation<'_>) -> Self {
        let operation = match requested {
            FileOperation::Write { appends: true, .. } => Operation::Append,
            FileOperation::Write { .. } => Operation::Write,
            FileOperation::MakeFolder { .. } => Operation::MakeFolder,
            FileOperation::RemoveFile => Operation::Remove,
            FileOperation::RemoveFolder => Operation::RemoveFolder,
            FileOperation::Rename(_) => Operation::Rename,
            FileOperation::Inspect { .. } | FileOperation::Read { .. } | FileOperation::List => Operation::Read,
        };
        let mut arguments = json!({ "operation": operation, "path": path });
        match *requested {
            FileOperation::Write { contents, is_binary: false, .. } => arguments["text"] = contents.into(),
            FileOperation::Write { contents, .. } => match BASE64.decode(contents.as_bytes()).map(String::from_utf8) {
                Ok(Ok(text)) => arguments["text"] = text.into(),
                _ => arguments["base64"] = contents.into(),
            },
            FileOperation::Rename(target) => arguments["to"] = target.into(),
            _ => {}
        }
        Self { callee: Callee::File, tool: "file".to_owned(), arguments, bound: Vec::new() }
    }

    pub(crate) fn file_change(&self) -> Option<FileChange<'_>> {
        if self.callee == Callee::File { FileChange::deserialize(&self.arguments).ok() } else { None }
    }
}

impl FileChange<'_> {
    pub(crate) fn appended_text(&self) -> Option<&str> {
        self.text.filter(|_| self.operation == Operation::Append)
    }
}

impl FailedRun {
    /// About how many bytes it takes to keep.
    pub(crate) fn size(&self) -> usize {
        self.effects.iter().map(MadeCall::size).sum()
    }
}

impl MadeCall {
    pub(crate) fn size(&self) -> usize {
        self.call.arguments.to_string().len() + self.result.as_ref().map_or(0, ToolResult::size)
    }
}
