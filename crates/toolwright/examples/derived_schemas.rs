//! Prints the definitions that types with enums, options, maps, tuples and recursion give.
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolwright::prelude::*;

#[derive(Deserialize, Serialize, Schema)]
#[serde(rename_all = "lowercase")]
enum Priority {
    /// It can wait.
    Low,
    /// It cannot.
    High,
}

#[derive(Deserialize, Serialize, Schema)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Shape {
    Circle { radius: f64 },
    Rectangle { corner: (i32, i32), width: u32, height: Option<u32> },
}

#[derive(Deserialize, Serialize, Schema)]
struct Outline {
    title: String,
    #[serde(default)]
    children: Vec<Outline>,
}

#[derive(Deserialize, Serialize, Schema)]
struct Layer {
    name: String,
    #[serde(flatten)]
    shape: Shape,
}

/// File a ticket.
#[tool]
fn file_ticket(
    #[arg(length(min = 1, max = 80))] title: String,
    priority: Option<Priority>,
    #[arg(default = 1, range(max = 5))] default: u8,
    #[arg(rename = "due date", regex(pattern = r"^\d{4}-\d{2}-\d{2}$"))] due: Option<String>,
) -> Value {
    json!([title, priority, default, due])
}

/// Set labels.
#[tool(name = "labels.set")]
fn set_labels(labels: BTreeMap<String, String>, extra: Value) -> Value {
    json!([labels, extra])
}

/// Draw layers.
#[tool]
fn draw(layers: Vec<Layer>, background: Option<Shape>) -> Value {
    json!([layers, background])
}

fn main() -> anyhow::Result<()> {
    let registry = ToolRegistry::<()>::new();
    registry.register(FileTicketTool)?;
    registry.register(SetLabelsTool)?;
    registry.register(DrawTool)?;
    registry.register(typed_tool("save_outline", "Save an outline.", |outline: Outline| async { Ok(outline) }))?;
    registry.register(typed_tool("add_shape", "Add a shape.", |shape: Shape| async { Ok(shape) }))?;
    println!("{:#}", json!(registry.specs()));
    Ok(())
}
