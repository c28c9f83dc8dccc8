//! A script's requests in flight: numbers them, overlaps them, and decides how each of the script's waits ends.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::Instant;

use super::conversation::{Conversation, Expected, Kind, Ticket};
use super::engines::Flavour;
use super::failure::{out_of_step, over_limit, over_time};
use super::outcome::{HostCall, Trace};
use super::performer::{Performer, Risk};
use super::pool::Place;
use super::rehearsal::Rehearsal;
use super::reply::{raised, script_value, to_reply};
use super::request::Request;
use crate::context::Effect;
use crate::python::protocol::{Raise, Reply, ToWorker};
use crate::replay::{Halt, Precedent, Replay, Round};
use crate::stored::step as stored;
use crate::text::clip;
use crate::tool::{ErrorKind, ToolError, ToolResult};

/// How often a waiting script looks whether it is a person that it waits for.
const APPROVER_POLL: Duration = Duration::from_millis(50);
const KEPT_TOOL_ERRORS: usize = 64;
const MOVED_AWAY: &str = "the failed run changed this file in another way, and then renamed it or its folder; \
    make the change at its new path instead";

/// Why the host ends a run.
pub(super) enum Interruption {
    Halt(Halt),
    /// A call has halted. The reason is known once all in flight have finished, since an earlier one may halt too.
    CallHalted,
    Limit(ToolError),
    /// The worker is dead, or as good as.
    Lost(ToolError),
}

impl From<Halt> for Interruption {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

pub(super) struct Finished {
    ticket: Ticket,
    outcome: Result<ToolResult, Halt>,
    /// A copy to make again after a pause, if the script can pause.
    request: Option<Request>,
}

pub(super) struct Scheduler<'a, 'p, Ctx> {
    performer: &'a Performer<'a, Ctx>,
    place: Option<Place<'p>>,
    pub(super) trace: &'a mut Trace,
    pub(super) conversation: Conversation,
    running: FuturesUnordered<BoxFuture<'a, Finished>>,
    /// The requests that gave no result because of a halt.
    halted: Vec<(Ticket, Request)>,
    /// The earliest reason to halt, with the number of its request.
    halt: Option<(usize, Halt)>,
}

impl<'a, 'p, Ctx: Send + Sync + 'static> Scheduler<'a, 'p, Ctx> {
    pub(super) fn new(performer: &'a Performer<'a, Ctx>, place: Option<Place<'p>>, trace: &'a mut Trace) -> Self {
        Self {
            performer,
            place,
            trace,
            conversation: Conversation::default(),
            running: FuturesUnordered::new(),
            halted: Vec::new(),
            halt: None,
        }
    }

    fn replay(&self) -> Option<&'a Replay> {
        self.performer.replay.as_deref()
    }

    /// Numbers a request, and answers it from the record or queues it. An awaited call has a `token`.
    pub(super) fn admit(&mut self, token: Option<u32>, mut request: Request) -> Result<usize, Interruption> {
        self.count_request()?;
        let begun = self.replay().map(|replay| replay.begin(&request.to_stored())).transpose()?;
        let number = begun.as_ref().map_or(self.conversation.requests, |begun| begun.number);
        let (kind, inherited) = self.classify(number, &mut request);
        let ticket = Ticket { number, token, traced: None, kind };
        match begun.and_then(|begun| begun.recorded).or(inherited) {
            Some(result) => {
                let ticket = self.traced(ticket, &request);
                if ticket.kind == Kind::NewEffect {
                    self.trace.effects.begin(number, &request);
                }
                self.note(Finished { ticket, outcome: Ok(result), request: None });
            }
            None if token.is_some() || self.halt.is_some() => self.conversation.queued.push_back((ticket, request)),
            // The script can do nothing until this one is answered, so it does not wait its turn.
            None => self.start(ticket, request),
        }
        Ok(number)
    }

    /// Takes out of a request what the failed run that the script continues has done already. If that is all of it, this
    /// also gives the result that it had.
    fn classify(&mut self, number: usize, request: &mut Request) -> (Kind, Option<ToolResult>) {
        if !self.performer.has_effects(request) {
            return (Kind::Read, None);
        }
        let inherited = &mut self.trace.effects.inherited;
        let described = if inherited.is_empty() { None } else { self.performer.describe(request).ok() };
        match described.map_or(Precedent::None, |described| inherited.take_precedent(&described.call)) {
            Precedent::None => {}
            Precedent::AllBut(rest) => request.write_instead(rest),
            Precedent::Unknown => return (Kind::RepeatsUnknown, None),
            Precedent::Made(result) => return self.answer_from_failed_run(number, result),
            Precedent::Conflict => {
                return self.answer_from_failed_run(number, raised(Raise::new("OSError", MOVED_AWAY)));
            }
        }
        if let (Some(replay), Request::Call(_)) = (self.replay(), request) {
            replay.mark_effect(number);
        }
        (Kind::NewEffect, None)
    }

    fn answer_from_failed_run(&self, number: usize, result: ToolResult) -> (Kind, Option<ToolResult>) {
        if let Some(replay) = self.replay() {
            replay.record(number, &result);
        }
        (Kind::Inherited, Some(result))
    }

    /// Waits until what the worker expects is there, and until the script may run again.
    pub(super) async fn answer(&mut self) -> Result<ToWorker, Interruption> {
        let message = match self.conversation.expected {
            Expected::Reply(number) => {
                self.run_until(|conversation| conversation.finished.contains_key(&number), Duration::MAX).await?;
                ToWorker::Reply(self.take(number)?.1)
            }
            Expected::Round => self.end_round(Duration::MAX).await?,
            Expected::RoundWithin(timeout) => self.end_round(timeout).await?,
        };
        self.take_place_again().await?;
        Ok(message)
    }

    /// The next call in flight to finish, for while the script is running. Safe to cancel.
    pub(super) async fn next_in_background(&mut self) -> Option<Finished> {
        self.running.next().await
    }

    pub(super) fn has_calls_in_flight(&self) -> bool {
        !self.running.is_empty()
    }

    pub(super) async fn finish_calls_in_flight(&mut self) {
        while self.has_calls_in_flight() {
            self.run_for(APPROVER_POLL).await;
        }
    }

    /// Also makes the calls that had yet to get their turn.
    pub(super) async fn finish_all_calls(&mut self) {
        self.start_queued();
        while self.has_calls_in_flight() {
            self.run_for(APPROVER_POLL).await;
            self.start_queued();
        }
    }

    /// Gives up an awaited call that still waits for its turn. One that has started goes on.
    pub(super) fn withdraw(&mut self, token: u32) {
        // What became of the call in the run that is being repeated is on record.
        if self.replay().is_some_and(|replay| replay.has_rounds_left() || !replay.has_caught_up()) {
            return;
        }
        let queued = &mut self.conversation.queued;
        // One that has been traced did start, and was put back by a pause.
        let position = queued.iter().position(|(ticket, _)| ticket.token == Some(token) && ticket.traced.is_none());
        let Some((ticket, request)) = position.and_then(|position| queued.remove(position)) else { return };
        let error = ToolError::new(ErrorKind::Cancelled, "The script cancelled the call before it started.");
        let result = ToolResult::from(error.with_effect(Effect::NotStarted));
        if let Some(replay) = self.replay() {
            replay.record(ticket.number, &result);
        }
        let ticket = self.traced(ticket, &request);
        self.note(Finished { ticket, outcome: Ok(result), request: None });
    }

    pub(super) fn take_halt(&mut self) -> Option<Halt> {
        self.halt.take().map(|(_, halt)| halt)
    }

    /// The requests that were halted are made first when the script goes on.
    pub(super) fn into_conversation(mut self) -> Conversation {
        self.halted.sort_by_key(|(ticket, _)| ticket.number);
        for halted in self.halted.into_iter().rev() {
            self.conversation.queued.push_front(halted);
        }
        self.conversation
    }

    /// During a replay nothing starts until every recorded wait has been repeated, and so shown to be on course.
    pub(super) fn start_queued(&mut self) {
        while self.halt.is_none()
            && !self.conversation.queued.is_empty()
            && !self.replay().is_some_and(Replay::has_rounds_left)
            && self.running.len() < self.performer.sandbox.settings.max_parallel_calls
            && let Some((ticket, request)) = self.conversation.queued.pop_front()
        {
            self.start(ticket, request);
        }
    }

    pub(super) fn note(&mut self, Finished { ticket, outcome, request }: Finished) {
        let (error_kind, effect) = match &outcome {
            Ok(result) => (result.error_kind(), result.effect()),
            Err(Halt::Stop(error) | Halt::End(error)) => (Some(error.kind()), error.effect()),
            Err(Halt::Hold { .. }) => (Some(ErrorKind::ApprovalRequired), Effect::NotStarted),
            Err(Halt::Deferred) => (Some(ErrorKind::Skipped), Effect::NotStarted),
        };
        if let Some(call) = ticket.traced.and_then(|index| self.trace.calls.get_mut(index)) {
            call.error_kind = error_kind;
            if let Ok(result) = &outcome {
                self.trace.shapes.sample(&call.name, || script_value(result));
            }
        }
        if ticket.kind == Kind::NewEffect {
            self.trace.effects.finish(ticket.number, effect, outcome.as_ref().ok());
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
                // A call that was only put off because of another is the reason of last resort.
                let rank = if matches!(halt, Halt::Deferred) { usize::MAX } else { ticket.number };
                if self.halt.as_ref().is_none_or(|(earliest, _)| rank < *earliest) {
                    self.halt = Some((rank, halt));
                }
            }
        }
    }

    fn count_request(&mut self) -> Result<(), Interruption> {
        let limit = self.performer.sandbox.settings.max_calls;
        if self.conversation.requests == limit {
            let counted = "tools, files, sleeps and readings of the clock, which each log record makes";
            return Err(Interruption::Limit(over_limit(format!(
                "it passed the limit of {limit} host calls to {counted}"
            ))));
        }
        self.conversation.requests += 1;
        Ok(())
    }

    fn traced(&mut self, ticket: Ticket, request: &Request) -> Ticket {
        let (Request::Call(call), None) = (request, ticket.traced) else { return ticket };
        self.trace.calls.push(HostCall { name: self.performer.own_name(call), error_kind: Some(ErrorKind::Cancelled) });
        Ticket { traced: Some(self.trace.calls.len() - 1), ..ticket }
    }

    fn start(&mut self, ticket: Ticket, request: Request) {
        let ticket = self.traced(ticket, &request);
        if ticket.kind == Kind::NewEffect {
            self.trace.effects.begin(ticket.number, &request);
        }
        let (performer, risk) = (self.performer, self.risk_of(ticket));
        let copy = self.replay().map(|_| request.clone());
        self.running.push(Box::pin(async move {
            Finished { ticket, outcome: performer.perform(ticket.number, request, risk).await, request: copy }
        }));
    }

    fn risk_of(&self, ticket: Ticket) -> Risk {
        let call = ticket.traced.and_then(|index| self.trace.calls.get(index));
        if ticket.kind == Kind::RepeatsUnknown {
            Risk::RepeatsUnknown
        } else if call.is_some_and(|call| self.trace.effects.inherited.has_unmatched(&call.name)) {
            Risk::MayBeARepeat
        } else {
            Risk::None
        }
    }

    /// Lets the calls in flight go on until one finishes or the time is up, and gives the time that counts as waited.
    ///
    /// A person may take hours. Meanwhile other scripts get this one's place, and its timers stand still.
    async fn run_for(&mut self, time: Duration) -> Duration {
        let start = Instant::now();
        if let Ok(Some(finished)) = tokio::time::timeout_at(start + time, self.running.next()).await {
            self.note(finished);
        } else if self.performer.ctx.scope.is_suspended() {
            self.place.iter_mut().for_each(Place::set_aside);
            return Duration::ZERO;
        }
        start.elapsed()
    }

    /// Lets the calls in flight go on until `is_enough` holds or the time is up, and gives the time waited.
    async fn run_until(
        &mut self,
        is_enough: impl Fn(&Conversation) -> bool,
        timeout: Duration,
    ) -> Result<Duration, Interruption> {
        let mut waited = Duration::ZERO;
        while self.halt.is_none() && !is_enough(&self.conversation) && waited < timeout {
            self.start_queued();
            if !self.has_calls_in_flight() {
                // The calls are held back for a wait on record that this run has not come to.
                return Err(Halt::diverged().into());
            }
            waited += self.run_for((timeout - waited).min(APPROVER_POLL)).await;
        }
        self.stop_if_halted()?;
        Ok(waited)
    }

    fn stop_if_halted(&self) -> Result<(), Interruption> {
        if self.halt.is_some() { Err(Interruption::CallHalted) } else { Ok(()) }
    }

    /// Ends the script's wait as it ended on record, or else with all the results that are ready.
    async fn end_round(&mut self, timeout: Duration) -> Result<ToWorker, Interruption> {
        let number = self.conversation.rounds;
        let round = match self.replay().and_then(|replay| replay.take_round(number)) {
            Some(recorded) => self.repeat_round(recorded)?,
            None => self.new_round(timeout).await?,
        };
        let results = round.steps.into_iter().map(|step| self.take(step)).collect::<Result<_, _>>()?;
        Ok(ToWorker::Finished { results, waited: round.waited.as_secs_f64() })
    }

    fn repeat_round(&mut self, mut recorded: Round) -> Result<Round, Interruption> {
        // The script never asks for a timer, so its step is the only one that has not been admitted.
        let timer = recorded.steps.pop_if(|step| !self.conversation.finished.contains_key(step));
        if timer.is_some() {
            let has_timeout = matches!(self.conversation.expected, Expected::RoundWithin(_));
            if !has_timeout || self.begin_timer()? != timer {
                return Err(Halt::diverged().into());
            }
            if self.conversation.unanswered.is_empty() {
                self.conversation.time_spent = self.conversation.time_spent.saturating_add(recorded.waited);
            }
        }
        // After the last recorded wait, the calls that were in flight then must be so again.
        self.start_queued();
        Ok(recorded)
    }

    async fn new_round(&mut self, timeout: Duration) -> Result<Round, Interruption> {
        let waited = if self.conversation.unanswered.is_empty() {
            self.sleep().await?
        } else {
            self.run_until(|conversation| !conversation.finished.is_empty(), timeout).await?
        };
        // The record keeps microseconds, and a replay must be told the very same.
        let waited = Duration::new(waited.as_secs(), waited.subsec_micros() * 1_000);

        // Whatever else is ready goes in the same message.
        self.start_queued();
        while let Some(Some(finished)) = self.running.next().now_or_never() {
            self.note(finished);
            self.start_queued();
        }
        self.stop_if_halted()?;

        let steps: Vec<usize> = self.conversation.finished.keys().copied().take(self.results_in_a_round()).collect();
        let timer = if steps.is_empty() { self.begin_timer()? } else { None };
        if let Some(replay) = self.replay() {
            for step in steps.iter().chain(&timer) {
                replay.deliver(*step, self.conversation.rounds, waited);
            }
        }
        Ok(Round { steps, waited })
    }

    /// Monty wakes the tasks of one round in an order of its own. Where that order decides whether a plan holds, each gets
    /// a round to itself, and so they go on in the order of their calls.
    fn results_in_a_round(&self) -> usize {
        let has_a_plan = self.performer.rehearsal.is_some() || self.replay().is_some_and(Replay::has_a_plan);
        if self.performer.flavour == Flavour::Monty && has_a_plan { 1 } else { usize::MAX }
    }

    /// A wait with no call to wait for is the script's own time.
    async fn sleep(&mut self) -> Result<Duration, Interruption> {
        let Expected::RoundWithin(time) = self.conversation.expected else {
            return Err(Interruption::Lost(out_of_step()));
        };
        let limits = self.performer.sandbox.settings.limits;
        self.conversation.time_spent = self.conversation.time_spent.saturating_add(time);
        if self.conversation.time_spent > limits.time {
            let error = over_time(limits);
            return Err(Interruption::Limit(error.reworded(format!("{error} Sleeping counts towards it."))));
        }
        // A sleep after a call that was only noted has nothing to wait for.
        if !self.performer.rehearsal.as_ref().is_some_and(Rehearsal::has_just_noted) {
            tokio::time::sleep(time).await;
        }
        Ok(time)
    }

    /// Makes a step of a timer that has run out. Gives its number, if the script keeps a record.
    fn begin_timer(&mut self) -> Result<Option<usize>, Interruption> {
        self.count_request()?;
        let begun = self.replay().map(|replay| replay.begin(&stored::Request::Timer)).transpose()?;
        Ok(begun.map(|begun| begun.number))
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

    /// Hands a finished request's result over, with its token.
    fn take(&mut self, number: usize) -> Result<(u32, Reply), Interruption> {
        let conversation = &mut self.conversation;
        let (token, mut result) = conversation.finished.remove(&number).ok_or_else(Halt::diverged)?;
        // It is for the model, and would spoil the value that the script expects.
        self.trace.notices.extend(result.take_notice());
        conversation.unanswered_bytes -= token.and_then(|token| conversation.unanswered.remove(&token)).unwrap_or(0);
        let reply = to_reply(result, self.performer.flavour);
        if let Err(raise) = &reply {
            conversation.tool_errors.truncate(KEPT_TOOL_ERRORS - 1);
            conversation.tool_errors.push_front(clip(&raise.message, 8_000).into_owned());
        }
        Ok((token.unwrap_or_default(), reply))
    }
}
