use toolwright::{ToolContext, tool};

/// A tool.
#[tool]
fn generic<T>(_value: T) {}

/// A tool.
#[tool]
fn pattern((_a, _b): (u8, u8)) {}

/// A tool.
#[tool]
fn opaque(_value: impl Into<String>) {}

/// A tool.
#[tool]
fn mutable(_value: &mut String) {}

/// A tool.
#[tool]
fn two_contexts(_first: &ToolContext, _second: &ToolContext) {}

/// A tool.
#[tool]
fn unknown_option(#[arg(min = 1)] _value: u8) {}

/// A tool.
#[tool]
fn bare_range(#[arg(range = 1)] _value: u8) {}

/// A tool.
#[tool]
fn borrowed_items(_words: &[&str]) {}

/// A tool.
#[tool(schema = toolwright::prelude::json!({}))]
fn lost_limit(#[arg(range(max = 1))] _value: u8) {}

struct Shop;

impl Shop {
    /// A tool.
    #[tool]
    fn method(&self) {}
}

#[tool]
struct NoFunction;

fn main() {}
