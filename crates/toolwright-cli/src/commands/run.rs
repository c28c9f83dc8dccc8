use std::path::PathBuf;

use serde_json::{Value, json};
use toolwright::{ToolCall, ToolResult};

use super::action::Action;
use crate::input::Input;
use crate::output::{self, Status, warn};
use crate::toolbox::{SandboxFlags, Toolbox};

#[derive(clap::Args)]
pub(crate) struct Run {
    /// The script [default: standard input]
    script: Option<PathBuf>,
    /// The script itself, in place of a file
    #[arg(short = 'c', value_name = "CODE", conflicts_with = "script", allow_hyphen_values = true)]
    code: Option<String>,
    /// Print {"ok", "value", "stdout", "error", "calls"}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Action for Run {
    const RUNS_CALLS: bool = true;

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let code = match self.code {
            Some(code) => code,
            None => Input::read(self.script.as_deref()).await?.text()?.replace("\r\n", "\n"),
        };
        let front = self.sandbox.code_mode(toolbox)?;
        let result = front.call(&toolbox.ctx, ToolCall::from_value("run_python", json!({ "code": code }))).await;
        report(&result, self.json)
    }
}

/// Shows the result of `run_python` by its parts.
pub(super) fn report(result: &ToolResult, as_json: bool) -> anyhow::Result<Status> {
    let part = |key| result.metadata(key).and_then(Value::as_str);
    let (stdout, value) = (part("stdout").unwrap_or_default(), result.metadata("value").unwrap_or(&Value::Null));
    let error = result.is_error().then(|| part("error").map_or(result.text(), Into::into));
    if as_json {
        let calls = result.metadata("calls").and_then(Value::as_u64).unwrap_or(0);
        let report = json!({ "ok": error.is_none(), "value": value, "stdout": stdout, "error": error, "calls": calls });
        output::line(output::with_pending(report, result))?;
    } else {
        show(stdout, value)?;
        error.into_iter().for_each(warn);
    }
    Ok(Status::of(result))
}

pub(super) fn show(stdout: &str, value: &Value) -> anyhow::Result<()> {
    output::data_lines(stdout)?;
    match value {
        Value::Null => Ok(()),
        Value::String(text) => output::data_lines(text),
        other => output::line(other),
    }
}
