//! The tools that MCP's conformance suite asks for, over HTTP: every kind of content, a failure and progress.
//! Takes the address to listen at, and prints its URL.
use std::time::Duration;

use toolwright::mcp::{HttpOptions, McpServer};
use toolwright::prelude::*;
use toolwright::{Media, Part, Progress, Resource};

/// One transparent pixel, and a recording of nothing.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII=";
const WAV: &str = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=";

fn image() -> Part {
    Part::Image(Media::from_base64("image/png", PNG))
}

fn document() -> Part {
    Part::Resource(Resource::new("test://document").with_mime_type("text/plain").with_text("Its contents."))
}

/// Report progress three times.
#[tool]
async fn test_tool_with_progress(ctx: &ToolContext) -> String {
    for done in [0.0, 50.0, 100.0] {
        ctx.report_progress(Progress::new(done).with_total(100.0));
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    "Finished.".into()
}

fn schema_with_every_keyword() -> Value {
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": { "address": {
            "$anchor": "addressDef",
            "type": "object",
            "properties": { "street": { "type": "string" }, "city": { "type": "string" } }
        } },
        "properties": {
            "name": { "type": "string" },
            "address": { "$ref": "#/$defs/address" },
            "contactMethod": { "type": "string", "enum": ["phone", "email"] },
            "phone": { "type": "string" },
            "email": { "type": "string" }
        },
        "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
        "if": { "properties": { "contactMethod": { "const": "phone" } }, "required": ["contactMethod"] },
        "then": { "required": ["phone"] },
        "else": { "required": ["email"] },
        "additionalProperties": false
    })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let registry = ToolRegistry::new();
    registry.register(TestToolWithProgressTool)?;
    let spec = ToolSpec::new("json_schema_2020_12_tool", "Give the arguments back.", schema_with_every_keyword());
    registry.register_fn("json_schema_2020_12_tool", spec, Ok)?;
    for (name, result) in [
        ("test_simple_text", ToolResult::success("Some text.")),
        ("test_image_content", image().into()),
        ("test_audio_content", Part::Audio(Media::from_base64("audio/wav", WAV)).into()),
        ("test_embedded_resource", document().into()),
        ("test_multiple_content_types", ToolResult::success("Some text.").with_part(image()).with_part(document())),
        ("test_error_handling", ToolResult::error("This tool always fails.")),
    ] {
        let give = move |_: Value| std::future::ready(Ok(result.clone()));
        registry.register(native_tool(name, "Give a fixed result.", json!({ "type": "object" }), give))?;
    }

    let listener = tokio::net::TcpListener::bind(std::env::args().nth(1).as_deref().unwrap_or("127.0.0.1:0")).await?;
    println!("http://{}/mcp", listener.local_addr()?);
    Ok(McpServer::new(registry).serve_http(listener, HttpOptions::new(), |_| Ok(ToolContext::new(()))).await?)
}
