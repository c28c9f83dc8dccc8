//! What a script gave, or why it did not finish.

use std::fmt::{self, Write};
use std::panic::{RefUnwindSafe, UnwindSafe};

use serde_json::Value;

use super::effects::Effects;
use super::media::take_media;
use crate::python::protocol::FromWorker;
use crate::python::shapes::SeenShapes;
use crate::text::join_within;
use crate::tool::{ErrorKind, ToolError, ToolResult};

const TAIL_BYTES: usize = 8_000;

/// One call that a script made to a tool or a host function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostCall {
    pub(super) name: String,
    pub(super) error_kind: Option<ErrorKind>,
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
pub(super) struct Trace {
    pub(super) stdout: String,
    pub(super) stderr: String,
    pub(super) calls: Vec<HostCall>,
    /// What the model must be told of those calls, as that an approval changed their arguments.
    pub(super) notices: Vec<String>,
    /// The name of the engine, once the script has one.
    pub(super) engine: Option<&'static str>,
    pub(super) effects: Effects,
    pub(super) shapes: SeenShapes,
}

// A finished run's trace is only read, so a panic cannot leave it half changed.
impl UnwindSafe for Trace {}
impl RefUnwindSafe for Trace {}

impl Trace {
    /// Keeps as much of a worker's printed or logged text as the limit has room for. False if that is not all.
    pub(super) fn keep_output(&mut self, output: FromWorker, max_bytes: usize) -> bool {
        let room = max_bytes.saturating_sub(self.stdout.len() + self.stderr.len());
        let (stream, text) = match output {
            FromWorker::Printed(text) => (&mut self.stdout, text),
            FromWorker::Logged(text) => (&mut self.stderr, text),
            _ => return true,
        };
        stream.push_str(&text[..text.floor_char_boundary(room)]);
        text.len() <= room
    }
}

/// A script that ran to its end.
#[derive(Clone, Debug)]
pub struct ScriptOutput {
    pub(super) value: Value,
    pub(super) trace: Trace,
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

    /// What it wrote to `sys.stderr`, such as warnings and log records. Monty has no such stream.
    pub fn stderr(&self) -> &str {
        &self.trace.stderr
    }

    /// The calls that it made, in the order that they started.
    pub fn calls(&self) -> &[HostCall] {
        &self.trace.calls
    }
}

/// A script that raised, passed a limit, was cancelled or paused. It displays as a traceback with advice.
#[derive(Clone, Debug)]
pub struct ScriptError {
    pub(super) error: ToolError,
    pub(super) trace: Box<Trace>,
}

impl ScriptError {
    /// [`ErrorKind::Failed`] for an exception, [`ErrorKind::TimedOut`] for the time limit, [`ErrorKind::TooLarge`] for
    /// any other limit, [`ErrorKind::Cancelled`], or for a pause [`ErrorKind::ApprovalRequired`] or
    /// [`ErrorKind::OutcomeUnknown`]. A script whose approved call is turned away stays paused, with that call's kind.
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

    /// What it wrote to `sys.stderr` first. Monty has no such stream.
    pub fn stderr(&self) -> &str {
        &self.trace.stderr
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

pub(super) fn with_trace(outcome: Result<Value, ToolError>, trace: Trace) -> Result<ScriptOutput, ScriptError> {
    match outcome {
        Ok(value) => Ok(ScriptOutput { value, trace }),
        Err(error) => Err(ScriptError { error, trace: Box::new(trace) }),
    }
}

/// What a script that has failed for good had done.
pub(super) struct FailureReport {
    /// An array of the calls with effects that it made.
    pub(super) effects: Value,
    /// The id by which it can be continued.
    pub(super) run: Option<String>,
    /// What the model is told of both. It is empty if there is nothing to tell.
    pub(super) advice: String,
}

/// The outcome as `run_python` gives it: text for the model, and its parts as metadata for the host.
pub(super) fn to_result(outcome: Result<ScriptOutput, ScriptError>, report: Option<FailureReport>) -> ToolResult {
    let (mut result, trace) = match outcome {
        Ok(ScriptOutput { value, trace }) => (success(&value, &trace).with_metadata("value", value), trace),
        Err(ScriptError { error, trace }) => {
            let result = ToolResult::from(error.reworded(failure_text(&error, &trace, report.as_ref())));
            (result.with_metadata("error", error.message()), *trace)
        }
    };
    if let Some(FailureReport { effects, run, .. }) = report {
        result = result.with_metadata("effects", effects);
        if let Some(run) = run {
            result = result.with_metadata("run", run);
        }
    }
    if !trace.notices.is_empty() {
        result.details_mut().notice = Some(trace.notices.join("\n"));
    }
    if let Some(engine) = trace.engine {
        result = result.with_metadata("engine", engine);
    }
    if !trace.stderr.is_empty() {
        result = result.with_metadata("stderr", trace.stderr);
    }
    result.with_metadata("stdout", trace.stdout).with_metadata("calls", trace.calls.len())
}

/// The images and audio in the value follow the text as parts of their own.
fn success(value: &Value, trace: &Trace) -> ToolResult {
    let mut shown = value.clone();
    let media = take_media(&mut shown);
    let mut result = ToolResult::success(success_text(&shown, trace));
    for part in media {
        result = result.with_part(part);
    }
    result
}

fn success_text(value: &Value, Trace { stdout, stderr, .. }: &Trace) -> String {
    let separator = if stdout.is_empty() || stdout.ends_with('\n') { "" } else { "\n" };
    let mut text = match value {
        Value::Null if stdout.is_empty() => "The script ended with no value and printed nothing.".into(),
        Value::Null => stdout.clone(),
        Value::String(text) => format!("{stdout}{separator}{text}"),
        other => format!("{stdout}{separator}{other}"),
    };
    add_tail(&mut text, "On stderr", stderr);
    text
}

fn failure_text(error: &ToolError, trace: &Trace, report: Option<&FailureReport>) -> String {
    let Trace { stdout, stderr, calls, .. } = trace;
    let mut text = error.message().to_owned();
    if let Some(report) = report {
        text.push_str(&report.advice);
    } else {
        let done = calls.iter().filter(|call| call.error_kind.is_none()).map(|call| call.name.clone());
        let done = join_within(done, 300);
        if !done.is_empty() {
            let _ = write!(text, "\nThese calls succeeded first, and a new script would repeat them: {done}");
        }
    }
    add_tail(&mut text, "Printed before that", stdout);
    add_tail(&mut text, "On stderr", stderr);
    text
}

/// Adds the end of a stream under a heading, unless it is empty.
fn add_tail(text: &mut String, heading: &str, stream: &str) {
    if !stream.is_empty() {
        let tail = &stream[stream.ceil_char_boundary(stream.len().saturating_sub(TAIL_BYTES))..];
        let ellipsis = if tail.len() < stream.len() { "…" } else { "" };
        let _ = write!(text, "\n{heading}:\n{ellipsis}{tail}");
    }
}
