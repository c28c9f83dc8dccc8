//! A registry's tools as one provider is told of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::api::Api;
use super::error::ProviderError;
use super::export::{Mode, export_tools};
use super::read::{Offered, OfferedTool, ReplyStream};
use super::reply::Reply;
use crate::tool::ToolSpec;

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
    pub(super) fn new(api: Api, mode: Mode, specs: &[ToolSpec], max_result_bytes: usize) -> Self {
        let mut definitions = Vec::new();
        let mut losses = Vec::new();
        let mut tools = BTreeMap::new();
        for tool in export_tools(api, mode, specs) {
            definitions.push(api.format().definition(&tool));
            for detail in tool.losses {
                losses.push(Loss { tool: tool.own_name.clone(), detail });
            }
            tools.insert(tool.name, OfferedTool { own_name: tool.own_name, respelling: tool.respelling });
        }
        Self {
            offered: Arc::new(Offered { api, max_result_bytes, tools }),
            definitions: api.format().tools(definitions).into(),
            losses: losses.into(),
        }
    }

    /// The request's `tools` array.
    pub fn definitions(&self) -> &[Value] {
        &self.definitions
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
