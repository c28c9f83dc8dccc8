//! What to tell a person about how a model's reply ended.

use toolwright::provider::Finish;

use crate::output::excerpt;

/// Nothing for a reply that is a whole answer, or whole calls.
pub(super) fn trouble(finish: Finish, reason: Option<&str>) -> Option<String> {
    let trouble = match finish {
        Finish::Stop | Finish::Calls => return None,
        Finish::CallAsText => return Some(LOST_CALL.to_owned()),
        Finish::Length => "the token limit cut the reply off",
        Finish::Interrupted => "the reply was cut off",
        Finish::Refused => "the model or its provider refused to go on",
        Finish::Paused => "the turn is paused, and goes on when the conversation is sent again",
        _ => "the reply ended for a reason that is not known here, so it may be incomplete",
    };
    Some(match reason {
        Some(reason) => format!("{trouble} ({})", excerpt(reason, 100)),
        None => trouble.to_owned(),
    })
}

pub(super) const LOST_CALL: &str = "the model wrote a tool call as text, or the call was lost, so it was not run";
