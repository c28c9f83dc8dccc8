//! How a reply ended, and which of its calls that ending vouches for. `read::verdict` applies this to each call.

use serde::{Deserialize, Serialize};

/// How a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// The text is the model's answer.
    Stop,
    /// The model waits for the results of its calls.
    Calls,
    /// The model meant to call a tool, but the call is lost: it was written as text or inside reasoning, or the
    /// provider dropped it or could not read it. The reply is neither a call to run nor an answer.
    CallAsText,
    /// The token limit cut the reply off. Only the calls that were complete before the cut may run.
    Length,
    /// The provider or the model refused to go on. No call may run.
    Refused,
    /// The stream ended before the reply did, or the provider failed on the way. No call may run.
    Interrupted,
    /// The provider paused the turn, and goes on when the conversation is sent again with this reply in it.
    Paused,
    /// The provider gave a reason that is not known here. No call may run, and the text may be incomplete.
    Unknown,
}

/// The calls of a reply that may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vouched {
    All,
    /// Those that are whole, and that something else follows.
    BeforeTheCut,
    None,
}

/// The reasons of all APIs are in one list, because proxies pass one API's words on in another's shape.
const REASONS: [(Finish, &[&str]); 7] = [
    (Finish::Stop, &["stop", "end_turn", "stop_sequence", "completed", "complete", "eos", "eos_token"]),
    (Finish::Calls, &["tool_calls", "tool_call", "tool_use", "function_call"]),
    (Finish::CallAsText, &["malformed_function_call", "malformed_tool_use", "unexpected_tool_call"]),
    (Finish::Paused, &["pause_turn", "compaction"]),
    (
        Finish::Length,
        &[
            "length",
            "max_tokens",
            "max_output_tokens",
            "model_length",
            "model_context_window_exceeded",
            "continuation",
            "incomplete",
        ],
    ),
    (
        Finish::Interrupted,
        &[
            "error",
            "network_error",
            "server_error",
            "server_timeout",
            "timeout",
            "insufficient_system_resource",
            "malformed_response",
            "abort",
            "aborted",
            "cancelled",
            "failed",
            "in_progress",
            "queued",
        ],
    ),
    (
        Finish::Refused,
        &[
            "refusal",
            "content_filter",
            "schema_enforcement_failed",
            "guardrail_intervened",
            "sensitive",
            "safety",
            "recitation",
            "language",
            "blocklist",
            "prohibited_content",
            "spii",
            "image_safety",
            "image_prohibited_content",
            "image_recitation",
            "escalation",
            "model_armor",
            "pup_limited_disabled",
        ],
    ),
];

impl Finish {
    pub(super) fn of_reason(reason: &str) -> Self {
        for (finish, reasons) in REASONS {
            if reasons.iter().any(|known| known.eq_ignore_ascii_case(reason)) {
                return finish;
            }
        }
        Self::Unknown
    }

    pub(super) fn vouches_for(self) -> Vouched {
        match self {
            // Many servers say "stop" beside their calls, and Gemini has no other word.
            Self::Stop | Self::Calls => Vouched::All,
            Self::Length => Vouched::BeforeTheCut,
            Self::CallAsText | Self::Paused | Self::Unknown | Self::Interrupted | Self::Refused => Vouched::None,
        }
    }

    /// Of two endings of one reply, the graver stands. So a closing "stop" does not undo a cut or a refusal.
    pub(super) fn is_graver_than(self, other: Self) -> bool {
        self.gravity() > other.gravity()
    }

    fn gravity(self) -> u8 {
        match self {
            Self::Stop => 0,
            Self::Calls => 1,
            Self::Length => 2,
            Self::Paused => 3,
            Self::Unknown => 4,
            Self::Interrupted => 5,
            Self::CallAsText => 6,
            Self::Refused => 7,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasons_are_read_in_any_case_and_others_vouch_for_nothing() {
        assert_eq!(Finish::of_reason("STOP"), Finish::Stop);
        assert_eq!(Finish::of_reason("SAFETY"), Finish::Refused);
        assert_eq!(Finish::of_reason("stopped_by_operator").vouches_for(), Vouched::None);
    }

    #[test]
    fn a_graver_ending_never_vouches_for_more() {
        let mut endings: Vec<Finish> = REASONS.iter().map(|(finish, _)| *finish).collect();
        endings.push(Finish::Unknown);
        endings.sort_by_key(|finish| finish.gravity());
        assert!(endings.is_sorted_by_key(|finish| finish.vouches_for() as u8));
    }

    #[test]
    fn the_manual_lists_every_reason() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/providers.md")).unwrap();
        for (finish, reasons) in REASONS {
            let row = manual.lines().find(|line| line.starts_with(&format!("| `{finish:?}`"))).unwrap();
            for reason in reasons {
                assert!(row.contains(&format!("`{reason}`")), "{reason}");
            }
        }
    }
}
