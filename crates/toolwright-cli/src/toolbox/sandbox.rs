//! The flags that grant and limit what scripts may do.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use toolwright::cli_support::{Engines, engines_of};
use toolwright::python::{Access, CodeMode, Executor, ExecutorBuilder};

use super::Toolbox;
use super::embeddings::Meaning;
use super::engine::EngineFlags;
use super::flags::seconds;
use super::server_notes::ServerNotes;
use super::state::{Registry, State};

#[derive(clap::Args)]
#[command(next_help_heading = "Python")]
pub(crate) struct SandboxFlags {
    #[command(flatten)]
    pub(crate) engine: EngineFlags,
    /// Bound a script's own time, without its waits for tools
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    timeout: Duration,
    /// Bound a script's memory
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..))]
    max_memory: u32,
    /// Show DIR to scripts at VIRTUAL, read-only unless :rw follows
    #[arg(long, value_name = "VIRTUAL=DIR[:rw]", value_parser = mount)]
    mount: Vec<(String, PathBuf, Access)>,
    /// Let scripts read this environment variable
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Keep scripts from reading the clock
    #[arg(long)]
    no_clock: bool,
    /// The default, which once had to be asked for
    #[arg(long, hide = true, conflicts_with = "no_clock")]
    clock: bool,
}

/// Code mode's three tools, and the engines behind them, which may still be starting.
pub(crate) struct Front {
    pub(crate) registry: Registry,
    pub(crate) engines: Arc<Engines>,
    pub(crate) executor: Executor<State>,
}

fn mount(text: &str) -> Result<(String, PathBuf, Access), String> {
    let (path, folder) =
        text.split_once('=').filter(|(path, _)| !path.is_empty()).ok_or("write VIRTUAL=DIR, such as /data=./out:rw")?;
    Ok(match folder.strip_suffix(":rw") {
        Some(folder) => (path.into(), folder.into(), Access::ReadWrite),
        None => (path.into(), folder.strip_suffix(":ro").unwrap_or(folder).into(), Access::ReadOnly),
    })
}

impl SandboxFlags {
    pub(crate) fn builder(&self, toolbox: &Toolbox) -> anyhow::Result<ExecutorBuilder<State>> {
        let builder = ExecutorBuilder::new().tools(toolbox.registry.clone()).engine(self.engine.engine()?);
        let builder = builder.timeout(self.timeout);
        let mut builder = builder.max_memory_bytes((self.max_memory as usize).saturating_mul(1 << 20));
        for (path, folder, access) in &self.mount {
            builder = builder.allow_path(path, folder, *access);
        }
        for name in &self.env {
            let value = std::env::var(name).ok().with_context(|| format!("the variable {name} is not set"))?;
            toolbox.keep_out_of_history(&value);
            builder = builder.environ_var(name, value);
        }
        Ok(if self.no_clock { builder } else { builder.system_clock() })
    }

    /// Starts every server, and gives the three tools that stand in front of them.
    pub(crate) fn code_mode(&self, toolbox: &Toolbox, meaning: Option<&Meaning>) -> anyhow::Result<Front> {
        let executor = self.builder(toolbox)?.build_one_shot()?;
        let engines = engines_of(&executor);
        let mut mode = CodeMode::new(executor.clone()).with_sources(toolbox.sources());
        if let Some(meaning) = meaning {
            mode = mode.with_ranker(meaning.ranker());
        }
        let front = mode.into_registry()?;
        toolbox.warn_of_skipped(|_| true);
        let notes = ServerNotes { servers: toolbox.all_servers().clone(), rules: toolbox.rules.clone() };
        let registry = toolbox.guard_front(front).with_hook(notes);
        toolbox.warn_of_unmatched_rules();
        Ok(Front { registry, engines, executor })
    }
}
