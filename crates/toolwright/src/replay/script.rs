//! One run of a script that can pause: its record in the queue, and its transcript.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::Value;

use super::halt::Halt;
use super::plans::Plans;
use super::transcript::{Begun, MAX_BYTES, Round, Transcript};
use crate::approval::{ClientName, JournalError, Owner, Queue, Record, Sender, StoredScript, random_id, unfinished};
use crate::context::Scope;
use crate::stored::digest::{SCRIPT_SCHEMA_HASH, script_key, step_id};
use crate::stored::record::State;
use crate::stored::step::{Request, Start};
use crate::sync::lock;
use crate::text::join_within;
use crate::tool::{ErrorKind, ToolError, ToolResult, ToolSpec};

/// A larger transcript is not kept in memory over a pause.
const MAX_BOOKMARK_BYTES: usize = 16 << 20;

pub(crate) struct Replay {
    pub(super) queue: Queue,
    pub(crate) script: Record,
    /// Present if the script is stored: it has paused before, or it continues a failed run in a journal.
    pub(crate) stored_script: Option<Arc<StoredScript>>,
    pub(crate) can_pause: bool,
    client: Option<String>,
    transcript: Mutex<Transcript>,
    /// Whoever needs both locks takes this one first.
    pub(super) plans: Mutex<Plans>,
    /// A call needs approval, so no further one with effects may start.
    is_pausing: AtomicBool,
    /// The script is stored as paused on a call of its own.
    has_paused: AtomicBool,
    /// Keeps an older copy of a step from being written over a newer one.
    writing: tokio::sync::Mutex<()>,
}

/// Where a paused script has got to. With the worker that still holds the script, it goes on without a replay.
pub(crate) struct Bookmark {
    script_id: String,
    resumes: u64,
    transcript: Transcript,
}

impl Bookmark {
    pub(crate) fn script_id(&self) -> &str {
        &self.script_id
    }

    /// Whether this is the script's very next run. After any other, the record has moved on without the bookmark.
    pub(crate) fn is_current(&self, stored_script: &StoredScript) -> bool {
        stored_script.record.body.resumes == self.resumes + 1
    }
}

/// The record of a script that is starting, as the call of `spec` with `arguments`. It is not stored yet.
pub(crate) fn script_record(scope: &Scope, spec: &ToolSpec, arguments: Value) -> Result<Record, JournalError> {
    let Sender { caller, client } = Sender::of(scope);
    let mut script = Record::new(random_id()?, spec, arguments, caller);
    script.body.is_script = true;
    script.body.schema_hash = SCRIPT_SCHEMA_HASH.to_owned();
    script.body.client = client;
    Ok(script)
}

impl Replay {
    /// For a script that is starting, and that is stored in `queue` if it pauses.
    pub(crate) fn new(queue: &Queue, scope: &Scope, script: Record) -> Self {
        let client = ClientName::of(scope).map(String::from);
        Self { client, ..Self::with_transcript(queue.clone(), script, Transcript::default()) }
    }

    /// For a script that has nowhere to pause, and whose transcript only serves to rehearse the rest of it.
    pub(crate) fn without_pauses(self) -> Self {
        Self { can_pause: false, ..self }
    }

    /// For a script that is stored from its start.
    pub(crate) fn stored(stored_script: &Arc<StoredScript>) -> Self {
        Self::of_stored(stored_script, Transcript::default())
    }

    /// A copy that runs the script again up to where it is now, and stores nothing. `None` if results were dropped.
    pub(crate) fn for_rehearsal(&self) -> Option<Self> {
        let transcript = self.transcript();
        let copy = || Self::with_transcript(self.queue.clone(), self.script.clone(), transcript.rewound());
        (!transcript.is_too_large()).then(|| copy().without_pauses())
    }

    /// For a paused script that is run again from its start.
    pub(crate) async fn load(stored_script: &Arc<StoredScript>) -> Result<Self, JournalError> {
        let steps = stored_script.queue.store.steps(stored_script.record.id()).await?;
        Ok(Self::of_stored(stored_script, Transcript::from_steps(steps)))
    }

    /// For a paused script that goes on from where it stopped.
    pub(crate) fn from_bookmark(stored_script: &Arc<StoredScript>, bookmark: Bookmark) -> Self {
        Self::of_stored(stored_script, bookmark.transcript)
    }

    fn of_stored(stored_script: &Arc<StoredScript>, transcript: Transcript) -> Self {
        let replay = Self::with_transcript(stored_script.queue.clone(), stored_script.record.clone(), transcript);
        Self { stored_script: Some(stored_script.clone()), ..replay }
    }

    fn with_transcript(queue: Queue, script: Record, transcript: Transcript) -> Self {
        Self {
            queue,
            script,
            stored_script: None,
            can_pause: true,
            client: None,
            transcript: Mutex::new(transcript),
            plans: Mutex::default(),
            is_pausing: AtomicBool::new(false),
            has_paused: AtomicBool::new(false),
            writing: tokio::sync::Mutex::new(()),
        }
    }

    pub(super) fn transcript(&self) -> MutexGuard<'_, Transcript> {
        lock(&self.transcript)
    }

    pub(super) fn is_stored(&self) -> bool {
        self.stored_script.is_some()
    }

    pub(super) fn is_pausing(&self) -> bool {
        self.is_pausing.load(Ordering::Acquire)
    }

    pub(super) fn start_pausing(&self) {
        self.is_pausing.store(true, Ordering::Release);
    }

    /// Whether the first step is on record.
    pub(crate) fn has_started(&self) -> bool {
        self.transcript().first_step().is_some()
    }

    /// Takes the first step. Gives what the script begins with: `start`, or on replay what it had.
    pub(crate) fn start(&self, start: Start) -> Result<Start, ToolError> {
        let Ok(Begun { recorded: Some(recorded), .. }) = self.begin(&Request::Start) else {
            self.record(0, &ToolResult::json(&start).unwrap_or_default());
            return Ok(start);
        };
        let first: Start =
            serde_json::from_str(&recorded.text()).map_err(|error| JournalError::storage(error).for_model())?;
        // Going on without them would end the script half done, and for good.
        let lacking = join_within(first.needs.difference(&start.needs).cloned(), 500);
        if !lacking.is_empty() {
            let message = format!("The script stays paused, because it now lacks what it had: {lacking}.");
            return Err(ToolError::failed(message));
        }
        Ok(first)
    }

    /// Numbers the script's next request, and gives its result if that is on record.
    pub(crate) fn begin(&self, request: &Request<'_>) -> Result<Begun, Halt> {
        self.transcript().begin(request).ok_or_else(Halt::diverged)
    }

    pub(crate) fn record(&self, number: usize, result: &ToolResult) {
        self.transcript().record(number, result);
    }

    /// Notes that a step is a call with effects, which a plan must have foreseen.
    pub(crate) fn mark_effect(&self, number: usize) {
        self.transcript().mark_effect(number);
    }

    pub(crate) fn deliver(&self, number: usize, round: usize, waited: Duration) {
        self.transcript().deliver(number, round, waited);
    }

    pub(crate) fn take_round(&self, round: usize) -> Option<Round> {
        self.transcript().take_round(round)
    }

    pub(crate) fn has_rounds_left(&self) -> bool {
        self.transcript().has_rounds_left()
    }

    pub(crate) fn has_caught_up(&self) -> bool {
        self.transcript().has_caught_up()
    }

    /// Halts a resumed script whose caller was cancelled. Its host is likely to be shutting down, and an error that
    /// comes of that must not be recorded as what the call gave.
    pub(crate) fn halt_if_abandoned(&self) -> Result<(), Halt> {
        match &self.stored_script {
            Some(stored_script) if stored_script.caller.is_cancelled() => {
                let message = "The script was cancelled, and stays paused. Resume it again to go on.";
                Err(Halt::Stop(ToolError::new(ErrorKind::Cancelled, message)))
            }
            _ => Ok(()),
        }
    }

    /// Notes that there is nothing more to resume.
    pub(crate) fn end(&self) {
        if let Some(stored_script) = &self.stored_script {
            stored_script.end();
        }
    }

    /// The id that the call with this number has, if it has a record of the script's.
    pub(crate) fn call_id(&self, number: usize) -> String {
        step_id(self.script.id(), number)
    }

    /// The record of a step that is no call to a tool.
    pub(super) fn host_call_record(&self, number: usize, spec: &ToolSpec, arguments: Value) -> Record {
        self.adopt(Record::new(self.call_id(number), spec, arguments, self.script.caller()))
    }

    /// Makes a call's record one of this script's.
    pub(super) fn adopt(&self, mut call: Record) -> Record {
        call.script_id = Some(self.script.id.clone());
        call
    }

    /// A script that is too large to store could never be resumed, so it ends here.
    fn check_size(&self) -> Result<(), ToolError> {
        if !self.transcript().is_too_large() {
            return Ok(());
        }
        self.end();
        let message = format!(
            "The script was stopped: its results are over {} MiB, which is too much to keep while it waits for approval.",
            MAX_BYTES >> 20
        );
        Err(ToolError::new(ErrorKind::TooLarge, message))
    }

    /// Stores the steps that are new or have changed.
    pub(crate) async fn save(&self) -> Result<(), ToolError> {
        let _writing = self.writing.lock().await;
        self.check_size()?;
        let steps = self.transcript().take_unsaved();
        if let Err(error) = self.queue.store.put_steps(&self.script, &steps).await {
            self.transcript().mark_unsaved(&steps);
            return Err(error.for_model());
        }
        Ok(())
    }

    /// Stores what a script that waits has done so far, and gives what its caller is to be told.
    pub(crate) async fn stop(&self, error: ToolError) -> ToolError {
        if self.is_stored() && error.pending_id().is_some() { self.save().await.err().unwrap_or(error) } else { error }
    }

    /// Stores all that comes before the call at which the script pauses. Gives the script's record, if that is new.
    pub(super) async fn store_before(&self, call: &Record) -> Result<Option<Record>, ToolError> {
        if self.is_stored() {
            return self.save().await.map(|()| None);
        }
        self.check_size()?;
        let mut script = self.script.clone();
        script.body.waiting_on = Some(call.id.clone());
        self.queue.insert(&mut script, State::Paused).await.map_err(JournalError::for_model)?;
        self.save().await.map(|()| Some(script))
    }

    /// Queues the call, and gives what the script's caller is to be told.
    pub(super) async fn hold(&self, call: Record, new_script: Option<Record>) -> Result<ToolError, JournalError> {
        // At its first pause, the same script that is sent again by the same client joins the one that waits.
        let (within, client) = match &new_script {
            Some(script) => (script_key(&script.body, self.transcript().first_step()), self.client.as_deref()),
            None => (call.id.clone(), None),
        };
        let held = self.queue.hold(call, &Owner { within: &within, client, prefix: "" }).await?;
        let is_own = held.script_id() == Some(self.script.id());
        if let Some(script) = new_script.filter(|_| !is_own) {
            self.queue.store.remove(&script).await?;
        }
        self.has_paused.store(is_own, Ordering::Release);
        Ok(unfinished(&self.queue, &held))
    }

    /// Ends this run, and gives a bookmark if the script has paused where one can be kept.
    pub(crate) fn take_bookmark(&self) -> Option<Bookmark> {
        let transcript = std::mem::take(&mut *self.transcript());
        let is_at_the_end = transcript.has_caught_up() && !transcript.has_rounds_left();
        if !self.has_paused.load(Ordering::Acquire) || !is_at_the_end || transcript.bytes() > MAX_BOOKMARK_BYTES {
            return None;
        }
        Some(Bookmark { script_id: self.script.id.clone(), resumes: self.script.body.resumes, transcript })
    }
}
