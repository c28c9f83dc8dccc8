use toolwright::tool;

/// A tool.
#[tool(teir = Observe)]
fn unknown_option() {}

/// A tool.
#[tool(tier = "observe")]
fn quoted_tier() {}

/// A tool.
#[tool(timeout = 30)]
fn timeout_without_unit() {}

/// A tool.
#[tool(name = "")]
fn empty_name() {}

/// A tool.
#[tool(name)]
fn no_value() {}

/// A tool.
#[tool(tier = Act, tier = Confirm)]
fn given_twice() {}

#[tool]
fn no_description() {}

fn main() {}
