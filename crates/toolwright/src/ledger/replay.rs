//! The record of a script's host calls. A paused script is resumed by running it again against this record.
//!
//! Nothing is stored until the script first pauses. From then on each call with effects is claimed and recorded
//! under an id made of the script's and the call's number, so that no replay can make it twice.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::claim::Claim;
use super::record::random_id;
use super::resume::Resumed;
use super::{JournalError, Ledger, Record, State, Step, digest};
use crate::registry::{Admission, Gate, ToolRegistry};
use crate::text::join_within;
use crate::tool::{
    Attachment, ErrorKind, IdempotencyKey, Tier, ToolCall, ToolContext, ToolError, ToolResult, ToolSpec,
};

const MAX_RECORDED_BYTES: usize = 256 << 20;

pub(crate) const DIVERGED: &str =
    "The script took another path than before it paused, so it was stopped. Nothing was repeated.";

/// What a script begins with.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) inputs: Map<String, Value>,
    /// The functions that it mentions and its grants, in words.
    pub(crate) needs: BTreeSet<String>,
}

pub(crate) struct Replay {
    ledger: Ledger,
    script: Record,
    is_stored: bool,
    transcript: Mutex<Transcript>,
    /// Keeps an older copy of a step from being written over a newer one.
    writing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Transcript {
    steps: Vec<Step>,
    unsaved: BTreeSet<usize>,
    /// The steps that ended each recorded wait.
    rounds: HashMap<usize, Vec<usize>>,
    begun: usize,
    bytes: usize,
    is_pausing: bool,
    has_ended: bool,
}

/// Why a script cannot go on. It is no exception, so the script cannot catch it.
pub(crate) enum Halt {
    /// The call needs approval, and is to be queued once the calls beside it have finished.
    Hold(Box<Record>),
    /// The call was put off, because an earlier one needs approval.
    Deferred,
    Stop(ToolResult),
}

impl From<JournalError> for Halt {
    fn from(error: JournalError) -> Self {
        Self::Stop(error.for_model().into())
    }
}

impl Replay {
    /// For a script that is starting, as the call of `spec` with `arguments`.
    pub(crate) fn new(
        ledger: &Ledger,
        spec: &ToolSpec,
        arguments: Value,
        principal: Option<&str>,
    ) -> Result<Self, ToolError> {
        let mut script = Record::new(random_id().map_err(JournalError::for_model)?, spec, arguments, principal);
        script.body.is_script = true;
        Ok(Self {
            ledger: ledger.clone(),
            script,
            is_stored: false,
            transcript: Mutex::default(),
            writing: Default::default(),
        })
    }

    pub(super) async fn load(ledger: &Ledger, script: Record) -> Result<Self, JournalError> {
        let mut transcript = Transcript { steps: ledger.store.steps(&script.id).await?, ..Transcript::default() };
        for (number, step) in transcript.steps.iter().enumerate() {
            if let Some(round) = step.round {
                transcript.rounds.entry(round).or_default().push(number);
            }
        }
        Ok(Self {
            ledger: ledger.clone(),
            script,
            is_stored: true,
            transcript: transcript.into(),
            writing: Default::default(),
        })
    }

    /// The record that the current call is to follow, if it is a resumed script.
    pub(crate) fn resumed<Ctx>(ctx: &ToolContext<Ctx>) -> Option<Arc<Self>> {
        ctx.scope.own::<Arc<Self>>().cloned()
    }

    fn transcript(&self) -> MutexGuard<'_, Transcript> {
        self.transcript.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the first step. Gives the script's input variables: those of `start`, or on replay those that it had.
    pub(crate) fn start(&self, start: Start) -> Result<Map<String, Value>, ToolError> {
        let Ok((_, Some(recorded))) = self.begin("start".into()) else {
            self.record(0, &ToolResult::json(&start).unwrap_or_default());
            return Ok(start.inputs);
        };
        let first: Start =
            serde_json::from_str(&recorded.text()).map_err(|error| JournalError::storage(error).for_model())?;
        // Going on without them would end the script half done, and for good.
        match join_within(first.needs.difference(&start.needs).cloned(), 500) {
            lacking if lacking.is_empty() => Ok(first.inputs),
            lacking => {
                Err(ToolError::failed(format!("The script stays paused, because it now lacks what it had: {lacking}.")))
            }
        }
    }

    /// Numbers the script's next request, and gives its result if that is on record.
    pub(crate) fn begin(&self, request: Value) -> Result<(usize, Option<ToolResult>), Halt> {
        let (request, mut transcript) = (digest(request), self.transcript());
        let number = transcript.begun;
        transcript.begun += 1;
        match transcript.steps.get(number) {
            Some(step) if step.request == request => return Ok((number, step.result.clone())),
            Some(_) => return Err(Self::diverged()),
            None => transcript.steps.push(Step { request, result: None, round: None }),
        }
        transcript.unsaved.insert(number);
        Ok((number, None))
    }

    pub(crate) fn record(&self, number: usize, result: &ToolResult) {
        let mut transcript = self.transcript();
        transcript.bytes += result.text().len() + result.structured().map_or(0, |json| json.as_str().len());
        if transcript.bytes <= MAX_RECORDED_BYTES {
            transcript.steps[number].result = Some(result.clone());
            transcript.unsaved.insert(number);
        }
    }

    /// The steps whose results ended this wait before. Their order decides what the script asks for next.
    pub(crate) fn due(&self, round: usize) -> Option<Vec<usize>> {
        self.transcript().rounds.remove(&round)
    }

    pub(crate) fn deliver(&self, number: usize, round: usize) {
        let mut transcript = self.transcript();
        transcript.steps[number].round = Some(round);
        transcript.unsaved.insert(number);
    }

    pub(crate) fn diverged() -> Halt {
        Halt::Stop(ToolResult::error(DIVERGED))
    }

    pub(crate) fn has_no_waits_left(&self) -> bool {
        self.transcript().rounds.is_empty()
    }

    /// Whether the script has asked for all that its record holds.
    pub(crate) fn has_caught_up(&self) -> bool {
        let transcript = self.transcript();
        transcript.begun == transcript.steps.len()
    }

    /// Notes that the script ran to its end, so that there is nothing more to resume.
    pub(crate) fn end(&self) {
        self.transcript().has_ended = true;
    }

    pub(super) fn has_ended(&self) -> bool {
        self.transcript().has_ended
    }

    fn call_id(&self, number: usize) -> String {
        digest(json!([self.script.id, number]))
    }

    fn call_record(&self, number: usize, spec: &ToolSpec, arguments: Value) -> Record {
        let mut record = Record::new(self.call_id(number), spec, arguments, self.script.principal());
        record.script_id = Some(self.script.id.clone());
        record
    }

    async fn save(&self) -> Result<(), JournalError> {
        let _writing = self.writing.lock().await;
        let steps: Vec<(usize, Step)> = {
            let mut transcript = self.transcript();
            if transcript.bytes > MAX_RECORDED_BYTES {
                return Err(JournalError::storage(format!(
                    "the script's results are over {MAX_RECORDED_BYTES} bytes, too much to keep"
                )));
            }
            let unsaved = std::mem::take(&mut transcript.unsaved);
            unsaved.into_iter().map(|number| (number, transcript.steps[number].clone())).collect()
        };
        let saved = self.ledger.store.put_steps(&self.script, &steps).await;
        if saved.is_err() {
            self.transcript().unsaved.extend(steps.iter().map(|(number, _)| number));
        }
        saved
    }

    /// Stores what the script has done so far, and gives what its caller is to be told.
    pub(crate) async fn halt(&self, halt: Halt) -> ToolResult {
        let stored = match halt {
            Halt::Hold(call) => self.pause(*call).await.map(|held| held.unfinished().into()),
            Halt::Stop(result) if self.is_stored && result.pending_id().is_some() => self.save().await.map(|()| result),
            Halt::Stop(result) => Ok(result),
            Halt::Deferred => Ok(ToolResult::error("The script was stopped.")),
        };
        stored.unwrap_or_else(|error| error.for_model().into())
    }

    async fn pause(&self, mut call: Record) -> Result<Record, JournalError> {
        if self.is_stored {
            call.make_pending(&self.ledger, &call.id.clone());
            self.save().await?;
            return self.ledger.hold(call).await;
        }
        // The same script, sent again, joins the one that waits.
        call.make_pending(
            &self.ledger,
            &digest(json!([self.script.tool(), self.script.arguments(), self.transcript().steps.first()])),
        );
        let mut script = self.script.clone();
        script.body.waiting_on = Some(call.id.clone());
        script.enter(State::Paused, &self.ledger);
        self.ledger.store.insert(&script).await?;
        self.save().await?;
        let held = self.ledger.hold(call).await?;
        if held.script_id() != Some(script.id()) {
            self.ledger.store.remove(script.id()).await?;
        }
        Ok(held)
    }

    /// What the call's result depends on is stored before the call is claimed.
    async fn claim(&self, call: Record) -> Result<Claim, JournalError> {
        self.save().await?;
        Claim::create(&self.ledger, call)
            .await?
            .ok_or_else(|| JournalError::storage("another process has made this call"))
    }

    async fn is_journaled(&self, number: usize) -> Result<bool, JournalError> {
        Ok(self.is_stored && self.ledger.store.get(&self.call_id(number)).await?.is_some())
    }

    pub(crate) async fn call_tool<Ctx: Send + Sync + 'static>(
        self: &Arc<Self>,
        number: usize,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        call: ToolCall,
    ) -> Result<ToolResult, Halt> {
        if self.is_journaled(number).await? {
            return unless_unfinished(Box::pin(self.ledger.resume_record(registry, ctx, &self.call_id(number))).await?);
        }
        let gate = StepGate { replay: self.clone(), number, outcome: Mutex::new(None) };
        let result = registry.call_through(ctx, call, &gate).await;
        match gate.outcome.into_inner().unwrap_or_else(PoisonError::into_inner).transpose()? {
            Some(claim) => unless_unfinished(Resumed::of(claim.finish(result).await)),
            None => Ok(result),
        }
    }

    /// Runs a host function or a file operation that may have effects.
    pub(crate) async fn call_raw(
        &self,
        number: usize,
        name: &str,
        arguments: Value,
        run: impl Future<Output = ToolResult>,
    ) -> Result<ToolResult, Halt> {
        let claim = if self.is_journaled(number).await? {
            match self.ledger.await_turn(&self.call_id(number)).await? {
                Ok(settled) => Claim::take(&self.ledger, settled).await?.ok_or(Halt::Deferred)?,
                Err(resumed) => return unless_unfinished(resumed),
            }
        } else if self.transcript().is_pausing {
            return Err(Halt::Deferred);
        } else if self.is_stored {
            self.claim(self.call_record(number, &ToolSpec::new(name, "", Value::Null), arguments)).await?
        } else {
            return Ok(run.await);
        };
        unless_unfinished(Resumed::of(claim.finish(run.await).await))
    }
}

fn unless_unfinished(resumed: Resumed) -> Result<ToolResult, Halt> {
    match resumed {
        Resumed::Final(result) => Ok(result),
        Resumed::Unfinished(result) => Err(Halt::Stop(result)),
    }
}

struct StepGate {
    replay: Arc<Replay>,
    number: usize,
    outcome: Mutex<Option<Result<Claim, Halt>>>,
}

#[async_trait]
impl Gate for StepGate {
    async fn admit(&self, admission: Admission<'_>) -> Result<Option<Attachment>, ToolError> {
        let (replay, call) = (&self.replay, admission.call);
        let record = || replay.call_record(self.number, call.spec(), call.arguments().to_value());
        let is_pausing = replay.transcript().is_pausing;
        let outcome = if admission.unapproved.is_some() {
            replay.transcript().is_pausing = true;
            Err(Halt::Hold(Box::new(record())))
        } else if call.spec().tier() == Tier::Observe || !(is_pausing || replay.is_stored) {
            return Ok(None);
        } else if is_pausing {
            Err(Halt::Deferred)
        } else {
            replay.claim(record()).await.map_err(Halt::from)
        };
        let verdict = match &outcome {
            Ok(claim) => Ok(Some(Box::new(IdempotencyKey(claim.record.id.clone())) as Attachment)),
            Err(_) => {
                Err(admission.unapproved.unwrap_or(ToolError::new(ErrorKind::Skipped, "The script has stopped.")))
            }
        };
        *self.outcome.lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
        verdict
    }
}
