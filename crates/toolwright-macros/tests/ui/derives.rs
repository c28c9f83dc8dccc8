use toolwright::{Tool, TypedTool};

/// A tool.
#[derive(Tool)]
struct NoSchema;

#[derive(TypedTool)]
struct NoDescription;

fn main() {}
