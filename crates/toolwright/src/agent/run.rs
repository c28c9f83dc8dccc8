//! How far a run has come, and the form in which it is stored.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::ToolResult;
use crate::provider::{Finish, Reply, Usage};

/// A conversation as a run left it. It serialises, so a pending one can be resumed by another process.
///
/// The stored form has a `version`. Every later release reads it, and one from a later release is refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    #[serde(default)]
    pub(super) version: Version,
    pub(super) history: Vec<Value>,
    pub(super) text: String,
    pub(super) finish: Option<Finish>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) finish_reason: Option<String>,
    pub(super) usage: Usage,
    pub(super) turns: usize,
    /// The reply whose calls are not all answered, and the results so far.
    pub(super) paused: Option<(Reply, Vec<ToolResult>)>,
}

/// The `version` of a stored run. One without it is version 1, whose results have no effect.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Version;

impl Version {
    const CURRENT: u64 = 2;
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::CURRENT.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let version = u64::deserialize(deserializer)?;
        if version > Self::CURRENT {
            let known = Self::CURRENT;
            return Err(D::Error::custom(format!(
                "the run has version {version}, and this release reads up to {known}"
            )));
        }
        Ok(Self)
    }
}

impl Run {
    /// What the model said last: its answer, unless the run is pending.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How the model's last reply ended. Only after [`Finish::Stop`] is the text a whole answer.
    pub fn finish(&self) -> Option<Finish> {
        self.finish
    }

    /// The provider's own word for how that reply ended, if it gave one.
    pub fn finish_reason(&self) -> Option<&str> {
        self.finish_reason.as_deref()
    }

    /// The messages so far, in the provider's shape and without the system prompt. A pending turn is not among them.
    pub fn history(&self) -> &[Value] {
        &self.history
    }

    /// The tokens of all turns together.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// How many times the model replied.
    pub fn turns(&self) -> usize {
        self.turns
    }

    /// Whether the run waits on a journal, and is to be given to [`Agent::resume`](super::Agent::resume).
    pub fn is_pending(&self) -> bool {
        self.paused.is_some()
    }

    /// The ids of the calls that it waits on.
    pub fn pending_ids(&self) -> Vec<&str> {
        self.paused.iter().flat_map(|(_, results)| results).filter_map(ToolResult::pending_id).collect()
    }

    pub(super) fn count_turn(&mut self, reply: &Reply) {
        // A paused turn and its sequel are one answer.
        if self.finish != Some(Finish::Paused) {
            self.text.clear();
        }
        self.text.push_str(reply.text());
        self.finish = Some(reply.finish());
        self.finish_reason = reply.finish_reason().map(String::from);
        self.usage += reply.usage();
        self.turns = self.turns.saturating_add(1);
    }
}
