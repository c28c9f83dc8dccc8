//! The hooks that enforce the rules, and the question about writes.

use std::sync::Arc;

use toolwright::cli_support::{Source, Then};
use toolwright::prelude::*;

use super::rule::Rule;
use super::rules::Rules;
use super::state::{Context, State};
use crate::home::allowed;
use crate::output::shell_word;

/// Who stands between a model and a server's tool that is not marked read-only.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Guard {
    /// The person at the terminal, if there is one.
    Terminal,
    /// The MCP client's user, whose own prompts cannot see inside a script.
    Elicitation,
    /// The MCP client, which sees each call and has prompts of its own.
    Client,
}

/// Guards the tools of the files and the servers.
pub(super) struct Policy {
    pub(super) rules: Arc<Rules>,
    pub(super) asks_about_writes: bool,
}

impl Policy {
    /// Whether the tool's entry, or the answer `always`, spares it the question about writes.
    fn is_waived(&self, tool: &ToolSpec) -> bool {
        Source::of(tool).is_some_and(|source| self.rules.entry_approves(source) || allowed::covers(source))
    }
}

/// The reason that is given when nothing but the question about writes holds a call up.
pub(super) fn question_about_write(tool: &str) -> String {
    format!("It is not marked read-only. The user can allow it with: --allow {}", shell_word(&globset::escape(tool)))
}

#[async_trait]
impl Hook<State> for Policy {
    async fn before(&self, _: &Context, call: &CheckedCall<'_>) -> Decision {
        let tier = call.spec().tier();
        match self.rules.covering(call) {
            // The tier would ask anyway. This gives the reason, which must not be that `--allow` is missing.
            None | Some(Rule { then: Then::Allow, .. }) if tier == Tier::Confirm => Decision::ask(
                "The configuration says to ask about it. The user can be asked at a terminal, or through --journal.",
            ),
            Some(rule) => decision(&rule),
            None if self.asks_about_writes && tier != Tier::Observe && !self.is_waived(call.spec()) => {
                Decision::ask(question_about_write(call.name()))
            }
            None => Decision::Continue,
        }
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Guards the front's tools. It does not ask about writes, because each call that they make meets [`Policy`].
pub(super) struct FrontPolicy(pub(super) Arc<Rules>);

#[async_trait]
impl Hook<State> for FrontPolicy {
    async fn before(&self, _: &Context, call: &CheckedCall<'_>) -> Decision {
        self.0.covering_front_call(call).as_ref().map_or(Decision::Continue, decision)
    }
}

/// Whoever is asked sees the reason, and the model does if nobody can be asked. It must make sense to both.
fn decision(rule: &Rule) -> Decision {
    match rule.then {
        Then::Allow => Decision::Continue,
        Then::Ask => {
            Decision::ask(format!("{}. The user can be asked at a terminal, or through --journal.", rule.reason()))
        }
        Then::Deny => Decision::deny(rule.reason()),
    }
}
