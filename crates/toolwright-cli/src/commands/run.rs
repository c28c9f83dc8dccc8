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
    /// Print {"ok", "value", "stdout", "error", "calls", "engine"}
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
        let gateway = self.sandbox.code_mode(toolbox)?;
        let engine = self.sandbox.engine.check(&gateway.engines).await?;
        let call = ToolCall::from_value("run_python", json!({ "code": code }));
        report(&gateway.registry.call(&toolbox.ctx, call).await, Some(engine.name), self.json)
    }
}

/// Shows the result of `run_python` by its parts. `engine` is for a script that was refused before it had one.
pub(super) fn report(result: &ToolResult, engine: Option<&str>, as_json: bool) -> anyhow::Result<Status> {
    let part = |key| result.metadata(key).and_then(Value::as_str);
    let (stdout, value) = (part("stdout").unwrap_or_default(), result.metadata("value").unwrap_or(&Value::Null));
    let error = result.is_error().then(|| part("error").map_or(result.text(), Into::into));
    if as_json {
        let calls = result.metadata("calls").and_then(Value::as_u64).unwrap_or(0);
        let engine = part("engine").or(engine);
        let mut report = json!({
            "ok": error.is_none(), "value": value, "stdout": stdout, "error": error, "calls": calls, "engine": engine,
        });
        if let Some(stderr) = part("stderr") {
            report["stderr"] = stderr.into();
        }
        output::line(output::with_pending(report, result))?;
    } else {
        show(stdout, part("stderr").unwrap_or_default(), value)?;
        error.into_iter().for_each(warn);
    }
    Ok(Status::of(result))
}

pub(super) fn show(stdout: &str, stderr: &str, value: &Value) -> anyhow::Result<()> {
    output::data_lines(stdout)?;
    stderr.lines().for_each(warn);
    match value {
        Value::Null => Ok(()),
        Value::String(text) => output::data_lines(text),
        other => output::line(other),
    }
}
