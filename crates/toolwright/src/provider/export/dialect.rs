//! What each provider takes in a schema. The rules are facts about the providers; `rewrite` applies them.

use serde_json::Value;

use crate::provider::api::Api;
use crate::schema::{is_ecma_pattern, is_python_pattern, regex};

/// The keywords that every dialect has.
const STRUCTURE: [&str; 8] =
    ["type", "description", "properties", "required", "items", "anyOf", "$ref", "additionalProperties"];
const BOUNDS: [&str; 4] = ["minimum", "maximum", "minItems", "maxItems"];
const STRICT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// Whether to use the provider's strict mode for the tools that fit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::provider) enum Mode {
    Plain,
    Strict,
}

/// A subset of JSON Schema that some provider takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::provider) enum Dialect {
    OpenAi,
    OpenAiStrict,
    Anthropic,
    AnthropicStrict,
    /// Gemini's `parameters`.
    GeminiOpenApi,
    /// Gemini's `parametersJsonSchema`.
    GeminiJsonSchema,
    /// What both Ollama and llama.cpp keep.
    Local,
}

impl Dialect {
    /// The dialect to try first.
    pub(super) fn of(api: Api, mode: Mode) -> Self {
        match (api, mode) {
            (Api::Chat | Api::Responses, Mode::Plain) => Self::OpenAi,
            (Api::Chat | Api::Responses, Mode::Strict) => Self::OpenAiStrict,
            (Api::Anthropic, Mode::Plain) => Self::Anthropic,
            (Api::Anthropic, Mode::Strict) => Self::AnthropicStrict,
            (Api::Gemini, _) => Self::GeminiOpenApi,
            (Api::Local, _) => Self::Local,
        }
    }

    /// The same provider's dialect for a tool that does not fit this one.
    pub(super) fn looser(self) -> Self {
        match self {
            Self::OpenAiStrict => Self::OpenAi,
            Self::AnthropicStrict => Self::Anthropic,
            Self::GeminiOpenApi => Self::GeminiJsonSchema,
            open => open,
        }
    }

    pub(in crate::provider) fn is_strict(self) -> bool {
        matches!(self, Self::OpenAiStrict | Self::AnthropicStrict)
    }

    /// Whether it takes nearly all of JSON Schema.
    pub(super) fn is_plain(self) -> bool {
        matches!(self, Self::OpenAi | Self::Anthropic)
    }

    /// Whether every value needs a type and every object a fixed list of keys.
    pub(super) fn is_closed(self) -> bool {
        self.is_strict() || self == Self::GeminiOpenApi
    }

    pub(super) fn has_references(self) -> bool {
        !matches!(self, Self::AnthropicStrict | Self::GeminiOpenApi | Self::Local)
    }

    pub(super) fn has_type_lists(self) -> bool {
        !matches!(self, Self::AnthropicStrict | Self::GeminiOpenApi)
    }

    pub(super) fn has_tuples(self) -> bool {
        self.is_plain() || self == Self::GeminiJsonSchema
    }

    /// Whether an optional property must be sent as a required one that may be null.
    pub(super) fn requires_every_property(self) -> bool {
        self == Self::OpenAiStrict
    }

    pub(super) fn has_budget_per_request(self) -> bool {
        self == Self::AnthropicStrict
    }

    /// Whether it takes the keyword with this value. The subschemas in the value are not looked at.
    pub(super) fn takes(self, keyword: &str, value: &Value) -> bool {
        match keyword {
            _ if STRUCTURE.contains(&keyword) => true,
            "enum" => value.as_array().is_some_and(|choices| self.takes_enum(choices)),
            "format" => value.as_str().is_some_and(|format| self.takes_format(format)),
            "pattern" => value.as_str().is_some_and(|pattern| self.takes_pattern(pattern)),
            "prefixItems" => self.has_tuples(),
            _ => self.takes_other(keyword, value),
        }
    }

    fn takes_other(self, keyword: &str, value: &Value) -> bool {
        let is_bound = BOUNDS.contains(&keyword);
        match self {
            Self::OpenAi | Self::Anthropic => true,
            Self::OpenAiStrict => is_bound || matches!(keyword, "multipleOf" | "exclusiveMinimum" | "exclusiveMaximum"),
            Self::AnthropicStrict => {
                keyword == "default" || (keyword == "minItems" && value.as_f64().is_some_and(|count| count <= 1.0))
            }
            Self::GeminiOpenApi => {
                is_bound || matches!(keyword, "default" | "minLength" | "maxLength" | "minProperties" | "maxProperties")
            }
            Self::GeminiJsonSchema => is_bound,
            Self::Local => false,
        }
    }

    fn takes_enum(self, choices: &[Value]) -> bool {
        let takes_choice = |choice: &Value| match (self, choice) {
            (Self::OpenAi | Self::Anthropic | Self::Local, _) => true,
            (Self::GeminiOpenApi, _) => choice.as_str().is_some_and(|word| !word.is_empty()),
            (Self::GeminiJsonSchema, _) => choice.is_string() || choice.is_number(),
            (_, Value::String(word)) => self.takes_literal(word),
            (_, other) => !other.is_array() && !other.is_object(),
        };
        !choices.is_empty() && choices.iter().all(takes_choice)
    }

    /// Whether the text may be a key or a choice. OpenAI's grammar has no place for a line break or a quote in one.
    pub(super) fn takes_literal(self, text: &str) -> bool {
        self != Self::OpenAiStrict || !text.contains(|c: char| c == '"' || c.is_ascii_control())
    }

    fn takes_format(self, format: &str) -> bool {
        match self {
            Self::OpenAi | Self::Anthropic => true,
            Self::OpenAiStrict => STRICT_FORMATS.contains(&format),
            Self::AnthropicStrict => STRICT_FORMATS.contains(&format) || format == "uri",
            Self::GeminiOpenApi | Self::GeminiJsonSchema => format == "date-time",
            Self::Local => false,
        }
    }

    pub(super) fn takes_pattern(self, pattern: &str) -> bool {
        match self {
            // OpenAI compiles each pattern with Python's `re`, even where it does not enforce it.
            Self::OpenAi => is_python_pattern(pattern),
            Self::Anthropic => is_ecma_pattern(pattern),
            // These make a grammar of it, which has no look-around, back-references or word boundaries.
            Self::OpenAiStrict | Self::AnthropicStrict | Self::GeminiOpenApi => {
                let has_boundary = pattern.contains("\\b") || pattern.contains("\\B");
                is_python_pattern(pattern) && !has_boundary && regex(pattern).is_some()
            }
            Self::GeminiJsonSchema | Self::Local => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Dialect::{Anthropic, AnthropicStrict, GeminiJsonSchema, GeminiOpenApi, Local, OpenAi, OpenAiStrict};
    use super::*;

    const ALL: [Dialect; 7] =
        [OpenAi, OpenAiStrict, Anthropic, AnthropicStrict, GeminiOpenApi, GeminiJsonSchema, Local];

    fn takers(keyword: &str, value: Value) -> Vec<Dialect> {
        ALL.into_iter().filter(|dialect| dialect.takes(keyword, &value)).collect()
    }

    #[test]
    fn a_pattern_is_taken_by_what_it_uses() {
        assert_eq!(takers("pattern", json!("^a+$")), [OpenAi, OpenAiStrict, Anthropic, AnthropicStrict, GeminiOpenApi]);
        assert_eq!(takers("pattern", json!("^(?!a)")), [OpenAi, Anthropic]);
        assert_eq!(takers("pattern", json!(r"^\p{L}+$")), [Anthropic]);
    }

    #[test]
    fn an_enum_is_taken_by_its_choices() {
        assert_eq!(takers("enum", json!(["a"])), ALL);
        assert_eq!(takers("enum", json!([])), []);
        assert_eq!(takers("enum", json!([[1]])), [OpenAi, Anthropic, Local]);
        assert!(!OpenAiStrict.takes("enum", &json!(["\n"])) && !GeminiOpenApi.takes("enum", &json!([""])));
    }

    #[test]
    fn the_looser_dialect_is_never_closed() {
        assert!(ALL.iter().all(|dialect| !dialect.looser().is_closed()));
    }
}
