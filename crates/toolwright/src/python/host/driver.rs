//! The host's side of one run: sends the script, then answers the worker until it ends.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::pin::pin;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::Value;

use super::failure::{explain, over_limit};
use super::outcome::{HostCall, Trace};
use super::pool::{Place, Worker};
use super::steps::{Request, Steps, to_reply};
use crate::context::Effect;
use crate::python::protocol::{Call, Failure, FromWorker, Job, Reply, ToWorker};
use crate::replay::{Bookmark, DIVERGED, Halt, Replay};
use crate::text::{clip, join_within};
use crate::tool::{ErrorKind, ToolError, ToolResult};

/// How often a waiting script looks whether it is a person that it waits for.
const APPROVER_POLL: Duration = Duration::from_millis(50);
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

/// A request that has its number.
#[derive(Clone, Copy)]
struct Ticket {
    number: usize,
    /// What the worker knows an awaited call by.
    token: Option<u32>,
    /// Its place among the trace's calls, once it has started.
    traced: Option<usize>,
    has_effects: bool,
}

struct Finished {
    ticket: Ticket,
    outcome: Result<ToolResult, Halt>,
    /// A copy to make again after a pause, if the script can pause.
    request: Option<Request>,
}

/// What the worker waits for.
#[derive(Clone, Copy, Default)]
enum Expected {
    /// The result of the request with this number.
    Reply(usize),
    /// The results of one or more awaited calls.
    #[default]
    Round,
}

/// All that the host knows of a script's requests while none is in flight. It outlasts a pause.
#[derive(Default)]
pub(crate) struct Conversation {
    expected: Expected,
    requests: usize,
    rounds: usize,
    queued: VecDeque<(Ticket, Request)>,
    /// Results that the script has yet to get, by number.
    finished: BTreeMap<usize, (Option<u32>, ToolResult)>,
    /// The latest tool errors, to tell an uncaught one from a `RuntimeError` of the script's own.
    tool_errors: VecDeque<String>,
    has_started_an_effect: bool,
    /// The names of the calls with effects whose outcome is unknown.
    unknown_effects: BTreeSet<String>,
}

pub(crate) enum Opening {
    Start(Job),
    /// The worker still holds the script, and waits where it paused.
    GoOn(Box<Conversation>),
}

/// What a run leaves its worker as.
pub(crate) enum WorkerState {
    Idle,
    Spent,
    Paused(Bookmark, Box<Conversation>),
}

impl WorkerState {
    fn idle_if(is_reusable: bool) -> Self {
        if is_reusable { Self::Idle } else { Self::Spent }
    }
}

pub(crate) struct Run<'a, 'p, Ctx> {
    steps: &'a Steps<'a, Ctx>,
    place: Option<Place<'p>>,
    trace: &'a mut Trace,
    conversation: Conversation,
    running: FuturesUnordered<BoxFuture<'a, Finished>>,
    /// The requests that gave no result because of a halt.
    halted: Vec<(Ticket, Request)>,
    /// The earliest reason to halt, with the number of its request.
    halt: Option<(usize, Halt)>,
}

impl<'a, 'p, Ctx: Send + Sync + 'static> Run<'a, 'p, Ctx> {
    pub(crate) fn new(steps: &'a Steps<'a, Ctx>, place: Option<Place<'p>>, trace: &'a mut Trace) -> Self {
        Self {
            steps,
            place,
            trace,
            conversation: Conversation::default(),
            running: FuturesUnordered::new(),
            halted: Vec::new(),
            halt: None,
        }
    }

    pub(crate) async fn drive(
        mut self,
        worker: &mut Worker,
        opening: Opening,
    ) -> (Result<Value, ToolError>, WorkerState) {
        match self.converse(worker, opening).await {
            Ok((outcome, is_spent)) => (self.conclude(outcome).await, WorkerState::idle_if(!is_spent)),
            Err(Interruption::Lost(error)) => (Err(self.give_up(error).await), WorkerState::Spent),
            Err(Interruption::Limit(error)) => {
                let is_reusable = abort(worker, self.trace).await;
                (Err(self.give_up(error).await), WorkerState::idle_if(is_reusable))
            }
            Err(Interruption::Halt(halt)) => {
                self.finish_calls_in_flight().await;
                let earliest = self.halt.take().map_or(halt, |(_, earliest)| earliest);
                let error = self.store_halt(earliest).await;
                let state = match self.replay().and_then(Replay::take_bookmark) {
                    Some(bookmark) => WorkerState::Paused(bookmark, Box::new(self.into_conversation())),
                    None => WorkerState::idle_if(abort(worker, self.trace).await),
                };
                (Err(error), state)
            }
        }
    }

    fn replay(&self) -> Option<&'a Replay> {
        self.steps.replay.as_deref()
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
            self.start_queued();
            self.steps.readers.cancel();
        } else {
            self.steps.ctx.cancel();
        }
        // Even a script that has ended waits for the calls that it left in flight.
        self.finish_calls_in_flight().await;
        if let Some((_, halt)) = self.halt.take() {
            return Err(self.store_halt(halt).await);
        }
        if !is_on_course {
            let cause = outcome.err().map_or("It ended early.".into(), |error| error.to_string());
            return Err(self.with_effect(ToolError::failed(format!("{DIVERGED}\n{cause}"))));
        }
        if let Some(replay) = self.replay() {
            replay.end();
        }
        outcome.map_err(|exception| self.with_effect(exception))
    }

    /// Cancels the calls in flight of a script that cannot go on.
    async fn give_up(&mut self, error: ToolError) -> ToolError {
        self.steps.ctx.cancel();
        self.finish_calls_in_flight().await;
        self.with_effect(error)
    }

    async fn store_halt(&mut self, halt: Halt) -> ToolError {
        let error = match (self.replay(), halt) {
            (Some(replay), halt) => replay.halt(halt).await,
            (None, Halt::Stop(error)) => error,
            (None, _) => ToolError::failed("The script was stopped."),
        };
        self.with_effect(error)
    }

    /// Makes a script's error say how far the whole script got, and not only its last call.
    fn with_effect(&self, error: ToolError) -> ToolError {
        if !self.conversation.unknown_effects.is_empty() {
            // The error may be about another call, and tell the model to correct the script and send it again.
            let names = join_within(self.conversation.unknown_effects.iter().cloned(), 300);
            let warning = format!("These calls may have taken effect, so check before making them again: {names}");
            error.reworded(format!("{error}\n{warning}")).with_effect(Effect::Unknown)
        } else if self.conversation.has_started_an_effect && error.effect() == Effect::NotStarted {
            error.with_effect(Effect::Finished)
        } else {
            error
        }
    }

    /// The requests that were halted are made first when the script goes on.
    fn into_conversation(mut self) -> Conversation {
        self.halted.sort_by_key(|(ticket, _)| ticket.number);
        for halted in self.halted.into_iter().rev() {
            self.conversation.queued.push_front(halted);
        }
        self.conversation
    }

    async fn converse(
        &mut self,
        worker: &mut Worker,
        opening: Opening,
    ) -> Result<(Result<Value, Failure>, bool), Interruption> {
        let mut message = match opening {
            Opening::Start(job) => ToWorker::Run(job),
            Opening::GoOn(conversation) => {
                self.conversation = *conversation;
                self.respond().await?
            }
        };
        loop {
            self.conversation.expected = match self.exchange(worker, &message).await? {
                FromWorker::Call(call) => Expected::Reply(self.admit(None, Request::Call(call))?),
                FromWorker::System(call) => Expected::Reply(self.admit(None, Request::System(call))?),
                FromWorker::Wait(started) => self.begin_round(started)?,
                FromWorker::Ended { outcome, is_spent } => return Ok((outcome, is_spent)),
                FromWorker::Ready(_) | FromWorker::Printed(_) => {
                    message = ToWorker::Abort("the worker is out of step".into());
                    continue;
                }
            };
            message = self.respond().await?;
        }
    }

    /// Waits until what the worker expects is there, and until the script may run again.
    async fn respond(&mut self) -> Result<ToWorker, Interruption> {
        let message = match self.conversation.expected {
            Expected::Reply(number) => {
                self.run_until(|conversation| conversation.finished.contains_key(&number)).await?;
                ToWorker::Reply(self.take(number)?.1)
            }
            Expected::Round => ToWorker::Finished(self.end_round().await?),
        };
        self.take_place_again().await?;
        Ok(message)
    }

    /// Waits for the script's turn, if it gave that up while a person was asked. Its calls in flight go on meanwhile.
    async fn take_place_again(&mut self) -> Result<(), Interruption> {
        let Some(mut place) = self.place.take() else { return Ok(()) };
        let outcome = {
            let mut turn = pin!(place.take_again());
            loop {
                tokio::select! {
                    biased;
                    outcome = &mut turn => break outcome,
                    Some(finished) = self.running.next() => self.note(finished),
                }
            }
        };
        self.place = Some(place);
        outcome.map_err(|error| {
            Interruption::Limit(ToolError::failed(format!("The script could not go on, for want of a worker: {error}")))
        })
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
        if self.conversation.requests == limit {
            return Err(Interruption::Limit(over_limit(format!("it passed the limit of {limit} host calls"))));
        }
        self.conversation.requests += 1;
        let begun = self.replay().map(|replay| replay.begin(&request.to_stored())).transpose()?;
        let number = begun.as_ref().map_or(self.conversation.requests, |begun| begun.number);
        let ticket = Ticket { number, token, traced: None, has_effects: self.steps.has_effects(&request) };
        match begun.and_then(|begun| begun.recorded) {
            Some(result) => {
                let ticket = self.traced(ticket, &request);
                self.note(Finished { ticket, outcome: Ok(result), request: None });
            }
            None if token.is_some() || self.halt.is_some() => self.conversation.queued.push_back((ticket, request)),
            // The script can do nothing until this one is answered, so it does not wait its turn.
            None => self.start(ticket, request),
        }
        Ok(number)
    }

    fn traced(&mut self, ticket: Ticket, request: &Request) -> Ticket {
        let (Request::Call(call), None) = (request, ticket.traced) else { return ticket };
        self.trace.calls.push(HostCall { name: self.steps.own_name(call), error_kind: Some(ErrorKind::Cancelled) });
        Ticket { traced: Some(self.trace.calls.len() - 1), ..ticket }
    }

    fn start(&mut self, ticket: Ticket, request: Request) {
        let ticket = self.traced(ticket, &request);
        let steps = self.steps;
        let copy = self.replay().map(|_| request.clone());
        self.running.push(Box::pin(async move {
            Finished { ticket, outcome: steps.perform(ticket.number, request).await, request: copy }
        }));
    }

    fn start_queued(&mut self) {
        while self.halt.is_none()
            && !self.conversation.queued.is_empty()
            && !self.replay().is_some_and(Replay::has_rounds_left)
            && self.running.len() < self.steps.sandbox.settings.max_parallel_calls
            && let Some((ticket, request)) = self.conversation.queued.pop_front()
        {
            self.start(ticket, request);
        }
    }

    fn note(&mut self, Finished { ticket, outcome, request }: Finished) {
        let (error_kind, effect) = match &outcome {
            Ok(result) => (result.error_kind(), result.effect()),
            Err(Halt::Stop(error)) => (Some(error.kind()), error.effect()),
            Err(Halt::Hold(_)) => (Some(ErrorKind::ApprovalRequired), Effect::NotStarted),
            Err(Halt::Deferred) => (Some(ErrorKind::Skipped), Effect::NotStarted),
        };
        if let Some(call) = ticket.traced.and_then(|index| self.trace.calls.get_mut(index)) {
            call.error_kind = error_kind;
        }
        if ticket.has_effects {
            self.conversation.has_started_an_effect |= effect != Effect::NotStarted;
            if effect == Effect::Unknown {
                let call = ticket.traced.and_then(|index| self.trace.calls.get(index));
                self.conversation.unknown_effects.insert(call.map_or("a file operation", |call| &call.name).to_owned());
            }
        }
        match outcome {
            Ok(result) => drop(self.conversation.finished.insert(ticket.number, (ticket.token, result))),
            Err(halt) => {
                self.halted.extend(request.map(|request| (ticket, request)));
                let rank = if matches!(halt, Halt::Deferred) { usize::MAX } else { ticket.number };
                if self.halt.as_ref().is_none_or(|(earliest, _)| rank < *earliest) {
                    self.halt = Some((rank, halt));
                }
            }
        }
    }

    /// The next call in flight to finish. A person may take hours, so other scripts get this one's place meanwhile.
    async fn next_finished(&mut self) -> Option<Finished> {
        loop {
            if let Ok(finished) = tokio::time::timeout(APPROVER_POLL, self.running.next()).await {
                return finished;
            }
            if let Some(place) = &mut self.place
                && self.steps.ctx.scope.is_suspended()
            {
                place.set_aside();
            }
        }
    }

    async fn finish_calls_in_flight(&mut self) {
        while !self.running.is_empty()
            && let Some(finished) = self.next_finished().await
        {
            self.note(finished);
        }
    }

    /// Lets the calls in flight go on until `is_enough` holds.
    async fn run_until(&mut self, is_enough: impl Fn(&Conversation) -> bool) -> Result<(), Interruption> {
        while self.halt.is_none() && !is_enough(&self.conversation) {
            self.start_queued();
            let finished = self.next_finished().await.ok_or_else(Halt::diverged)?;
            self.note(finished);
        }
        self.stop_if_halted()
    }

    /// The reason itself stays in `self.halt`, because an earlier call that is still in flight may have one too.
    fn stop_if_halted(&self) -> Result<(), Interruption> {
        if self.halt.is_some() { Err(Halt::Deferred.into()) } else { Ok(()) }
    }

    /// Every task of the script is blocked, and these calls were awaited since the last wait.
    fn begin_round(&mut self, started: Vec<(u32, Call)>) -> Result<Expected, Interruption> {
        for (token, call) in started {
            self.admit(Some(token), Request::Call(call))?;
        }
        self.conversation.rounds += 1;
        Ok(Expected::Round)
    }

    /// The results that end the script's wait: those that ended it on record, or else all that are ready.
    async fn end_round(&mut self) -> Result<Vec<(u32, Reply)>, Interruption> {
        let round = self.conversation.rounds;
        if let Some(recorded) = self.replay().and_then(|replay| replay.take_round(round)) {
            return recorded.into_iter().map(|number| self.take(number)).collect();
        }
        self.run_until(|conversation| !conversation.finished.is_empty()).await?;
        // Whatever else is ready goes in the same message.
        self.start_queued();
        while let Some(Some(finished)) = self.running.next().now_or_never() {
            self.note(finished);
            self.start_queued();
        }
        self.stop_if_halted()?;
        let numbers: Vec<usize> = self.conversation.finished.keys().copied().collect();
        if let Some(replay) = self.replay() {
            for number in &numbers {
                replay.deliver(*number, round);
            }
        }
        numbers.into_iter().map(|number| self.take(number)).collect()
    }

    fn take(&mut self, number: usize) -> Result<(u32, Reply), Interruption> {
        let (token, result) = self.conversation.finished.remove(&number).ok_or_else(Halt::diverged)?;
        let reply = to_reply(result);
        if let Err(raise) = &reply {
            self.conversation.tool_errors.truncate(63);
            self.conversation.tool_errors.push_front(clip(&raise.message, 8_000).into_owned());
        }
        Ok((token.unwrap_or_default(), reply))
    }

    fn explain(&self, failure: Failure) -> ToolError {
        explain(failure, self.steps, &self.conversation.tool_errors)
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
