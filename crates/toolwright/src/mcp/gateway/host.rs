//! What a gateway asks of the command that runs it.

use async_trait::async_trait;

use crate::tool::CheckedCall;

/// The command, as its gateway sees it.
#[async_trait]
pub trait Host: Send + Sync + 'static {
    /// Waits a little for servers that are still starting.
    async fn ready(&self);

    /// The servers' advice for the client's model.
    async fn instructions(&self) -> Option<String>;

    /// The names of the servers whose resources and prompts are not passed on.
    fn closed_servers(&self) -> Vec<String>;

    /// Tells the user of something that is left out.
    fn warn(&self, warning: String);

    /// Whether `always` is a choice in the question about a call, which is asked for this reason.
    fn always(&self, tool: &str, ask_reason: Option<&str>) -> Always;

    /// Keeps an `always`, unless the tool is no longer the one that it was [offered](Always::Offered) for.
    fn remember(&self, tool: &str, identity: &str);

    /// Why a call must not run, if the rules have changed since it met them.
    fn late_refusal(&self, call: &CheckedCall<'_>) -> Option<String>;

    /// A change of the configuration that waits for the user, unless it is being asked about or has been refused.
    fn take_change(&self) -> Option<Change>;

    /// Ends the question about the change with this number. A yes applies it, unless a later one has replaced it.
    fn answer_change(&self, number: u64, consent: Consent);
}

/// How a call stands to the answer `always`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Always {
    /// It would not spare this question.
    NotOffered,
    /// For the tool with this [identity](crate::cli_support::Source::identity).
    Offered(String),
    /// The user has given it since the call met the rules.
    Given,
}

/// How the question about a change ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    /// The user said yes.
    Given,
    /// The user said anything else.
    Refused,
    /// The request ended first, so the next one asks again.
    Unanswered,
}

/// A change that may allow more than before.
#[derive(Debug)]
pub struct Change {
    /// Tells it from later ones.
    pub number: u64,
    /// All that the user would agree to.
    pub question: String,
}
