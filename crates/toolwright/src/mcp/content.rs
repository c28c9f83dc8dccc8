//! Results to and from MCP's content blocks.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use crate::text::cut_for_model;
use crate::tool::{Json, Media, Part, Resource, ToolResult};

/// What the client was promised, and can take.
pub(super) struct Audience {
    pub(super) max_text_bytes: usize,
    /// The revisions before 2026-07-28 take only an object as structured content.
    pub(super) takes_any_value: bool,
}

/// `has_output_schema` is asked only where it matters.
pub(super) fn export(result: ToolResult, audience: &Audience, has_output_schema: impl Fn() -> bool) -> CallToolResult {
    let mut room = audience.max_text_bytes;
    let mut fit = |text: &str| {
        let fitted = cut_for_model(text, room).into_owned();
        room = room.saturating_sub(text.len());
        fitted
    };
    if result.is_error() {
        return CallToolResult::error(vec![ContentBlock::text(fit(&result.text()))]);
    }
    let block = |part: &Part| match part {
        Part::Image(media) => ContentBlock::image(media.base64(), media.mime_type()),
        Part::Audio(media) => ContentBlock::audio(media.base64(), media.mime_type()),
        Part::Resource(resource) => export_resource(resource, &mut fit),
        Part::Text(_) | Part::Json(_) => ContentBlock::text(fit(&part.text())),
    };
    let mut exported = CallToolResult::success(result.parts().iter().map(block).collect());
    // An output schema is a promise of structured content, which cannot be cut and stay valid.
    let structured = match (result.structured(), result.parts()) {
        (Some(json), _) | (None, [Part::Json(json)]) => {
            let is_wanted = audience.takes_any_value || json.as_str().starts_with('{');
            (is_wanted && (json.as_str().len() <= audience.max_text_bytes || has_output_schema()))
                .then(|| json.to_value().ok())
                .flatten()
        }
        (None, [Part::Text(text)]) if audience.takes_any_value && !result.text_may_be_json() && has_output_schema() => {
            Some(cut_for_model(text, audience.max_text_bytes).into())
        }
        _ => None,
    };
    exported.structured_content = structured;
    exported
}

fn export_resource(resource: &Resource, fit: &mut impl FnMut(&str) -> String) -> ContentBlock {
    let (uri, mime_type) = (resource.uri(), resource.mime_type());
    let block = match (resource.text(), resource.base64()) {
        (Some(text), _) => {
            json!({ "type": "resource", "resource": { "uri": uri, "mimeType": mime_type, "text": fit(text) } })
        }
        (_, Some(blob)) => {
            json!({ "type": "resource", "resource": { "uri": uri, "mimeType": mime_type, "blob": blob } })
        }
        _ => json!({ "type": "resource_link", "uri": uri, "name": uri, "mimeType": mime_type }),
    };
    serde_json::from_value(block).unwrap_or_else(|_| ContentBlock::text(uri))
}

/// Reads a server's result, keeping what it can of one that strays from the protocol.
pub(super) fn import(result: &Value, redact: impl Fn(&str) -> String) -> ToolResult {
    let structured =
        result.get("structuredContent").filter(|value| !value.is_null()).and_then(|value| Json::new(value).ok());
    let mut parts: Vec<Part> = match &result["content"] {
        Value::Array(blocks) => blocks.iter().map(import_block).collect(),
        Value::Null => Vec::new(),
        lone => vec![import_block(lone)],
    };
    let is_error = result["isError"] == true || result["isError"] == "true";
    parts.extend(structured.clone().filter(|_| parts.is_empty()).map(Part::Json));
    let imported = parts.into_iter().fold(ToolResult::default(), ToolResult::with_part);
    match imported.text() {
        text if is_error && text.is_empty() => ToolResult::error("The tool failed and did not say why."),
        text if is_error => ToolResult::error(redact(&text)),
        _ => imported.with_json_as_text(structured),
    }
}

fn import_block(block: &Value) -> Part {
    let field = |value: &Value, key| value[key].as_str().map(String::from);
    let media = || Some(Media::from_base64(field(block, "mimeType")?, field(block, "data")?));
    let resource = |value: &Value| {
        let mut resource = Resource::new(field(value, "uri")?);
        resource = field(value, "mimeType").into_iter().fold(resource, Resource::with_mime_type);
        resource = field(value, "blob").into_iter().fold(resource, Resource::with_base64);
        Some(Part::Resource(field(value, "text").into_iter().fold(resource, Resource::with_text)))
    };
    let part = match block["type"].as_str() {
        Some("text") => field(block, "text").map(Part::Text),
        Some("image") => media().map(Part::Image),
        Some("audio") => media().map(Part::Audio),
        Some("resource") => resource(&block["resource"]),
        Some("resource_link") => resource(block),
        _ => block.as_str().map(|text| Part::Text(text.into())),
    };
    part.unwrap_or_else(|| Part::Text(block.to_string()))
}
