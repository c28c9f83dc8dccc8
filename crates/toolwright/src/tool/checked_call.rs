//! A call as hooks, approvers and middleware see it.

use super::checked::Arguments;
use super::plan::Plan;
use super::spec::ToolSpec;

/// A call that has passed the schema, the input type and the validators.
#[derive(Debug)]
pub struct CheckedCall<'a> {
    pub(crate) spec: &'a ToolSpec,
    pub(crate) arguments: &'a Arguments<'a>,
    pub(crate) ask_reason: Option<&'a str>,
    /// For an approver, the names of the arguments that the host has bound.
    pub(crate) bound: &'a [String],
    pub(crate) plan: Option<&'a Plan>,
}

impl<'a> CheckedCall<'a> {
    #[inline]
    pub(crate) fn new(spec: &'a ToolSpec, arguments: &'a Arguments<'a>) -> Self {
        Self { spec, arguments, ask_reason: None, bound: &[], plan: None }
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        self.spec.name()
    }

    /// The tool's spec.
    pub fn spec(&self) -> &ToolSpec {
        self.spec
    }

    /// The arguments, exactly as the handler gets them.
    pub fn arguments(&self) -> &Arguments<'_> {
        self.arguments
    }

    /// For an [`Approver`](crate::Approver), why hooks asked for approval, with one reason on each line.
    /// `None` if only the tool's tier asks.
    pub fn ask_reason(&self) -> Option<&str> {
        self.ask_reason
    }

    /// For an approver that [takes plans](crate::Approver::takes_plans), what the script that makes this call is expected
    /// to do, with this call first. `None` outside a script, and if no other call is known to follow.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan
    }
}
