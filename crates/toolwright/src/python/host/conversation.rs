//! All that the host knows of a script while none of its requests is in flight. It outlasts a pause.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::request::Request;
use crate::context::Effect;
use crate::text::join_within;
use crate::tool::{ToolError, ToolResult};

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) expected: Expected,
    /// The script's own time so far: what it has computed, and what it has slept.
    pub(super) time_spent: Duration,
    pub(super) requests: usize,
    pub(super) rounds: usize,
    pub(super) queued: VecDeque<(Ticket, Request)>,
    /// Results that the script has yet to get, by number.
    pub(super) finished: BTreeMap<usize, (Option<u32>, ToolResult)>,
    /// The awaited calls that the script has yet to get the results of, by token, with the memory that each takes.
    pub(super) unanswered: BTreeMap<u32, usize>,
    pub(super) unanswered_bytes: usize,
    /// The latest tool errors, to tell an uncaught one from a `RuntimeError` of the script's own.
    pub(super) tool_errors: VecDeque<String>,
    pub(super) has_started_an_effect: bool,
    /// The names of the calls with effects whose outcome is unknown.
    pub(super) unknown_effects: BTreeSet<String>,
}

/// What the worker waits for.
#[derive(Clone, Copy, Default)]
pub(super) enum Expected {
    /// The result of the request with this number.
    Reply(usize),
    /// The results of one or more awaited calls.
    #[default]
    Round,
    /// The same, or the end of this time.
    RoundWithin(Duration),
}

/// A request that has its number.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub(super) number: usize,
    /// What the worker knows an awaited call by.
    pub(super) token: Option<u32>,
    /// Its place among the trace's calls, once it has started.
    pub(super) traced: Option<usize>,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Read,
    NewEffect,
    /// It is answered from the failed run that the script continues.
    Inherited,
    /// That run made an equal call, and whether it took effect is not known.
    RepeatsUnknown,
}

impl Conversation {
    /// Makes a script's error say how far the whole script got, and not only its last call.
    pub(super) fn with_effect(&self, error: ToolError) -> ToolError {
        if !self.unknown_effects.is_empty() {
            // The error may be about another call, and tell the model to correct the script and send it again.
            let names = join_within(self.unknown_effects.iter().cloned(), 300);
            let warning = format!("These calls may have taken effect, so check before making them again: {names}");
            error.reworded(format!("{error}\n{warning}")).with_effect(Effect::Unknown)
        } else if self.has_started_an_effect && error.effect() == Effect::NotStarted {
            error.with_effect(Effect::Finished)
        } else {
            error
        }
    }
}
