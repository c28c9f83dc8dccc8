//! A registry's tools as one provider is told of them.

use std::sync::Arc;

use serde_json::Value;

use super::api::Api;
use super::error::ProviderError;
use super::export::{Mode, export_tools};
use super::read::{Offered, OfferedTool, ReplyStream};
use super::reply::Reply;
use super::wire::plain_text;
use crate::registry::ToolRegistry;
use crate::tool::{ToolCall, ToolResult};

/// A registry's tools as one provider is told of them. It also reads that provider's replies, because it knows
/// which names and keys had to be spelt differently. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Offer {
    offered: Arc<Offered>,
    definitions: Arc<[Value]>,
    losses: Arc<[Loss]>,
}

/// Something that a provider could not be told as the tool has it. Calls are still checked against the whole schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    tool: String,
    detail: String,
}

impl Loss {
    /// The tool's own name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What was lost, for a person to read.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}

impl Offer {
    pub(super) fn new<Ctx: Send + Sync + 'static>(api: Api, mode: Mode, registry: &ToolRegistry<Ctx>) -> Self {
        let specs = registry.specs();
        let mut definitions = Vec::new();
        let mut losses = Vec::new();
        let mut tools = Vec::new();
        for mut tool in export_tools(api, mode, &specs) {
            definitions.push(api.format().definition(&tool));
            for detail in tool.losses.drain(..) {
                losses.push(Loss { tool: tool.own_name.clone(), detail });
            }
            tools.push(tool.into());
        }
        for tool in registry.listed_without_viewer() {
            let detail =
                "it is offered without regard to what the caller may see, because the offer was not made from a view"
                    .to_owned();
            losses.push(Loss { tool, detail });
        }
        Self {
            offered: Arc::new(Offered::new(api, registry.policy.settings.max_result_bytes, &specs, tools)),
            definitions: api.format().tools(definitions).into(),
            losses: losses.into(),
        }
    }

    /// The request's `tools` array.
    pub fn definitions(&self) -> &[Value] {
        &self.definitions
    }

    /// The same tools in plain parts, for a framework that speaks to the model itself. Turn each of the model's calls
    /// into ours with [`call`](Self::call), and give the framework the [`result_text`](Self::result_text).
    pub fn tools(&self) -> &[OfferedTool] {
        &self.offered.tools
    }

    /// A call as the model made it to one of the [`tools`](Self::tools), with the provider's spellings undone.
    /// Pass the arguments' text unparsed if the framework has it, since more can then be mended and refused.
    pub fn call(&self, name: &str, arguments: impl Into<String>) -> ToolCall {
        self.offered.call(name, arguments.into())
    }

    /// A call's result as a model should get it: cut to its limit, never empty, and after `Error: ` if it is a failure.
    /// Images and audio are only mentioned.
    pub fn result_text(&self, call: &ToolCall, result: &ToolResult) -> String {
        plain_text(result, result.max_bytes(self.offered.own_limit(call), self.offered.max_result_bytes))
    }

    /// What the definitions do not say, or say differently.
    pub fn losses(&self) -> &[Loss] {
        &self.losses
    }

    /// Reads the body of a response, whether it is one JSON value or a whole event stream.
    ///
    /// # Errors
    ///
    /// If the body is not this provider's reply, or reports an error. An error which says that the server could not
    /// read the model's call is a reply instead, with [`Finish::CallAsText`](super::Finish::CallAsText).
    pub fn read_reply(&self, body: &[u8]) -> Result<Reply, ProviderError> {
        let mut stream = self.read_stream();
        stream.feed(body)?;
        stream.finish()
    }

    /// Starts to read a body that arrives in pieces.
    pub fn read_stream(&self) -> ReplyStream {
        ReplyStream::new(self.offered.clone())
    }
}
