//! What the reader of a reply must know of the request.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::arguments::Respelling;
use crate::provider::api::Api;
use crate::provider::export::ExportedTool;
use crate::tool::{ToolCall, ToolSpec};

#[derive(Debug)]
pub(in crate::provider) struct Offered {
    pub(in crate::provider) api: Api,
    pub(in crate::provider) max_result_bytes: usize,
    pub(in crate::provider) tools: Vec<OfferedTool>,
    /// The positions of the tools, by the names that the model was given.
    by_name: BTreeMap<String, usize>,
    /// The limits on results that tools have of their own, by the tools' own names.
    own_limits: BTreeMap<String, usize>,
}

/// One tool of an [`Offer`](crate::provider::Offer) in plain parts, for a framework that writes the request itself.
#[derive(Clone, Debug)]
pub struct OfferedTool {
    name: String,
    description: String,
    parameters: Value,
    is_strict: bool,
    own_name: String,
    /// What to undo in its arguments.
    respelling: Respelling,
}

impl OfferedTool {
    /// The name, spelt as the provider takes it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the tool does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The schema of the arguments, in the provider's dialect.
    ///
    /// Gemini has two fields for it, and only [`Offer::definitions`](crate::provider::Offer::definitions) says which one
    /// a tool needs.
    pub fn parameters(&self) -> &Value {
        &self.parameters
    }

    /// Whether the schema was written for the provider's strict mode, which the request should then ask for.
    pub fn is_strict(&self) -> bool {
        self.is_strict
    }
}

impl From<ExportedTool> for OfferedTool {
    fn from(ExportedTool { own_name, name, description, schema, dialect, respelling, .. }: ExportedTool) -> Self {
        Self { name, description, parameters: schema, is_strict: dialect.is_strict(), own_name, respelling }
    }
}

impl Offered {
    pub(in crate::provider) fn new(
        api: Api,
        max_result_bytes: usize,
        specs: &[ToolSpec],
        tools: Vec<OfferedTool>,
    ) -> Self {
        let by_name = tools.iter().enumerate().map(|(position, tool)| (tool.name.clone(), position)).collect();
        let own_limit = |spec: &ToolSpec| spec.max_result_bytes.map(|limit| (spec.name().to_owned(), limit));
        Self { api, max_result_bytes, tools, by_name, own_limits: specs.iter().filter_map(own_limit).collect() }
    }

    pub(in crate::provider) fn has_tool(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// A model's call in the registry's terms.
    pub(in crate::provider) fn call(&self, name: &str, arguments: String) -> ToolCall {
        let Some(tool) = self.by_name.get(name).map(|&position| &self.tools[position]) else {
            return ToolCall::new(name, arguments);
        };
        let mut call = ToolCall::new(&tool.own_name, arguments);
        if tool.respelling != Respelling::default() {
            call.respelling = Some(Box::new(tool.respelling.clone()));
        }
        call
    }

    /// The limit on the call's result, if its tool has one of its own.
    pub(in crate::provider) fn own_limit(&self, call: &ToolCall) -> Option<usize> {
        self.own_limits.get(call.name()).copied()
    }
}
