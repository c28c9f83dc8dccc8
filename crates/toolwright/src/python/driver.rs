//! The host's side of one run: sends the script, then answers the worker until it ends.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;

use super::hints::hint;
use super::outcome::{HostCall, Trace};
use super::pool::Worker;
use super::protocol::{Call, Failure, FromWorker, Job, Raise, Reply, ToWorker};
use super::steps::{Request, Steps, to_reply};
use crate::ledger::{DIVERGED, Halt, Replay};
use crate::text::clip;
use crate::tool::{ErrorKind, ToolError, ToolResult};

/// How long past its limit a worker that says nothing at all is given.
const SILENCE: Duration = Duration::from_millis(800);

/// Why the host ends a run.
enum Interruption {
    Halt(Halt),
    Limit(ToolError),
    /// The worker is dead, or as good as.
    Lost(ToolError),
}

impl From<Halt> for Interruption {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

pub(super) fn over_limit(what: String) -> ToolError {
    ToolError::new(ErrorKind::TooLarge, format!("The script was stopped: {what}."))
}

/// A request that has its number.
#[derive(Clone, Copy)]
struct Ticket {
    number: usize,
    /// What the worker knows an awaited call by.
    token: Option<u32>,
    /// Its place among the trace's calls, once it has started.
    traced: Option<usize>,
}

type Finished = (Ticket, Result<ToolResult, Halt>);

pub(super) struct Run<'a, Ctx> {
    steps: &'a Steps<'a, Ctx>,
    trace: &'a mut Trace,
    requests: usize,
    rounds: usize,
    queued: VecDeque<(Ticket, Request)>,
    running: FuturesUnordered<BoxFuture<'a, Finished>>,
    /// Results that the script has yet to get, by number.
    finished: BTreeMap<usize, (Option<u32>, ToolResult)>,
    /// The earliest reason to halt.
    halt: Option<(usize, Halt)>,
    /// The latest tool errors, to tell an uncaught one from a `RuntimeError` of the script's own.
    tool_errors: VecDeque<String>,
}

impl<'a, Ctx: Send + Sync + 'static> Run<'a, Ctx> {
    pub(super) fn new(steps: &'a Steps<'a, Ctx>, trace: &'a mut Trace) -> Self {
        let (queued, running, finished, tool_errors) = Default::default();
        Self { steps, trace, requests: 0, rounds: 0, queued, running, finished, halt: None, tool_errors }
    }

    /// Also says whether the worker can be used again.
    pub(super) async fn drive(mut self, worker: &mut Worker, job: Job) -> (Result<Value, ToolError>, bool) {
        let (ending, is_reusable) = match self.converse(worker, ToWorker::Run(job)).await {
            Ok((outcome, is_spent)) => (Ok(outcome), !is_spent),
            Err(lost @ Interruption::Lost(_)) => (Err(lost), false),
            Err(interruption) => (Err(interruption), abort(worker, self.trace).await),
        };
        let replay = self.steps.replay.as_deref();
        let has_ended = matches!(ending, Ok(Ok(_) | Err(Failure::Exception(..))));
        let is_on_course = replay.is_none_or(Replay::has_caught_up);
        match &ending {
            _ if has_ended && is_on_course => {
                // A replay has held back what a first run would have in flight by now.
                self.start_queued();
                self.steps.readers.cancel();
            }
            Err(Interruption::Halt(_)) => {}
            _ => self.steps.ctx.cancel(),
        }
        while let Some(finished) = self.running.next().await {
            self.note(finished);
        }
        let halt = match (ending, self.halt.take()) {
            (Err(Interruption::Limit(error) | Interruption::Lost(error)), _) => return (Err(error), is_reusable),
            (Ok(Err(limit)), _) if !has_ended => return (Err(self.explain(limit)), is_reusable),
            // Even a script that has ended waits for the calls that it left in flight.
            (_, Some((_, halt))) | (Err(Interruption::Halt(halt)), None) => halt,
            (Ok(outcome), None) => {
                let outcome = outcome.map_err(|failure| self.explain(failure));
                if is_on_course {
                    replay.iter().for_each(|replay| replay.end());
                    return (outcome, is_reusable);
                }
                let cause = outcome.err().map_or("It ended early.".into(), |error| error.to_string());
                Halt::Stop(ToolResult::error(format!("{DIVERGED}\n{cause}")))
            }
        };
        let result = match (replay, halt) {
            (Some(replay), halt) => replay.halt(halt).await,
            (None, Halt::Stop(result)) => result,
            (None, _) => ToolResult::default(),
        };
        (Err(result.as_error().cloned().unwrap_or_else(|| ToolError::failed("The script was stopped."))), is_reusable)
    }

    async fn converse(
        &mut self,
        worker: &mut Worker,
        mut message: ToWorker,
    ) -> Result<(Result<Value, Failure>, bool), Interruption> {
        loop {
            message = match self.exchange(worker, &message).await? {
                FromWorker::Call(call) => ToWorker::Reply(self.answer(Request::Call(call)).await?),
                FromWorker::System(call) => ToWorker::Reply(self.answer(Request::System(call)).await?),
                FromWorker::Wait(started) => ToWorker::Finished(self.wait(started).await?),
                FromWorker::Ended { outcome, is_spent } => return Ok((outcome, is_spent)),
                FromWorker::Ready(_) | FromWorker::Printed(_) => ToWorker::Abort("the worker is out of step".into()),
            };
        }
    }

    /// Sends a message and waits for the worker's next, while the calls in flight go on.
    async fn exchange(&mut self, worker: &mut Worker, message: &ToWorker) -> Result<FromWorker, Interruption> {
        let limits = self.steps.sandbox.settings.limits;
        let max_line = limits.memory_bytes.max(limits.value_bytes.saturating_mul(6)).saturating_add(1 << 20);
        let talk = async {
            worker.send(message).await?;
            loop {
                tokio::select! {
                    biased;
                    Some(finished) = self.running.next(), if !self.running.is_empty() => {
                        self.note(finished);
                        self.start_queued();
                    }
                    received = worker.receive(max_line) => match received? {
                        FromWorker::Printed(text) => self.trace.stdout.push_str(&text),
                        other => return std::io::Result::Ok(other),
                    },
                }
            }
        };
        let error = match tokio::time::timeout(limits.time.saturating_add(SILENCE), talk).await {
            Ok(Ok(received)) => return Ok(received),
            Ok(Err(error)) => {
                let cause = worker.exit_status().await.map_or(error.to_string(), |status| status.to_string());
                let advice = "It was killed, or the script was too long or too deeply nested for it.";
                ToolError::failed(format!("The Python worker ended before the script did ({cause}). {advice}"))
            }
            Err(_) => self.explain(Failure::Time),
        };
        Err(Interruption::Lost(error))
    }

    /// Numbers a request, and answers it from the record or queues it.
    fn admit(&mut self, token: Option<u32>, request: Request) -> Result<usize, Interruption> {
        let limit = self.steps.sandbox.settings.max_calls;
        if self.requests == limit {
            return Err(Interruption::Limit(over_limit(format!("it passed the limit of {limit} host calls"))));
        }
        self.requests += 1;
        let begun = self.steps.replay.as_ref().map(|replay| replay.begin(request.to_value()));
        let (number, recorded) = begun.transpose()?.unwrap_or((self.requests, None));
        let ticket = Ticket { number, token, traced: None };
        match recorded {
            Some(result) => {
                let ticket = self.traced(ticket, &request);
                self.note((ticket, Ok(result)));
            }
            None if token.is_some() => self.queued.push_back((ticket, request)),
            // The script can do nothing until this one is answered, so it does not wait its turn.
            None => self.start(ticket, request),
        }
        Ok(number)
    }

    fn traced(&mut self, ticket: Ticket, request: &Request) -> Ticket {
        let Request::Call(call) = request else { return ticket };
        self.trace.calls.push(HostCall { name: self.steps.own_name(call), error_kind: Some(ErrorKind::Cancelled) });
        Ticket { traced: Some(self.trace.calls.len() - 1), ..ticket }
    }

    fn start(&mut self, ticket: Ticket, request: Request) {
        let (ticket, steps) = (self.traced(ticket, &request), self.steps);
        self.running.push(Box::pin(async move { (ticket, steps.perform(ticket.number, request).await) }));
    }

    fn start_queued(&mut self) {
        while self.halt.is_none()
            && !self.queued.is_empty()
            && self.steps.replay.as_deref().is_none_or(Replay::has_no_waits_left)
            && self.running.len() < self.steps.sandbox.settings.max_parallel_calls
            && let Some((ticket, request)) = self.queued.pop_front()
        {
            self.start(ticket, request);
        }
    }

    fn note(&mut self, (ticket, outcome): Finished) {
        if let Some(call) = ticket.traced.and_then(|index| self.trace.calls.get_mut(index)) {
            call.error_kind = match &outcome {
                Ok(result) | Err(Halt::Stop(result)) => result.error_kind(),
                Err(Halt::Hold(_)) => Some(ErrorKind::ApprovalRequired),
                Err(Halt::Deferred) => Some(ErrorKind::Skipped),
            };
        }
        match outcome {
            Ok(result) => drop(self.finished.insert(ticket.number, (ticket.token, result))),
            Err(halt) => {
                let rank = if matches!(halt, Halt::Deferred) { usize::MAX } else { ticket.number };
                if self.halt.as_ref().is_none_or(|(earliest, _)| rank < *earliest) {
                    self.halt = Some((rank, halt));
                }
            }
        }
    }

    /// Lets the calls in flight go on until `is_enough` holds.
    async fn run_until(&mut self, is_enough: impl Fn(&Self) -> bool) -> Result<(), Interruption> {
        while self.halt.is_none() && !is_enough(self) {
            self.start_queued();
            let finished = self.running.next().await.ok_or_else(Replay::diverged)?;
            self.note(finished);
        }
        // The reason itself stays, in case an earlier call has one too.
        if self.halt.is_some() { Err(Halt::Deferred.into()) } else { Ok(()) }
    }

    async fn answer(&mut self, request: Request) -> Result<Reply, Interruption> {
        self.run_until(|_| true).await?;
        let number = self.admit(None, request)?;
        self.run_until(|run| run.finished.contains_key(&number)).await?;
        Ok(self.take(number)?.1)
    }

    async fn wait(&mut self, started: Vec<(u32, Call)>) -> Result<Vec<(u32, Reply)>, Interruption> {
        for (token, call) in started {
            self.admit(Some(token), Request::Call(call))?;
        }
        self.rounds += 1;
        let replay = self.steps.replay.as_deref();
        let numbers = match replay.and_then(|replay| replay.due(self.rounds)) {
            Some(recorded) => recorded,
            None => {
                self.run_until(|run| !run.finished.is_empty()).await?;
                // Whatever else is ready goes in the same message.
                self.start_queued();
                while let Some(Some(finished)) = futures_util::FutureExt::now_or_never(self.running.next()) {
                    self.note(finished);
                    self.start_queued();
                }
                self.run_until(|_| true).await?;
                let numbers: Vec<usize> = self.finished.keys().copied().collect();
                replay.iter().for_each(|replay| numbers.iter().for_each(|number| replay.deliver(*number, self.rounds)));
                numbers
            }
        };
        numbers.into_iter().map(|number| self.take(number)).collect()
    }

    fn take(&mut self, number: usize) -> Result<(u32, Reply), Interruption> {
        let (token, result) = self.finished.remove(&number).ok_or_else(Replay::diverged)?;
        let reply = to_reply(result);
        if let Err(raise) = &reply {
            self.tool_errors.truncate(63);
            self.tool_errors.push_front(clip(&raise.message, 8_000).into_owned());
        }
        Ok((token.unwrap_or_default(), reply))
    }

    fn explain(&self, failure: Failure) -> ToolError {
        let limits = self.steps.sandbox.settings.limits;
        match failure {
            Failure::Time => ToolError::new(
                ErrorKind::TimedOut,
                format!("The script was stopped: it passed its time limit of {:?}.", limits.time),
            ),
            Failure::Memory => over_limit(format!(
                "it passed its memory limit of {} MiB",
                limits.memory_bytes as f64 / f64::from(1 << 20)
            )),
            Failure::Output => {
                over_limit(format!("it passed its output limit of {} printed bytes", limits.output_bytes))
            }
            Failure::Exception(frames, raise) => ToolError::failed(self.traceback(&frames, raise)),
        }
    }

    fn traceback(&self, frames: &str, mut raise: Raise) -> String {
        if raise.class == "RuntimeError" && self.tool_errors.contains(&raise.message) {
            raise.class = "ToolError".into();
        }
        let functions = self.steps.sandbox.functions.keys().chain(self.steps.catalog.0.keys()).map(String::as_str);
        let hint = hint(&raise, functions).map(|hint| format!("\nHint: {hint}")).unwrap_or_default();
        let heading = if frames.is_empty() { "" } else { "Traceback (most recent call last):\n" };
        format!(
            "{heading}{frames}{}{}{}{hint}",
            raise.class,
            if raise.message.is_empty() { "" } else { ": " },
            raise.message
        )
    }
}

/// Ends the script of a worker that waits for an answer, and says whether the worker came through.
async fn abort(worker: &mut Worker, trace: &mut Trace) -> bool {
    let talk = async {
        worker.send(&ToWorker::Abort("the script was stopped".into())).await.ok()?;
        loop {
            match worker.receive(1 << 24).await.ok()? {
                FromWorker::Printed(text) => trace.stdout.push_str(&text),
                other => return Some(matches!(other, FromWorker::Ended { is_spent: false, .. })),
            }
        }
    };
    tokio::time::timeout(SILENCE, talk).await == Ok(Some(true))
}
