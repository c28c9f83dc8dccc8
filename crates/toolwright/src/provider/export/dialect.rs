//! What each provider takes in a schema. The rules are facts about the providers; `rewrite` applies them.

use serde_json::Value;

use crate::provider::api::Api;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::provider) enum Dialect {
    /// OpenAI and Anthropic when not strict.
    Plain,
    OpenAiStrict,
    AnthropicStrict,
    /// Gemini's `parameters`.
    GeminiOpenApi,
    /// Gemini's `parametersJsonSchema`.
    GeminiJsonSchema,
    Local,
}

const STRUCTURE: [&str; 8] =
    ["type", "description", "properties", "required", "items", "anyOf", "$ref", "additionalProperties"];
const STRICT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
const BOUNDS: [&str; 4] = ["minimum", "maximum", "minItems", "maxItems"];

impl Dialect {
    /// The dialect to try first, and the one for a tool that does not fit it.
    pub(super) fn of(api: Api, strict: bool) -> (Self, Self) {
        match api {
            Api::Chat | Api::Responses if strict => (Self::OpenAiStrict, Self::Plain),
            Api::Anthropic if strict => (Self::AnthropicStrict, Self::Plain),
            Api::Chat | Api::Responses | Api::Anthropic => (Self::Plain, Self::Plain),
            Api::Gemini => (Self::GeminiOpenApi, Self::GeminiJsonSchema),
            Api::Local => (Self::Local, Self::Local),
        }
    }

    pub(in crate::provider) fn is_strict(self) -> bool {
        matches!(self, Self::OpenAiStrict | Self::AnthropicStrict)
    }

    /// Whether every value needs a type and every object a fixed list of keys.
    pub(super) fn is_closed(self) -> bool {
        self.is_strict() || self == Self::GeminiOpenApi
    }

    pub(super) fn keeps(self, keyword: &str, value: &Value) -> bool {
        let is_format = |known: &[&str]| known.iter().any(|format| value == format);
        let all = |test: fn(&Value) -> bool| value.as_array().is_some_and(|choices| choices.iter().all(test));
        let is_simple_pattern = || {
            let pattern = value.as_str().unwrap_or_default();
            crate::schema::regex(pattern).is_some() && !pattern.contains("\\b") && !pattern.contains("\\B")
        };
        match (self, keyword) {
            _ if STRUCTURE.contains(&keyword) => true,
            (Self::Plain, _) | (Self::Local, "enum") => true,
            (Self::Local, _) => false,
            (Self::GeminiOpenApi, "enum") => all(|choice| choice.as_str().is_some_and(|word| !word.is_empty())),
            (Self::GeminiJsonSchema, "enum") => all(|choice| choice.is_string() || choice.is_number()),
            (_, "enum") => all(|choice| !choice.is_array() && !choice.is_object()),
            (Self::OpenAiStrict, "format") => is_format(&STRICT_FORMATS),
            (Self::AnthropicStrict, "format") => is_format(&STRICT_FORMATS) || value == "uri",
            (_, "format") => value == "date-time",
            (Self::OpenAiStrict | Self::AnthropicStrict | Self::GeminiOpenApi, "pattern") => is_simple_pattern(),
            (Self::AnthropicStrict, _) => keyword == "default" || (keyword == "minItems" && value.as_u64() <= Some(1)),
            (Self::OpenAiStrict, "multipleOf" | "exclusiveMinimum" | "exclusiveMaximum") => true,
            (Self::GeminiOpenApi, "default" | "minLength" | "maxLength" | "minProperties" | "maxProperties") => true,
            (Self::GeminiJsonSchema, "prefixItems") => true,
            _ => BOUNDS.contains(&keyword),
        }
    }
}

/// What strict tools use up. Anthropic counts for the whole request, OpenAI for each tool.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spending {
    pub(super) tools: usize,
    pub(super) optional: usize,
    pub(super) unions: usize,
    pub(super) properties: usize,
    pub(super) choices: usize,
    pub(super) characters: usize,
    pub(super) longest_enum: usize,
    pub(super) depth: usize,
}

impl Spending {
    pub(super) fn excess(&self, dialect: Dialect) -> Option<String> {
        let limits: &[(usize, usize, &str)] = match dialect {
            Dialect::AnthropicStrict => &[
                (self.tools, 20, "strict tools in a request"),
                (self.optional, 24, "optional parameters in a request"),
                (self.unions, 16, "unions in a request"),
            ],
            Dialect::OpenAiStrict => &[
                (self.properties, 5_000, "properties"),
                (self.choices, 1_000, "enum values"),
                (self.characters, 120_000, "characters of names and values"),
                (self.longest_enum, 15_000, "characters in a long enum"),
                (self.depth, 10, "levels"),
            ],
            _ => &[],
        };
        let (_, limit, what) = limits.iter().find(|(spent, limit, _)| spent > limit)?;
        Some(format!("it would pass the limit of {limit} {what}"))
    }
}
