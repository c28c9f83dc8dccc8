use std::sync::{Arc, Mutex};

use toolwright::prelude::*;

pub(crate) fn ctx() -> ToolContext {
    ToolContext::new(())
}

pub(crate) fn spec(name: &str) -> ToolSpec {
    ToolSpec::new(name, "A tool.", json!({ "type": "object" }))
}

pub(crate) fn call(name: &str) -> ToolCall {
    ToolCall::new(name, "{}")
}

/// A closed object in which everything is optional.
pub(crate) fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// A registry whose one tool, `echo`, gives its arguments back.
pub(crate) fn echo(schema: Value) -> ToolRegistry {
    let registry = ToolRegistry::new();
    registry.register(native_tool("echo", "Echo.", schema, |args: Value| async { Ok(args) })).unwrap();
    registry
}

/// The checked arguments, or the sorted paths of the problems.
pub(crate) fn verdict(registry: &ToolRegistry, text: &str) -> Result<Value, Vec<String>> {
    registry.check(ToolCall::new("echo", text)).map(|checked| checked.arguments().clone()).map_err(|error| {
        let mut paths: Vec<String> = error.problems().iter().map(|problem| problem.path().to_owned()).collect();
        paths.sort();
        paths
    })
}

pub(crate) fn add<F: Future<Output = anyhow::Result<ToolResult>> + Send + 'static>(
    registry: &ToolRegistry,
    spec: ToolSpec,
    handler: impl Fn(ToolContext, Value) -> F + Send + Sync + 'static,
) {
    registry.register_with(native_tool("", "", json!({}), handler), |_| spec).unwrap();
}

pub(crate) async fn sleep(millis: u64) {
    tokio::time::sleep(std::time::Duration::from_millis(millis)).await;
}

/// Waits for something that another task or process brings about.
pub(crate) async fn eventually(holds: impl Fn() -> bool) {
    for _ in 0..3_000 {
        if holds() {
            return;
        }
        sleep(10).await;
    }
    panic!("it never happened");
}

#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn push(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    pub(crate) fn entries(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    /// The entries since they were last taken.
    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// Adds a tool that logs `name:n` and gives `n` back.
    pub(crate) fn tool(&self, registry: &ToolRegistry, name: &'static str, tier: Tier) {
        let (log, schema) = (
            self.clone(),
            json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] }),
        );
        add(registry, ToolSpec::new(name, "Logs.", schema).with_tier(tier), move |_, args| {
            log.push(format!("{name}:{}", args["n"]));
            async move { Ok(ToolResult::json(&args["n"])?) }
        });
    }
}

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }
    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(crate) fn numbered(name: &str, n: u32) -> ToolCall {
    ToolCall::from_value(name, json!({ "n": n }))
}

/// A hook that says the same of every call.
pub(crate) struct Says(pub(crate) Decision);

#[async_trait]
impl Hook for Says {
    async fn before(&self, _: &ToolContext, _: &CheckedCall<'_>) -> Decision {
        self.0.clone()
    }
}

/// An approver that gives its answer after some milliseconds.
pub(crate) struct Answers(pub(crate) Approval, pub(crate) u64);

#[async_trait]
impl Approver for Answers {
    async fn approve(&self, _: &ToolContext, _: &CheckedCall<'_>) -> Approval {
        sleep(self.1).await;
        self.0.clone()
    }
}

/// A hook that redacts the blunt way.
pub(crate) struct ReplacesAll;

#[async_trait]
impl Hook for ReplacesAll {
    async fn after(&self, _: &ToolContext, _: &CheckedCall<'_>, result: &mut ToolResult) {
        *result = ToolResult::success("hidden");
    }
}

/// Adds `hang`, which logs its start and never ends.
pub(crate) fn add_hanging(registry: &ToolRegistry, log: &Log, spec: ToolSpec) {
    let log = log.clone();
    add(registry, spec.with_name("hang"), move |_, _| {
        log.push("started");
        std::future::pending()
    });
}

pub(crate) fn hasty_payment() -> ToolSpec {
    spec("").with_tier(Tier::Confirm).with_timeout(std::time::Duration::from_millis(500))
}
