//! One run: sends the script to its worker, answers the worker until it ends, and holds it to its limits.

use std::io;
use std::time::Duration;

use serde_json::Value;
use serde_json::value::to_raw_value;
use tokio::time::Instant;

use super::bounds::{is_within, room};
use super::conversation::{Conversation, Expected};
use super::engines::Flavour;
use super::failure::{explain, out_of_step};
use super::outcome::Trace;
use super::performer::Performer;
use super::pool::Place;
use super::request::Request;
use super::scheduler::{Interruption, Scheduler};
use crate::context::Effect;
use crate::python::protocol::{Call, Failure, FileOperation, FromWorker, Job, Limits, Raise, Reply, ToWorker};
use crate::python::worker::{Received, Worker};
use crate::replay::{Bookmark, DIVERGED, Halt, Replay};
use crate::tool::ToolError;

/// How long past its limit a worker is given to stop by itself, which keeps a REPL's variables.
const GRACE: Duration = Duration::from_millis(800);

pub(super) enum Opening {
    Start(Job),
    /// The worker still holds the script, and waits where it paused.
    GoOn(Box<Conversation>),
}

/// What a run leaves its worker as.
pub(super) enum WorkerState {
    Idle,
    Spent,
    Paused(Box<Bookmark>, Box<Conversation>),
}

/// Why a script has stopped running.
enum Blocked {
    OnRequest(Request),
    /// All its tasks wait, and a timer of its own may be due in so long.
    InWait(Option<Duration>),
    Ended(Ending),
}

/// What a worker says when its script is over.
struct Ending {
    outcome: Result<Value, Failure>,
    is_spent: bool,
}

pub(super) struct Run<'a, 'p, Ctx> {
    performer: &'a Performer<'a, Ctx>,
    scheduler: Scheduler<'a, 'p, Ctx>,
    worker: &'a mut Worker,
    limits: Limits,
    /// A fork of CPython keeps whatever its script did to it, so only a REPL uses it again.
    may_be_used_again: bool,
    /// The calls that belong to the wait that is coming, with their tokens.
    awaited: Vec<(u32, Call)>,
}

impl<'a, 'p, Ctx: Send + Sync + 'static> Run<'a, 'p, Ctx> {
    pub(super) fn new(
        performer: &'a Performer<'a, Ctx>,
        worker: &'a mut Worker,
        place: Option<Place<'p>>,
        trace: &'a mut Trace,
    ) -> Self {
        Self {
            performer,
            scheduler: Scheduler::new(performer, place, trace),
            worker,
            limits: performer.sandbox.settings.limits,
            may_be_used_again: performer.flavour != Flavour::CPython,
            awaited: Vec::new(),
        }
    }

    pub(super) async fn drive(mut self, opening: Opening) -> (Result<Value, ToolError>, WorkerState) {
        match self.converse(opening).await {
            Ok(Ending { outcome, is_spent }) => {
                let state = if self.may_be_used_again && !is_spent { WorkerState::Idle } else { WorkerState::Spent };
                (self.conclude(outcome).await, state)
            }
            Err(Interruption::Lost(error)) => (Err(self.give_up(error).await), WorkerState::Spent),
            Err(Interruption::Limit(error)) => {
                let state = self.abort().await;
                (Err(self.give_up(error).await), state)
            }
            Err(Interruption::Halt(halt)) => self.halt(halt).await,
            Err(Interruption::CallHalted) => self.halt(Halt::Deferred).await,
        }
    }

    /// Pauses or stops the script. A call's own reason comes before `last_resort`.
    async fn halt(mut self, last_resort: Halt) -> (Result<Value, ToolError>, WorkerState) {
        self.scheduler.finish_calls_in_flight().await;
        let earliest = self.scheduler.take_halt().unwrap_or(last_resort);
        let error = self.store_halt(earliest).await;
        let state = match self.replay().and_then(Replay::take_bookmark) {
            Some(bookmark) => WorkerState::Paused(Box::new(bookmark), Box::new(self.scheduler.into_conversation())),
            None => self.abort().await,
        };
        (Err(error), state)
    }

    fn replay(&self) -> Option<&'a Replay> {
        self.performer.replay.as_deref()
    }

    async fn converse(&mut self, opening: Opening) -> Result<Ending, Interruption> {
        let mut message = match opening {
            Opening::Start(job) => {
                self.may_be_used_again |= job.keeps_state;
                ToWorker::Run(job)
            }
            Opening::GoOn(conversation) => {
                self.scheduler.conversation = *conversation;
                self.scheduler.answer().await?
            }
        };
        loop {
            self.scheduler.conversation.expected = match self.exchange(&message).await? {
                Blocked::OnRequest(request) => Expected::Reply(self.scheduler.admit(None, request)?),
                Blocked::InWait(timeout) => self.begin_round(timeout)?,
                Blocked::Ended(ending) => return Ok(ending),
            };
            message = self.scheduler.answer().await?;
        }
    }

    fn begin_round(&mut self, timeout: Option<Duration>) -> Result<Expected, Interruption> {
        for (token, call) in std::mem::take(&mut self.awaited) {
            self.scheduler.admit(Some(token), Request::Call(call))?;
        }
        self.scheduler.conversation.rounds += 1;
        Ok(timeout.map_or(Expected::Round, Expected::RoundWithin))
    }

    /// Lets the script run, on its own time, until it needs something of the scheduler's or ends.
    async fn exchange(&mut self, message: &ToWorker) -> Result<Blocked, Interruption> {
        let allowed = self.limits.time.saturating_add(GRACE);
        let (start, spent_before) = (Instant::now(), self.scheduler.conversation.time_spent);
        let heard = tokio::time::timeout(allowed.saturating_sub(spent_before), self.send_and_listen(message)).await;
        self.scheduler.conversation.time_spent = spent_before.saturating_add(start.elapsed());
        match heard {
            Ok(heard) => heard.map_err(Interruption::Lost),
            Err(_) => Err(Interruption::Lost(self.explain(Failure::Time))),
        }
    }

    /// An error is the end of the worker.
    async fn send_and_listen(&mut self, message: &ToWorker) -> Result<Blocked, ToolError> {
        self.send(message).await?;
        loop {
            let Received { message, parsed_bytes } = self.receive().await?;
            if !is_within(&message, self.limits) {
                return Err(out_of_step());
            }
            match message {
                FromWorker::Printed(_) | FromWorker::Logged(_) => {
                    if !self.scheduler.trace.keep_output(message, self.limits.output_bytes) {
                        return Err(self.explain(Failure::Output));
                    }
                }
                FromWorker::Library(path, operation) => {
                    let reply = self.read_library(path, operation).await?;
                    self.send(&ToWorker::Reply(reply)).await?;
                }
                FromWorker::Awaited(token, call) => self.hold(token, call, parsed_bytes)?,
                FromWorker::Wait(calls) => {
                    let share = parsed_bytes / calls.len().max(1);
                    calls.into_iter().try_for_each(|(token, call)| self.hold(token, call, share))?;
                    return Ok(Blocked::InWait(None));
                }
                FromWorker::WaitAtMost(seconds) => {
                    let timeout = Duration::try_from_secs_f64(seconds).map_err(|_| out_of_step())?;
                    return Ok(Blocked::InWait(Some(timeout)));
                }
                FromWorker::Withdrawn(token) => self.scheduler.withdraw(token),
                FromWorker::Ended { outcome, is_spent } => return Ok(Blocked::Ended(Ending { outcome, is_spent })),
                // Awaited calls must be followed by their wait.
                FromWorker::Call(_) | FromWorker::System(_) if !self.awaited.is_empty() => return Err(out_of_step()),
                FromWorker::Call(call) => return Ok(Blocked::OnRequest(Request::Call(call))),
                FromWorker::System(call) => return Ok(Blocked::OnRequest(Request::System(call))),
                FromWorker::Ready(_) | FromWorker::Confined(_) => return Err(out_of_step()),
            }
        }
    }

    async fn send(&mut self, message: &ToWorker) -> Result<(), ToolError> {
        match self.worker.send(message).await {
            Ok(()) => Ok(()),
            Err(error) => Err(self.explain_pipe(error).await),
        }
    }

    /// The worker's next message. The calls in flight go on meanwhile.
    async fn receive(&mut self) -> Result<Received, ToolError> {
        let mut room = room(self.limits, self.performer.flavour);
        room.parsed_bytes = room.parsed_bytes.saturating_sub(self.scheduler.conversation.unanswered_bytes);
        loop {
            tokio::select! {
                biased;
                Some(finished) = self.scheduler.next_in_background(), if self.scheduler.has_calls_in_flight() => {
                    self.scheduler.note(finished);
                    self.scheduler.start_queued();
                }
                received = self.worker.receive(room) => return match received {
                    Ok(received) => Ok(received),
                    Err(error) => Err(self.explain_pipe(error).await),
                },
            }
        }
    }

    /// Keeps an awaited call for the wait that it belongs to. Until it is answered, it takes room from later messages.
    fn hold(&mut self, token: u32, call: Call, bytes: usize) -> Result<(), ToolError> {
        let conversation = &mut self.scheduler.conversation;
        if conversation.unanswered.insert(token, bytes).is_some() {
            return Err(out_of_step());
        }
        conversation.unanswered_bytes = conversation.unanswered_bytes.saturating_add(bytes);
        self.awaited.push((token, call));
        Ok(())
    }

    async fn read_library(&mut self, path: String, operation: FileOperation) -> Result<Reply, ToolError> {
        let library = self.worker.library().ok_or_else(out_of_step)?;
        let failed = |cause: String| Raise::new("OSError", cause);
        let read =
            move || to_raw_value(&library.perform(&path, &operation)?).map_err(|error| failed(error.to_string()));
        Ok(tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(failed(error.to_string()))))
    }

    async fn explain_pipe(&mut self, error: io::Error) -> ToolError {
        match error.kind() {
            io::ErrorKind::OutOfMemory => self.explain(Failure::Memory),
            io::ErrorKind::InvalidData => out_of_step(),
            _ => {
                let cause = self.worker.exit_status().await.map_or(error.to_string(), |status| status.to_string());
                let advice = "It was killed, or the script was too long or too deeply nested for it.";
                ToolError::failed(format!("The Python worker ended before the script did ({cause}). {advice}"))
            }
        }
    }

    fn explain(&self, failure: Failure) -> ToolError {
        explain(failure, self.performer, &self.scheduler.conversation.tool_errors, &self.scheduler.trace.shapes)
    }

    /// The outcome of a script whose worker says that it is over.
    async fn conclude(&mut self, outcome: Result<Value, Failure>) -> Result<Value, ToolError> {
        let outcome = match outcome {
            Err(limit @ (Failure::Time | Failure::Memory | Failure::Output)) => {
                return Err(self.give_up(self.explain(limit)).await);
            }
            outcome => outcome.map_err(|exception| self.explain(exception)),
        };
        let is_on_course = self.replay().is_none_or(Replay::has_caught_up);
        if is_on_course {
            // A replay has held back what a first run would have in flight by now.
            self.scheduler.start_queued();
            self.performer.readers.cancel();
        } else {
            self.performer.ctx.cancel();
        }
        // Even a script that has ended waits for the calls that it left in flight. If it ended well, it counts on the
        // queued ones too.
        if is_on_course && outcome.is_ok() {
            self.scheduler.finish_all_calls().await;
        } else {
            self.scheduler.finish_calls_in_flight().await;
        }
        if let Some(halt) = self.scheduler.take_halt() {
            return Err(self.store_halt(halt).await);
        }
        let conversation = &self.scheduler.conversation;
        if !is_on_course {
            let cause = outcome.err().map_or("It ended early.".into(), |error| error.to_string());
            return Err(conversation.with_effect(ToolError::failed(format!("{DIVERGED}\n{cause}"))));
        }
        if let Some(replay) = self.replay() {
            replay.end();
        }
        outcome.map_err(|exception| conversation.with_effect(exception))
    }

    /// Cancels the calls in flight of a script that cannot go on.
    async fn give_up(&mut self, error: ToolError) -> ToolError {
        self.performer.ctx.cancel();
        self.scheduler.finish_calls_in_flight().await;
        // A replay that has not come to the end of its record does not know all that the script has done.
        self.scheduler.trace.effects.is_complete =
            self.replay().is_some_and(Replay::has_caught_up) && self.scheduler.conversation.queued.is_empty();
        self.scheduler.conversation.with_effect(error)
    }

    async fn store_halt(&mut self, halt: Halt) -> ToolError {
        let error = match (self.replay(), halt) {
            (Some(replay), Halt::Hold { number, call }) => {
                replay.pause(number, *call, self.performer.rehearse_after(number)).await
            }
            (Some(replay), Halt::Stop(error)) => replay.stop(error).await,
            (Some(replay), Halt::End(error)) => {
                replay.end();
                error
            }
            (None, Halt::Stop(error) | Halt::End(error)) => error,
            (_, Halt::Deferred | Halt::Hold { .. }) => {
                ToolError::failed("The script was stopped.").with_effect(Effect::NotStarted)
            }
        };
        self.scheduler.conversation.with_effect(error)
    }

    /// Ends the script of a worker that waits for an answer.
    async fn abort(&mut self) -> WorkerState {
        if !self.may_be_used_again {
            return WorkerState::Spent;
        }
        let room = room(self.limits, self.performer.flavour);
        let has_come_through = async {
            self.worker.send(&ToWorker::Abort("the script was stopped".into())).await.ok()?;
            loop {
                match self.worker.receive(room).await.ok()?.message {
                    output @ (FromWorker::Printed(_) | FromWorker::Logged(_)) => {
                        self.scheduler.trace.keep_output(output, self.limits.output_bytes);
                    }
                    other => return Some(matches!(other, FromWorker::Ended { is_spent: false, .. })),
                }
            }
        };
        match tokio::time::timeout(GRACE, has_come_through).await {
            Ok(Some(true)) => WorkerState::Idle,
            _ => WorkerState::Spent,
        }
    }
}
