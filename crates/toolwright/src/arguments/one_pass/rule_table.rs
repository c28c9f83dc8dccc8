//! Compiles a schema into rules for the one-pass reader.
//!
//! Throughout this file, `None` means that a subschema says something that no rule can. Its place then gets a rule
//! that takes nothing, so only the calls that have a value there go to the full check.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::rule::{ANYTHING, DOUBT, MAX_PROPERTIES, Property, Rule, RuleId};
use crate::arguments::number::integer_range;
use crate::arguments::reserved::is_reserved_key;
use crate::schema::{self, ANNOTATIONS, Bound, KEY_ALIASES, STRING_RANGE, Types, VALUE_ALIASES};

/// Bounds the recursion through subschemas and references.
const MAX_NESTING: usize = 64;

/// The rules of one tool's input schema.
pub(crate) struct RuleTable {
    pub(super) rules: Vec<Rule>,
    pub(super) root: RuleId,
}

impl RuleTable {
    pub(crate) fn new(schema: &Value) -> Self {
        // These two are `ANYTHING` and `DOUBT`.
        let rules = vec![Rule::allowing(Types::ANY), Rule::allowing(Types::NONE)];
        let mut builder = Builder { document: schema, rules, ids: HashMap::new(), targets: HashMap::new(), nesting: 0 };
        let mut root = builder.rule(schema).unwrap_or(Rule::allowing(Types::NONE));
        root.types = root.types & Types::OBJECT;
        let mut rules = builder.rules;
        rules.push(root);
        Self { root: rules.len() - 1, rules }
    }
}

struct Builder<'a> {
    document: &'a Value,
    rules: Vec<Rule>,
    /// The subschemas that have a place in `rules`.
    ids: HashMap<*const Value, RuleId>,
    /// The rules of the targets of references, so that each is compiled once.
    targets: HashMap<*const Value, Option<Rule>>,
    nesting: usize,
}

impl<'a> Builder<'a> {
    fn id(&mut self, schema: &'a Value) -> RuleId {
        if let Some(&id) = self.ids.get(&std::ptr::from_ref(schema)) {
            return id;
        }
        // The place is taken first, so that a recursive schema finds its own id.
        let id = self.rules.len();
        self.rules.push(Rule::allowing(Types::NONE));
        self.ids.insert(schema, id);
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
        let keywords = assertions(schema);
        let rule = match keywords[..] {
            [("$ref", Value::String(reference))] => self.reference(reference),
            [("anyOf", Value::Array(branches))] => match &branches[..] {
                [only, null] if *null == json!({ "type": "null" }) => self.nullable(only),
                _ => union_of_words(branches),
            },
            [("oneOf", Value::Array(branches))] => union_of_words(branches),
            _ => self.plain_rule(schema, &keywords),
        };
        self.nesting -= 1;
        rule
    }

    fn reference(&mut self, reference: &str) -> Option<Rule> {
        let target = schema::resolve(self.document, reference)?;
        if let Some(rule) = self.targets.get(&std::ptr::from_ref(target)) {
            return rule.clone();
        }
        let rule = self.rule(target);
        self.targets.insert(target, rule.clone());
        rule
    }

    fn nullable(&mut self, schema: &'a Value) -> Option<Rule> {
        let mut rule = self.rule(schema)?;
        rule.types = rule.types | Types::NULL;
        Some(rule)
    }

    /// The rule of a schema that is neither a reference nor a union.
    fn plain_rule(&mut self, schema: &'a Value, keywords: &[(&str, &'a Value)]) -> Option<Rule> {
        let mut rule = Rule::allowing(Types::declared_by(schema));
        let is_root = std::ptr::eq(schema, self.document);
        let count = |value: &Value| usize::try_from(value.as_u64()?).ok();
        for &(keyword, value) in keywords {
            if let Some(bound) = Bound::from_keyword(keyword) {
                rule.narrow_numbers(bound, value)?;
                continue;
            }
            match keyword {
                // These are read before and after the loop.
                "type" | "properties" | "required" | "additionalProperties" => {}
                "$schema" if is_root && is_known_draft(value) => {}
                "minLength" => rule.length = count(value)?..=*rule.length.end(),
                "maxLength" => rule.length = *rule.length.start()..=count(value)?,
                "minItems" => rule.item_count = count(value)?..=*rule.item_count.end(),
                "maxItems" => rule.item_count = *rule.item_count.start()..=count(value)?,
                "const" => rule.narrow_to_choices(std::slice::from_ref(value))?,
                "enum" => rule.narrow_to_choices(value.as_array()?)?,
                "pattern" => rule.pattern = Some(schema::regex(value.as_str()?)?),
                "format" => self.add_format(&mut rule, value)?,
                "items" if !value.is_array() => rule.items = self.id(value),
                // Numbers still pass here, and the full check reads the strings.
                STRING_RANGE => rule.types = rule.types.without(Types::STRING),
                _ => return None,
            }
        }
        self.add_members(&mut rule, schema)?;
        Some(rule)
    }

    fn add_format(&self, rule: &mut Rule, format: &Value) -> Option<()> {
        if let Some(range) = format.as_str().and_then(integer_range) {
            rule.narrow_integers(range);
        } else if rule.types.allows(Types::STRING) {
            // Which formats are known depends on the draft.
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
            if rule.properties.len() == MAX_PROPERTIES || is_reserved_key(name) {
                return None;
            }
            rule.properties.push(Property { name: name.clone(), rule: self.id(property) });
        }
        for name in schema::required_names(schema) {
            rule.required |= 1 << rule.position_of(name)?;
        }
        rule.other_keys = match schema.get("additionalProperties") {
            Some(others) => self.id(others),
            None if rule.properties.is_empty() => ANYTHING,
            // An unlisted key may be a listed one misspelt.
            None => DOUBT,
        };
        Some(())
    }
}

/// The keywords of a schema that bear on validity, with their values.
fn assertions(schema: &Value) -> Vec<(&str, &Value)> {
    let mut keywords = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let keyword = keyword.as_str();
        if !ANNOTATIONS.contains(&keyword) && !matches!(keyword, "$defs" | "definitions" | KEY_ALIASES | VALUE_ALIASES)
        {
            keywords.push((keyword, value));
        }
    }
    keywords
}

/// The rule of a union of distinct strings, which is how an enum with documented variants is derived.
///
/// Apart from "something or null", any other union needs a look ahead.
fn union_of_words(branches: &[Value]) -> Option<Rule> {
    let mut words = Vec::new();
    let mut seen = HashSet::new();
    for branch in branches {
        let is_plain = |keyword: &str| ANNOTATIONS.contains(&keyword) || keyword == "type";
        let other_keywords = branch.as_object()?.keys().filter(|keyword| !is_plain(keyword)).count();
        if branch["type"] != "string" || other_keywords != 1 {
            return None;
        }
        for word in schema::choices(branch)? {
            // `oneOf` refuses a word that two branches list.
            if !seen.insert(word) {
                return None;
            }
            words.push(word.clone());
        }
    }
    let mut rule = Rule::allowing(Types::STRING);
    rule.narrow_to_choices(&words)?;
    Some(rule)
}

fn is_known_draft(uri: &Value) -> bool {
    uri == "https://json-schema.org/draft/2020-12/schema" || uri == "http://json-schema.org/draft-07/schema#"
}
