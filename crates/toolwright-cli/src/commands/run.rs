use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::NonEmptyStringValueParser;
use serde_json::{Value, json};
use toolwright::cli_support::dry_run;
use toolwright::{Plan, ToolCall, ToolResult};

use super::action::Action;
use super::ids;
use super::queue::journal;
use crate::input::Input;
use crate::output::{self, Status, excerpt, warn};
use crate::toolbox::{SandboxFlags, Toolbox};

const LISTED_EFFECTS: usize = 50;

#[derive(clap::Args)]
pub(crate) struct Run {
    /// The script [default: standard input]
    script: Option<PathBuf>,
    /// The script itself, in place of a file
    #[arg(short = 'c', value_name = "CODE", conflicts_with = "script", allow_hyphen_values = true)]
    code: Option<String>,
    /// Make the script's reads, and print the calls with effects that it would make
    #[arg(long)]
    dry_run: bool,
    /// Run the correction of the failed run ID, without repeating that run's effects
    #[arg(long = "continue", value_name = "ID", requires = "journal", value_parser = NonEmptyStringValueParser::new())]
    continues: Option<String>,
    /// Print {"ok", "value", "stdout", "error", "calls", "engine"}, with "plan" and "complete", or "effects" and "run"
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
        let front = self.sandbox.code_mode(toolbox, None)?;
        let engine = self.sandbox.engine.check(&front.engines).await?;
        let mut arguments = json!({ "code": code });
        if let Some(start) = &self.continues {
            arguments["continues"] = ids::complete(journal(toolbox)?, start).await?.into();
        }
        if self.dry_run {
            ensure!(
                !toolbox.denies("run_python", &arguments),
                "--deny or a rule covers run_python, so no script is rehearsed"
            );
            toolbox.all_servers().ready_for(&code).await;
            toolbox.all_servers().warn_of_trouble();
            let (plan, result) = dry_run(&front.executor, &toolbox.ctx, &code, arguments["continues"].as_str()).await;
            return report_rehearsal(plan.as_ref(), &result, engine.name, self.json);
        }
        let result = front.registry.call(&toolbox.ctx, ToolCall::from_value("run_python", arguments)).await;
        report(&result, Some(engine.name), toolbox, self.json)
    }
}

/// Shows the result of `run_python` by its parts. `engine` is for a script that was refused before it had one.
pub(super) fn report(
    result: &ToolResult,
    engine: Option<&str>,
    toolbox: &Toolbox,
    as_json: bool,
) -> anyhow::Result<Status> {
    let effects = result.metadata("effects").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    // Without a journal, the record of a failed run ends with this process.
    let run = text_of(result, "run").filter(|_| toolbox.journal.is_some());
    if as_json {
        let mut report = to_json(result, engine);
        if result.is_error() && result.pending_id().is_none() {
            report["effects"] = effects.into();
        }
        if let Some(run) = run {
            report["run"] = run.into();
        }
        output::line(report)?;
    } else {
        show_result(result)?;
        warn_of_effects(effects, run);
    }
    Ok(Status::of(result))
}

fn report_rehearsal(plan: Option<&Plan>, result: &ToolResult, engine: &str, as_json: bool) -> anyhow::Result<Status> {
    if as_json {
        let mut report = to_json(result, Some(engine));
        match plan {
            Some(plan) => report = output::with_plan(report, plan),
            None => (report["plan"], report["complete"]) = (json!([]), false.into()),
        }
        output::line(report)?;
    } else if let Some(plan) = plan {
        // What the script prints may say that things were done. It is set apart, so that it cannot pose as the plan.
        let printed = [text_of(result, "stdout"), text_of(result, "stderr")];
        for line in printed.into_iter().flatten().flat_map(str::lines) {
            warn(format!("| {line}"));
        }
        output::line(plan)?;
    } else {
        show_result(result)?;
    }
    Ok(Status::of(result))
}

fn text_of<'a>(result: &'a ToolResult, key: &str) -> Option<&'a str> {
    result.metadata(key).and_then(Value::as_str)
}

fn error_of(result: &ToolResult) -> Option<Cow<'_, str>> {
    result.is_error().then(|| text_of(result, "error").map_or(result.text(), Into::into))
}

fn to_json(result: &ToolResult, engine: Option<&str>) -> Value {
    let mut report = json!({
        "ok": !result.is_error(),
        "value": result.metadata("value"),
        "stdout": text_of(result, "stdout").unwrap_or_default(),
        "error": error_of(result),
        "calls": result.metadata("calls").and_then(Value::as_u64).unwrap_or(0),
        "engine": text_of(result, "engine").or(engine),
    });
    if let Some(stderr) = text_of(result, "stderr") {
        report["stderr"] = stderr.into();
    }
    output::with_pending(report, result)
}

fn show_result(result: &ToolResult) -> anyhow::Result<()> {
    let (stdout, stderr) = (text_of(result, "stdout"), text_of(result, "stderr"));
    show(stdout.unwrap_or_default(), stderr.unwrap_or_default(), result.metadata("value").unwrap_or(&Value::Null))?;
    error_of(result).into_iter().for_each(warn);
    Ok(())
}

fn warn_of_effects(effects: &[Value], run: Option<&str>) {
    if effects.is_empty() {
        return;
    }
    warn("The script had made these calls with effects:");
    for effect in effects.iter().take(LISTED_EFFECTS) {
        let doubt = if effect.get("outcome").is_some() { " (its outcome is unknown)" } else { "" };
        let tool = effect["tool"].as_str().unwrap_or_default();
        warn(format!("  {tool} {}{doubt}", excerpt(&effect["arguments"].to_string(), 200)));
    }
    if effects.len() > LISTED_EFFECTS {
        warn(format!("  and {} more, which --json lists", effects.len() - LISTED_EFFECTS));
    }
    warn(match run {
        Some(run) => format!("To run the corrected script without repeating them, add: --continue {run}"),
        None => "Running it again repeats them. A run that fails with --journal can be continued instead.".to_owned(),
    });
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
