//! Definitions and results in MCP's form.
//!
//! What came from another server is passed on field by field. A field that is malformed, or that a hook has made so,
//! is left out, because a strict client would refuse the whole message over it.

use rmcp::RoleServer;
use rmcp::model::{
    AudioContent, CallToolResult, ContentBlock, EmbeddedResource, ImageContent, JsonObject, Resource as Link,
    TextContent, Tool,
};
use rmcp::service::RequestContext;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::text::cut_for_model;
use crate::tool::{Part, Resource, ToolResult, ToolSpec};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Generation {
    /// The revisions that begin with a handshake. They take only an object as structured content.
    Handshake,
    /// Revision 2026-07-28 and later.
    Stateless,
}

impl Generation {
    pub(super) fn of(cx: &RequestContext<RoleServer>) -> Self {
        match cx.protocol_version() {
            Some(version) if !version.has_initialize() => Self::Stateless,
            _ => Self::Handshake,
        }
    }
}

/// What the client was promised, and can take.
pub(super) struct Audience {
    pub(super) generation: Generation,
    pub(super) max_text_bytes: usize,
    pub(super) has_output_schema: bool,
}

pub(super) fn export_definition(spec: &ToolSpec) -> Tool {
    let mut definition = json!(spec);
    if let Some(annotations) = definition["annotations"].as_object_mut() {
        annotations.retain(|key, value| if key == "title" { value.is_string() } else { value.is_boolean() });
    }
    let input_schema: JsonObject = field(&definition, "inputSchema").unwrap_or_default();
    let mut tool = Tool::new(spec.name().to_owned(), spec.description().to_owned(), input_schema);
    tool.title = field(&definition, "title");
    tool.output_schema = field(&definition, "outputSchema");
    tool.annotations = field(&definition, "annotations");
    tool.icons = field(&definition, "icons");
    tool.meta = field(&definition, "_meta");
    tool
}

pub(super) fn export_result(result: &ToolResult, audience: &Audience) -> CallToolResult {
    let mut room = Room(audience.max_text_bytes);
    let mut content = Vec::new();
    if result.is_error() {
        content.push(ContentBlock::text(room.fit(&failure_text(result))));
    }
    content.extend(result.preview().map(ContentBlock::text));
    for (position, part) in result.parts().iter().enumerate() {
        let is_previewed = result.preview().is_some() && !matches!(part, Part::Image(_) | Part::Audio(_));
        if is_previewed || (result.is_error() && is_text(part)) {
            continue;
        }
        let extras = result.details().map(|details| details.extras_of(position)).unwrap_or_default();
        content.push(export_part(part, &extras, &mut room));
    }
    content.extend(result.notice().map(ContentBlock::text));

    let mut exported =
        if result.is_error() { CallToolResult::error(content) } else { CallToolResult::success(content) };
    if result.preview().is_some() {
        return exported;
    }
    exported.structured_content = structured_content(result, audience);
    if let Some(meta) = result.details().and_then(|details| details.meta.as_ref()) {
        exported.meta = serde_json::from_str(meta.as_str()).ok();
    }
    exported
}

/// How many more bytes of text a result may have.
struct Room(usize);

impl Room {
    fn fit(&mut self, text: &str) -> String {
        let fitted = cut_for_model(text, self.0).into_owned();
        self.0 = self.0.saturating_sub(text.len());
        fitted
    }
}

fn is_text(part: &Part) -> bool {
    matches!(part, Part::Text(_) | Part::Json(_))
}

/// Many clients show only the first block of a failure, so all of its text goes there.
fn failure_text(result: &ToolResult) -> String {
    let mut text = result.as_error().map(ToString::to_string).unwrap_or_default();
    for part in result.parts().iter().filter(|part| is_text(part)) {
        text.push('\n');
        text.push_str(&part.text());
    }
    text
}

fn structured_content(result: &ToolResult, audience: &Audience) -> Option<Value> {
    let takes_any_value = audience.generation == Generation::Stateless;
    // An output schema is a promise of structured content, which cannot be cut and stay valid.
    let is_promised = !result.is_error() && audience.has_output_schema;
    let json = match (result.structured(), result.parts()) {
        (Some(json), _) => json,
        (None, [Part::Json(json)]) if !result.is_error() => json,
        (None, [Part::Text(text)]) if takes_any_value && !result.text_may_be_json() && is_promised => {
            return Some(cut_for_model(text, audience.max_text_bytes).into());
        }
        _ => return None,
    };
    let is_wanted = takes_any_value || json.as_str().starts_with('{');
    if is_wanted && (json.as_str().len() <= audience.max_text_bytes || is_promised) {
        json.to_value().ok()
    } else {
        None
    }
}

fn export_part(part: &Part, extras: &Value, room: &mut Room) -> ContentBlock {
    let mut block = match part {
        Part::Text(_) | Part::Json(_) => ContentBlock::text(room.fit(&part.text())),
        Part::Image(media) => ContentBlock::image(media.base64(), media.mime_type()),
        Part::Audio(media) => ContentBlock::audio(media.base64(), media.mime_type()),
        Part::Resource(resource) => export_resource(resource, extras, room),
    };
    if let ContentBlock::Text(TextContent { annotations, meta, .. })
    | ContentBlock::Image(ImageContent { annotations, meta, .. })
    | ContentBlock::Audio(AudioContent { annotations, meta, .. })
    | ContentBlock::Resource(EmbeddedResource { annotations, meta, .. })
    | ContentBlock::ResourceLink(Link { annotations, meta, .. }) = &mut block
    {
        *annotations = field(extras, "annotations");
        *meta = field(extras, "_meta");
    }
    block
}

fn export_resource(resource: &Resource, extras: &Value, room: &mut Room) -> ContentBlock {
    let meta: Option<JsonObject> = field(&extras["resource"], "_meta");
    let mut contents = json!({ "uri": resource.uri(), "mimeType": resource.mime_type(), "_meta": meta });
    if let Some(text) = resource.text() {
        contents["text"] = room.fit(text).into();
    } else if let Some(blob) = resource.base64() {
        contents["blob"] = blob.into();
    } else {
        return export_link(resource, extras, room);
    }
    match serde_json::from_value(contents) {
        Ok(contents) => ContentBlock::resource(contents),
        Err(_) => ContentBlock::text(resource.uri()),
    }
}

fn export_link(resource: &Resource, extras: &Value, room: &mut Room) -> ContentBlock {
    let mut link = Link::new(resource.uri(), extras["name"].as_str().unwrap_or(resource.uri()));
    link.mime_type = resource.mime_type().map(String::from);
    link.title = field(extras, "title");
    link.description = extras["description"].as_str().map(|description| room.fit(description));
    link.size = field(extras, "size");
    link.icons = field(extras, "icons");
    ContentBlock::resource_link(link)
}

fn field<T: DeserializeOwned>(object: &Value, key: &str) -> Option<T> {
    T::deserialize(object.get(key)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn export(result: &ToolResult, generation: Generation, has_output_schema: bool) -> Value {
        json!(export_result(result, &Audience { generation, max_text_bytes: 10, has_output_schema }))
    }

    #[test]
    fn a_malformed_field_costs_a_tool_only_that_field() {
        let annotations = json!({ "readOnlyHint": true, "destructiveHint": "no", "title": "Look" });
        let definition = json!({ "name": "a", "title": "A", "icons": ["a.png"], "annotations": annotations });
        let exported = json!(export_definition(&serde_json::from_value(definition).unwrap()));
        assert_eq!(exported["annotations"], json!({ "readOnlyHint": true, "title": "Look" }));
        assert_eq!((&exported["title"], exported.get("icons")), (&json!("A"), None));
    }

    #[test]
    fn the_parts_share_one_limit() {
        let result = ToolResult::success("123456").with_part(Part::Text("789012".into()));
        let content = &export(&result, Generation::Stateless, false)["content"];
        assert_eq!(content[0]["text"], "123456");
        assert!(content[1]["text"].as_str().unwrap().starts_with("7890\n[cut"));
    }

    #[test]
    fn structured_content_goes_where_it_fits_or_was_promised() {
        let list = ToolResult::json(&[1]).unwrap();
        assert_eq!(export(&list, Generation::Stateless, false)["structuredContent"], json!([1]));
        assert_eq!(export(&list, Generation::Handshake, true).get("structuredContent"), None);

        let large = json!({ "key": "a long value" });
        let result = ToolResult::json(&large).unwrap();
        assert_eq!(export(&result, Generation::Handshake, true)["structuredContent"], large);
        assert_eq!(export(&result, Generation::Handshake, false).get("structuredContent"), None);
    }
}
