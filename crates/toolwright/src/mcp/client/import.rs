//! Reads a server's result, keeping what it can of one that strays from the protocol.

use serde_json::{Map, Value, json};

use super::replies::{COMMON_KEYS, is_protocol_key};
use crate::secrets::Secrets;
use crate::tool::{Json, Media, Part, Resource, ResultDetails, ToolError, ToolResult};

/// What a block may have beside its content. All but the first two are a link's.
const EXTRAS: [&str; 7] = ["annotations", "_meta", "name", "title", "description", "size", "icons"];
/// Keys of `_meta` that start so are about one connection, such as the name of the server at its end.
pub(in crate::mcp) const RESERVED_META: &str = "io.modelcontextprotocol/";

struct Block {
    part: Part,
    extras: Option<Json>,
}

pub(super) fn import(result: &Value, secrets: &Secrets) -> ToolResult {
    let mut details = ResultDetails {
        structured: json_unless_null(&result["structuredContent"]),
        meta: meta_to_pass_on(&result["_meta"]),
        ..ResultDetails::default()
    };
    let mut blocks: Vec<Block> = match &result["content"] {
        Value::Array(blocks) => blocks.iter().map(import_block).collect(),
        Value::Null => Vec::new(),
        lone => vec![import_block(lone)],
    };
    if blocks.is_empty()
        && let Some(data) = details.structured.clone().or_else(|| stray_data(result))
    {
        blocks.push(Block { part: Part::Json(data), extras: None });
    }

    if is_failure(result) {
        return failure(blocks, details, secrets);
    }
    if blocks.is_empty() && result["content"].is_null() {
        return ToolResult::success("The server reported no error, and its result has no content.");
    }
    details.text_may_be_json = true;
    assemble(blocks, details)
}

fn is_failure(result: &Value) -> bool {
    // A server that serialises a Python model without its aliases writes the second.
    let is_flagged = ["isError", "is_error"].iter().any(|key| result[key] == true || result[key] == "true");
    let has_error = result["error"].as_str().is_some_and(|text| !text.is_empty()) || result["error"].is_object();
    let is_data = |key: &String| key != "error" && !COMMON_KEYS.contains(&key.as_str());
    let has_only_error = has_error && result.as_object().is_some_and(|fields| !fields.keys().any(is_data));
    is_flagged || has_only_error
}

/// All of a failure's text is its message. Its pictures, recordings and links stay parts.
fn failure(blocks: Vec<Block>, mut details: ResultDetails, secrets: &Secrets) -> ToolResult {
    let mut lines = Vec::new();
    let mut attachments = Vec::new();
    for block in blocks {
        match &block.part {
            Part::Image(_) | Part::Audio(_) => attachments.push(block),
            Part::Resource(link) if link.text().is_none() && link.base64().is_none() => attachments.push(block),
            other => lines.push(other.text().into_owned()),
        }
    }
    let mut message = lines.join("\n");
    if message.is_empty() {
        message = "The tool failed and did not say why.".into();
    }
    details.error = Some(ToolError::failed(message));
    let mut result = assemble(attachments, details);
    result.map_text(|text| secrets.hide(text));
    result
}

fn assemble(blocks: Vec<Block>, mut details: ResultDetails) -> ToolResult {
    let mut parts = Vec::new();
    for block in blocks {
        parts.push(block.part);
        details.part_extras.push(block.extras);
    }
    if details.part_extras.iter().all(Option::is_none) {
        details.part_extras.clear();
    }
    ToolResult::from_parts(parts, Some(details))
}

/// What a server has put beside its content, or in place of the whole result, instead of inside it.
fn stray_data(result: &Value) -> Option<Json> {
    match result {
        Value::Object(fields) => fields_where(fields, |key| !is_protocol_key(key)),
        other => json_unless_null(other),
    }
}

fn meta_to_pass_on(meta: &Value) -> Option<Json> {
    fields_where(meta.as_object()?, |key| !key.starts_with(RESERVED_META))
}

fn import_block(block: &Value) -> Block {
    match part_of(block) {
        Some(part) => Block { part, extras: extras_of(block) },
        None => Block { part: Part::Text(block.to_string()), extras: None },
    }
}

fn part_of(block: &Value) -> Option<Part> {
    let media = || Some(Media::from_base64(block["mimeType"].as_str()?, block["data"].as_str()?));
    match block["type"].as_str() {
        Some("text") => Some(Part::Text(block["text"].as_str()?.to_owned())),
        Some("image") => media().map(Part::Image),
        Some("audio") => media().map(Part::Audio),
        Some("resource") => resource_of(&block["resource"]).map(Part::Resource),
        Some("resource_link") => resource_of(block).map(Part::Resource),
        _ => Some(Part::Text(block.as_str()?.to_owned())),
    }
}

fn resource_of(fields: &Value) -> Option<Resource> {
    let mut resource = Resource::new(fields["uri"].as_str()?);
    if let Some(mime_type) = fields["mimeType"].as_str() {
        resource = resource.with_mime_type(mime_type);
    }
    if let Some(text) = fields["text"].as_str() {
        resource = resource.with_text(text);
    } else if let Some(blob) = fields["blob"].as_str() {
        resource = resource.with_base64(blob);
    }
    Some(resource)
}

fn extras_of(block: &Value) -> Option<Json> {
    let mut extras = Map::new();
    for key in EXTRAS {
        if !block[key].is_null() {
            extras.insert(key.to_owned(), block[key].clone());
        }
    }
    // An embedded resource has a `_meta` of its own, inside the block's.
    let inner_meta = &block["resource"]["_meta"];
    if !inner_meta.is_null() {
        extras.insert("resource".to_owned(), json!({ "_meta": inner_meta }));
    }
    json_unless_empty(&extras)
}

fn fields_where(fields: &Map<String, Value>, is_kept: impl Fn(&str) -> bool) -> Option<Json> {
    let mut kept = fields.clone();
    kept.retain(|key, _| is_kept(key));
    json_unless_empty(&kept)
}

fn json_unless_empty(fields: &Map<String, Value>) -> Option<Json> {
    if fields.is_empty() { None } else { Json::new(fields).ok() }
}

fn json_unless_null(value: &Value) -> Option<Json> {
    if value.is_null() { None } else { Json::new(value).ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(result: Value) -> ToolResult {
        let mut secrets = Secrets::default();
        secrets.add_value("open-sesame");
        import(&result, &secrets)
    }

    #[test]
    fn a_result_that_is_only_an_error_is_a_failure() {
        let result = read(json!({ "error": "bad key open-sesame" }));
        assert!(result.is_error() && result.text().contains("bad key [hidden]"));
    }

    #[test]
    fn data_in_no_known_shape_is_kept() {
        for (result, expected) in [
            (json!({ "toolResult": 7 }), json!({ "toolResult": 7 })),
            (json!({ "content": [], "isError": false, "balance": 7 }), json!({ "balance": 7 })),
            (json!([7]), json!([7])),
            (json!({ "content": "seven" }), json!("seven")),
            (json!({ "content": [{ "type": "chart" }] }), json!(r#"{"type":"chart"}"#)),
        ] {
            assert_eq!(read(result).into_value().unwrap(), expected);
        }
    }

    #[test]
    fn missing_content_is_told_from_empty_content() {
        assert!(read(json!({})).text().contains("no content"));
        assert_eq!(read(json!({ "content": [] })).parts(), []);
    }

    #[test]
    fn no_piece_of_a_failure_keeps_a_secret() {
        let link = json!({ "type": "resource_link", "uri": "log://open-sesame", "name": "open-sesame" });
        let result = read(json!({
            "isError": true,
            "content": [{ "type": "text", "text": "bad key open-sesame" }, link, { "type": "text", "text": "sorry" }],
            "structuredContent": { "open-sesame": ["Bearer open-sesame"] },
            "_meta": { "key": "open-sesame" },
        }));
        assert_eq!(result.text(), "bad key [hidden]\nsorry\n[resource: log://[hidden]]");
        assert_eq!(result.structured().unwrap().as_str(), r#"{"[hidden]":["Bearer [hidden]"]}"#);
        assert!(!format!("{result:?}").contains("sesame"));
    }

    #[test]
    fn what_is_about_the_connection_is_not_passed_on() {
        let meta = json!({ "io.modelcontextprotocol/serverInfo": {}, "trace": 7 });
        assert_eq!(meta_to_pass_on(&meta).unwrap().as_str(), r#"{"trace":7}"#);
    }
}
