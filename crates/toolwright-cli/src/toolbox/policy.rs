//! The hooks that enforce the rules, and the question about writes.

use std::sync::Arc;

use toolwright::prelude::*;

use super::approved::Approved;
use super::rules::{Rules, Verdict};
use super::state::{Context, State};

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
    pub(super) approved: Approved,
    pub(super) asks_about_writes: bool,
}

#[async_trait]
impl Hook<State> for Policy {
    async fn before(&self, _: &Context, call: &CheckedCall<'_>) -> Decision {
        let tier = call.spec().tier();
        match self.rules.verdict(call.name()) {
            // The tier would ask anyway. This gives the reason, which must not be that `--allow` is missing.
            None | Some(Verdict::Allow) if tier == Tier::Confirm => Decision::ask(
                "The configuration says to ask about it. The user can be asked at a terminal, or through --journal.",
            ),
            Some(verdict) => decision(verdict),
            None if self.asks_about_writes && tier != Tier::Observe && !self.approved.covers(call.name()) => {
                let flag = format!("--allow {}", shell_word(&globset::escape(call.name())));
                Decision::ask(format!("It is not marked read-only. The user can allow it with: {flag}"))
            }
            None => Decision::Continue,
        }
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Guards the gateway's own tools. It does not ask about writes, because each call that they make meets [`Policy`].
pub(super) struct GatewayPolicy(pub(super) Arc<Rules>);

#[async_trait]
impl Hook<State> for GatewayPolicy {
    async fn before(&self, _: &Context, call: &CheckedCall<'_>) -> Decision {
        self.0.gateway_verdict(call.name()).map_or(Decision::Continue, decision)
    }
}

/// Whoever is asked sees the reason, and the model does if nobody can be asked. It must make sense to both.
fn decision(verdict: Verdict) -> Decision {
    match verdict {
        Verdict::Allow => Decision::Continue,
        Verdict::Ask => Decision::ask("--ask covers it. The user can be asked at a terminal, or through --journal."),
        Verdict::Deny => Decision::deny("--deny covers it"),
    }
}

fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
