//! What a model is told about its Python, made from the configuration that is enforced.

use std::fmt::Write;

use super::Access;
use super::executor::Sandbox;
use crate::python::functions::stubs::{declare, docstring};
use crate::python::monty::hints::AVAILABLE_MODULES;

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    pub(crate) fn prompt(&self, keeps_state: bool) -> String {
        let mut text = self.rules(keeps_state);
        let catalog = self.catalog();
        if !catalog.0.is_empty() {
            let _ = write!(text, "\n\nTools:\n\n{}", declare(&catalog.0).trim_end());
        }
        text
    }

    /// Everything but the tools.
    pub(crate) fn rules(&self, keeps_state: bool) -> String {
        let (limits, grants) = (&self.settings.limits, &self.grants);
        let state = if keeps_state { "Variables last from one run to the next" } else { "Each run starts afresh" };
        let mut text = format!(
            "Runs a Python script in a sandbox. You get what it prints and the value of its last expression. {state}.\n\
             The given functions need no import, return plain values (dict, list, str), and raise ToolError on failure. \
             If the script uses `await` anywhere, await every one of them; `await asyncio.gather(...)` overlaps calls.\n\
             Modules: {AVAILABLE_MODULES}. No others, and no network.\n\
             Missing: del, yield, match, class inheritance, slice assignment, % formatting, dict | dict, \
             json.dumps(default=), gather(return_exceptions=), sleep, uncalled methods (write key=lambda k: d[k]), \
             and given functions inside key=. Generator expressions run whole, even in any() or next().\n\
             Limits: {:?} of computing, {} MiB, {} calls, {} bytes printed.\n",
            limits.time,
            limits.memory_bytes >> 20,
            self.settings.max_calls,
            limits.output_bytes,
        );
        let or_none = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
        let mounts = grants.mounts.iter().map(|(path, (_, access))| {
            format!("{path} ({})", if *access == Access::ReadOnly { "read-only" } else { "read and write" })
        });
        let variables = or_none(grants.environment.keys().cloned().collect());
        let clock = if grants.has_clock { "datetime.now() and date.today()" } else { "none" };
        let _ = write!(
            text,
            "Folders for open() and pathlib: {}. Environment variables: {variables}. Clock: {clock}.",
            or_none(mounts.collect())
        );
        if !self.functions.is_empty() {
            text.push_str("\n\nFunctions:");
        }
        for function in self.functions.values() {
            let _ = write!(text, "\n\ndef {}:\n{}", function.signature(), docstring(function.description()));
        }
        text
    }
}
