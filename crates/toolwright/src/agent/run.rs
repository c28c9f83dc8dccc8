//! The loop.

use serde_json::Value;
use tracing::Instrument;

use super::{Agent, AgentError, AgentErrorKind, Event, Run};
use crate::provider::{Finish, Reply};
use crate::{Effect, ErrorKind, ToolCall, ToolContext, ToolResult};

impl<Ctx: Send + Sync + 'static> Agent<Ctx> {
    /// Asks the model and runs its calls, until it answers or a call waits in a journal.
    ///
    /// # Errors
    ///
    /// If the model fails, the turns run out or the context is cancelled. A failed call is no error: the model is told.
    pub async fn run(&self, ctx: &ToolContext<Ctx>, prompt: &str) -> Result<Run, AgentError> {
        self.run_after(ctx, Vec::new(), prompt).await
    }

    /// The same as [`run`](Self::run), continuing from an earlier run's [`history`](Run::history).
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub async fn run_after(
        &self,
        ctx: &ToolContext<Ctx>,
        mut history: Vec<Value>,
        prompt: &str,
    ) -> Result<Run, AgentError> {
        history.push(self.endpoint.model.user_message(prompt));
        self.resume(ctx, Run { history, ..Run::default() }).await
    }

    /// Goes on with a run that was pending or failed. If its calls are still undecided, or the journal cannot be read,
    /// it is pending again.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub async fn resume(&self, ctx: &ToolContext<Ctx>, mut run: Run) -> Result<Run, AgentError> {
        match self.advance(ctx, &mut run).instrument(tracing::info_span!("agent", name = &*self.name)).await {
            Ok(()) => Ok(run),
            Err(mut error) => {
                *error.run = run;
                Err(error)
            }
        }
    }

    async fn advance(&self, ctx: &ToolContext<Ctx>, run: &mut Run) -> Result<(), AgentError> {
        let last_turn = run.turns.saturating_add(self.max_turns);
        loop {
            let (reply, results) = match run.paused.take() {
                Some((reply, results)) => {
                    let results = self.resume_calls(ctx, reply.calls(), results).await;
                    (reply, results)
                }
                None if run.turns == last_turn => {
                    return Err(AgentError::new(
                        AgentErrorKind::MaxTurns,
                        format!("there was no answer after {} turns", self.max_turns),
                    ));
                }
                None => {
                    let reply = self.ask(ctx, &run.history).await?;
                    (run.text, run.finish, run.turns) = (reply.text().to_owned(), Some(reply.finish()), run.turns + 1);
                    run.usage += reply.usage();
                    if reply.finish() == Finish::CallAsText {
                        (self.listener)(Event::CallAsText);
                    }
                    let results = self.call(ctx, reply.calls()).await;
                    (reply, results)
                }
            };
            if results.iter().any(|result| result.pending_id().is_some()) {
                run.paused = Some((reply, results));
                return Ok(());
            }
            let answers =
                reply.answer(&results).map_err(|error| AgentError::new(AgentErrorKind::Model, error.to_string()))?;
            reply.append_to(&mut run.history);
            if answers.is_empty() {
                return Ok(());
            }
            run.history.extend(answers);
        }
    }

    async fn ask(&self, ctx: &ToolContext<Ctx>, history: &[Value]) -> Result<Reply, AgentError> {
        let failed = |cause: String| AgentError::new(AgentErrorKind::Model, format!("the model failed: {cause}"));
        let offer = self.endpoint.model.provider.offer(&self.registry).map_err(|error| failed(error.to_string()))?;
        tokio::select! {
            biased;
            () = ctx.cancelled() => {
                Err(AgentError::new(AgentErrorKind::Cancelled, "the run was cancelled or is out of time"))
            }
            reply = self.endpoint.ask(&offer, history, &self.listener) => reply.map_err(failed),
        }
    }

    async fn call(&self, ctx: &ToolContext<Ctx>, calls: &[ToolCall]) -> Vec<ToolResult> {
        calls.iter().for_each(|call| (self.listener)(Event::Call(call)));
        let results = self.registry.call_all(ctx, calls).await;
        calls.iter().zip(&results).for_each(|(call, result)| (self.listener)(Event::Result(call, result)));
        results
    }

    /// Resumes the calls that wait, then makes those that were skipped behind them. Finished ones stay as they are.
    async fn resume_calls(
        &self,
        ctx: &ToolContext<Ctx>,
        calls: &[ToolCall],
        mut results: Vec<ToolResult>,
    ) -> Vec<ToolResult> {
        let mut is_blocked = false;
        for (call, result) in calls.iter().zip(&mut results) {
            match result.pending_id() {
                #[cfg(any(feature = "sqlite", feature = "postgres"))]
                Some(id) => {
                    let resumed = self.registry.resume(ctx, id).await;
                    (self.listener)(Event::Result(call, &resumed));
                    // The call may yet run, or may have run. Only its id can tell, so the run must keep that.
                    if !journal_failed(&resumed) {
                        *result = resumed;
                    }
                }
                None if was_skipped(result) && !is_blocked => {
                    *result = self.call(ctx, std::slice::from_ref(call)).await.pop().unwrap_or_default();
                }
                _ => {}
            }
            is_blocked |= result.pending_id().is_some();
        }
        results
    }
}

fn was_skipped(result: &ToolResult) -> bool {
    result.error_kind() == Some(ErrorKind::Skipped) && result.effect() == Effect::NotStarted
}

#[cfg(any(feature = "sqlite", feature = "postgres"))]
fn journal_failed(result: &ToolResult) -> bool {
    use std::error::Error;

    use crate::journal::{JournalError, JournalErrorKind};

    let first_cause = result.as_error().and_then(Error::source);
    let mut causes = std::iter::successors(first_cause, |&cause| cause.source());
    causes.any(|cause| {
        cause.downcast_ref::<JournalError>().is_some_and(|error| error.kind() == JournalErrorKind::Storage)
    })
}
