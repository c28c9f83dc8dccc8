//! What a model is told about its Python, made from the configuration that is enforced.

use std::fmt::Write;

use super::choice::Choice;
use super::engines::ReadyEngine;
use super::sandbox::Sandbox;
use crate::context::ToolContext;
use crate::python::files::Access;
use crate::python::functions::stubs::{declare, docstring};
use crate::python::monty::hints::AVAILABLE_MODULES;

const CALLING: &str = "The given functions need no import, return plain values (dict, list, str), and raise ToolError on \
    failure. If the script uses `await` anywhere, await every one of them; `await asyncio.gather(...)` overlaps calls.";

const MONTY_LACKS: &str = "Missing: yield, match, class inheritance, method decorators, special methods such as __lt__, \
    `del name`, gather(return_exceptions=), sleep, and given functions inside key=.";

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    /// The rules, and the tools that `caller` may see.
    pub(super) fn prompt(&self, keeps_state: bool, caller: Option<&ToolContext<Ctx>>) -> String {
        let mut text = self.rules(keeps_state);
        let catalog = self.catalogs.get(&self.registry, caller);
        if !catalog.functions.is_empty() {
            let _ = write!(text, "\n\nTools:\n\n{}", declare(&catalog.functions).trim_end());
        }
        text
    }

    /// Everything but the tools. It does not wait for an engine, and does not vary with the one that is found.
    pub(crate) fn rules(&self, keeps_state: bool) -> String {
        let state = if keeps_state { "Variables last from one run to the next" } else { "Each run starts afresh" };
        let language = match self.engines.engine.choice {
            Choice::Monty => describe_monty(),
            Choice::CPython => self.describe_cpython("3.10 or later"),
            Choice::CPythonOrMonty => format!(
                "There is no network. The common parts of these modules are sure to exist: {AVAILABLE_MODULES}. \
                 If something is missing, the error says what to write."
            ),
        };
        let mut text = format!(
            "Runs a Python script in a sandbox. You get what it prints and the value of its last expression. {state}.\n\
             {CALLING}\n{language}\n{}\n{}",
            self.describe_limits(),
            self.describe_grants(),
        );
        if !self.functions.is_empty() {
            text.push_str("\n\nFunctions:");
        }
        for function in self.functions.values() {
            let _ = write!(text, "\n\ndef {}:\n{}", function.signature(), docstring(function.description()));
        }
        text
    }

    /// What the rules had to leave open, if either engine might have been found. It waits until that is known.
    pub(crate) async fn engine_details(&self) -> Option<String> {
        if self.engines.engine.choice != Choice::CPythonOrMonty {
            return None;
        }
        Some(match self.engines.current().await.ok()? {
            ReadyEngine::CPython(parent) => self.describe_cpython(&parent.version()),
            ReadyEngine::Monty(_) => describe_monty(),
        })
    }

    fn describe_cpython(&self, version: &str) -> String {
        let preload = &self.engines.engine.preload;
        let packages = if preload.is_empty() { String::new() } else { format!(" and {}", preload.join(", ")) };
        format!(
            "Scripts run on CPython {version}, with its standard library{packages}. No network, processes or threads."
        )
    }

    fn describe_limits(&self) -> String {
        let limits = &self.settings.limits;
        format!(
            "Limits: {:?} of computing, {} MiB, {} calls, {} bytes printed.",
            limits.time,
            limits.memory_bytes >> 20,
            self.settings.max_calls,
            limits.output_bytes,
        )
    }

    fn describe_grants(&self) -> String {
        let or_none = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
        let describe_mount = |(path, access)| match access {
            Access::ReadOnly => format!("{path} (read-only)"),
            Access::ReadWrite => format!("{path} (read and write)"),
        };
        let mounts = or_none(self.grants.mounts.paths().map(describe_mount).collect());
        let variables = or_none(self.grants.environment.keys().cloned().collect());
        let clock = if self.grants.has_clock { "datetime.now() and date.today()" } else { "none" };
        format!("Folders for open() and pathlib: {mounts}. Environment variables: {variables}. Clock: {clock}.")
    }
}

fn describe_monty() -> String {
    format!(
        "Scripts run on a subset of Python. Modules, some only in part: {AVAILABLE_MODULES}. No others, and no network.\n{MONTY_LACKS}"
    )
}
