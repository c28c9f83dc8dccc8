//! A plan, as JSON. It is stored once, in the record of its first call. Since format 2.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::tool::{Plan, PlannedCall, Prediction};

#[derive(Serialize, Deserialize)]
struct StoredPlan<'a> {
    calls: Vec<StoredCall<'a>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unlisted: Cow<'a, BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    early_end: Option<Cow<'a, str>>,
}

#[derive(Serialize, Deserialize)]
struct StoredCall<'a> {
    tool: Cow<'a, str>,
    arguments: Cow<'a, Value>,
    #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
    bound: Cow<'a, [String]>,
    schema_hash: Cow<'a, str>,
    request: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    may_be_a_repeat: bool,
}

/// Where the plan of a later call is: it is the rest of the plan in another record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RestOfPlan {
    /// The id of that record.
    pub(crate) of: String,
    /// How many calls of that plan come before this one.
    pub(crate) after: usize,
}

#[allow(clippy::ref_option, reason = "serde passes the field as it is")]
pub(super) fn serialize<S: Serializer>(plan: &Option<Plan>, serializer: S) -> Result<S::Ok, S::Error> {
    let stored = plan.as_ref().map(|plan| StoredPlan {
        calls: plan.calls().iter().map(StoredCall::of).collect(),
        unlisted: Cow::Borrowed(&plan.prediction.unlisted),
        early_end: plan.prediction.early_end.as_deref().map(Cow::Borrowed),
    });
    stored.serialize(serializer)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Plan>, D::Error> {
    let Some(stored) = Option::<StoredPlan<'_>>::deserialize(deserializer)? else { return Ok(None) };
    Ok(Some(Plan::new(Prediction {
        calls: stored.calls.into_iter().map(StoredCall::read).collect(),
        unlisted: stored.unlisted.into_owned(),
        early_end: stored.early_end.map(Cow::into_owned),
    })))
}

impl<'a> StoredCall<'a> {
    fn of(call: &'a PlannedCall) -> Self {
        Self {
            tool: Cow::Borrowed(&call.tool),
            arguments: Cow::Borrowed(&call.arguments),
            bound: Cow::Borrowed(&call.bound),
            schema_hash: Cow::Borrowed(&call.schema_hash),
            request: Cow::Borrowed(&call.request),
            may_be_a_repeat: call.may_be_a_repeat,
        }
    }

    fn read(self) -> PlannedCall {
        PlannedCall {
            tool: self.tool.into_owned(),
            arguments: self.arguments.into_owned(),
            bound: self.bound.into_owned(),
            schema_hash: self.schema_hash.into_owned(),
            request: self.request.into_owned(),
            may_be_a_repeat: self.may_be_a_repeat,
        }
    }
}
