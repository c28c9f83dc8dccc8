//! Rust functions that are granted to scripts as they are.

use std::fmt;

use async_trait::async_trait;
use serde_json::{Map, Value};

/// A Rust function that scripts can call.
///
/// It is a raw grant, not a tool: no schema, hook, tier or approver stands between it and the script.
#[async_trait]
pub trait HostFunction: Send + Sync + 'static {
    /// Its name in Python.
    fn name(&self) -> &str;

    /// What the model is told it does.
    fn description(&self) -> &str;

    /// Its Python signature without `def`, such as `rate(region: str) -> float`.
    fn signature(&self) -> String {
        format!("{}(...)", self.name())
    }

    /// Does the work. An `Err` or a panic is an exception that the script can catch.
    async fn call(&self, args: Vec<Value>, kwargs: Map<String, Value>) -> Result<Value, HostFunctionError>;
}

/// A host function's failure. The script gets its message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostFunctionError(String);

impl HostFunctionError {
    /// A failure with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl fmt::Display for HostFunctionError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for HostFunctionError {}

impl From<anyhow::Error> for HostFunctionError {
    fn from(error: anyhow::Error) -> Self {
        Self(format!("{error:#}"))
    }
}

pub(super) struct ClosureFunction<F> {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) closure: F,
}

#[async_trait]
impl<F, Fut> HostFunction for ClosureFunction<F>
where
    F: Fn(Vec<Value>, Map<String, Value>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Value, HostFunctionError>> + Send,
{
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    async fn call(&self, args: Vec<Value>, kwargs: Map<String, Value>) -> Result<Value, HostFunctionError> {
        (self.closure)(args, kwargs).await
    }
}
