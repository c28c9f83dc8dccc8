//! Takes a request about a resource or a prompt to its server, and brings the answer back.

use rmcp::ErrorData;
use rmcp::model::{
    ClientRequest, CompleteRequest, CompleteRequestParams, CompleteResult, ErrorCode, GetPromptRequest,
    GetPromptRequestParams, GetPromptResult, JsonObject, ReadResourceRequest, ReadResourceRequestParams,
    ReadResourceResult, Reference,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Gateway;
use super::directory::Target;
use super::naming::qualified_uri;
use crate::context::ToolContext;
use crate::mcp::client::{Notice, RESERVED_META, Watch};

/// A client's interest in one resource.
pub(in crate::mcp) struct Subscription {
    target: Target,
    _watch: Watch,
}

impl Gateway {
    pub(in crate::mcp) async fn read_resource(
        &self,
        uri: &str,
        ctx: ToolContext,
    ) -> Result<ReadResourceResult, ErrorData> {
        let target = self.find_resource(uri).await?;
        let request = ReadResourceRequest::new(ReadResourceRequestParams::new(&target.own));
        let mut result = match target.server.forward(ClientRequest::ReadResourceRequest(request), ctx).await {
            Ok(result) => result,
            Err(error) if [ErrorCode::RESOURCE_NOT_FOUND, ErrorCode::INVALID_PARAMS].contains(&error.code) => {
                return Err(ErrorData::resource_not_found(error.message, Some(json!({ "uri": uri }))));
            }
            Err(error) => return Err(error),
        };
        let contents = result.get_mut("contents").and_then(Value::as_array_mut);
        for content in contents.into_iter().flatten().filter_map(Value::as_object_mut) {
            let shown = target.shown(content.get("uri").and_then(Value::as_str).unwrap_or(&target.own));
            content.insert("uri".into(), shown.into());
        }
        target.read(result, &["contents"])
    }

    pub(in crate::mcp) async fn get_prompt(
        &self,
        name: &str,
        arguments: Option<JsonObject>,
        ctx: ToolContext,
    ) -> Result<GetPromptResult, ErrorData> {
        let target = self.find_prompt(name).await?;
        let mut params = GetPromptRequestParams::new(&target.own);
        params.arguments = arguments;
        let result = target.server.forward(ClientRequest::GetPromptRequest(GetPromptRequest::new(params)), ctx).await?;
        let messages = result["messages"].as_array().into_iter().flatten();
        target.server.offers.note_links(messages.map(|message| &message["content"]));
        target.read(result, &["description", "messages"])
    }

    /// Suggests values for an argument of a prompt or a template.
    pub(in crate::mcp) async fn complete(
        &self,
        mut params: CompleteRequestParams,
        ctx: ToolContext,
    ) -> Result<CompleteResult, ErrorData> {
        let (target, id) = match &mut params.r#ref {
            Reference::Prompt(prompt) => (self.find_prompt(&prompt.name).await?, &mut prompt.name),
            Reference::Resource(template) => (self.find_resource(&template.uri).await?, &mut template.uri),
            _ => return Ok(CompleteResult::default()),
        };
        *id = target.own.clone();
        params.meta = None;
        match target.server.forward(ClientRequest::CompleteRequest(CompleteRequest::new(params)), ctx).await {
            Ok(result) => target.read(result, &["completion"]),
            Err(error) if error.code == ErrorCode::METHOD_NOT_FOUND => Ok(CompleteResult::default()),
            Err(error) => Err(error),
        }
    }

    pub(in crate::mcp) async fn subscribe(&self, uri: &str) -> Result<Subscription, ErrorData> {
        let target = self.find_resource(uri).await?;
        let watch = target.server.watched.watch(&target.own);
        watch.requested().await;
        Ok(Subscription { target, _watch: watch })
    }
}

impl Target {
    /// An address of this server's, as the client must ask for it.
    fn shown(&self, own: &str) -> String {
        if self.is_qualified { qualified_uri(self.server.name(), own) } else { own.to_owned() }
    }

    /// Keeps these keys and the server's own `_meta`. The rest, such as how long to cache it, is about that connection.
    fn read<T: DeserializeOwned>(&self, mut result: Value, keys: &[&str]) -> Result<T, ErrorData> {
        if let Some(fields) = result.as_object_mut() {
            fields.retain(|key, _| key == "_meta" || keys.contains(&key.as_str()));
            if let Some(meta) = fields.get_mut("_meta").and_then(Value::as_object_mut) {
                meta.retain(|key, _| !key.starts_with(RESERVED_META));
            }
        }
        serde_json::from_value(result).map_err(|error| {
            let message = format!("The answer of the server {} is malformed: {error}", self.server.name());
            ErrorData::internal_error(self.server.secrets.hide(&message), None)
        })
    }
}

impl Subscription {
    /// The address to tell the client of, if the notice is about this resource or a part of it.
    pub(in crate::mcp) fn updated_by(&self, notice: &Notice) -> Option<String> {
        let Notice::Updated { server, uri } = notice else { return None };
        let own = &self.target.own;
        let rest = uri.strip_prefix(own).filter(|_| server == self.target.server.name())?;
        let is_part = rest.is_empty() || own.ends_with('/') || rest.starts_with(['/', '#', '?']);
        is_part.then(|| self.target.shown(uri))
    }

    /// The address that was subscribed to.
    pub(in crate::mcp) fn uri(&self) -> String {
        self.target.shown(&self.target.own)
    }
}
