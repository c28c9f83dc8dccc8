//! Three tools that stand in for any number.

mod preview;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::preview::{Previews, value_of_call, value_of_script};
use crate::ToolRegistry;
use crate::approval::{Door, relay, with_door};
use crate::context::ToolContext;
use crate::python::functions::catalog::Function;
use crate::python::functions::stubs::declare;
use crate::python::host::Executor;
use crate::python::host::reply::script_value;
use crate::python::shapes::SeenShapes;
use crate::search::Ranker;
use crate::tool::{Arguments, DefinitionError, Tier, Tool, ToolCall, ToolError, ToolResult, ToolSpec};

/// Puts `search_tools`, `call_tool` and `run_python` in front of an executor's tools, so that a model reads only the
/// definitions that it needs. The three never change, whatever happens behind them.
///
/// A result over the registry's limit reaches the model as a preview, with a handle that its scripts can read.
/// `search_tools` also shows the keys and types that each tool has returned to this caller.
///
/// ```
/// use toolwright::prelude::*;
/// use toolwright::python::{CodeMode, ExecutorBuilder};
///
/// let tools = ToolRegistry::new();
/// tools.register_fn("ping", ToolSpec::new("ping", "See whether it is up", json!({})), |_| Ok(json!("pong")))?;
/// let python = ExecutorBuilder::new().tools(tools).in_process().build_one_shot()?;
///
/// let front = CodeMode::new(python).with_sources(["monitoring"]).into_registry()?;
/// assert_eq!(front.specs().len(), 3);
/// assert_eq!(front.blocking_execute("run_python", json!({ "code": "ping().upper()" }))?, "PONG");
/// # anyhow::Ok(())
/// ```
pub struct CodeMode<Ctx = ()> {
    executor: Executor<Ctx>,
    sources: Vec<String>,
    ranker: Option<Box<dyn Ranker>>,
}

impl<Ctx: Send + Sync + 'static> CodeMode<Ctx> {
    /// Code mode over the registry that the executor was given.
    pub fn new(executor: Executor<Ctx>) -> Self {
        Self { executor, sources: Vec::new(), ranker: None }
    }

    /// Names where the tools come from, so that the model knows what is worth searching for.
    #[must_use]
    pub fn with_sources(mut self, sources: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.sources = sources.into_iter().map(Into::into).collect();
        self
    }

    /// Ranks searches another way. An exact name still comes first.
    #[must_use]
    pub fn with_ranker(mut self, ranker: impl Ranker) -> Self {
        self.ranker = Some(Box::new(ranker));
        self
    }

    /// A registry of the three tools. It shares the journal and the limits of the one behind it, and resumes both
    /// that one's calls and scripts, also after it is merged into another.
    ///
    /// # Errors
    ///
    /// If one of the three cannot be registered.
    pub fn into_registry(self) -> Result<ToolRegistry<Ctx>, DefinitionError> {
        let behind = &self.executor.sandbox.registry;
        let front = ToolRegistry::new().with_policy(|policy| {
            policy.queue = behind.policy.queue.clone();
            policy.settings = behind.policy.settings;
        });
        let from = match crate::text::join_within(self.sources.iter().cloned(), 500) {
            none if none.is_empty() => none,
            sources => format!(" of {sources}"),
        };
        let search = json!({
            "type": "object",
            "properties": {
                "query": { "type": "string", "description": "What you want to do, or a tool's name" },
                "limit": { "type": "integer", "minimum": 1, "maximum": 50, "default": 5 },
            },
            "required": ["query"],
            "additionalProperties": false,
        });
        let call = json!({
            "type": "object",
            "properties": { "name": { "type": "string" }, "arguments": { "type": "object", "additionalProperties": true } },
            "required": ["name"],
            "additionalProperties": false,
        });
        let search = ToolSpec::new(
            "search_tools",
            format!("Finds tools{from}, as Python signatures. Search before you call one."),
            search,
        );
        let call = ToolSpec::new("call_tool", format!("Calls one tool{from} that search_tools found."), call);
        let scripts = format!(
            "Every tool{from} is a function here, as search_tools shows it. Use this to chain calls or to filter a large result."
        );

        let results = &self.executor.sandbox.large_results;
        let mut run_python =
            self.executor.tool_described_as(format!("{scripts}\n{}", self.executor.sandbox.rules(false)));
        run_python.spec.handler.keeper =
            Some(Arc::new(Previews { results: results.clone(), value_of: value_of_script }));
        front.register(run_python)?;
        let call = call.with_timeout(self.executor.sandbox.slowest_call().saturating_mul(2));
        let mut call = with_door(call, CallDoor(behind.clone()));
        call.handler.keeper = Some(Arc::new(Previews { results: results.clone(), value_of: value_of_call }));
        let mode = Arc::new(self);
        front.register(SearchTools(mode.clone(), search.with_tier(Tier::Observe)))?;
        front.register(CallTool(mode, call))?;
        Ok(front)
    }

    async fn search(&self, ctx: &ToolContext<Ctx>, query: &str, limit: usize) -> anyhow::Result<String> {
        let catalog = self.executor.sandbox.catalog(ctx);
        let ranked = match &self.ranker {
            Some(ranker) => ranker.rank(query, &catalog.specs(), limit).await?,
            None => catalog.index().search(query, limit).into_iter().map(|spec| spec.name().to_owned()).collect(),
        };
        let mut found: Vec<_> = catalog.find(query.trim()).into_iter().collect();
        for function in ranked.iter().filter_map(|name| catalog.find(name)) {
            found.extend(found.iter().all(|(name, _)| *name != function.0).then_some(function));
        }
        found.truncate(limit);
        if found.is_empty() {
            return Ok(format!("None of the {} tools matches. Try other words.", catalog.functions.len()));
        }
        let mut text = declare(found.iter().copied());
        text.extend(found.iter().filter_map(|(name, function)| self.seen_result(ctx, name, function)));
        if let Some(details) = self.executor.sandbox.engine_details().await {
            text.extend(details.lines().map(|line| format!("\n# {line}")));
        }
        Ok(text)
    }

    /// A comment with the shape that a tool has returned to this caller, unless its stub has the keys already.
    fn seen_result(&self, ctx: &ToolContext<Ctx>, name: &str, function: &Function) -> Option<String> {
        let declares_keys = |schema: &Value| schema.to_string().contains("\"properties\":{\"");
        if function.spec.output_schema().is_some_and(declares_keys) {
            return None;
        }
        let shape = self.executor.sandbox.shapes.text_for(&ctx.scope, function.spec.name())?;
        Some(format!("\n# {name} has returned: {shape}"))
    }
}

impl<Ctx> fmt::Debug for CodeMode<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CodeMode").field("sources", &self.sources).finish_non_exhaustive()
    }
}

struct SearchTools<Ctx>(Arc<CodeMode<Ctx>>, ToolSpec);

#[async_trait]
impl<Ctx: Send + Sync + 'static> Tool<Ctx> for SearchTools<Ctx> {
    fn spec(&self) -> ToolSpec {
        self.1.clone()
    }

    async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult> {
        let args = args.to_value();
        let (query, limit) = (args["query"].as_str().unwrap_or_default(), args["limit"].as_u64().unwrap_or(5));
        Ok(ToolResult::success(self.0.search(ctx, query, limit as usize).await?))
    }
}

struct CallTool<Ctx>(Arc<CodeMode<Ctx>>, ToolSpec);

#[async_trait]
impl<Ctx: Send + Sync + 'static> Tool<Ctx> for CallTool<Ctx> {
    fn spec(&self) -> ToolSpec {
        self.1.clone()
    }

    async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult> {
        let (mut args, sandbox) = (args.parse::<Value>()?, &self.0.executor.sandbox);
        let kwargs = args["arguments"].as_object_mut().map(std::mem::take).unwrap_or_default();
        let name = args["name"].as_str().unwrap_or_default();
        // The model has seen only the Python spellings, of the name and of the parameters.
        let catalog = sandbox.catalog(ctx);
        let found = catalog.find(name);
        let bind = || match found {
            Some((name, function)) => {
                let call = crate::python::protocol::Call { name: name.clone(), args: Vec::new(), kwargs };
                function.bind(call).map_err(|raise| ToolError::invalid(raise.message))
            }
            None => Ok(ToolCall::from_value(name, kwargs.into())),
        };
        let result = relay(&sandbox.registry, ctx, bind).await;
        if let Some((_, function)) = found {
            let mut seen = SeenShapes::default();
            seen.sample(function.spec.name(), || script_value(&result));
            sandbox.shapes.learn(&ctx.scope, &seen);
        }
        Ok(result)
    }
}

struct CallDoor<Ctx>(ToolRegistry<Ctx>);

impl<Ctx: Send + Sync + 'static> Door<Ctx> for CallDoor<Ctx> {
    fn registry(&self) -> &ToolRegistry<Ctx> {
        &self.0
    }

    fn arguments_for(&self, name: &str, arguments: &Value) -> Option<Value> {
        Some(json!({ "name": name, "arguments": arguments }))
    }
}
