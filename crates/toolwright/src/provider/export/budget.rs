//! The providers' limits on the number of tools and on the size of strict ones.

use serde_json::Value;

use super::dialect::Dialect;
use crate::provider::api::Api;

/// From this many choices on, OpenAI limits the characters of a single enum.
const LONG_ENUM: usize = 250;

/// How many tools one request may have, where the provider says.
pub(super) fn max_tools(api: Api) -> Option<usize> {
    match api {
        Api::Chat => Some(128),
        Api::Gemini => Some(512),
        Api::Responses | Api::Anthropic | Api::Local => None,
    }
}

/// What strict tools use up. Anthropic counts for the whole request, OpenAI for each tool.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spending {
    pub(super) tools: usize,
    pub(super) optional: usize,
    pub(super) unions: usize,
    properties: usize,
    choices: usize,
    characters: usize,
    longest_enum: usize,
    depth: usize,
}

struct Limit {
    spent: usize,
    most: usize,
    of: &'static str,
}

impl Spending {
    pub(super) fn count_property(&mut self, name: &str) {
        self.properties += 1;
        self.characters += name.len();
    }

    pub(super) fn count_enum(&mut self, choices: &[Value]) {
        let characters: usize = choices.iter().filter_map(Value::as_str).map(str::len).sum();
        // Null may yet be added to it.
        self.choices += choices.len() + 1;
        self.characters += characters;
        if choices.len() >= LONG_ENUM {
            self.longest_enum = self.longest_enum.max(characters);
        }
    }

    pub(super) fn count_depth(&mut self, depth: usize) {
        self.depth = self.depth.max(depth);
    }

    /// Fails with the first of the dialect's limits that is passed.
    pub(super) fn check(&self, dialect: Dialect) -> Result<(), String> {
        let limits: &[Limit] = match dialect {
            Dialect::AnthropicStrict => &[
                Limit { spent: self.tools, most: 20, of: "strict tools in a request" },
                Limit { spent: self.optional, most: 24, of: "optional parameters in a request" },
                Limit { spent: self.unions, most: 16, of: "unions in a request" },
            ],
            Dialect::OpenAiStrict => &[
                Limit { spent: self.properties, most: 5_000, of: "properties" },
                Limit { spent: self.choices, most: 1_000, of: "enum values" },
                Limit { spent: self.characters, most: 120_000, of: "characters of names and values" },
                Limit { spent: self.longest_enum, most: 15_000, of: "characters in a long enum" },
                Limit { spent: self.depth, most: 10, of: "levels" },
            ],
            _ => &[],
        };
        match limits.iter().find(|limit| limit.spent > limit.most) {
            Some(Limit { most, of, .. }) => Err(format!("it would pass the limit of {most} {of}")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_may_be_reached_and_binds_only_its_dialect() {
        let spending = |unions| Spending { unions, ..Spending::default() };
        assert_eq!(spending(16).check(Dialect::AnthropicStrict), Ok(()));
        assert_eq!(spending(17).check(Dialect::OpenAiStrict), Ok(()));
        assert!(spending(17).check(Dialect::AnthropicStrict).unwrap_err().ends_with("16 unions in a request"));
    }

    #[test]
    fn only_a_long_enum_has_a_limit_of_its_own() {
        let check = |count| {
            let mut spending = Spending::default();
            spending.count_enum(&vec!["x".repeat(100).into(); count]);
            spending.check(Dialect::OpenAiStrict)
        };
        assert_eq!(check(249), Ok(()));
        assert!(check(250).unwrap_err().ends_with("in a long enum"));
    }
}
