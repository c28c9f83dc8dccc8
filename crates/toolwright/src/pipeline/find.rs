//! The find step: looks the name up among the tools that this handle shows and this caller may see.

use super::in_flight::{Found, Origin, unless_panic};
use crate::arguments::{Refusal, RefusalKind};
use crate::context::ToolContext;
use crate::registry::{Registered, ToolRegistry};
use crate::text::{clip_name, did_you_mean, quote};
use crate::tool::{ErrorKind, ToolCall, ToolError, ToolResult, Withheld};

/// `named` is the tool that has the call's name, if any has.
#[inline]
pub(super) fn find<'a, Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    named: Option<&'a Registered<Ctx>>,
    origin: &Origin<'a, Ctx>,
    caller: Option<&ToolContext<Ctx>>,
    request: &ToolCall,
) -> Result<Found<'a, Ctx>, ToolError> {
    // Even the name of a call that was cut off may be only the start of one.
    if request.truncated {
        return Err(ToolError::refused(refusal_of_truncated(request)));
    }
    if let Some(&Found { entry, tool }) = origin.unregistered {
        return Ok(Found { entry, tool });
    }
    unless_panic(|| match named {
        Some(registered) if registry.shows(registered, caller) => {
            Ok(Found { entry: &registered.entry, tool: &*registered.tool })
        }
        _ => Err(unknown_tool(registry, caller, &request.name)),
    })
}

#[cold]
fn refusal_of_truncated(request: &ToolCall) -> Refusal {
    let explanation = match request.withheld {
        None | Some(Withheld::CutOff) => return Refusal::cut_off(&request.name),
        Some(Withheld::Discarded) => "the reply that held the call did not end normally.",
        Some(Withheld::Repeated) => {
            "the call is the same as an earlier one in that reply. Make it again only if you meant it twice."
        }
        Some(Withheld::Superseded) => {
            "the call looks like an unfinished version of the next one. Make it again only if you meant both."
        }
        Some(Withheld::NotAFunction) => {
            "it was called as a custom tool, with free text. Call one of the functions, with arguments in JSON."
        }
    };
    Refusal::whole(RefusalKind::Truncated, &format!("`{}` did not run: {explanation}", clip_name(&request.name)))
}

#[cold]
fn unknown_tool<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    caller: Option<&ToolContext<Ctx>>,
    name: &str,
) -> ToolError {
    let mut tools = registry.unfiltered_entries();
    tools.retain(|registered| registry.shows(registered, caller));
    let hint = did_you_mean(name, tools.iter().map(|registered| registered.spec().name()));
    let message = format!("There is no tool named {}.{hint}", quote(name));
    let mut error = ToolError::refused(Refusal::whole(RefusalKind::Invalid, &message));
    error.relabel(ErrorKind::UnknownTool, None);
    error
}

/// The result of a call for which [`find`] gave no tool.
#[cold]
pub(super) fn not_found<Ctx>(registry: &ToolRegistry<Ctx>, mut refusal: ToolError) -> ToolResult {
    refusal.conclude();
    if registry.policy.settings.hides_errors {
        refusal.hide_internals();
    }
    refusal.into()
}
