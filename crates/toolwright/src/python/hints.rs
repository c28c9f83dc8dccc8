//! Advice that is the same on every engine. Each engine's own `hints.rs` has the rest.

use crate::text::did_you_mean;

pub(super) const ADD_AN_AWAIT: &str =
    "An `await` is missing. In a script that uses `await`, write `await name(...)` for every function of the host's.";

/// The names that an exception's message has in single quotes.
pub(super) fn quoted_names(message: &str) -> impl Iterator<Item = &str> {
    message.split('\'').skip(1).step_by(2)
}

/// For a `NameError`: the host's functions whose names are near the unknown one.
pub(super) fn near_functions<'a>(message: &str, functions: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let unknown = quoted_names(message).next().unwrap_or_default();
    Some(did_you_mean(unknown, functions).trim().to_owned()).filter(|hint| !hint.is_empty())
}
