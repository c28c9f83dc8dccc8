//! The part of the check step that adds the arguments which the host sets.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::arguments::{Mend, RawArguments, Refusal, Respelling, Rules};
use crate::context::{Effect, ToolContext};
use crate::registry::{BoundParameters, Entry, Policy};
use crate::text::quote;
use crate::tool::ToolError;

/// A tool on whose way some names are bound.
pub(super) struct Binder<'a, Ctx> {
    pub(super) entry: &'a Entry<Ctx>,
    pub(super) policy: &'a Policy<Ctx>,
    pub(super) parameters: &'a BoundParameters,
    /// Absent for a check that is made without a caller.
    pub(super) ctx: Option<&'a ToolContext<Ctx>>,
}

impl<Ctx> Binder<'_, Ctx> {
    /// The caller's part is checked against the schema that the caller was shown, so no repair or hint can involve a
    /// bound argument. Then the whole is checked against the tool's own schema.
    pub(super) fn check(
        &self,
        raw: Cow<'_, RawArguments>,
        respelling: Option<&Respelling>,
        rules: Rules,
    ) -> Result<(Value, Vec<Mend>), ToolError> {
        let Self { entry, parameters, .. } = self;
        let tool = entry.spec.name();
        let checker = if parameters.bound.is_empty() {
            &*entry.checker
        } else {
            parameters
                .checker(&entry.spec)
                .map_err(|cause| self.mistake(&format!("without its bound arguments, {cause}")))?
        };
        let (arguments, mends) = checker.check(tool, raw, respelling, rules).map_err(ToolError::refused)?;
        let Value::Object(members) = &arguments else { return Ok((arguments, mends)) };
        if let Some(key) = members.keys().find(|key| parameters.is_reserved(key)) {
            return Err(ToolError::refused(Refusal::of_key(tool, key, "unknown key; leave it out")));
        }
        if parameters.bound.is_empty() {
            return Ok((arguments, mends));
        }

        let ctx = self.ctx.ok_or_else(|| self.mistake("its bound arguments need a caller; check it on a `view`"))?;
        let mut values = entry.bound_values(self.policy, &parameters.bound, ctx);
        let as_they_are = Rules { mending: false, max_bytes: usize::MAX, ..rules };
        let check_with = |values: &Map<String, Value>| {
            let whole: Map<String, Value> = members.clone().into_iter().chain(values.clone()).collect();
            entry.checker.check(tool, Cow::Owned(RawArguments::Value(whole.into())), None, as_they_are)
        };
        let mut checked = check_with(&values);
        if checked.is_err() {
            // The arguments may be a variant of a union that does not have all the bound parameters.
            values.retain(|name, _| entry.checker.variant_lists(members, name));
            checked = check_with(&values);
        }
        checked.map(|(whole, _)| (whole, mends)).map_err(|refusal| self.explain(refusal))
    }

    /// A problem with a bound argument is nothing that the caller could mend, and may quote a value that is not theirs.
    fn explain(&self, refusal: Refusal) -> ToolError {
        match self.parameters.bound.iter().find(|name| refusal.concerns(name)) {
            Some(name) => self.mistake(&format!("the value that is bound to {} does not fit its schema", quote(name))),
            None => ToolError::refused(refusal),
        }
    }

    fn mistake(&self, cause: &str) -> ToolError {
        let error =
            anyhow::anyhow!("The tool {} is set up wrongly, and did not run: {cause}", quote(self.entry.spec.name()));
        ToolError::from_handler(error, false).with_effect(Effect::NotStarted)
    }
}
