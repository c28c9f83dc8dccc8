//! The choice of interpreter.

use std::path::PathBuf;

/// The interpreter that runs scripts. Tools, grants, limits and pausing are the same on each.
///
/// ```no_run
/// use toolwright::python::{Engine, ExecutorBuilder};
///
/// let engine = Engine::cpython_at(".venv/bin/python").with_preload("pandas");
/// let python = ExecutorBuilder::new().engine(engine).build_one_shot()?;
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct Engine {
    pub(super) choice: Choice,
    pub(super) program: PathBuf,
    pub(super) preload: Vec<String>,
    /// Building is not to wait for CPython, even if there is nothing to fall back on.
    pub(super) starts_in_background: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Choice {
    Monty,
    CPython,
    CPythonOrMonty,
}

impl Engine {
    /// [Monty](https://github.com/pydantic/monty), which is built in and runs a subset of Python. It is the default.
    pub fn monty() -> Self {
        Self { choice: Choice::Monty, ..Self::cpython() }
    }

    /// The `python3` on the `PATH`, confined by the kernel. It needs Linux on x86-64 or arm64, and Python 3.10 or later.
    ///
    /// Building the executor blocks until that Python has started and proved that it is confined, and fails otherwise.
    pub fn cpython() -> Self {
        Self::cpython_at("python3")
    }

    /// The same as [`cpython`](Self::cpython), with another program, such as a virtual environment's.
    pub fn cpython_at(program: impl Into<PathBuf>) -> Self {
        Self { choice: Choice::CPython, program: program.into(), preload: Vec::new(), starts_in_background: false }
    }

    /// CPython where it can be confined, and Monty elsewhere. It is `Engine::cpython().or_monty()`.
    pub fn auto() -> Self {
        Self::cpython().or_monty()
    }

    /// Falls back to Monty if this CPython is missing or cannot be confined, with a `tracing` warning that says why.
    ///
    /// Building does not wait for CPython, and the prompt says only what is true of both.
    #[must_use]
    pub fn or_monty(mut self) -> Self {
        if self.choice == Choice::CPython {
            self.choice = Choice::CPythonOrMonty;
        }
        self
    }

    /// Imports a module once, for every script. A package with compiled parts, such as `pandas`, works only this way.
    ///
    /// The import itself is not confined, so name only what you trust. One that fails is an error, and never a reason
    /// to fall back.
    #[must_use]
    pub fn with_preload(mut self, module: impl Into<String>) -> Self {
        self.preload.push(module.into());
        self
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::monty()
    }
}
