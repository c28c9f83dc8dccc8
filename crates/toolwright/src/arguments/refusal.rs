//! Why a call's arguments were refused.

use super::finding::Problem;
use crate::text::clip;

/// The answer to arguments that do not pass, worded for the model.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) kind: RefusalKind,
    pub(crate) message: String,
    pub(crate) problems: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RefusalKind {
    Invalid,
    Truncated,
    TooLarge,
}

impl Refusal {
    /// A refusal whose one problem is the arguments as a whole.
    pub(crate) fn whole(kind: RefusalKind, message: &str) -> Self {
        let message = clip(message, 4000).into_owned();
        let problem = Problem { path: String::new(), message: message.clone() };
        Self { kind, message, problems: vec![problem] }
    }

    pub(crate) fn cut_off(tool: &str) -> Self {
        let advice = "The tool did not run. Send the whole call again, in smaller pieces if it is long.";
        let message = format!("The call to `{}` was cut off before its end. {advice}", clip(tool, 128));
        Self::whole(RefusalKind::Truncated, &message)
    }
}
