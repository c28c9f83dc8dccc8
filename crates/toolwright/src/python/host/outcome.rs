//! What a script gave, or why it did not finish.

use std::fmt::{self, Write};

use serde_json::Value;

use crate::text::join_within;
use crate::tool::{ErrorKind, ToolError, ToolResult};

/// One call that a script made to a tool or a host function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostCall {
    pub(crate) name: String,
    pub(crate) error_kind: Option<ErrorKind>,
}

impl HostCall {
    /// The tool's own name, or the host function's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why the call failed, if it did. One that the script's end cut short is [`ErrorKind::Cancelled`].
    pub fn error_kind(&self) -> Option<ErrorKind> {
        self.error_kind
    }
}

/// What a script did, however it ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trace {
    pub(crate) stdout: String,
    pub(crate) calls: Vec<HostCall>,
}

/// A script that ran to its end.
#[derive(Clone, Debug)]
pub struct ScriptOutput {
    pub(crate) value: Value,
    pub(crate) trace: Trace,
}

impl ScriptOutput {
    /// The value of the last expression, or null.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// What it printed.
    pub fn stdout(&self) -> &str {
        &self.trace.stdout
    }

    /// The calls that it made, in the order that they started.
    pub fn calls(&self) -> &[HostCall] {
        &self.trace.calls
    }
}

/// A script that raised, passed a limit, was cancelled or paused. It displays as a traceback with advice.
#[derive(Clone, Debug)]
pub struct ScriptError {
    pub(crate) error: ToolError,
    pub(crate) trace: Trace,
}

impl ScriptError {
    /// [`ErrorKind::Failed`] for an exception, [`ErrorKind::TimedOut`] for the time limit, [`ErrorKind::TooLarge`] for
    /// any other limit, [`ErrorKind::Cancelled`], or for a pause [`ErrorKind::ApprovalRequired`] or
    /// [`ErrorKind::OutcomeUnknown`].
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    /// The id of the call that the script is paused on.
    pub fn pending_id(&self) -> Option<&str> {
        self.error.pending_id()
    }

    /// What it printed first.
    pub fn stdout(&self) -> &str {
        &self.trace.stdout
    }

    /// The calls that it made, in the order that they started.
    pub fn calls(&self) -> &[HostCall] {
        &self.trace.calls
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(formatter)
    }
}

impl std::error::Error for ScriptError {}

/// The outcome as `run_python` gives it: text for the model, and its parts as metadata for the host.
pub(crate) fn to_result(outcome: Result<ScriptOutput, ScriptError>) -> ToolResult {
    let (result, trace) = match outcome {
        Ok(ScriptOutput { value, trace }) => {
            let separator = if trace.stdout.is_empty() || trace.stdout.ends_with('\n') { "" } else { "\n" };
            let text = match &value {
                Value::Null if trace.stdout.is_empty() => "The script ended with no value and printed nothing.".into(),
                Value::Null => trace.stdout.clone(),
                Value::String(text) => format!("{}{separator}{text}", trace.stdout),
                other => format!("{}{separator}{other}", trace.stdout),
            };
            (ToolResult::success(text).with_metadata("value", value), trace)
        }
        Err(ScriptError { error, trace }) => {
            let result = ToolResult::from(error.reworded(for_model(&error, &trace)));
            (result.with_metadata("error", error.message()), trace)
        }
    };
    result.with_metadata("stdout", trace.stdout).with_metadata("calls", trace.calls.len())
}

fn for_model(error: &ToolError, Trace { stdout, calls }: &Trace) -> String {
    let mut text = error.message().to_owned();
    let done = calls.iter().filter(|call| call.error_kind.is_none()).map(|call| call.name.clone());
    let done = join_within(done, 300);
    if !done.is_empty() {
        let _ = write!(text, "\nThese calls succeeded first, and running the script again repeats them: {done}");
    }
    if !stdout.is_empty() {
        let tail = &stdout[stdout.ceil_char_boundary(stdout.len().saturating_sub(8_000))..];
        let _ = write!(text, "\nPrinted before that:\n{}{tail}", if tail.len() < stdout.len() { "…" } else { "" });
    }
    text
}
