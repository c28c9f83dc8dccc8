//! A result and its error, as JSON.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::arguments::{Mend, Problem};
use crate::context::Effect;
use crate::tool::{ErrorKind, Json, Part, ResultDetails, ToolError, ToolResult};

#[derive(Serialize, Deserialize)]
struct StoredResult<'a> {
    parts: Cow<'a, [Part]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    details: Option<StoredDetails<'a>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredDetails<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Cow<'a, ToolError>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    metadata: Cow<'a, Map<String, Value>>,
    #[serde(skip_serializing_if = "<[Mend]>::is_empty")]
    mends: Cow<'a, [Mend]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured: Option<Cow<'a, Json>>,
    /// The result's text may be JSON.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    imported: bool,
    /// Since format 2. Like all JSON from a server it is stored as text, so that no depth makes the record unreadable.
    #[serde(skip_serializing_if = "Option::is_none")]
    meta: Option<Cow<'a, Json>>,
    /// Since format 2.
    #[serde(skip_serializing_if = "<[Option<Json>]>::is_empty")]
    part_extras: Cow<'a, [Option<Json>]>,
    /// The effect of a result that is no error, unless it is `Finished`. Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<StoredEffect>,
    /// Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<Cow<'a, str>>,
    /// Since format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_bytes: Option<usize>,
    /// Since format 2.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    hides_success: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredError<'a> {
    kind: ErrorKind,
    message: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "<[Problem]>::is_empty")]
    problems: Cow<'a, [Problem]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pending_id: Option<Cow<'a, str>>,
    /// The effect, unless it is the one that [`implied_effect`] gives. Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    effect: Option<StoredEffect>,
    /// Since format 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    transient: bool,
    /// Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredEffect {
    NotStarted,
    Finished,
    Unknown,
}

impl StoredEffect {
    fn unless_implied(effect: Effect, implied: Effect) -> Option<Self> {
        if effect == implied {
            return None;
        }
        Some(match effect {
            Effect::NotStarted => Self::NotStarted,
            Effect::Finished => Self::Finished,
            Effect::Unknown => Self::Unknown,
        })
    }

    fn read(self) -> Effect {
        match self {
            Self::NotStarted => Effect::NotStarted,
            Self::Finished => Effect::Finished,
            Self::Unknown => Effect::Unknown,
        }
    }
}

/// The effect of an error that was stored without one. This is the only place where a kind stands for an effect.
fn implied_effect(kind: ErrorKind) -> Effect {
    match kind {
        ErrorKind::UnknownTool
        | ErrorKind::Truncated
        | ErrorKind::Denied
        | ErrorKind::ApprovalRequired
        | ErrorKind::Skipped
        | ErrorKind::Unavailable => Effect::NotStarted,
        ErrorKind::Panicked | ErrorKind::TimedOut | ErrorKind::Cancelled | ErrorKind::OutcomeUnknown => Effect::Unknown,
        // A handler that has run can give these too, and to say that it did not would invite a repeat.
        ErrorKind::InvalidArguments | ErrorKind::TooLarge | ErrorKind::Failed => Effect::Finished,
    }
}

impl Serialize for ToolError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = StoredError {
            kind: self.kind(),
            message: self.message().into(),
            problems: self.problems().into(),
            pending_id: self.pending_id().map(Cow::Borrowed),
            effect: StoredEffect::unless_implied(self.effect(), implied_effect(self.kind())),
            transient: self.is_transient(),
            retry_after_ms: self.retry_after().map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX)),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ToolError {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredError::deserialize(deserializer)?;
        let effect = stored.effect.map_or(implied_effect(stored.kind), StoredEffect::read);
        let mut error = Self::new(stored.kind, stored.message)
            .with_problems(stored.problems.into())
            .with_effect(effect)
            .with_transient(stored.transient);
        if let Some(id) = stored.pending_id {
            error = error.with_pending_id(id);
        }
        if let Some(millis) = stored.retry_after_ms {
            error = error.with_retry_after(Duration::from_millis(millis));
        }
        Ok(error)
    }
}

impl Serialize for ToolResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let details = self.details().map(|details| StoredDetails {
            error: details.error.as_ref().map(Cow::Borrowed),
            metadata: Cow::Borrowed(&details.metadata),
            mends: Cow::Borrowed(&details.mends),
            structured: details.structured.as_ref().map(Cow::Borrowed),
            imported: details.text_may_be_json,
            meta: details.meta.as_ref().map(Cow::Borrowed),
            part_extras: Cow::Borrowed(&details.part_extras),
            effect: details.effect.and_then(|effect| StoredEffect::unless_implied(effect, Effect::Finished)),
            notice: details.notice.as_deref().map(Cow::Borrowed),
            max_bytes: details.max_bytes,
            hides_success: details.hides_success,
        });
        StoredResult { parts: self.parts().into(), details }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ToolResult {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredResult::deserialize(deserializer)?;
        let details = stored.details.map(|details| ResultDetails {
            error: details.error.map(Cow::into_owned),
            metadata: details.metadata.into_owned(),
            mends: details.mends.into_owned(),
            structured: details.structured.map(Cow::into_owned),
            text_may_be_json: details.imported,
            meta: details.meta.map(Cow::into_owned),
            part_extras: details.part_extras.into_owned(),
            effect: details.effect.map(StoredEffect::read),
            notice: details.notice.map(Cow::into_owned),
            max_bytes: details.max_bytes,
            preview: None,
            hides_success: details.hides_success,
        });
        Ok(Self::from_parts(stored.parts.into_owned(), details))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_result_without_an_effect_gets_one_from_its_kind() {
        let cases = [
            ("denied", Effect::NotStarted),
            ("timed_out", Effect::Unknown),
            ("invalid_arguments", Effect::Finished),
            ("too_large", Effect::Finished),
        ];
        for (kind, effect) in cases {
            let stored = json!({ "parts": [], "details": { "error": { "kind": kind, "message": "" } } });
            assert_eq!(serde_json::from_value::<ToolResult>(stored).unwrap().effect(), effect, "{kind}");
        }
        assert_eq!(serde_json::from_value::<ToolResult>(json!({ "parts": [] })).unwrap().effect(), Effect::Finished);
    }

    #[test]
    fn every_effect_survives_storage() {
        let timed_out = ToolResult::from(ToolError::new(ErrorKind::TimedOut, "late"));
        for mut result in [ToolResult::success("done"), ToolResult::error("no"), timed_out] {
            for effect in [Effect::NotStarted, Effect::Finished, Effect::Unknown] {
                result.set_effect(effect);
                assert_eq!(serde_json::from_value::<ToolResult>(json!(result)).unwrap().effect(), effect);
            }
        }
    }
}
