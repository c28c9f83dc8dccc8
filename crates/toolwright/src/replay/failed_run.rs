//! The record of a script that failed after it had made effects, and the claim that continues it once.

use std::sync::Arc;

use crate::approval::{JournalError, Queue, Record, ScriptClaim, Sender};
use crate::context::{Effect, Scope};
use crate::stored::digest::continuation_id;
use crate::stored::effects::{FailedRun, MadeCall, PausedAt};
use crate::stored::record::State;
use crate::text::quote;
use crate::tool::{ErrorKind, ToolError};

/// Stores a failed run as a record that is done. `record` has the script's source and its sender.
pub(crate) async fn store_failed_run(
    queue: &Queue,
    mut record: Record,
    run: FailedRun,
) -> Result<String, JournalError> {
    record.body.failed_run = Some(run);
    queue.insert(&mut record, State::Done).await?;
    Ok(record.id)
}

/// A failed run that its own sender has named.
pub(crate) struct EarlierRun {
    queue: Queue,
    /// Without `run`, which may be large.
    record: Record,
    run: FailedRun,
}

impl EarlierRun {
    pub(crate) async fn find(queue: &Queue, id: &str, sender: &Sender) -> Result<Self, ToolError> {
        let record = queue.get(id).await.map_err(JournalError::for_model)?;
        // Another's run must look like one that does not exist.
        if let Some(mut record) = record.filter(|record| Sender::of_record(record) == *sender)
            && let Some(run) = record.body.failed_run.take()
        {
            return Ok(Self { queue: queue.clone(), record, run });
        }
        Err(refusal(format!(
            "There is no failed run {} of this caller's, or it has been forgotten. Find out which calls were made, \
             and send a script that makes only the rest, without `continues`.",
            quote(id)
        )))
    }

    pub(crate) fn into_effects(self) -> Vec<MadeCall> {
        self.run.effects
    }

    pub(crate) fn refuse_if_continued(&self) -> Result<(), ToolError> {
        if self.run.is_continued { Err(self.continued_already()) } else { Ok(()) }
    }

    /// Takes the right to continue the run. In a journal, `script` is stored and claimed at once, so that it can be
    /// resumed if its process dies: nobody could continue the run a second time.
    pub(crate) async fn claim(
        &self,
        mut script: Record,
        caller: &Arc<Scope>,
    ) -> Result<Option<ScriptClaim>, ToolError> {
        self.refuse_if_continued()?;
        if let Some(paused) = &self.run.paused {
            self.close(paused).await?;
        }
        if !self.queue.store.is_durable() {
            return if self.mark().await? { Ok(None) } else { Err(self.continued_already()) };
        }
        script.id = continuation_id(self.record.id());
        let claim = ScriptClaim::create(&self.queue, script, caller).await.map_err(JournalError::for_model)?;
        let claim = claim.ok_or_else(|| self.continued_already())?;
        // The new record is the claim. The mark only outlasts it, should it be pruned first.
        if let Err(error) = self.mark().await {
            tracing::warn!(%error, "a run could not be marked as continued");
        }
        Ok(Some(claim))
    }

    /// Says whether nobody else has changed the record since it was read.
    async fn mark(&self) -> Result<bool, ToolError> {
        let mut record = self.record.clone();
        record.body.failed_run = Some(FailedRun { is_continued: true, ..self.run.clone() });
        self.queue.advance(&mut record, State::Done).await.map_err(JournalError::for_model)
    }

    /// Ends the paused script that the run was, since resuming it too would repeat what the new script does.
    async fn close(&self, paused: &PausedAt) -> Result<(), ToolError> {
        let is_as_it_failed = |script: &Record| script.body.resumes == paused.resumes;
        let close = |script: &mut Record| {
            let is_closable = script.state == State::Paused && is_as_it_failed(script);
            is_closable.then(|| {
                let message = "The script passed a limit, and a corrected one has continued it.";
                script.body.result = Some(ToolError::failed(message).into());
                State::Done
            })
        };
        let script = self.queue.update(&paused.script_id, close).await.map_err(JournalError::for_model)?;
        if script.state == State::Done && is_as_it_failed(&script) {
            return Ok(());
        }
        Err(refusal(format!("The run {} has been resumed since it failed, and may have done more.", self.record.id())))
    }

    fn continued_already(&self) -> ToolError {
        let id = self.record.id();
        let mut message = format!(
            "The run {id} has been continued already, and that script may have done all of its work. If it failed, continue \
             the id that it gave. If it gave none, find out which calls were made before you send another script."
        );
        if self.queue.store.is_durable() {
            message += &format!(" A script that was cut short can be resumed as {}.", continuation_id(id));
        }
        refusal(message)
    }
}

fn refusal(message: String) -> ToolError {
    ToolError::new(ErrorKind::InvalidArguments, format!("Nothing was run. {message}")).with_effect(Effect::NotStarted)
}
