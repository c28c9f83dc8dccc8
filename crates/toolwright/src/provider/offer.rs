use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::export::{ExportedTool, Mode, export_tools};
use super::wire::Definition;
use super::{Api, Provider, ProviderError, Reply, ReplyStream};
use crate::arguments::Respelling;
use crate::tool::ToolSpec;

/// A registry's tools as one provider is told of them. It also reads that provider's replies, because it knows
/// which names and keys had to be spelt differently. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Offer(pub(super) Arc<Offered>);

#[derive(Debug)]
pub(super) struct Offered {
    pub(super) api: Api,
    pub(super) max_result_bytes: usize,
    /// By the name that the model was given: the tool's own name, and what to undo in its arguments.
    pub(super) tools: BTreeMap<String, (String, Respelling)>,
    definitions: Vec<Value>,
    losses: Vec<Loss>,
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
    pub(super) fn new(provider: Provider, specs: &[ToolSpec], max_result_bytes: usize) -> Self {
        let api = provider.api;
        let mode = if provider.strict { Mode::Strict } else { Mode::Plain };
        let mut offered =
            Offered { api, max_result_bytes, tools: BTreeMap::new(), definitions: Vec::new(), losses: Vec::new() };
        for tool in export_tools(api, mode, specs) {
            let ExportedTool { own_name, name, description, schema, dialect, respelling, losses } = tool;
            offered.losses.extend(losses.into_iter().map(|detail| Loss { tool: own_name.clone(), detail }));
            let definition = Definition { name: &name, description: &description, schema, dialect };
            offered.definitions.push(api.wire().definition(definition));
            offered.tools.insert(name, (own_name, respelling));
        }
        offered.definitions = api.wire().tools(offered.definitions);
        Self(Arc::new(offered))
    }

    /// The request's `tools` array.
    pub fn definitions(&self) -> &[Value] {
        &self.0.definitions
    }

    /// What the definitions do not say, or say differently.
    pub fn losses(&self) -> &[Loss] {
        &self.0.losses
    }

    /// Reads the body of a response, whether it is one JSON value or a whole event stream.
    ///
    /// # Errors
    ///
    /// If the body is not this provider's reply, or reports an error.
    pub fn read_reply(&self, body: &[u8]) -> Result<Reply, ProviderError> {
        let mut stream = self.read_stream();
        stream.feed(body)?;
        stream.finish()
    }

    /// Starts to read a body that arrives in pieces.
    pub fn read_stream(&self) -> ReplyStream {
        ReplyStream::new(self.clone())
    }
}
