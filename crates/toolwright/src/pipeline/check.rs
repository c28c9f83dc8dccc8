//! The check step: reads and mends the arguments and adds the bound ones, then holds them to the schema, the input type
//! and the validators.

use std::borrow::Cow;

use serde_json::Value;

use super::bind::Binder;
use super::find::find;
use super::in_flight::{CallInFlight, Origin, unless_panic};
use crate::arguments::{Input, Mend, RawArguments, Refusal, RefusalKind, Rules};
use crate::context::ToolContext;
use crate::registry::{Entry, Policy, ToolRegistry};
use crate::tool::{Arguments, ToolCall, ToolError};

/// Tools that call tools use the stack, so a cycle must end before that does.
const MAX_NESTING: usize = 16;

/// Arguments that passed [`ToolRegistry::check`].
#[derive(Clone, Debug, PartialEq)]
pub struct Checked {
    arguments: Value,
    mends: Vec<Mend>,
}

impl Checked {
    /// The arguments as the handler would get them.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// The slips that were put right.
    pub fn mends(&self) -> &[Mend] {
        &self.mends
    }
}

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// Finds the tool and checks the arguments as [`call`](Self::call) would, but asks no hook and runs nothing.
    /// Visibility and bound arguments need a caller, so for those, check on a [`view`](Self::view).
    ///
    /// # Errors
    ///
    /// What the model would be told.
    pub fn check<'a>(&self, call: impl Into<Cow<'a, ToolCall>>) -> Result<Checked, ToolError> {
        let mut request = call.into();
        let tools = self.snapshot();
        let entry = find(self, tools.get(request.name()), &Origin::default(), None, &request)?.entry;
        let viewer = self.viewers().next_back();
        let (checked, _input) = unless_panic(|| check_in_full(entry, &self.policy, viewer, &mut request))?;
        Ok(checked)
    }
}

/// Gives the arguments for the handler, and the slips that were mended in them.
#[inline]
pub(super) fn check<'a, Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    request: &'a mut Cow<'_, ToolCall>,
) -> Result<(Arguments<'a>, Vec<Mend>), ToolError> {
    if call.ctx.scope.nesting() > MAX_NESTING {
        return Err(ToolError::failed(format!("Tool calls are nested more than {MAX_NESTING} deep.")));
    }
    let policy = &call.registry.policy;
    if let Some(input) = unless_panic(|| Ok(check_in_one_pass(call.entry, policy, request)))? {
        let text = request.text().unwrap_or_default();
        return Ok((Arguments::from_text(text, input), Vec::new()));
    }
    let (checked, input) = unless_panic(|| check_in_full(call.entry, policy, Some(&call.ctx), request))?;
    Ok((Arguments::from_value(checked.arguments, input), checked.mends))
}

/// The strictest rules of the tool and of the registries that it passes through.
#[inline]
fn rules<Ctx>(entry: &Entry<Ctx>, policy: &Policy<Ctx>) -> Rules {
    let mut rules = Rules { max_bytes: usize::MAX, max_depth: usize::MAX, mending: entry.spec.mending };
    for layer in entry.layers(policy) {
        let of_layer = layer.policy.settings.rules;
        rules.max_bytes = rules.max_bytes.min(of_layer.max_bytes);
        rules.max_depth = rules.max_depth.min(of_layer.max_depth);
        rules.mending &= of_layer.mending;
    }
    rules
}

/// Checks text while it is read into the input type. It only ever accepts: `None` leaves the verdict to the full check.
#[inline]
fn check_in_one_pass<Ctx>(entry: &Entry<Ctx>, policy: &Policy<Ctx>, request: &ToolCall) -> Option<Input> {
    let has_respelled_keys = request.respelling.as_ref().is_some_and(|respelling| !respelling.keys.is_empty());
    if has_respelled_keys || entry.has_bindings(policy) {
        return None;
    }
    entry.checker.read_in_one_pass(entry.spec.handler.input_type?, request.text()?, rules(entry, policy))
}

fn check_in_full<Ctx>(
    entry: &Entry<Ctx>,
    policy: &Policy<Ctx>,
    ctx: Option<&ToolContext<Ctx>>,
    request: &mut Cow<'_, ToolCall>,
) -> Result<(Checked, Option<Input>), ToolError> {
    let invalid = |message: &str| ToolError::refused(Refusal::whole(RefusalKind::Invalid, message));

    // A value that the caller has given away is mended in place.
    let given_away = match request {
        Cow::Owned(ToolCall { arguments: RawArguments::Value(value), .. }) => Some(RawArguments::Value(value.take())),
        _ => None,
    };
    let raw = given_away.map_or(Cow::Borrowed(&request.arguments), Cow::Owned);
    let (respelling, rules) = (request.respelling.as_deref(), rules(entry, policy));
    let (arguments, mends) = match entry.bound_parameters(policy) {
        Some(parameters) => Binder { entry, policy, parameters: &parameters, ctx }.check(raw, respelling, rules)?,
        None => entry.checker.check(entry.spec.name(), raw, respelling, rules).map_err(ToolError::refused)?,
    };

    // The type may be stricter than its schema. Nobody should be asked to approve a call that it will refuse.
    let input = match entry.spec.handler.input_type {
        Some(input_type) => input_type.read(&arguments).map_err(|error| invalid(&Arguments::misfit(&error)))?,
        None => None,
    };
    for validator in &entry.spec.validators {
        validator.validate(&arguments).map_err(|error| invalid(error.message()))?;
    }
    Ok((Checked { arguments, mends }, input))
}
