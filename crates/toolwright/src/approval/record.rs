//! One call in a queue.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;

use crate::context::Caller;
use crate::registry::{Candidate, Verdict};
use crate::stored::digest::{call_key, schema_hash};
use crate::stored::record::{Body, CheckedAmendment, State};
use crate::tool::{Plan, ToolCall, ToolResult, ToolSpec, without_bound};

/// A call in a journal.
#[derive(Clone, Debug)]
pub struct Record {
    pub(crate) id: String,
    pub(crate) state: State,
    /// Counts the changes, for compare-and-swap.
    pub(crate) version: i64,
    /// Times are milliseconds since 1970.
    pub(crate) created_at: i64,
    pub(crate) updated_at: i64,
    /// When a pending call expires, or a running one's lease ends.
    pub(crate) due_at: Option<i64>,
    /// Finds the record from an equal call, until it has a result or never will.
    pub(crate) open_key: Option<String>,
    pub(crate) script_id: Option<String>,
    pub(crate) body: Body,
    /// What the body's `rest_of_plan` leads to, once that has been read.
    pub(crate) rest_of_plan: Option<Plan>,
}

/// How long a record may stay in a state.
#[derive(Clone, Copy)]
pub(crate) struct Timing {
    /// Pending, without a decision.
    pub(crate) expiry: Duration,
    /// Running, without a sign of life from its process.
    pub(crate) lease: Duration,
}

impl Record {
    /// A record that is not stored yet.
    pub(crate) fn new(id: String, spec: &ToolSpec, arguments: Value, caller: Caller) -> Self {
        let body = Body {
            tool: spec.name().to_owned(),
            schema_hash: schema_hash(spec.input_schema()),
            arguments,
            principal: caller.principal,
            tenant: caller.tenant,
            is_read: !spec.has_effects(),
            ..Body::default()
        };
        let created_at = now();
        Self {
            id,
            state: State::Pending,
            version: 0,
            created_at,
            updated_at: created_at,
            due_at: None,
            open_key: None,
            script_id: None,
            body,
            rest_of_plan: None,
        }
    }

    /// The record of a call in the pipeline, with what the decide step made of it. It is not stored yet.
    pub(crate) fn of_call(id: String, call: &Candidate<'_>, verdict: &Verdict) -> Self {
        let mut record = Self::new(id, call.spec, call.arguments.to_value(), call.scope.caller());
        record.body.bound.clone_from(&call.bound);
        record.body.ask_reason = verdict.ask_reason().map(String::from);
        record.body.takes_result = call.spec.handler.is_external && !matches!(verdict, Verdict::Unapproved { .. });
        if let Verdict::Approved { by, .. } = verdict {
            record.sign(by, None);
        }
        record
    }

    pub(super) fn enter(&mut self, state: State, timing: Timing) {
        self.state = state;
        self.version += 1;
        self.updated_at = now();
        self.due_at = match state {
            State::Pending => Some(self.updated_at.saturating_add(millis(timing.expiry))),
            State::Running => Some(self.updated_at.saturating_add(millis(timing.lease))),
            _ => None,
        };
        if matches!(state, State::Denied | State::Expired | State::Done) {
            self.open_key = None;
        }
    }

    /// The state that it must move on to, if its time in this one is up.
    pub(super) fn state_when_overdue(&self) -> Option<State> {
        if self.due_at? > now() {
            return None;
        }
        Some(if self.state == State::Pending { State::Expired } else { self.state_without_its_process() })
    }

    /// What a running record becomes when its lease runs out. Running a script again repeats nothing, and nor does
    /// delivering an external call's result.
    pub(super) fn state_without_its_process(&self) -> State {
        if self.body.is_script || self.body.takes_result { State::Approved } else { State::OutcomeUnknown }
    }

    pub(super) fn sign(&mut self, by: &str, reason: Option<&str>) {
        self.body.decided_by = Some(by.to_owned());
        self.body.decided_at = Some(now());
        self.body.reason = reason.map(String::from);
    }

    /// The name that was called in each registry on the way, the outermost first. It is never empty.
    pub(super) fn route(&self) -> &[String] {
        if self.body.route.is_empty() { std::slice::from_ref(&self.body.tool) } else { &self.body.route }
    }

    pub(crate) fn set_route(&mut self, names: &[String]) {
        if !names.is_empty() && names != self.route() {
            self.body.route = names.to_vec();
        }
    }

    /// The id of the script that made the call, or else its own.
    pub(super) fn root_id(&self) -> &str {
        self.script_id().unwrap_or(&self.id)
    }

    pub(crate) fn caller(&self) -> Caller {
        Caller { tenant: self.body.tenant.clone(), principal: self.body.principal.clone() }
    }

    /// The call as it was approved, to the tool under this name.
    pub(crate) fn to_call(&self, name: &str) -> ToolCall {
        ToolCall::from_value(name, self.callers_arguments()).with_id(self.id())
    }

    /// The arguments that it would run with, but for the bound ones.
    pub(crate) fn callers_arguments(&self) -> Value {
        without_bound(self.amended().unwrap_or(self.arguments()).clone(), &self.body.bound)
    }

    /// A copy that also holds what the pipeline has made of its amended arguments, if it has any.
    pub(super) fn as_checked(&self, call: &Candidate<'_>) -> Self {
        let mut record = self.clone();
        if self.amended().is_some() {
            let as_if_made_so = Body { arguments: call.arguments.to_value(), ..self.body.clone() };
            let call_key = call_key(&as_if_made_so);
            record.body.checked = Some(CheckedAmendment { arguments: as_if_made_so.arguments, call_key });
        }
        record
    }

    /// Whether a call with this key is equal to this one, as it was made or as it was amended.
    pub(super) fn has_call_key(&self, key: &str) -> bool {
        let as_made = self.open_key.as_ref().is_some_and(|open_key| open_key.starts_with(key));
        as_made || self.body.checked.as_ref().is_some_and(|checked| checked.call_key == key)
    }

    /// The same as [`plan`](Self::plan), in any state.
    pub(crate) fn stored_plan(&self) -> Option<&Plan> {
        self.body.plan.as_ref().or(self.rest_of_plan.as_ref())
    }

    /// Who has approved the call's whole plan. Denying the call withdraws that too.
    pub(crate) fn plan_approved_by(&self) -> Option<&str> {
        self.body.plan_approved_by.as_deref().filter(|_| self.state != State::Denied)
    }

    /// When a person last answered for the call, or for one of the script's.
    pub(super) fn answered_at(&self) -> i64 {
        let decided_at = self.body.decided_at.filter(|_| self.settled_by().is_none());
        self.body.answered_at.or(decided_at).unwrap_or(self.updated_at)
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

    /// The name that the caller used. It is not [`tool`](Self::tool) if the call came through `call_tool`, or through a
    /// registry that merged the tool under a prefix and has no journal of its own.
    pub(crate) fn called_as(&self) -> &str {
        self.body.route.first().unwrap_or(&self.body.tool)
    }

    /// The arguments, bound ones included, exactly as the handler gets them unless they are [`amended`](Self::amended).
    pub fn arguments(&self) -> &Value {
        &self.body.arguments
    }

    /// The arguments that the call was approved with in place of its own, as they were given.
    pub fn amended(&self) -> Option<&Value> {
        self.body.amended.as_ref()
    }

    /// The arguments that have passed the pipeline, bound ones included. They are the call's own until it has been
    /// resumed with amended ones. Whoever does the work of a call that [awaits a result](Self::awaits_result) needs these.
    pub fn checked_arguments(&self) -> &Value {
        self.body.checked.as_ref().map_or(self.arguments(), |checked| &checked.arguments)
    }

    /// Whether it is a call to an [`ExternalTool`](crate::ExternalTool) that now waits for its result, and not for
    /// approval.
    pub fn awaits_result(&self) -> bool {
        self.state == State::Pending && self.body.takes_result
    }

    /// Who made the call. Only a context with the same principal can resume it.
    pub fn principal(&self) -> Option<&str> {
        self.body.principal.as_deref()
    }

    /// The caller's tenant. Only a context with the same tenant can resume the call.
    pub fn tenant(&self) -> Option<&str> {
        self.body.tenant.as_deref()
    }

    /// The record of the script that made the call, whose arguments hold its source.
    pub fn script_id(&self) -> Option<&str> {
        self.script_id.as_deref()
    }

    /// For a script's call that is pending or approved, what the script is expected to do, with this call first.
    /// A call that was queued in format 1 has none, and nor has one that only waits for its result.
    pub fn plan(&self) -> Option<&Plan> {
        self.stored_plan().filter(|_| matches!(self.state, State::Pending | State::Approved))
    }

    /// When the call was queued.
    pub fn created_at(&self) -> SystemTime {
        time(self.created_at)
    }

    /// Why hooks asked for approval, with one reason on each line. `None` if only the tool's tier asked.
    pub fn ask_reason(&self) -> Option<&str> {
        self.body.ask_reason.as_deref()
    }

    /// Who approved or denied it. For a call that an [`Approver`](crate::Approver) granted, it is `the approver`.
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

    /// Who said how it ended, after its outcome was unknown, or who gave an external call its result.
    pub fn settled_by(&self) -> Option<&str> {
        self.body.settled_by.as_deref()
    }

    /// The result, once it is done.
    pub fn result(&self) -> Option<&ToolResult> {
        self.body.result.as_ref()
    }
}

pub(crate) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, millis)
}

pub(crate) fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

fn time(millis: i64) -> SystemTime {
    UNIX_EPOCH.checked_add(Duration::from_millis(millis.unsigned_abs())).unwrap_or(UNIX_EPOCH)
}
