//! The commands that read and change the journal, and run nothing.

use std::time::{Duration, SystemTime};

use anyhow::Context;
use serde_json::{Value, json};
use toolwright::cli_support::plan_within;
use toolwright::journal::{Journal, JournalError, JournalErrorKind, Record, Settlement, State};
use toolwright::{Plan, ToolResult};

use super::action::Action;
use super::ids;
use crate::output::{self, Status, warn};
use crate::toolbox::Toolbox;

/// Of each record in a listing.
const MAX_PLAN_BYTES: usize = 8_000;

pub(super) fn journal(toolbox: &Toolbox) -> anyhow::Result<&Journal> {
    toolbox.journal.as_ref().context("this command needs --journal URL")
}

#[derive(clap::Args)]
pub(crate) struct Pending {
    /// Show the calls in another state: approved, denied, expired, running, done or outcome_unknown
    #[arg(long, default_value = "pending", value_parser = state)]
    state: State,
    /// Print an array of {"id", "tool", "arguments", …}
    #[arg(long)]
    json: bool,
}

fn state(name: &str) -> serde_json::Result<State> {
    serde_json::from_value(name.replace('-', "_").into())
}

impl Action for Pending {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let (journal, mut last) = (journal(toolbox)?, None);
        loop {
            let page = journal.list(self.state, last.as_ref()).await?;
            if page.is_empty() {
                break;
            }
            for record in page {
                match self.json {
                    true => {
                        output::line(format_args!("{}{}", if last.is_some() { "," } else { "[" }, to_json(&record)))?
                    }
                    false => output::line(describe(journal, &record).await? + "\n")?,
                }
                last = Some(record);
            }
        }
        match (self.json, last) {
            (true, last) => output::line(if last.is_some() { "]" } else { "[]" })?,
            (false, None) => warn(format!("No call is {}.", self.state)),
            (false, Some(_)) => {}
        }
        if self.state == State::Pending && !journal.list(State::OutcomeUnknown, None).await?.is_empty() {
            warn("warning: some calls need settling; see them with --state outcome_unknown");
        }
        Ok(Status::Success)
    }
}

fn timestamp(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time).map(|time| format!("{time:.0}")).unwrap_or_default()
}

fn to_json(record: &Record) -> Value {
    let report = json!({
        "id": record.id(),
        "tool": record.tool(),
        "arguments": record.arguments(),
        "state": record.state(),
        "principal": record.principal(),
        "tenant": record.tenant(),
        "amended": record.amended(),
        "awaits_result": record.awaits_result(),
        "script": record.script_id(),
        "created_at": timestamp(record.created_at()),
        "decided_by": record.decided_by(),
        "decided_at": record.decided_at().map(timestamp),
        "reason": record.reason(),
        "ask_reason": record.ask_reason(),
    });
    match record.plan() {
        Some(plan) => output::with_plan(report, plan),
        None => report,
    }
}

/// A plan that has more than this call, and that could be approved.
fn plan_to_show(record: &Record) -> Option<&Plan> {
    record.plan().filter(|plan| plan.calls().len() > 1 && record.amended().is_none())
}

/// Exactly what will run. Every piece is JSON or indented, so none can pose as another record.
pub(super) async fn describe(journal: &Journal, record: &Record) -> anyhow::Result<String> {
    let principal = record.principal().map(|principal| format!(" for {}", json!(principal))).unwrap_or_default();
    let tenant = record.tenant().map(|tenant| format!(" of {}", json!(tenant))).unwrap_or_default();
    let mut text =
        format!("{}  {}, queued {}{principal}{tenant}", record.id(), record.state(), timestamp(record.created_at()));
    text += &format!("\n{} {:#}", record.tool(), record.arguments()).replace('\n', "\n  ");
    if let Some(amended) = record.amended() {
        text += &format!("\nbut approved with {amended:#}").replace('\n', "\n  ");
    }
    if record.awaits_result() {
        text += "\n  waits for its result from outside, and not for approval";
    }
    if let Some(reason) = record.ask_reason() {
        text += &format!("\n  asked because: {}", json!(reason));
    }
    if let Some(id) = record.script_id()
        && let Some(script) = journal.get(id).await?
    {
        text += "\n  in this script, which goes on afterwards:";
        text.extend(
            script.arguments()["code"].as_str().unwrap_or_default().lines().flat_map(|line| ["\n    | ", line]),
        );
    }
    if let Some(plan) = plan_to_show(record) {
        let plan = plan_within(plan, MAX_PLAN_BYTES, "`pending --json` prints all of it.");
        text += &format!("\n{plan}").replace('\n', "\n  ");
    }
    Ok(text)
}

#[derive(clap::Args)]
struct Signed {
    /// The call's id, as `pending` shows it, or any unique start of it
    id: String,
    /// Who decides [default: the user's login name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

impl Signed {
    async fn id(&self, journal: &Journal) -> anyhow::Result<String> {
        ids::complete(journal, &self.id).await
    }

    fn by(&self) -> String {
        let login = || ["USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok());
        self.by.clone().or_else(login).unwrap_or_else(|| "the command line".into())
    }
}

async fn report(journal: &Journal, changed: Result<Record, JournalError>) -> anyhow::Result<Status> {
    match changed {
        Ok(record) => output::line(describe(journal, &record).await?).map(|()| Status::Success),
        Err(error) if error.kind() == JournalErrorKind::Storage => Err(error.into()),
        Err(error) => {
            warn(format!("error: {error}"));
            Ok(Status::Failed)
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Approve {
    #[command(flatten)]
    call: Signed,
    /// Also approve the calls that its script plans to make next, as `pending` shows them
    #[arg(long)]
    plan: bool,
    /// Approve the call with these arguments in place of its own
    #[arg(long, value_name = "JSON", conflicts_with = "plan", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    arguments: Option<Value>,
}

impl Action for Approve {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let journal = journal(toolbox)?;
        let (id, by) = (&self.call.id(journal).await?, self.call.by());
        let approved = match self.arguments {
            Some(arguments) => journal.approve_with(id, &by, arguments).await,
            None if self.plan => journal.approve_plan(id, &by).await,
            None => journal.approve(id, &by).await,
        };
        match approved.as_ref().map(plan_to_show) {
            Ok(Some(_)) if !self.plan => {
                warn("This approves the first call of the plan. With --plan it would approve them all.")
            }
            Ok(None) if self.plan => warn("No other call is planned, so this approves the call alone."),
            _ => {}
        }
        report(journal, approved).await
    }
}

#[derive(clap::Args)]
pub(crate) struct Deny {
    #[command(flatten)]
    call: Signed,
    /// What the model is told
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Action for Deny {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let journal = journal(toolbox)?;
        let id = self.call.id(journal).await?;
        report(journal, journal.deny(&id, &self.call.by(), &self.reason.unwrap_or_default()).await).await
    }
}

#[derive(clap::Args)]
pub(crate) struct Settle {
    #[command(flatten)]
    call: Signed,
    #[command(flatten)]
    finding: Finding,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Finding {
    /// It took effect, with this result: JSON, or else text
    #[arg(long, value_name = "RESULT")]
    done: Option<String>,
    /// It failed for this reason, and is not to be tried again
    #[arg(long, value_name = "REASON")]
    failed: Option<String>,
    /// It had no effect, so the next resume may run it
    #[arg(long)]
    run_again: bool,
}

impl Action for Settle {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let done = |text: String| {
            serde_json::from_str::<Value>(&text)
                .and_then(|json| ToolResult::json(&json))
                .unwrap_or(ToolResult::success(text))
        };
        let result = self.finding.done.map(done).or(self.finding.failed.map(ToolResult::error));
        let journal = journal(toolbox)?;
        let settlement = result.map_or(Settlement::RunAgain, Settlement::Finished);
        let id = self.call.id(journal).await?;
        report(journal, journal.settle(&id, &self.call.by(), settlement).await).await
    }
}

#[derive(clap::Args)]
pub(crate) struct Prune {
    /// Remove what has been over for longer than this
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    older_than: u32,
}

impl Action for Prune {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let removed = journal(toolbox)?.prune(Duration::from_secs(u64::from(self.older_than) * 24 * 3600)).await?;
        output::line(format_args!("{removed} removed")).map(|()| Status::Success)
    }
}
