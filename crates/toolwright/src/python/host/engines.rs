//! Both engines, and which of them a script gets.

use std::io;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::choice::{Choice, Engine};
use crate::approval::random_id;
use crate::python::cpython::{CPython, Parent, Setup, Unavailable};
use crate::python::monty::{Launch, Monty};
use crate::python::worker::Worker;
use crate::stored::record::ScriptEngine;

/// The Python that a script meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flavour {
    CPython,
    Monty,
    /// Monty as it was for a script that paused in journal format 1.
    MontyOfFormat1,
}

impl Flavour {
    pub(super) fn of(stored: Option<&ScriptEngine>) -> Self {
        match stored {
            Some(ScriptEngine::CPython { .. }) => Self::CPython,
            Some(ScriptEngine::Monty) => Self::Monty,
            None => Self::MontyOfFormat1,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::CPython => "cpython",
            Self::Monty | Self::MontyOfFormat1 => "monty",
        }
    }
}

/// An engine that is ready to give workers.
pub(super) enum ReadyEngine<'a> {
    CPython(Arc<Parent>),
    Monty(&'a Monty),
}

impl ReadyEngine<'_> {
    pub(super) async fn worker(&self) -> io::Result<Worker> {
        match self {
            Self::CPython(parent) => parent.worker().await,
            Self::Monty(monty) => monty.worker().await,
        }
    }

    /// What is to be stored of a script that begins on it.
    pub(super) fn for_new_script(&self, utc_offset: impl FnOnce() -> i32) -> Result<ScriptEngine, String> {
        let Self::CPython(parent) = self else { return Ok(ScriptEngine::Monty) };
        let random = || random_id().map_err(|error| error.to_string());
        let seed = [random()?, random()?].concat();
        Ok(ScriptEngine::CPython { version: parent.version(), seed, utc_offset: utc_offset() })
    }
}

/// An executor has both, whichever was chosen, because a paused script goes on with the one that it began on.
#[allow(missing_debug_implementations, reason = "it is not part of the API")]
pub struct Engines {
    pub(super) engine: Engine,
    cpython: CPython,
    /// Or why it has no worker program.
    monty: Result<Monty, String>,
    /// Why CPython was given up for Monty, if it was. That is decided once, so that a model meets one Python.
    fallback: OnceCell<Option<Unavailable>>,
}

/// Which engine is in use, and why.
#[derive(Debug)]
pub struct EngineReport {
    /// `cpython` or `monty`.
    pub name: &'static str,
    /// Its version, and what confines it.
    pub description: String,
    /// Why CPython is not used, although it was preferred.
    pub fallback: Option<String>,
    /// That is because of what scripts were granted, and not because of this machine.
    pub is_due_to_grants: bool,
}

impl Engines {
    pub(super) fn start(
        engine: Engine,
        setup: Setup,
        launch: Option<Launch>,
        max_workers: usize,
    ) -> Result<Self, String> {
        let monty = launch.map_or_else(Launch::own_program, Ok).map(|launch| Monty::new(launch, max_workers));
        let cpython = CPython::new(setup);
        match (engine.choice, &monty) {
            (Choice::Monty, _) if !engine.preload.is_empty() => return Err("Monty cannot preload modules".into()),
            (Choice::Monty, Err(no_worker)) => return Err(no_worker.clone()),
            (Choice::Monty, Ok(_)) => {}
            (Choice::CPythonOrMonty, Ok(_)) => drop(cpython.start_in_background()),
            (Choice::CPythonOrMonty, Err(no_worker)) => {
                cpython.start_now().map_err(|cause| format!("{cause}. Nor is Monty: {no_worker}"))?;
            }
            (Choice::CPython, _) if engine.starts_in_background => drop(cpython.start_in_background()),
            (Choice::CPython, _) => cpython.start_now().map_err(|cause| cause.to_string())?,
        }
        Ok(Self { engine, cpython, monty, fallback: OnceCell::new() })
    }

    /// The engine for a script that is starting.
    pub(super) async fn current(&self) -> Result<ReadyEngine<'_>, String> {
        match self.engine.choice {
            Choice::Monty => self.monty(),
            Choice::CPythonOrMonty if self.fallback().await?.is_some() => self.monty(),
            Choice::CPythonOrMonty | Choice::CPython => {
                self.cpython.parent().await.map(ReadyEngine::CPython).map_err(|cause| cause.to_string())
            }
        }
    }

    /// The engine that a paused script began on. The error completes "it stays paused, because".
    pub(super) async fn for_paused(&self, stored: Option<&ScriptEngine>) -> Result<ReadyEngine<'_>, String> {
        let Some(ScriptEngine::CPython { version: began_on, .. }) = stored else {
            return self.monty().map_err(|cause| format!("it began on Monty, which is not available: {cause}"));
        };
        let parent =
            self.cpython.parent().await.map_err(|cause| format!("it began on CPython {began_on}, and {cause}"))?;
        // The order of a set of strings, among much else, changes from one minor version to the next.
        let version = parent.version();
        if minor_version(&version) != minor_version(began_on) {
            let wanted = minor_version(began_on);
            return Err(format!(
                "it began on CPython {began_on}, and this is {version}; resume it with Python {wanted}"
            ));
        }
        Ok(ReadyEngine::CPython(parent))
    }

    /// Keeps a worker of Monty's for the next script.
    pub(super) fn put_back(&self, worker: Worker) {
        if let Ok(monty) = &self.monty {
            monty.put_back(worker);
        }
    }

    /// Waits until the engine is known, and shows that it works.
    ///
    /// # Errors
    ///
    /// If no script could run.
    pub async fn report(&self) -> Result<EngineReport, String> {
        let (flavour, description) = match self.current().await? {
            ReadyEngine::CPython(parent) => (Flavour::CPython, parent.description()),
            ReadyEngine::Monty(monty) => match monty.confinement().await {
                Ok(Ok(())) => (Flavour::Monty, "Monty, in a worker under a system-call filter".into()),
                Ok(Err(shortfall)) => (Flavour::Monty, format!("Monty, but {shortfall}")),
                Err(error) => return Err(format!("Monty's worker cannot be started: {error}")),
            },
        };
        let fallback = self.fallback.get().and_then(Option::as_ref);
        Ok(EngineReport {
            name: flavour.name(),
            description,
            fallback: fallback.map(ToString::to_string),
            is_due_to_grants: matches!(fallback, Some(Unavailable::Writable(_))),
        })
    }

    fn monty(&self) -> Result<ReadyEngine<'_>, String> {
        self.monty.as_ref().map(ReadyEngine::Monty).map_err(Clone::clone)
    }

    async fn fallback(&self) -> Result<&Option<Unavailable>, String> {
        let decide = || async {
            match self.cpython.parent().await {
                Ok(_) => Ok(None),
                Err(mistake @ Unavailable::Preload(_)) => Err(mistake.to_string()),
                Err(cause) => {
                    tracing::warn!(%cause, "scripts will run on Monty");
                    Ok(Some(cause))
                }
            }
        };
        self.fallback.get_or_try_init(decide).await
    }
}

/// For a host that must answer before CPython has started. [`Engines::report`] then tells whether it did.
pub fn started_in_background(engine: Engine) -> Engine {
    Engine { starts_in_background: true, ..engine }
}

/// `3.12` of `3.12.1`.
fn minor_version(version: &str) -> &str {
    version.rsplit_once('.').map_or(version, |(minor, _)| minor)
}
