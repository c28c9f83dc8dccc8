//! Results to standard output, everything else to standard error, and nothing that a terminal would act on.

use std::io::{ErrorKind, IsTerminal, Write};

use serde_json::{Value, json};
use toolwright::cli_support::early_end;
use toolwright::{Plan, ToolResult, printable};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Success,
    Failed,
    Usage,
    Waiting,
    Signalled(u8),
}

impl Status {
    pub(crate) fn of(result: &ToolResult) -> Self {
        match result.error_kind() {
            None => Self::Success,
            Some(toolwright::ErrorKind::ApprovalRequired) if result.pending_id().is_some() => Self::Waiting,
            Some(_) => Self::Failed,
        }
    }

    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Waiting => 3,
            Self::Signalled(signal) => 128 + signal,
        }
    }
}

/// A tool's or a model's own text: exact in a pipe, and escaped on a terminal.
pub(crate) fn data(text: &str) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    let shown = if stdout.is_terminal() {
        printable(&text.replace("\r\n", "\n")).into_owned().into()
    } else {
        std::borrow::Cow::from(text)
    };
    match stdout.write_all(shown.as_bytes()).and_then(|()| stdout.flush()) {
        // The reader has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// The same, ending in a line break unless it is empty.
pub(crate) fn data_lines(text: &str) -> anyhow::Result<()> {
    data(text)?;
    data(if text.is_empty() || text.ends_with('\n') { "" } else { "\n" })
}

/// A line for a person, or of JSON: the escapes are JSON's own.
pub(crate) fn line(text: impl std::fmt::Display) -> anyhow::Result<()> {
    data(&format!("{}\n", printable(&text.to_string())))
}

pub(crate) fn warn(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", printable(text.as_ref()));
}

/// The first `width` characters of a text, on one line.
pub(crate) fn excerpt(text: &str, width: usize) -> String {
    let mut characters = text.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let start: String = characters.by_ref().take(width).collect();
    if characters.next().is_some() { start + "…" } else { start }
}

pub(crate) fn call_json(result: &ToolResult) -> Value {
    with_pending(json!({ "is_error": result.is_error(), "kind": result.error_kind(), "text": result.text() }), result)
}

pub(crate) fn with_pending(mut report: Value, result: &ToolResult) -> Value {
    if let Some(id) = result.pending_id() {
        report["pending"] = id.into();
    }
    report
}

/// Adds `plan` and `complete`.
pub(crate) fn with_plan(mut report: Value, plan: &Plan) -> Value {
    report["plan"] =
        plan.calls().iter().map(|call| json!({ "tool": call.tool(), "arguments": call.arguments() })).collect();
    report["complete"] = plan.is_complete().into();
    if let Some(reason) = early_end(plan) {
        report["incomplete_because"] = reason.into();
    }
    report
}

pub(crate) fn call_result(result: &ToolResult, as_json: bool) -> anyhow::Result<Status> {
    match as_json {
        true => line(call_json(result))?,
        false if result.is_error() => warn(result.text()),
        false => data_lines(&result.text())?,
    }
    Ok(Status::of(result))
}
