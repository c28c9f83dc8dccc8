//! The two traits through which a journal, a script or a resumed call takes part in the pipeline.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;

use crate::context::{Attachment, Scope};
use crate::text::clip_name;
use crate::tool::{Arguments, ErrorKind, ToolError, ToolResult, ToolSpec};

/// Stands where a person's name would, in the record of what an approver has granted.
pub(crate) const AN_APPROVER: &str = "the approver";

/// Keeps the records of calls, and so has the last word on whether one runs now.
#[async_trait]
pub(crate) trait Recorder: Any + Send + Sync {
    /// Whether a person has approved the call already, so that no approver is asked.
    fn has_approval(&self) -> bool {
        false
    }

    /// What the model must be told of the call beside its result, as that a person has changed its arguments.
    fn notice(&self) -> Option<String> {
        None
    }

    /// Refuses a call that could not run whatever an approver said, so that nobody is asked in vain.
    async fn vet(&self, _call: &Candidate<'_>) -> Result<(), ToolError> {
        Ok(())
    }

    /// Lets the call run, or says why it does not.
    async fn claim(&self, call: &Candidate<'_>, verdict: &Verdict) -> Result<Permit, ToolError>;
}

/// The right to run a call once, held until its result is stored. One that is dropped stores how far the call got.
#[async_trait]
pub(crate) trait Claim: Send + Sync {
    /// Stores the reviewed result, and gives what the caller is to be told.
    async fn record(self: Box<Self>, result: ToolResult) -> ToolResult;
}

/// Leave to run a call.
#[derive(Default)]
pub(crate) struct Permit {
    pub(crate) claim: Option<Box<dyn Claim>>,
    /// Something for the handler to find in its context.
    pub(crate) attachment: Option<Attachment>,
}

/// What the decide step made of a call that nobody refused.
pub(crate) enum Verdict {
    /// It needs no approval, or it was resumed with one.
    Allowed,
    /// An approver has just approved it, or it is next in an approved plan.
    Approved { by: String, ask_reason: Option<String> },
    /// It needs an approval that no approver gave.
    Unapproved { ask_reason: Option<String> },
}

impl Verdict {
    pub(crate) fn ask_reason(&self) -> Option<&str> {
        match self {
            Self::Allowed => None,
            Self::Approved { ask_reason, .. } | Self::Unapproved { ask_reason } => ask_reason.as_deref(),
        }
    }

    /// Whether a new call to this tool has to wait, for approval or for its result.
    pub(crate) fn must_wait(&self, spec: &ToolSpec) -> bool {
        spec.handler.is_external || matches!(self, Self::Unapproved { .. })
    }

    /// What the model is told of a call that [must wait](Self::must_wait), and has nowhere to do so.
    pub(crate) fn refusal(&self, spec: &ToolSpec) -> ToolError {
        if !spec.handler.is_external {
            return self.pause(spec);
        }
        let cause = "its result comes from outside, and there is no journal in which this call could wait for it";
        ToolError::failed(format!("`{}` did not run: {cause}.", clip_name(spec.name())))
    }

    /// The error of a call that must wait, before it has an id to wait under.
    pub(crate) fn pause(&self, spec: &ToolSpec) -> ToolError {
        let tool = clip_name(spec.name());
        let message = match self {
            Self::Unapproved { ask_reason } => {
                format!("`{tool}` needs approval and did not run. {}", ask_reason.as_deref().unwrap_or_default())
            }
            Self::Allowed | Self::Approved { .. } => format!("`{tool}` waits for its result."),
        };
        ToolError::new(ErrorKind::ApprovalRequired, message.trim_end())
    }
}

/// A checked call, as a recorder sees it.
pub(crate) struct Candidate<'a> {
    /// The tool's spec in the registry that was called.
    pub(crate) spec: &'a ToolSpec,
    pub(crate) arguments: &'a Arguments<'a>,
    /// The names of those arguments that the host has bound.
    pub(crate) bound: Vec<String>,
    /// The call's own scope, which knows who is calling and how far the handler has got.
    pub(crate) scope: &'a Arc<Scope>,
    /// The queue that holds this call if it has to wait.
    pub(crate) queue: Option<&'a Arc<dyn Recorder>>,
    /// The tool's name in the registry that has that queue.
    pub(crate) queued_as: &'a str,
    pub(crate) route: Route,
}

/// The way by which a call came to its tool.
#[derive(Clone, Debug, Default)]
pub(crate) struct Route {
    /// The name that was called in each registry, the outermost first. All but the last passed the call on.
    pub(crate) names: Vec<String>,
    /// What merges put before those names, beyond what the queue sees of them.
    pub(crate) prefix: String,
}
