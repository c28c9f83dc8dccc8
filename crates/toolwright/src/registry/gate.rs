//! Where a journal plugs into the path.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;

use super::CheckedCall;
use crate::tool::{Attachment, ToolError, ToolSpec};

/// Has the last word on a call that has passed the checks and the hooks.
#[async_trait]
pub(crate) trait Gate: Any + Send + Sync {
    /// Whether a person has approved the call already, so that no approver is asked.
    fn is_approved(&self) -> bool {
        false
    }

    /// Lets the call run, with something for its context, or says why it does not.
    async fn admit(&self, call: Admission<'_>) -> Result<Option<Attachment>, ToolError>;
}

pub(crate) struct Admission<'a> {
    pub(crate) call: CheckedCall<'a>,
    pub(crate) principal: Option<&'a str>,
    /// The refusal that is due if the call still lacks an approval.
    pub(crate) unapproved: Option<ToolError>,
}

/// Ways to get approval that come with a request, for registries that have none of their own.
pub(crate) struct Ambient<Ctx> {
    pub(crate) approver: Option<Arc<dyn super::Approver<Ctx>>>,
    pub(crate) queue: Option<Arc<dyn Gate>>,
}

/// What a resumable tool is told of its own call, so that it can store how to make it again.
pub(crate) struct ScriptCall {
    pub(crate) spec: ToolSpec,
    pub(crate) arguments: serde_json::Value,
    pub(crate) queue: Option<Arc<dyn Gate>>,
}
