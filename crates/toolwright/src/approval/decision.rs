//! What a person, or the system outside, can say of a pending call.

use serde_json::Value;

use super::error::{JournalError, JournalErrorKind};
use super::queue::{Queue, check_depth};
use super::record::Record;
use crate::context::Effect;
use crate::stored::record::State;
use crate::text::{describe, quote};
use crate::tool::ToolResult;

impl Queue {
    /// Approves a call, perhaps with other arguments. Saying the same twice is no error, and the first saying is kept.
    pub(crate) async fn approve(&self, id: &str, by: &str, amended: Option<&Value>) -> Result<Record, JournalError> {
        if let Some(amended) = amended {
            check_amendment(&self.get(id).await?.ok_or_else(|| JournalError::not_found(id))?, amended)?;
        }
        let sign = |record: &mut Record| {
            if record.state != State::Pending || record.awaits_result() {
                return None;
            }
            record.sign(by, None);
            record.body.amended = amended.cloned();
            Some(State::Approved)
        };
        let record = self.update(id, sign).await?;

        if record.body.takes_result {
            return Err(JournalError::refused(&record, "approved", "it takes a result instead"));
        }
        let was_approved = match record.state {
            State::Approved => true,
            State::Denied | State::Expired => false,
            _ => record.decided_by().is_some(),
        };
        if !was_approved {
            return Err(JournalError::wrong_state(&record, "approved"));
        }
        // To say nothing would let a person believe that their arguments are the ones that run.
        let will_run = record.amended().unwrap_or(record.arguments());
        if amended.is_some_and(|amended| amended != will_run) {
            return Err(JournalError::refused(&record, "amended", "it is approved with other arguments already"));
        }
        Ok(record)
    }

    /// Approves a call with the rest of its plan, if it has one. One that is approved alone can still be given its plan,
    /// until it is claimed.
    pub(crate) async fn approve_plan(&self, id: &str, by: &str) -> Result<Record, JournalError> {
        let has_plan = |record: &Record| record.body.plan.is_some() || record.body.rest_of_plan.is_some();
        let sign = |record: &mut Record| {
            let is_open = matches!(record.state, State::Pending | State::Approved) && !record.body.takes_result;
            if !is_open || !has_plan(record) || record.amended().is_some() || record.plan_approved_by().is_some() {
                return None;
            }
            if record.state == State::Pending {
                record.sign(by, None);
            }
            record.body.plan_approved_by = Some(by.to_owned());
            Some(State::Approved)
        };
        let record = self.update(id, sign).await?;
        if !has_plan(&record) {
            return self.approve(id, by, None).await;
        }
        match record.plan_approved_by() {
            Some(_) => Ok(record),
            None if record.amended().is_some() => {
                Err(JournalError::refused(&record, "approved with its plan", "it is approved with other arguments"))
            }
            None => Err(JournalError::wrong_state(&record, "approved with its plan")),
        }
    }

    /// Denies a call. An approval can be withdrawn until the call is claimed, but a result that has come cannot.
    pub(crate) async fn deny(&self, id: &str, by: &str, reason: &str) -> Result<Record, JournalError> {
        let sign = |record: &mut Record| {
            let is_open = matches!(record.state, State::Pending | State::Approved);
            if !is_open || record.body.is_script || record.body.external_result.is_some() {
                return None;
            }
            record.sign(by, Some(reason));
            Some(State::Denied)
        };
        let record = self.update(id, sign).await?;
        if record.state == State::Denied { Ok(record) } else { Err(JournalError::wrong_state(&record, "denied")) }
    }

    /// Gives an external call its result. The call is then ready to be resumed, which shows the result to the hooks.
    pub(crate) async fn complete(&self, id: &str, by: &str, mut result: ToolResult) -> Result<Record, JournalError> {
        result.set_effect(Effect::Finished);
        loop {
            let mut record = self.get(id).await?.ok_or_else(|| JournalError::not_found(id))?;
            if record.state != State::Pending {
                return Err(JournalError::wrong_state(&record, "completed"));
            }
            if !record.awaits_result() {
                return Err(JournalError::refused(&record, "completed", "it waits for approval instead"));
            }
            if record.decided_by().is_none() {
                record.sign(by, None);
            }
            record.body.settled_by = Some(by.to_owned());
            record.body.external_result = Some(result.clone());
            // From now on an equal call is a new question, and must not be given this answer.
            record.open_key = None;
            if self.advance(&mut record, State::Approved).await? {
                return Ok(record);
            }
        }
    }
}

/// What can be said of new arguments without their tool. The rest is checked when the call is resumed.
fn check_amendment(record: &Record, amended: &Value) -> Result<(), JournalError> {
    let invalid = |cause: String| {
        JournalError::new(
            JournalErrorKind::InvalidAmendment,
            format!("the call {} cannot be amended: {cause}", record.id),
        )
    };
    check_depth(amended).map_err(invalid)?;
    if !amended.is_object() {
        return Err(invalid(format!("its arguments must be an object, and not {}", describe(amended))));
    }
    let is_changed = |name: &&String| amended.get(name).is_some_and(|value| *value != record.arguments()[name]);
    match record.body.bound.iter().find(is_changed) {
        Some(name) => Err(invalid(format!("the argument {} is bound by the host", quote(name)))),
        None => Ok(()),
    }
}
