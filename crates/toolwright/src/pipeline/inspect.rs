//! The first steps alone, for a call that is to be compared or planned, and not made.

use std::borrow::Cow;
use std::pin::pin;

use serde_json::Value;

use super::check::check;
use super::decide::consult_pure_hooks;
use super::find::{find, not_found};
use super::in_flight::{CallInFlight, Origin, Stage};
use crate::context::ToolContext;
use crate::registry::ToolRegistry;
use crate::tool::{Arguments, ToolCall, ToolResult, ToolSpec};

/// A call as its handler would get it.
pub(crate) struct Inspected {
    pub(crate) spec: ToolSpec,
    pub(crate) arguments: Value,
    /// The names of those arguments that the host has bound.
    pub(crate) bound: Vec<String>,
}

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// Finds and checks a call for this caller. The error is the result that the call would have.
    pub(crate) fn inspect(&self, ctx: &ToolContext<Ctx>, request: ToolCall) -> Result<Inspected, ToolResult> {
        let (tools, origin, mut request) = (self.snapshot(), Origin::default(), Cow::<ToolCall>::Owned(request));
        let found = find(self, tools.get(request.name()), &origin, Some(ctx), &request);
        let call = CallInFlight::new(self, found.map_err(|refusal| not_found(self, refusal))?, &origin, ctx, &request);
        let (arguments, _mends) = check(&call, &mut request).map_err(|refusal| call.refused(refusal))?;
        Ok(Inspected { spec: call.entry.spec.clone(), arguments: arguments.to_value(), bound: call.bound_names() })
    }

    /// The result of an inspected call, if a [pure](crate::Hook::is_pure) hook would deny it. No other hook hears of it.
    pub(crate) async fn foreseen_denial(&self, ctx: &ToolContext<Ctx>, inspected: &Inspected) -> Option<ToolResult> {
        let (tools, origin) = (self.snapshot(), Origin::default());
        let request = ToolCall::from_value(inspected.spec.name(), Value::Null);
        let found = find(self, tools.get(request.name()), &origin, Some(ctx), &request).ok()?;
        let call = CallInFlight::new(self, found, &origin, ctx, &request);
        let arguments = Arguments::from_value(inspected.arguments.clone(), None);
        let denial = match call.ctx.scope.run(pin!(consult_pure_hooks(&call, &arguments))).await {
            Ok(consulted) => consulted.err()?,
            Err(stop) => call.stopped(Stage::HookBefore, stop),
        };
        Some(call.refused(denial))
    }
}
