//! Why a call's arguments were refused.

use super::path::Path;
use super::problem::Problem;
use crate::text::{clip, clip_name, count};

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

    /// A refusal that lists `problems`, which are the first of `total`.
    pub(super) fn listing(tool: &str, problems: Vec<Problem>, total: usize) -> Self {
        let tool = clip_name(tool);
        let mut message =
            format!("`{tool}` did not run. Fix {} in the arguments and call again:", count(total, "problem"));
        for problem in &problems {
            let place = if problem.path.is_empty() { "the arguments" } else { &problem.path };
            message.push_str(&format!("\n- {place}: {}", problem.message));
        }
        if total > problems.len() {
            message.push_str(&format!("\n- and {} more", total - problems.len()));
        }
        Self { kind: RefusalKind::Invalid, message, problems }
    }

    /// A refusal whose one problem is a top-level key.
    pub(crate) fn of_key(tool: &str, key: &str, message: &str) -> Self {
        Self::listing(tool, vec![Problem { path: pointer_to(key), message: message.into() }], 1)
    }

    /// Whether a problem lies at or below this top-level key.
    pub(crate) fn concerns(&self, key: &str) -> bool {
        let pointer = pointer_to(key);
        let is_below = |rest: &str| rest.is_empty() || rest.starts_with('/');
        self.problems.iter().any(|problem| problem.path.strip_prefix(&pointer).is_some_and(is_below))
    }

    /// The refusal of a call that ends early.
    pub(crate) fn cut_off(tool: &str) -> Self {
        let advice = "The tool did not run. Send the whole call again, in smaller pieces if it is long.";
        let message = format!("The call to `{}` was cut off before its end. {advice}", clip_name(tool));
        Self::whole(RefusalKind::Truncated, &message)
    }
}

fn pointer_to(key: &str) -> String {
    Path::Key(&Path::Root, key).to_string()
}
