//! The flags that choose the interpreter.

use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use toolwright::cli_support::{EngineReport, Engines, started_in_background};
use toolwright::python::Engine;

use crate::output::warn;

#[derive(clap::Args)]
#[command(next_help_heading = "Python")]
pub(crate) struct EngineFlags {
    /// The interpreter that runs scripts
    #[arg(long, value_enum, default_value = "auto", ignore_case = true)]
    engine: Name,
    /// The CPython to use [default: python3 on the PATH]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Import a package of that CPython, such as pandas, for every script
    #[arg(long, value_name = "MODULE")]
    preload: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Name {
    /// CPython where it can be confined, and otherwise Monty
    Auto,
    /// A real CPython, confined by the kernel; Linux only
    Cpython,
    /// A built-in subset of Python
    Monty,
}

impl EngineFlags {
    /// It starts in the background, so that nothing waits for it unless it must. [`check`](Self::check) does wait.
    pub(crate) fn engine(&self) -> anyhow::Result<Engine> {
        if self.engine == Name::Monty {
            ensure!(!self.is_about_cpython(), "--python and --preload are for CPython, and not for --engine monty");
            return Ok(Engine::monty());
        }
        let cpython = self.python.as_ref().map_or_else(Engine::cpython, Engine::cpython_at);
        let cpython = started_in_background(self.preload.iter().fold(cpython, Engine::with_preload));
        Ok(if self.engine == Name::Auto { cpython.or_monty() } else { cpython })
    }

    /// Fails if no script could run, and warns of a fallback that the user would not expect.
    pub(crate) async fn check(&self, engines: &Engines) -> anyhow::Result<EngineReport> {
        let report = engines.report().await.map_err(|cause| anyhow!(cause))?;
        match &report.fallback {
            Some(cause) if self.is_about_cpython() => {
                warn(format!("warning: scripts run on Monty, without --python and --preload, because {cause}"));
            }
            Some(cause) if report.is_due_to_grants => warn(format!("warning: scripts run on Monty, because {cause}")),
            _ => {}
        }
        Ok(report)
    }

    /// Why the engine of a report is the one in use.
    pub(crate) fn reason(&self, report: &EngineReport) -> String {
        match (&report.fallback, self.engine) {
            (Some(cause), _) => cause.clone(),
            (None, Name::Auto) => "it passed its self-test".into(),
            (None, Name::Cpython | Name::Monty) => "--engine names it".into(),
        }
    }

    pub(crate) fn names_cpython(&self) -> bool {
        self.engine == Name::Cpython
    }

    fn is_about_cpython(&self) -> bool {
        self.python.is_some() || !self.preload.is_empty()
    }
}
