//! Reports what a failed script had done, and keeps that for the corrected script.

use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Value, json};

use super::effects::{Effects, MAX_BYTES};
use super::outcome::{FailureReport, ScriptError};
use super::sandbox::{Sandbox, run_python_spec};
use crate::approval::{JournalError, Queue, Sender, StoredScript};
use crate::context::ToolContext;
use crate::pipeline::{Entrance, choose_queue};
use crate::replay::{EarlierRun, script_record, store_failed_run};
use crate::stored::digest::step_id;
use crate::stored::effects::{FailedRun, MadeCall, Operation, PausedAt};
use crate::text::{clip, clip_name, count};
use crate::tool::{ToolError, ToolResult, without_bound};

/// How many effects the model is shown, and how much of each.
const LISTED_CALLS: usize = 20;
const LISTED_ARGUMENT_BYTES: usize = 200;

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    /// The failed run with this id, if it is this sender's.
    pub(super) async fn earlier_run(&self, ctx: &ToolContext<Ctx>, id: &str) -> Result<EarlierRun, ToolError> {
        EarlierRun::find(self.queue_of_runs(ctx), id, &sender_of(ctx)).await
    }

    /// A journal, or else this executor's memory.
    fn queue_of_runs<'a>(&'a self, ctx: &'a ToolContext<Ctx>) -> &'a Queue {
        let chosen = choose_queue(&self.registry, None, Entrance::of(ctx), ctx).and_then(Queue::of);
        chosen.filter(|queue| queue.store.is_durable()).unwrap_or(&self.memory)
    }

    /// Stores the effects of a call of `run_python` that has failed. `None` if the script waits, or is to be resumed.
    pub(super) async fn report_failure(
        &self,
        ctx: &ToolContext<Ctx>,
        arguments: &Value,
        failure: &mut ScriptError,
    ) -> Option<FailureReport> {
        let log = std::mem::take(&mut failure.trace.effects);
        let still_stored = log.stored.clone().filter(|stored| !stored.has_ended());
        if failure.pending_id().is_some() || (still_stored.is_some() && !log.is_complete) {
            return None;
        }
        let was_too_large = log.is_too_large();
        let sender =
            log.stored.as_ref().map_or_else(|| Sender::of(&ctx.scope), |stored| Sender::of_record(&stored.record));
        let paused = still_stored.as_deref().and_then(end_or_link);
        let run = FailedRun { effects: self.describe_effects(ctx, log).await, paused, is_continued: false };
        let effects = run.effects.iter().map(to_json).collect();
        if run.effects.is_empty() && !was_too_large {
            return Some(FailureReport { effects, run: None, advice: String::new() });
        }

        let (mut advice, cautions) = (list(&run.effects), cautions(&run.effects));
        let stored = if was_too_large || run.size() > MAX_BYTES {
            Err(format!("its calls and their results are over {} MiB, and the list may lack some", MAX_BYTES >> 20))
        } else {
            self.store_run(ctx, arguments, sender, run).await.map_err(|error| error.to_string())
        };
        let _ = match &stored {
            Ok(id) => write!(
                advice,
                "\nSend the whole corrected script with continues=\"{id}\". \
                 Those calls then give their earlier results, and are not made again.{cautions}"
            ),
            Err(cause) => {
                write!(advice, "\nThe script cannot be continued ({cause}). Send one that does only the rest.")
            }
        };
        Some(FailureReport { effects, run: stored.ok(), advice })
    }

    /// Those that the script inherited come first.
    async fn describe_effects(&self, ctx: &ToolContext<Ctx>, log: Effects) -> Vec<MadeCall> {
        let mut effects: Vec<MadeCall> = log.inherited.into_effects().collect();
        let Some(catalog) = log.catalog else { return effects };
        for (number, made) in log.made {
            let Some(call) = self.describe_made(ctx, &catalog, &made.request) else { continue };
            let amended = match &log.stored {
                Some(stored) if made.result.as_ref().and_then(ToolResult::notice).is_some() => {
                    amended_arguments(stored, number).await
                }
                _ => None,
            };
            effects.push(MadeCall { call, amended, result: made.result });
        }
        effects
    }

    async fn store_run(
        &self,
        ctx: &ToolContext<Ctx>,
        arguments: &Value,
        sender: Sender,
        run: FailedRun,
    ) -> Result<String, JournalError> {
        let mut record = script_record(&ctx.scope, &run_python_spec(String::new()), arguments.clone())?;
        record.body.client = sender.client;
        record.body.result = Some(ToolResult::error("The script failed. A corrected one can continue it."));
        store_failed_run(self.queue_of_runs(ctx), record, run).await
    }
}

/// Whoever resumes a stored script acts for its sender.
fn sender_of<Ctx>(ctx: &ToolContext<Ctx>) -> Sender {
    match ctx.scope.own::<Arc<StoredScript>>() {
        Some(resumed) => Sender::of_record(&resumed.record),
        None => Sender::of(&ctx.scope),
    }
}

/// A script that has passed a limit must not be both resumed and continued. In a journal, either may come first. In memory
/// the limit cannot change, so the script ends.
fn end_or_link(stored: &StoredScript) -> Option<PausedAt> {
    if !stored.queue.store.is_durable() {
        stored.end();
        return None;
    }
    Some(PausedAt { script_id: stored.record.id.clone(), resumes: stored.record.body.resumes })
}

async fn amended_arguments(stored: &StoredScript, number: usize) -> Option<Value> {
    let record = stored.queue.get(&step_id(stored.record.id(), number)).await.ok()??;
    record.amended().map(|_| record.checked_arguments().clone())
}

/// As the call was really made, without what the host has bound.
fn shown_arguments(made: &MadeCall) -> Value {
    without_bound(made.amended.as_ref().unwrap_or(&made.call.arguments).clone(), &made.call.bound)
}

fn to_json(made: &MadeCall) -> Value {
    let mut effect = json!({ "tool": made.call.tool, "arguments": shown_arguments(made) });
    if made.result.is_none() {
        effect["outcome"] = "unknown".into();
    }
    effect
}

/// Where continuing does not simply give a call its earlier result.
fn cautions(effects: &[MadeCall]) -> String {
    let has = |operation| {
        effects.iter().any(|made| made.call.file_change().is_some_and(|change| change.operation == operation))
    };
    let mut text = String::new();
    if effects.iter().any(|made| made.result.is_none()) {
        text += " A call whose outcome is unknown stops the script, so find out about it and leave it out.";
    }
    if has(Operation::Append) && !has(Operation::Write) {
        text += " Text that was appended to a file is left out only if the script appends the very same text again.";
    }
    if has(Operation::Write) {
        text += " Files are the exception: one that was written has its new contents now, and is written again. So leave out \
                 any step that has already edited or copied one.";
    }
    text
}

fn list(effects: &[MadeCall]) -> String {
    let mut text = format!("\nThe script had made {} with effects:", count(effects.len(), "call"));
    for made in effects.iter().take(LISTED_CALLS) {
        let arguments = shown_arguments(made).to_string();
        let doubt = if made.result.is_none() { " (its outcome is unknown)" } else { "" };
        let _ = write!(text, "\n  {} {}{doubt}", clip_name(&made.call.tool), clip(&arguments, LISTED_ARGUMENT_BYTES));
    }
    if effects.len() > LISTED_CALLS {
        let _ = write!(text, "\n  and {} more", effects.len() - LISTED_CALLS);
    }
    text
}
