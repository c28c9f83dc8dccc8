//! Says what scripts run on, and what they may reach and use.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::choice::Engine;
use super::engines::Engines;
use super::executor::Executor;
use super::function::{ClosureFunction, HostFunction, HostFunctionError};
use super::grants::Grants;
use super::paused::PausedScripts;
use super::pool::Pool;
use super::repl::Repl;
use super::sandbox::{Sandbox, Settings};
use crate::ToolRegistry;
use crate::approval::{MemoryStore, Queue};
use crate::python::cpython::Setup;
use crate::python::files::{Access, Mounts};
use crate::python::functions::catalog::{Catalog, is_identifier, is_reserved};
use crate::python::functions::catalogs::Catalogs;
use crate::python::monty::Launch;
use crate::python::protocol::Limits;
use crate::python::shapes::LearnedShapes;

/// Values cross the pipe as JSON, inside an envelope, and serde_json reads 128 levels.
const DEPTH_CEILING: usize = 100;
/// The host kills a script soon after its time limit. The kernel is the backstop, for one that computes unnoticed.
const SPARE_CPU_SECONDS: u64 = 3;

/// Says what scripts may reach and use. Nothing is granted by default.
pub struct ExecutorBuilder<Ctx = ()> {
    registry: ToolRegistry<Ctx>,
    options: Options,
}

#[derive(Clone)]
struct Options {
    functions: Vec<Arc<dyn HostFunction>>,
    mounts: Vec<(String, PathBuf, Access)>,
    environment: BTreeMap<String, String>,
    has_clock: bool,
    engine: Engine,
    launch: Option<Launch>,
    max_workers: usize,
    settings: Settings,
}

impl ExecutorBuilder<()> {
    /// A builder with the default limits.
    pub fn new() -> Self {
        let time = Duration::from_secs(30);
        let settings = Settings {
            limits: Limits {
                time,
                memory_bytes: 256 << 20,
                output_bytes: 1 << 20,
                value_bytes: 16 << 20,
                value_depth: 64,
            },
            max_source_bytes: 1 << 20,
            max_calls: 10_000,
            max_parallel_calls: 16,
            function_timeout: Duration::from_secs(60),
        };
        let options = Options {
            functions: Vec::new(),
            mounts: Vec::new(),
            environment: BTreeMap::new(),
            has_clock: false,
            engine: Engine::monty(),
            launch: None,
            max_workers: 8,
            settings,
        };
        Self { registry: ToolRegistry::new(), options }
    }

    /// Makes each of the registry's tools a function, including those registered later. Every call takes the
    /// registry's own path with the script's context, so validators, hooks, tiers and approval all hold.
    #[must_use]
    pub fn tools<Ctx: Send + Sync + 'static>(self, registry: ToolRegistry<Ctx>) -> ExecutorBuilder<Ctx> {
        ExecutorBuilder { registry, options: self.options }
    }
}

impl<Ctx: Send + Sync + 'static> ExecutorBuilder<Ctx> {
    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Chooses the interpreter. [`Engine::monty`] by default.
    ///
    /// A paused script goes on with the engine that it began on, whichever is chosen here.
    #[must_use]
    pub fn engine(self, engine: Engine) -> Self {
        self.with(|options| options.engine = engine)
    }

    /// Grants a host function.
    #[must_use]
    pub fn function(self, function: impl HostFunction) -> Self {
        self.with(|options| options.functions.push(Arc::new(function)))
    }

    /// Grants an async closure of positional and keyword arguments as a host function.
    #[must_use]
    pub fn function_fn<F, Fut>(self, name: impl Into<String>, description: impl Into<String>, closure: F) -> Self
    where
        F: Fn(Vec<Value>, Map<String, Value>) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Value, HostFunctionError>> + Send,
    {
        self.function(ClosureFunction { name: name.into(), description: description.into(), closure })
    }

    /// Shows the host's `folder` to scripts at `virtual_path`. No path or link leads out of it.
    /// Like a host function, it is outside hooks and tiers.
    ///
    /// A read-only folder is not protected if it lies inside a writable one, through which a script can reach it.
    #[must_use]
    pub fn allow_path(self, virtual_path: impl Into<String>, folder: impl Into<PathBuf>, access: Access) -> Self {
        self.with(|options| options.mounts.push((virtual_path.into(), folder.into(), access)))
    }

    /// Sets a variable for `os.getenv` and `os.environ`. The prompt shows its name, never its value.
    #[must_use]
    pub fn environ_var(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|options| drop(options.environment.insert(name.into(), value.into())))
    }

    /// Grants `datetime.now()` and `date.today()`, and on CPython the clocks of the `time` module.
    #[must_use]
    pub fn system_clock(self) -> Self {
        self.with(|options| options.has_clock = true)
    }

    /// Uses another program as Monty's worker: one of the same release whose `main` calls
    /// [`worker_entry`](crate::python::worker_entry), such as the `toolwright` binary.
    #[must_use]
    pub fn worker_path(self, program: impl Into<PathBuf>) -> Self {
        self.with(|options| options.launch = Some(Launch::Program(program.into())))
    }

    /// Runs Monty on threads of this process. **This is best effort, for tests and trusted code**: the memory limit
    /// is hardly enforced, and an ordinary mistake can hang a thread or abort the host.
    #[must_use]
    pub fn in_process(self) -> Self {
        self.with(|options| options.launch = Some(Launch::Thread))
    }

    /// Sets how many scripts run at once; the others wait. 8 by default.
    ///
    /// Up to 64 more keep their workers while they wait for an approver. So do as many paused scripts as may run,
    /// for ten minutes.
    #[must_use]
    pub fn max_workers(self, workers: usize) -> Self {
        self.with(|options| options.max_workers = workers)
    }

    /// Limits the script's own time, with its sleeps but without its waits for tools and approvers. 30 seconds by
    /// default.
    #[must_use]
    pub fn timeout(self, time: Duration) -> Self {
        self.with(|options| options.settings.limits.time = time)
    }

    /// Limits the script's memory. 256 MiB by default.
    #[must_use]
    pub fn max_memory_bytes(self, bytes: usize) -> Self {
        self.with(|options| options.settings.limits.memory_bytes = bytes)
    }

    /// Limits the calls to tools, host functions, files and the clock, and the sleeps. 10,000 by default.
    #[must_use]
    pub fn max_host_calls(self, calls: usize) -> Self {
        self.with(|options| options.settings.max_calls = calls)
    }

    /// Limits how many calls `asyncio.gather` overlaps. 16 by default.
    #[must_use]
    pub fn max_parallel_calls(self, calls: usize) -> Self {
        self.with(|options| options.settings.max_parallel_calls = calls.max(1))
    }

    /// Limits each call to a host function or a file. 60 seconds by default. Tools have their own time-outs.
    #[must_use]
    pub fn function_timeout(self, time: Duration) -> Self {
        self.with(|options| options.settings.function_timeout = time)
    }

    /// Limits what a script prints. 1 MiB by default.
    #[must_use]
    pub fn max_output_bytes(self, bytes: usize) -> Self {
        self.with(|options| options.settings.limits.output_bytes = bytes)
    }

    /// Limits a script's source. 1 MiB by default.
    #[must_use]
    pub fn max_source_bytes(self, bytes: usize) -> Self {
        self.with(|options| options.settings.max_source_bytes = bytes)
    }

    /// Limits a call's arguments, a file and the final value. 16 MiB by default.
    #[must_use]
    pub fn max_value_bytes(self, bytes: usize) -> Self {
        self.with(|options| options.settings.limits.value_bytes = bytes)
    }

    /// Limits how deeply a value that leaves the script may nest. 64 levels by default, and never more than 100.
    #[must_use]
    pub fn max_value_depth(self, levels: usize) -> Self {
        self.with(|options| options.settings.limits.value_depth = levels.min(DEPTH_CEILING))
    }

    /// An executor whose every run starts afresh.
    ///
    /// # Errors
    ///
    /// If the engine is not available, a function's name is unfit or taken, or a folder cannot be opened.
    pub fn build_one_shot(self) -> Result<Executor<Ctx>, BuildError> {
        let cpu_seconds = self.options.settings.limits.time.as_secs().saturating_add(SPARE_CPU_SECONDS);
        Ok(Executor { sandbox: Arc::new(self.build(Some(cpu_seconds))?) })
    }

    /// An executor whose variables last from one run to the next.
    ///
    /// # Errors
    ///
    /// As for [`build_one_shot`](Self::build_one_shot).
    pub fn build_repl(self) -> Result<Repl<Ctx>, BuildError> {
        // The kernel would add up the time of all the snippets.
        Ok(Repl { sandbox: self.build(None)?, worker: None })
    }

    fn build(self, cpu_seconds: Option<u64>) -> Result<Sandbox<Ctx>, BuildError> {
        let Options { functions, mounts, environment, has_clock, engine, launch, max_workers, settings } = self.options;
        let mut grants = Grants { mounts: Mounts::new(settings.limits.value_bytes), environment, has_clock };
        let mut writable_folders = Vec::new();
        for (path, folder, access) in mounts {
            grants.mounts.add(&path, &folder, access).map_err(BuildError)?;
            if access == Access::ReadWrite {
                writable_folders.push(folder);
            }
        }
        let functions = by_name(functions, &self.registry)?;
        let setup = Setup {
            program: engine.program.clone(),
            preload: engine.preload.clone(),
            writable_folders,
            memory_bytes: settings.limits.memory_bytes,
            cpu_seconds,
        };
        Ok(Sandbox {
            registry: self.registry,
            functions,
            grants: Arc::new(grants),
            engines: Arc::new(Engines::start(engine, setup, launch, max_workers).map_err(BuildError)?),
            pool: Pool::new(max_workers),
            paused: PausedScripts::new(max_workers),
            settings,
            catalogs: Catalogs::new(),
            memory: Queue::new(Arc::new(MemoryStore::default())),
            large_results: Arc::default(),
            shapes: LearnedShapes::default(),
        })
    }
}

fn by_name<Ctx: Send + Sync + 'static>(
    functions: Vec<Arc<dyn HostFunction>>,
    registry: &ToolRegistry<Ctx>,
) -> Result<BTreeMap<String, Arc<dyn HostFunction>>, BuildError> {
    let tools = Catalog::new(registry.specs());
    let mut by_name = BTreeMap::new();
    for function in functions {
        let name = function.name().to_owned();
        if !is_identifier(&name) {
            return Err(BuildError(format!("the function name {name:?} is a Python keyword or no ASCII identifier")));
        }
        if is_reserved(&name) || tools.functions.contains_key(&name) || by_name.contains_key(&name) {
            return Err(BuildError(format!("the function name {name:?} is taken")));
        }
        by_name.insert(name, function);
    }
    Ok(by_name)
}

impl Default for ExecutorBuilder<()> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Ctx> Clone for ExecutorBuilder<Ctx> {
    fn clone(&self) -> Self {
        Self { registry: self.registry.clone(), options: self.options.clone() }
    }
}

impl<Ctx> fmt::Debug for ExecutorBuilder<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ExecutorBuilder").field("settings", &self.options.settings).finish_non_exhaustive()
    }
}

/// An executor that cannot be built, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError(String);

impl fmt::Display for BuildError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for BuildError {}
