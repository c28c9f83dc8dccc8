//! What a builder decided, and what all the runs of one executor share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::engines::Engines;
use super::function::HostFunction;
use super::grants::Grants;
use super::large_results::LargeResults;
use super::paused::PausedScripts;
use super::pool::Pool;
use crate::ToolRegistry;
use crate::approval::Queue;
use crate::context::ToolContext;
use crate::python::functions::catalog::Catalog;
use crate::python::functions::catalogs::Catalogs;
use crate::python::protocol::Limits;
use crate::python::shapes::LearnedShapes;
use crate::tool::ToolSpec;

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) limits: Limits,
    pub(super) max_source_bytes: usize,
    pub(super) max_calls: usize,
    pub(super) max_parallel_calls: usize,
    pub(super) function_timeout: Duration,
}

pub(crate) struct Sandbox<Ctx> {
    pub(crate) registry: ToolRegistry<Ctx>,
    pub(super) functions: BTreeMap<String, Arc<dyn HostFunction>>,
    pub(super) grants: Arc<Grants>,
    pub(crate) engines: Arc<Engines>,
    pub(super) pool: Pool,
    pub(super) paused: PausedScripts,
    pub(super) settings: Settings,
    pub(super) catalogs: Catalogs<Ctx>,
    /// Holds the failed runs that no journal does.
    pub(super) memory: Queue,
    pub(crate) large_results: Arc<LargeResults>,
    pub(crate) shapes: LearnedShapes,
}

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    /// The tools that this caller's scripts may call.
    pub(crate) fn catalog(&self, ctx: &ToolContext<Ctx>) -> Arc<Catalog> {
        self.catalogs.get(&self.registry, Some(ctx))
    }

    /// The longest time-out of any tool or host function.
    pub(crate) fn slowest_call(&self) -> Duration {
        let policy = &self.registry.policy;
        let unlisted = policy.timeout_of(&run_python_spec(String::new())).max(self.settings.function_timeout);
        self.registry.specs().iter().map(|spec| policy.timeout_of(spec)).fold(unlisted, Duration::max)
    }
}

/// The tool that a script is recorded as, even when it was run directly.
pub(super) fn run_python_spec(description: String) -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": {
            "code": { "type": "string" },
            "continues": { "type": "string", "description": "The id that a failed script gave, if this is its correction" },
        },
        "required": ["code"],
        "additionalProperties": false,
    });
    ToolSpec::new("run_python", description, schema)
}
