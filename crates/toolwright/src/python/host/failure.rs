//! What a model is told when its script passes a limit or raises.

use std::collections::VecDeque;

use super::steps::Steps;
use crate::python::monty::hints::hint;
use crate::python::protocol::{Failure, Raise};
use crate::tool::{ErrorKind, ToolError};

pub(crate) fn over_limit(what: String) -> ToolError {
    ToolError::new(ErrorKind::TooLarge, format!("The script was stopped: {what}."))
}

/// `tool_errors` are the latest that the script was given. The worker reports an uncaught one as a `RuntimeError`.
pub(crate) fn explain<Ctx>(failure: Failure, steps: &Steps<'_, Ctx>, tool_errors: &VecDeque<String>) -> ToolError {
    let limits = steps.sandbox.settings.limits;
    match failure {
        Failure::Time => ToolError::new(
            ErrorKind::TimedOut,
            format!("The script was stopped: it passed its time limit of {:?}.", limits.time),
        ),
        Failure::Memory => {
            over_limit(format!("it passed its memory limit of {} MiB", limits.memory_bytes as f64 / f64::from(1 << 20)))
        }
        Failure::Output => over_limit(format!("it passed its output limit of {} printed bytes", limits.output_bytes)),
        Failure::Exception(frames, raise) => ToolError::failed(traceback(&frames, raise, steps, tool_errors)),
    }
}

fn traceback<Ctx>(frames: &str, mut raise: Raise, steps: &Steps<'_, Ctx>, tool_errors: &VecDeque<String>) -> String {
    if raise.class == "RuntimeError" && tool_errors.contains(&raise.message) {
        raise.class = "ToolError".into();
    }
    let functions = steps.sandbox.functions.keys().chain(steps.catalog.0.keys()).map(String::as_str);
    let hint = hint(&raise, functions).map(|hint| format!("\nHint: {hint}")).unwrap_or_default();
    let heading = if frames.is_empty() { "" } else { "Traceback (most recent call last):\n" };
    format!(
        "{heading}{frames}{}{}{}{hint}",
        raise.class,
        if raise.message.is_empty() { "" } else { ": " },
        raise.message
    )
}
