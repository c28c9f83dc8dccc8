//! Why a call's arguments could not even be read.

use crate::arguments::refusal::{Refusal, RefusalKind};
use crate::text::{clip_name, quote};

#[derive(Debug, PartialEq)]
pub(crate) enum Unreadable {
    /// The text is not JSON, for this reason.
    Syntax(String),
    /// The text ends before the value does.
    CutOff,
    /// The arguments have more than this many bytes.
    TooLong(usize),
    /// The arguments have more than this many levels.
    TooDeep(usize),
}

impl Unreadable {
    /// A syntax error at the byte `at` of `text`.
    pub(super) fn syntax(cause: &str, text: &str, at: usize) -> Self {
        match &text[at..] {
            "" => Self::Syntax(format!("{cause} (at the end)")),
            rest => Self::Syntax(format!("{cause} (at byte {at}, before {})", quote(rest))),
        }
    }

    pub(crate) fn into_refusal(self, tool: &str) -> Refusal {
        let (kind, cause) = match self {
            Self::Syntax(cause) => (RefusalKind::Invalid, format!("are not valid JSON: {cause}")),
            Self::CutOff => return Refusal::cut_off(tool),
            Self::TooLong(limit) => (RefusalKind::TooLarge, format!("are over the size limit of {limit} bytes")),
            Self::TooDeep(limit) => (RefusalKind::TooLarge, format!("are over the depth limit of {limit} levels")),
        };
        Refusal::whole(kind, &format!("The arguments for `{}` {cause}. The tool did not run.", clip_name(tool)))
    }
}
