//! The part of the check step that adds the arguments which the host sets.

use std::borrow::Cow;

use serde_json::Value;

use crate::arguments::{Mend, RawArguments, Refusal, Respelling, Rules};
use crate::context::{Effect, ToolContext};
use crate::registry::{Entry, Policy, Split};
use crate::text::quote;
use crate::tool::ToolError;

/// A tool on whose way some names are bound.
pub(super) struct Binder<'a, Ctx> {
    pub(super) entry: &'a Entry<Ctx>,
    pub(super) policy: &'a Policy<Ctx>,
    pub(super) split: &'a Split,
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
        let Self { entry, split, .. } = self;
        let tool = entry.spec.name();
        let checker = if split.bound.is_empty() {
            &*entry.checker
        } else {
            split
                .checker(&entry.spec)
                .map_err(|cause| self.mistake(&format!("without its bound arguments, {cause}")))?
        };
        let (mut arguments, mends) = checker.check(tool, raw, respelling, rules).map_err(ToolError::refused)?;
        let Value::Object(members) = &mut arguments else { return Ok((arguments, mends)) };
        if let Some(key) = members.keys().find(|key| split.is_reserved(key)) {
            return Err(ToolError::refused(Refusal::of_key(tool, key, "unknown key; leave it out")));
        }
        if split.bound.is_empty() {
            return Ok((arguments, mends));
        }

        let ctx = self.ctx.ok_or_else(|| self.mistake("its bound arguments need a caller; check it on a `view`"))?;
        // The innermost binding goes first and stands, since a registry further out does not see that parameter.
        for binding in entry.bindings(self.policy).filter(|binding| split.bound.contains(&binding.name)) {
            members.entry(&binding.name).or_insert_with(|| (binding.value)(ctx));
        }
        let as_they_are = Rules { mending: false, max_bytes: usize::MAX, ..rules };
        match entry.checker.check(tool, Cow::Owned(RawArguments::Value(arguments)), None, as_they_are) {
            Ok((arguments, _)) => Ok((arguments, mends)),
            Err(refusal) => Err(self.explain(refusal)),
        }
    }

    /// A problem with a bound argument is nothing that the caller could mend, and may quote a value that is not theirs.
    fn explain(&self, refusal: Refusal) -> ToolError {
        match self.split.bound.iter().find(|name| refusal.concerns(name)) {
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
