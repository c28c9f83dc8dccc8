use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{JournalError, Ledger};
use crate::registry::denied;
use crate::text::clip;
use crate::tool::{ErrorKind, ToolError, ToolResult, ToolSpec};

/// Where a call is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// It waits for a person.
    Pending,
    /// It waits to be resumed. So does a script whose process died.
    Approved,
    /// A person refused it.
    Denied,
    /// Nobody decided in time.
    Expired,
    /// A process has claimed it.
    Running,
    /// Its result is stored.
    Done,
    /// It started, and then timed out or lost its process. It stays so until a person settles it.
    OutcomeUnknown,
    /// It is a script that waits on one of its calls.
    Paused,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A call in a journal.
#[derive(Clone, Debug)]
pub struct Record {
    pub(crate) id: String,
    pub(crate) state: State,
    pub(crate) version: i64,
    /// Times are milliseconds since 1970.
    pub(crate) created_at: i64,
    pub(crate) updated_at: i64,
    /// When a pending call expires, or a running one's lease ends.
    pub(crate) due_at: Option<i64>,
    /// Shared by the same calls while one of them is undecided or unfinished.
    pub(crate) open_key: Option<String>,
    pub(crate) script_id: Option<String>,
    pub(crate) body: Body,
}

/// What is never searched by, stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Body {
    pub(super) tool: String,
    pub(super) schema_hash: String,
    pub(super) arguments: Value,
    pub(super) principal: Option<String>,
    pub(super) is_script: bool,
    decided_by: Option<String>,
    decided_at: Option<i64>,
    reason: Option<String>,
    pub(crate) settled_by: Option<String>,
    /// Tells the process that runs the call from any that ran it before.
    pub(crate) claim: Option<String>,
    /// The call that a paused script waits on.
    pub(super) waiting_on: Option<String>,
    pub(crate) result: Option<ToolResult>,
}

/// One host call of a script.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    /// A digest of what was asked.
    pub(super) request: String,
    pub(super) result: Option<ToolResult>,
    /// For an awaited call, the number of the wait that its result ended.
    pub(super) round: Option<usize>,
}

impl Record {
    pub(super) fn new(id: String, spec: &ToolSpec, arguments: Value, principal: Option<&str>) -> Self {
        let body = Body {
            tool: spec.name().to_owned(),
            schema_hash: digest(spec.input_schema().clone()),
            arguments,
            principal: principal.map(String::from),
            ..Body::default()
        };
        let (created_at, state) = (now(), State::Pending);
        Self {
            id,
            state,
            version: 0,
            created_at,
            updated_at: created_at,
            due_at: None,
            open_key: None,
            script_id: None,
            body,
        }
    }

    /// `within` tells apart the same call in different scripts.
    pub(super) fn make_pending(&mut self, ledger: &Ledger, within: &str) {
        let Body { tool, schema_hash, arguments, principal, .. } = &self.body;
        self.open_key = Some(digest(json!([principal, tool, schema_hash, arguments, within])));
        self.enter(State::Pending, ledger);
    }

    pub(super) fn enter(&mut self, state: State, ledger: &Ledger) {
        (self.state, self.version, self.updated_at) = (state, self.version + 1, now());
        let lasting = |time: Duration| self.updated_at.saturating_add(time.as_millis().try_into().unwrap_or(i64::MAX));
        self.due_at = match state {
            State::Pending => Some(lasting(ledger.expiry)),
            State::Running => Some(lasting(ledger.lease)),
            _ => None,
        };
        if matches!(state, State::Denied | State::Expired | State::Done) {
            self.open_key = None;
        }
    }

    pub(super) fn state_when_overdue(&self) -> Option<State> {
        self.due_at.filter(|due| *due <= now()).map(|_| match self.state {
            State::Pending => State::Expired,
            // Running a script again repeats nothing.
            _ if self.body.is_script => State::Approved,
            _ => State::OutcomeUnknown,
        })
    }

    pub(super) fn sign(&mut self, by: &str, reason: Option<&str>) {
        self.body.decided_by = Some(by.to_owned());
        self.body.decided_at = Some(now());
        self.body.reason = reason.map(String::from);
    }

    /// What a caller is told of a call that has no result.
    pub(super) fn unfinished(&self) -> ToolError {
        let (tool, id) = (clip(self.tool(), 128), &self.id);
        match self.state {
            State::Denied => denied(&tool, self.reason().unwrap_or_default()),
            State::Expired => denied(&tool, "nobody approved it in time"),
            State::OutcomeUnknown => {
                let advice = "Do not call it again: a person must find out and settle";
                let message = format!("`{tool}` was started, and whether it took effect is not known. {advice} {id}.");
                ToolError::new(ErrorKind::OutcomeUnknown, message).with_pending_id(id)
            }
            State::Approved | State::Running => {
                let message = format!(
                    "`{tool}` is approved already, and its result comes from resuming {id}. Do not call it again."
                );
                ToolError::new(ErrorKind::ApprovalRequired, message).with_pending_id(id)
            }
            _ => {
                let message = format!("`{tool}` needs approval and waits for it as {id}. Do not call it again.");
                ToolError::new(ErrorKind::ApprovalRequired, message).with_pending_id(id)
            }
        }
    }

    /// The id to approve, deny or resume.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Where the call is in its life.
    pub fn state(&self) -> State {
        self.state
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.body.tool
    }

    /// The arguments, exactly as the handler gets them.
    pub fn arguments(&self) -> &Value {
        &self.body.arguments
    }

    /// Who made the call. Only a context with the same principal can resume it.
    pub fn principal(&self) -> Option<&str> {
        self.body.principal.as_deref()
    }

    /// The record of the script that made the call, whose arguments hold its source.
    pub fn script_id(&self) -> Option<&str> {
        self.script_id.as_deref()
    }

    /// When the call was queued.
    pub fn created_at(&self) -> SystemTime {
        time(self.created_at)
    }

    /// Who approved or denied it.
    pub fn decided_by(&self) -> Option<&str> {
        self.body.decided_by.as_deref()
    }

    /// When it was approved or denied.
    pub fn decided_at(&self) -> Option<SystemTime> {
        self.body.decided_at.map(time)
    }

    /// Why it was denied.
    pub fn reason(&self) -> Option<&str> {
        self.body.reason.as_deref()
    }

    /// Who said how it ended, after its outcome was unknown.
    pub fn settled_by(&self) -> Option<&str> {
        self.body.settled_by.as_deref()
    }

    /// The result, once it is done.
    pub fn result(&self) -> Option<&ToolResult> {
        self.body.result.as_ref()
    }
}

pub(crate) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis().try_into().unwrap_or(i64::MAX))
}

fn time(millis: i64) -> SystemTime {
    UNIX_EPOCH.checked_add(Duration::from_millis(millis.unsigned_abs())).unwrap_or(UNIX_EPOCH)
}

/// The first 128 bits of the SHA-256 of a value's text, with its keys sorted.
pub(crate) fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    HEXLOWER.encode(&Sha256::digest(value.to_string())[..16])
}

pub(crate) fn random_id() -> Result<String, JournalError> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(JournalError::storage)?;
    Ok(HEXLOWER.encode(&bytes))
}
