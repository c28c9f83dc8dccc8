//! The loop: ask the model, run its calls, send the results back.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use tracing::Instrument;

use super::endpoint::Endpoint;
use super::error::{AgentError, AgentErrorKind};
use super::event::{Event, Listener};
use super::model::Model;
use super::run::Run;
use crate::provider::{Finish, Reply};
use crate::{Effect, ErrorKind, ToolCall, ToolContext, ToolRegistry, ToolResult};

/// A model with tools. It keeps no state between runs. Cheap to clone.
pub struct Agent<Ctx = ()> {
    pub(super) name: Arc<str>,
    pub(super) model: Arc<Model>,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) registry: ToolRegistry<Ctx>,
    pub(super) max_turns: usize,
    pub(super) listener: Listener,
}

impl<Ctx> Agent<Ctx> {
    /// The same agent, telling `listener` of each event. The listener must not block.
    #[must_use]
    pub fn with_listener(mut self, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.listener = Arc::new(listener);
        self
    }

    /// The name that it has in traces.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl<Ctx: Send + Sync + 'static> Agent<Ctx> {
    /// Asks the model and runs its calls, until it answers or refuses, or a call waits in a journal.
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
        history.push(self.model.provider.api.user_message(prompt));
        self.resume(ctx, Run { history, ..Run::default() }).await
    }

    /// Goes on with a run that was pending or failed. If its calls are still undecided or are unavailable for now, or
    /// the journal cannot be read, it is pending again.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub async fn resume(&self, ctx: &ToolContext<Ctx>, mut run: Run) -> Result<Run, AgentError> {
        let span = tracing::info_span!("agent", name = &*self.name);
        match self.advance(ctx, &mut run).instrument(span).await {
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
            let (reply, results) = if let Some((reply, results)) = run.paused.take() {
                let results = self.resume_calls(ctx, reply.calls(), results).await;
                (reply, results)
            } else if run.turns < last_turn {
                let reply = self.ask(ctx, run).await?;
                let results = self.call(ctx, reply.calls()).await;
                (reply, results)
            } else {
                let message = format!("there was no answer after {} turns", self.max_turns);
                return Err(AgentError::new(AgentErrorKind::MaxTurns, message));
            };
            if results.iter().any(|result| result.pending_id().is_some()) {
                run.paused = Some((reply, results));
                return Ok(());
            }
            let answers = reply.answer(&results).map_err(model_failed)?;
            reply.append_to(&mut run.history);
            run.history.extend(answers);
            if is_last_turn(&reply) {
                return Ok(());
            }
        }
    }

    async fn ask(&self, ctx: &ToolContext<Ctx>, run: &mut Run) -> Result<Reply, AgentError> {
        let offer = self.model.provider.offer(&self.registry.view(ctx)).map_err(model_failed)?;
        let reply = tokio::select! {
            biased;
            () = ctx.cancelled() => {
                return Err(AgentError::new(AgentErrorKind::Cancelled, "the run was cancelled or is out of time"));
            }
            reply = self.endpoint.ask(&offer, &run.history, &self.listener) => reply.map_err(model_failed)?,
        };
        run.count_turn(&reply);
        if reply.finish() == Finish::CallAsText {
            (self.listener)(Event::CallAsText);
        }
        Ok(reply)
    }

    async fn call(&self, ctx: &ToolContext<Ctx>, calls: &[ToolCall]) -> Vec<ToolResult> {
        for call in calls {
            (self.listener)(Event::Call(call));
        }
        let results = self.registry.call_all(ctx, calls).await;
        for (call, result) in calls.iter().zip(&results) {
            (self.listener)(Event::Result(call, result));
        }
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

fn is_last_turn(reply: &Reply) -> bool {
    match reply.finish() {
        // To ask again would be to ask the model for a way round the filter.
        Finish::Stop | Finish::Refused | Finish::Unknown => true,
        Finish::Length => reply.calls().is_empty(),
        Finish::Calls | Finish::CallAsText | Finish::Paused | Finish::Interrupted => false,
    }
}

fn model_failed(cause: impl fmt::Display) -> AgentError {
    AgentError::new(AgentErrorKind::Model, format!("the model failed: {cause}"))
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

impl<Ctx> Clone for Agent<Ctx> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            model: self.model.clone(),
            endpoint: self.endpoint.clone(),
            registry: self.registry.clone(),
            max_turns: self.max_turns,
            listener: self.listener.clone(),
        }
    }
}

impl<Ctx> fmt::Debug for Agent<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Agent").field("name", &self.name).field("model", &self.model).finish_non_exhaustive()
    }
}
