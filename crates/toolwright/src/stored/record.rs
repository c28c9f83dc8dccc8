//! The `state` and `body` columns of a call's row.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::effects::FailedRun;
use super::plan::RestOfPlan;
use crate::tool::{Plan, ToolResult};

/// Where a call is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// It waits for a person's approval or, if it is an external call, for its result.
    Pending,
    /// It waits to be resumed. So does a call that was claimed but never started, and a script whose process died.
    Approved,
    /// A person refused it.
    Denied,
    /// Nobody decided in time.
    Expired,
    /// A process has claimed it.
    Running,
    /// Its result is stored.
    Done,
    /// It started, and then timed out, panicked or lost its process. It stays so until a person settles it.
    OutcomeUnknown,
    /// It is a script that waits on one of its calls.
    Paused,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// All of a record that is never searched by. It is stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Body {
    /// The tool's name in the registry whose journal this is.
    pub(crate) tool: String,
    pub(crate) schema_hash: String,
    pub(crate) arguments: Value,
    pub(crate) principal: Option<String>,
    pub(crate) is_script: bool,
    pub(crate) decided_by: Option<String>,
    /// Milliseconds since 1970.
    pub(crate) decided_at: Option<i64>,
    /// Why it was denied.
    pub(crate) reason: Option<String>,
    pub(crate) settled_by: Option<String>,
    /// Tells the process that runs the call from any that ran it before.
    pub(crate) claim: Option<String>,
    /// The call that a paused script waits on.
    pub(crate) waiting_on: Option<String>,
    pub(crate) result: Option<ToolResult>,
    /// Why hooks asked for approval. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ask_reason: Option<String>,
    /// Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tenant: Option<String>,
    /// The names of those `arguments` that the host bound, sorted. Since format 2.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) bound: Vec<String>,
    /// The arguments that an approval gave in place of the caller's. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) amended: Option<Value>,
    /// What the pipeline made of `amended`, once it has passed. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) checked: Option<CheckedAmendment>,
    /// The call is to an external tool, and needs no more approval. Since format 2.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) takes_result: bool,
    /// An external call's result, until the hooks have reviewed it and it becomes `result`. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) external_result: Option<ToolResult>,
    /// The name that was called in each registry on the way, the outermost first. It is empty if that is only `tool`.
    /// Since format 2.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) route: Vec<String>,
    /// The tool only read when the call was queued, so the call may start again if it is cut short. Since format 2.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_read: bool,
    /// The Python names of the tools that a script mentions, and that had effects when it began. Since format 2.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) writes: Vec<String>,
    /// For each tool with bound arguments that a script mentions, the digest of their values. Since format 2.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) bindings: BTreeMap<String, String>,
    /// How often a script has been claimed to go on. Since format 2.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) resumes: u64,
    /// What a script runs on. Since format 2: a script without it is Monty's, with the prelude and the conversion of
    /// results that format 1 had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) engine: Option<ScriptEngine>,
    /// The plan that begins with this call of a script's. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none", with = "super::plan")]
    pub(crate) plan: Option<Plan>,
    /// In place of `plan`, for a call that an earlier plan has foreseen. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rest_of_plan: Option<RestOfPlan>,
    /// How many plans the script had made, up to this call's, since one last foresaw a call. Since format 2.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) fruitless_plans: u64,
    /// Who approved the whole plan, and not this call alone. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) plan_approved_by: Option<String>,
    /// Present if the record is that of a script which failed after it had made effects. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failed_run: Option<FailedRun>,
    /// The HTTP client that a script or a failed run belongs to. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) client: Option<String>,
    /// Finds the record when a gateway is sent the same request again, until its result is collected. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) request_key: Option<String>,
    /// When the call that a script last waited on was decided or settled. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) answered_at: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CheckedAmendment {
    /// As the handler gets them.
    pub(crate) arguments: Value,
    /// The key of a call that is made with these arguments, which an unknown outcome must block too.
    pub(crate) call_key: String,
}

/// The engine that a script began on, with what it needs to take the same path again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
pub(crate) enum ScriptEngine {
    Monty,
    CPython {
        /// Such as `3.12.1`.
        version: String,
        /// In hexadecimal. All of the script's randomness follows from it.
        seed: String,
        /// Of the local time zone, in seconds.
        utc_offset: i32,
    },
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
