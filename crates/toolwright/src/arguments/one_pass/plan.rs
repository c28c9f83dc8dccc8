//! A schema compiled to rules that can be checked one token at a time.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use jsonschema::Validator;
use regex::Regex;
use serde_json::{Value, json};

use crate::schema::{self, ANNOTATIONS, INTEGER_FORMATS, Types};

pub(super) type RuleId = usize;

const ANYTHING: RuleId = 0;
/// Accepts nothing, so whatever reaches it goes to the ordinary path.
const DOUBT: RuleId = 1;

/// Up to here every integer is a float, so the two compare without loss.
const EXACT_FLOATS: f64 = 9_007_199_254_740_992.0;
const MAX_NESTING: usize = 64;

pub(crate) struct Plan {
    pub(super) rules: Vec<Rule>,
    pub(super) root: RuleId,
}

#[derive(Clone)]
pub(super) struct Rule {
    pub(super) types: Types,
    integers: RangeInclusive<i128>,
    floats: RangeInclusive<f64>,
    length: RangeInclusive<usize>,
    words: Option<Vec<String>>,
    pattern: Option<Regex>,
    format: Option<std::sync::Arc<Validator>>,
    pub(super) items: RuleId,
    pub(super) item_count: RangeInclusive<usize>,
    /// At most 64, so that one word can say which were seen.
    pub(super) properties: Vec<(String, RuleId)>,
    pub(super) required: u64,
    pub(super) other_keys: RuleId,
}

impl Rule {
    fn allowing(types: Types) -> Self {
        Self {
            types,
            integers: i128::MIN..=i128::MAX,
            floats: (-EXACT_FLOATS).next_up()..=EXACT_FLOATS.next_down(),
            length: 0..=usize::MAX,
            words: None,
            pattern: None,
            format: None,
            items: ANYTHING,
            item_count: 0..=usize::MAX,
            properties: Vec::new(),
            required: 0,
            other_keys: ANYTHING,
        }
    }

    #[inline]
    pub(super) fn takes_integer(&self, value: i128) -> bool {
        self.types.allows(Types::INTEGER) && self.integers.contains(&value)
    }

    #[inline]
    pub(super) fn takes_float(&self, value: f64) -> bool {
        self.types.allows(Types::FRACTION) && self.floats.contains(&value)
    }

    #[inline]
    pub(super) fn takes_text(&self, text: &str) -> bool {
        // A character is one to four bytes, which mostly settles the length without counting.
        let surely_fits = text.len() <= *self.length.end() && text.len().div_ceil(4) >= *self.length.start();
        self.types.allows(Types::STRING)
            && (surely_fits || self.length.contains(&text.chars().count()))
            && self.words.as_ref().is_none_or(|words| words.iter().any(|word| is_same(word, text)))
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
            && self.format.as_ref().is_none_or(|format| has_format(format, text))
    }

    fn narrow_integers(&mut self, low: i128, high: i128) {
        self.integers = low.max(*self.integers.start())..=high.min(*self.integers.end());
    }

    fn narrow_numbers(&mut self, keyword: &str, limit: &Value) -> Option<()> {
        let float = limit.as_f64()?;
        let (below, above) = match limit.as_number()?.as_i128() {
            Some(whole) => (whole, whole),
            None if float.abs() < EXACT_FLOATS => (float.floor() as i128, float.ceil() as i128),
            None => return None,
        };
        let (low, high, float_low, float_high) = match keyword {
            "minimum" => (above, i128::MAX, float, f64::MAX),
            "exclusiveMinimum" => (below + 1, i128::MAX, float.next_up(), f64::MAX),
            "maximum" => (i128::MIN, below, f64::MIN, float),
            _ => (i128::MIN, above - 1, f64::MIN, float.next_down()),
        };
        self.narrow_integers(low, high);
        self.floats = float_low.max(*self.floats.start())..=float_high.min(*self.floats.end());
        Some(())
    }

    fn narrow_words(&mut self, choices: &[Value]) -> Option<()> {
        self.types = self.types & Types::of_all(choices) & (Types::STRING | Types::NULL);
        let words = choices.iter().filter_map(Value::as_str).map(String::from).collect();
        self.words.replace(words).is_none().then_some(())
    }
}

impl Plan {
    pub(crate) fn new(schema: &Value) -> Self {
        let rules = vec![Rule::allowing(Types::ANY), Rule::allowing(Types::NONE)];
        let mut builder = Builder { document: schema, rules, known: HashMap::new(), nesting: 0 };
        let mut root = builder.rule(schema).unwrap_or(Rule::allowing(Types::NONE));
        root.types = root.types & Types::OBJECT;
        builder.rules.push(root);
        Self { root: builder.rules.len() - 1, rules: builder.rules }
    }
}

struct Builder<'a> {
    document: &'a Value,
    rules: Vec<Rule>,
    known: HashMap<*const Value, RuleId>,
    nesting: usize,
}

impl<'a> Builder<'a> {
    fn id(&mut self, schema: &'a Value) -> RuleId {
        if let Some(&id) = self.known.get(&std::ptr::from_ref(schema)) {
            return id;
        }
        let id = self.rules.len();
        self.rules.push(Rule::allowing(Types::NONE));
        self.known.insert(schema, id);
        if let Some(rule) = self.rule(schema) {
            self.rules[id] = rule;
        }
        id
    }

    fn rule(&mut self, schema: &'a Value) -> Option<Rule> {
        if self.nesting == MAX_NESTING {
            return None;
        }
        self.nesting += 1;
        let rule = self.read_keywords(schema);
        self.nesting -= 1;
        rule
    }

    fn read_keywords(&mut self, schema: &'a Value) -> Option<Rule> {
        let mut rule = Rule::allowing(Types::declared_by(schema));
        let is_root = std::ptr::eq(schema, self.document);
        let keywords: Vec<(&str, &Value)> = (schema.as_object().into_iter().flatten())
            .map(|(keyword, value)| (keyword.as_str(), value))
            .filter(|(keyword, _)| !ANNOTATIONS.contains(keyword) && !matches!(*keyword, "$defs" | "definitions"))
            .collect();
        match keywords[..] {
            [("$ref", reference)] => return self.rule(schema::resolve(self.document, reference.as_str()?)?),
            [(keyword @ ("anyOf" | "oneOf"), Value::Array(branches))] => return self.union(keyword, branches),
            _ => {}
        }
        let count = |value: &Value| usize::try_from(value.as_u64()?).ok();
        for (keyword, value) in keywords {
            match keyword {
                "type" | "properties" | "required" | "additionalProperties" => {}
                "$schema" if is_root && is_known_draft(value) => {}
                "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                    rule.narrow_numbers(keyword, value)?;
                }
                "minLength" => rule.length = count(value)?..=*rule.length.end(),
                "maxLength" => rule.length = *rule.length.start()..=count(value)?,
                "minItems" => rule.item_count = count(value)?..=*rule.item_count.end(),
                "maxItems" => rule.item_count = *rule.item_count.start()..=count(value)?,
                "const" => rule.narrow_words(std::slice::from_ref(value))?,
                "enum" => rule.narrow_words(value.as_array()?)?,
                "pattern" => rule.pattern = Some(schema::regex(value.as_str()?)?),
                "format" => self.add_format(&mut rule, value)?,
                "items" if !value.is_array() => rule.items = self.id(value),
                _ => return None,
            }
        }
        self.add_members(&mut rule, schema)?;
        Some(rule)
    }

    fn add_format(&self, rule: &mut Rule, format: &Value) -> Option<()> {
        if let Some(&(_, low, high)) = INTEGER_FORMATS.iter().find(|known| format == known.0) {
            rule.narrow_integers(low, high);
        } else if rule.types.allows(Types::STRING) {
            let mut alone = json!({ "format": format });
            if let Some(draft) = self.document.get("$schema") {
                alone["$schema"] = draft.clone();
            }
            rule.format = Some(schema::compile(&alone).ok()?.into());
        }
        Some(())
    }

    fn add_members(&mut self, rule: &mut Rule, schema: &'a Value) -> Option<()> {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            rule.properties.push((name.clone(), self.id(property)));
        }
        if rule.properties.len() > 64 || rule.properties.iter().any(|(name, _)| super::is_reserved_key(name)) {
            return None;
        }
        for name in schema::required_names(schema) {
            rule.required |= 1 << rule.properties.iter().position(|(listed, _)| listed == name)?;
        }
        rule.other_keys = match schema.get("additionalProperties") {
            Some(other) => self.id(other),
            None if rule.properties.is_empty() => ANYTHING,
            // An unlisted key may be a listed one misspelt.
            None => DOUBT,
        };
        Some(())
    }

    /// Handles the two unions that need no look ahead: something or null, and a list of distinct words.
    fn union(&mut self, keyword: &str, branches: &'a [Value]) -> Option<Rule> {
        if let ("anyOf", [only, null]) = (keyword, branches)
            && *null == json!({ "type": "null" })
        {
            let mut rule = self.rule(only)?;
            rule.types = rule.types | Types::NULL;
            return Some(rule);
        }
        let mut words = Vec::new();
        for branch in branches {
            let plain = |key: &String| ANNOTATIONS.contains(&key.as_str()) || key == "type";
            if branch["type"] != "string" || branch.as_object()?.keys().filter(|key| !plain(key)).count() != 1 {
                return None;
            }
            for word in schema::choices(branch)? {
                if words.contains(word) {
                    return None;
                }
                words.push(word.clone());
            }
        }
        let mut rule = Rule::allowing(Types::STRING);
        rule.narrow_words(&words)?;
        Some(rule)
    }
}

/// Most names differ in their first byte, which spares a call to compare the rest.
#[inline]
pub(super) fn is_same(left: &str, right: &str) -> bool {
    left.as_bytes().first() == right.as_bytes().first() && left == right
}

#[cold]
fn has_format(format: &Validator, text: &str) -> bool {
    format.is_valid(&text.into())
}

fn is_known_draft(uri: &Value) -> bool {
    uri == "https://json-schema.org/draft/2020-12/schema" || uri == "http://json-schema.org/draft-07/schema#"
}
