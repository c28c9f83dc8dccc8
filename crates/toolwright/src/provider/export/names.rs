//! How each provider wants the names of tools spelt.

use std::collections::BTreeMap;

use crate::provider::api::Api;
use crate::spelling::{identifier, spell, underscored};

/// The longest name or key that every provider takes.
pub(super) const MAX_NAME_BYTES: usize = 64;

/// Maps each name to a spelling that the API takes and that no other name has.
pub(super) fn spell_names<'a>(api: Api, names: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, String> {
    spell(names, MAX_NAME_BYTES, |name| with_allowed_characters(api, name))
}

/// The nearest name that the API takes, whatever other names there are.
pub(in crate::provider) fn fit_name(api: Api, name: &str) -> String {
    let mut fitted = with_allowed_characters(api, name);
    fitted.truncate(MAX_NAME_BYTES);
    fitted
}

fn with_allowed_characters(api: Api, name: &str) -> String {
    match api {
        Api::Gemini => identifier(name, ".:-"),
        Api::Chat | Api::Responses | Api::Anthropic | Api::Local => restricted(name, "-"),
    }
}

/// `name` with `_` for everything but ASCII letters, digits and `extra`. It is never empty.
pub(in crate::provider) fn restricted(name: &str, extra: &str) -> String {
    if name.is_empty() { "_".to_owned() } else { underscored(name, extra) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_api_has_its_own_characters() {
        assert_eq!(fit_name(Api::Chat, "2nd.try-é"), "2nd_try-_");
        assert_eq!(fit_name(Api::Gemini, "2nd.try-é"), "_2nd.try-_");
    }

    #[test]
    fn a_name_is_neither_empty_nor_too_long() {
        assert_eq!(fit_name(Api::Anthropic, ""), "_");
        assert_eq!(fit_name(Api::Anthropic, &"é".repeat(70)), "_".repeat(64));
    }
}
