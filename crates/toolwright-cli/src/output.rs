//! Results to standard output, everything else to standard error, and nothing that a terminal would act on.

use std::collections::BTreeSet;
use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use similar::TextDiff;
use toolwright::cli_support::{early_end, lock};
use toolwright::{Plan, ToolResult, printable};

const MAX_REMEMBERED_WARNINGS: usize = 10_000;
/// After this, a diff is still right, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(1);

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

/// A warning about something that lasts, and so would otherwise be repeated.
pub(crate) fn warn_once(warning: impl AsRef<str>) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut reported = lock(&REPORTED);
    if reported.len() > MAX_REMEMBERED_WARNINGS {
        reported.clear();
    }
    if reported.insert(warning.as_ref().to_owned()) {
        warn(format!("warning: {}", warning.as_ref()));
    }
}

/// The lines that differ, after `-` and `+`, with two lines around them.
pub(crate) fn diff(before: &str, after: &str) -> Vec<String> {
    let (before, after): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&before, &after);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(2) {
        if !lines.is_empty() {
            lines.push("…".to_owned());
        }
        let changes = group.iter().flat_map(|operation| diff.iter_changes(operation));
        lines.extend(changes.map(|change| format!("{} {}", change.tag(), change.value())));
    }
    lines
}

/// A text as one word of a command that the user may paste.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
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
