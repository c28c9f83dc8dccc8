//! What a model is told when its script passes a limit or raises.

use std::collections::VecDeque;

use super::engines::Flavour;
use super::performer::Performer;
use crate::python::protocol::{Failure, Limits, Raise};
use crate::python::shapes::SeenShapes;
use crate::python::{cpython, monty};
use crate::tool::{ErrorKind, ToolError};

pub(super) fn over_limit(what: String) -> ToolError {
    ToolError::new(ErrorKind::TooLarge, format!("The script was stopped: {what}."))
}

pub(super) fn over_time(limits: Limits) -> ToolError {
    let message = format!("The script was stopped: it passed its time limit of {:?}.", limits.time);
    ToolError::new(ErrorKind::TimedOut, message)
}

/// For a worker that has said something that none would.
pub(super) fn out_of_step() -> ToolError {
    ToolError::failed(
        "The script was stopped: its worker sent a message that is not valid. Leave file descriptors alone.",
    )
}

/// `tool_errors` are the latest that the script was given. Monty reports an uncaught one as a `RuntimeError`.
/// `shapes` are those of the results that it was given.
pub(super) fn explain<Ctx>(
    failure: Failure,
    performer: &Performer<'_, Ctx>,
    tool_errors: &VecDeque<String>,
    shapes: &SeenShapes,
) -> ToolError {
    let limits = performer.sandbox.settings.limits;
    match failure {
        Failure::Time => over_time(limits),
        Failure::Memory => {
            let mebibytes = limits.memory_bytes as f64 / f64::from(1 << 20);
            over_limit(format!("it passed its memory limit of {mebibytes} MiB"))
        }
        Failure::Output => over_limit(format!("it passed its output limit of {} printed bytes", limits.output_bytes)),
        Failure::Exception(frames, raise) => {
            let keys = (raise.class == "KeyError").then(|| shapes.existing_keys()).flatten().unwrap_or_default();
            ToolError::failed(traceback(&frames, raise, performer, tool_errors) + &keys)
        }
    }
}

fn traceback<Ctx>(
    frames: &str,
    mut raise: Raise,
    performer: &Performer<'_, Ctx>,
    tool_errors: &VecDeque<String>,
) -> String {
    let functions = performer.sandbox.functions.keys().chain(performer.catalog.functions.keys()).map(String::as_str);
    let hint = if performer.flavour == Flavour::CPython {
        cpython::hints::hint(&raise, functions)
    } else {
        if raise.class == "RuntimeError" && tool_errors.contains(&raise.message) {
            raise.class = "ToolError".into();
        }
        monty::hints::hint(&raise, functions)
    };

    let Raise { class, message } = raise;
    let heading = if frames.is_empty() { "" } else { "Traceback (most recent call last):\n" };
    let separator = if message.is_empty() { "" } else { ": " };
    let hint = hint.map(|hint| format!("\nHint: {hint}")).unwrap_or_default();
    format!("{heading}{frames}{class}{separator}{message}{hint}")
}
