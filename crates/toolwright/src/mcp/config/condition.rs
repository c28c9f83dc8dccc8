//! A rule's `when`: a JSON Schema for each argument that it names.
//!
//! JSON Schema lets a value pass any keyword that is for another type, so `{"maximum": 500}` accepts `"9999"`. A rule
//! must not rest on that, so such a value is *in doubt*, as a missing one is.

use std::collections::BTreeMap;
use std::sync::Arc;

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use serde_json::{Map, Value};

use crate::schema::{ANNOTATIONS, parameter_names};
use crate::text::{clip, did_you_mean, quote};
use crate::tool::ToolSpec;

const FOR_NUMBERS: [&str; 5] = ["maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "multipleOf"];
const FOR_STRINGS: [&str; 4] = ["pattern", "format", "minLength", "maxLength"];
const FOR_ARRAYS: [&str; 8] =
    ["items", "prefixItems", "contains", "minContains", "maxContains", "minItems", "maxItems", "uniqueItems"];
const FOR_OBJECTS: [&str; 6] =
    ["properties", "additionalProperties", "propertyNames", "required", "minProperties", "maxProperties"];
const FOR_ANY: [&str; 10] = ["type", "enum", "const", "not", "allOf", "anyOf", "oneOf", "if", "then", "else"];

/// Keywords that a larger value makes stricter, and those that a smaller one does.
const LOWER_BOUNDS: [&str; 4] = ["minimum", "exclusiveMinimum", "minLength", "minItems"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems"];

/// Without any argument, it is met by every call.
#[derive(Clone, Debug, Default)]
pub struct Condition(BTreeMap<String, Argument>);

#[derive(Clone, Debug)]
struct Argument {
    schema: Value,
    validator: Arc<Validator>,
}

/// How a call stands to a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Each argument is as its schema says.
    Met,
    /// An argument is missing, or is of a type that its schema does not speak of.
    InDoubt,
    /// An argument breaks its schema, or the tool has no such argument.
    NotMet,
}

impl Condition {
    pub(super) fn new(schemas: &Map<String, Value>) -> Result<Self, String> {
        let mut arguments = BTreeMap::new();
        for (name, schema) in schemas {
            let mistake = |cause: String| format!("the schema of {} in \"when\": {cause}", quote(name));
            // `true` is a schema that accepts `false`, which nobody means by it.
            if !schema.is_object() {
                let value = clip(&schema.to_string(), 100).into_owned();
                return Err(mistake(format!("it is not an object; to match one value, write {{\"const\": {value}}}")));
            }
            check_keywords(schema).map_err(mistake)?;
            let options = jsonschema::options().offline().should_validate_formats(true);
            let validator = options.should_ignore_unknown_formats(false).build(schema);
            let validator = validator.map_err(|error| mistake(clip(&error.to_string(), 400).into_owned()))?;
            arguments.insert(name.clone(), Argument { schema: schema.clone(), validator: Arc::new(validator) });
        }
        Ok(Self(arguments))
    }

    /// Whether it names no argument.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// As it was written.
    pub fn to_value(&self) -> Value {
        self.0.iter().map(|(name, argument)| (name.clone(), argument.schema.clone())).collect()
    }

    /// Whether the tool lists each argument that this names.
    pub fn is_about(&self, tool: &ToolSpec) -> bool {
        self.is_empty() || {
            let listed = parameter_names(tool.input_schema());
            self.0.keys().all(|name| listed.contains(name))
        }
    }

    /// Judges a call by its checked arguments.
    pub fn fit(&self, tool: &ToolSpec, arguments: &Value) -> Fit {
        let mut fits = Vec::new();
        for (name, argument) in &self.0 {
            fits.push(match arguments.get(name) {
                Some(value) => argument.fit(value),
                None if parameter_names(tool.input_schema()).contains(name) => Fit::InDoubt,
                None => return Fit::NotMet,
            });
        }
        [Fit::InDoubt, Fit::NotMet].into_iter().find(|fit| fits.contains(fit)).unwrap_or(Fit::Met)
    }

    /// Whether each call that meets it is sure to meet `other`, going by bounds, choices and added keywords.
    pub fn implies(&self, other: &Self) -> bool {
        other.0.iter().all(|(name, wide)| self.0.get(name).is_some_and(|own| schema_implies(&own.schema, &wide.schema)))
    }

    /// Whether each call that meets it, or is in doubt under it, is sure to do one of the two under `other`.
    pub fn implies_with_doubt(&self, other: &Self) -> bool {
        // An argument or a keyword that only this one has could put a call in doubt which `other` lets pass.
        let mut pairs = self.0.values().zip(other.0.values());
        let has_same_doubts =
            self.0.keys().eq(other.0.keys()) && pairs.all(|(own, wide)| doubts_the_same(&own.schema, &wide.schema));
        other.is_empty() || (has_same_doubts && self.implies(other))
    }
}

impl Argument {
    fn fit(&self, value: &Value) -> Fit {
        if is_in_doubt(&self.schema, value) {
            return Fit::InDoubt;
        }
        match self.validator.validate(value) {
            Ok(()) => Fit::Met,
            Err(error) if matches!(error.kind(), ValidationErrorKind::BacktrackLimitExceeded { .. }) => Fit::InDoubt,
            Err(_) => Fit::NotMet,
        }
    }
}

/// JSON Schema ignores a keyword that it does not know, so a misspelt limit would be none.
fn check_keywords(schema: &Value) -> Result<(), String> {
    let known: Vec<&str> = [&FOR_NUMBERS[..], &FOR_STRINGS, &FOR_ARRAYS, &FOR_OBJECTS, &FOR_ANY, &ANNOTATIONS].concat();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let inner: Vec<&Value> = match (keyword.as_str(), value) {
            (keyword, _) if !known.contains(&keyword) => {
                let hint = did_you_mean(keyword, known.iter().copied());
                return Err(format!("{} is not a keyword that a rule can have.{hint}", quote(keyword)));
            }
            ("then" | "else", _) if schema.get("if").is_none() => {
                return Err(format!("{} needs an \"if\"", quote(keyword)));
            }
            ("properties", Value::Object(schemas)) => schemas.values().collect(),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => schemas.iter().collect(),
            ("not" | "if" | "then" | "else" | "items" | "contains" | "additionalProperties" | "propertyNames", _) => {
                vec![value]
            }
            _ => Vec::new(),
        };
        inner.into_iter().try_for_each(check_keywords)?;
    }
    Ok(())
}

fn is_in_doubt(schema: &Value, value: &Value) -> bool {
    // It is absent, `true` or `false`.
    if !schema.is_object() {
        return false;
    }
    let list = |keyword: &str| schema[keyword].as_array().map_or(&[][..], Vec::as_slice);
    let mut on_the_same_value =
        list("allOf").iter().chain(["not", "if", "then", "else"].map(|keyword| &schema[keyword]));
    is_of_another_type(schema, value)
        || is_unlike_choices(schema, value)
        || on_the_same_value.any(|inner| is_in_doubt(inner, value))
        || is_union_in_doubt(list("anyOf"), value)
        || is_union_in_doubt(list("oneOf"), value)
        || has_part_in_doubt(schema, value)
}

fn has_any(schema: &Value, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| schema.get(keyword).is_some())
}

/// Whether the schema has keywords for certain types, and none for this value's.
fn is_of_another_type(schema: &Value, value: &Value) -> bool {
    let own_keywords: &[&str] = match value {
        Value::Number(_) => &FOR_NUMBERS,
        Value::String(_) => &FOR_STRINGS,
        Value::Array(_) => &FOR_ARRAYS,
        Value::Object(_) => &FOR_OBJECTS,
        Value::Bool(_) | Value::Null => &[],
    };
    let families = [&FOR_NUMBERS[..], &FOR_STRINGS, &FOR_ARRAYS, &FOR_OBJECTS];
    !has_any(schema, own_keywords) && families.iter().any(|family| has_any(schema, family))
}

/// A server may well read `"true"` as `true`.
fn is_unlike_choices(schema: &Value, value: &Value) -> bool {
    let is_alike = |choice: &Value| std::mem::discriminant(choice) == std::mem::discriminant(value);
    crate::schema::choices(schema).is_some_and(|choices| !choices.iter().any(is_alike))
}

/// A branch that names other types or values rejects this one, and so leaves no doubt while another branch speaks of it.
fn is_union_in_doubt(branches: &[Value], value: &Value) -> bool {
    let rejects = |branch: &Value| {
        let has_other_type =
            branch.get("type").is_some_and(|types| !jsonschema::is_valid(&serde_json::json!({ "type": types }), value));
        has_other_type || is_unlike_choices(branch, value)
    };
    let in_doubt: Vec<&Value> = branches.iter().filter(|branch| is_in_doubt(branch, value)).collect();
    !in_doubt.is_empty() && (in_doubt.len() == branches.len() || !in_doubt.into_iter().all(rejects))
}

fn has_part_in_doubt(schema: &Value, value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().enumerate().any(|(position, item)| {
            let own = schema["prefixItems"].get(position).unwrap_or(&schema["items"]);
            is_in_doubt(own, item) || is_in_doubt(&schema["contains"], item)
        }),
        Value::Object(members) => {
            let mut named = schema["properties"].as_object().into_iter().flatten();
            let mut others = members.iter().filter(|(key, _)| schema["properties"].get(key).is_none());
            named.any(|(key, inner)| members.get(key).is_none_or(|member| is_in_doubt(inner, member)))
                || others.any(|(_, member)| is_in_doubt(&schema["additionalProperties"], member))
        }
        _ => false,
    }
}

/// Whether two schemas, of which the first implies the second, leave the same values in doubt.
fn doubts_the_same(narrow: &Value, wide: &Value) -> bool {
    let (Some(narrow_keywords), Some(wide_keywords)) = (narrow.as_object(), wide.as_object()) else { return false };
    // A choice of a new type takes the other values of that type out of doubt.
    let mut choices = wide["enum"].as_array().into_iter().flatten();
    narrow_keywords.len() == wide_keywords.len()
        && narrow_keywords.keys().all(|keyword| wide_keywords.contains_key(keyword))
        && choices.all(|choice| !is_unlike_choices(narrow, choice))
}

/// Whether each value that meets `narrow` surely meets `wide`. A reload applies such a change unasked, so the answer is
/// no unless `narrow` keeps each keyword, with the same value, a tighter bound or fewer choices.
fn schema_implies(narrow: &Value, wide: &Value) -> bool {
    // A keyword for a further type would take that type's values out of doubt, and one such as `prefixItems` changes
    // what its neighbours mean.
    let families = [&FOR_NUMBERS[..], &FOR_STRINGS];
    let may_be_added = |keyword: &str| {
        ["type", "enum", "const", "not"].contains(&keyword)
            || ANNOTATIONS.contains(&keyword)
            || families.iter().any(|family| family.contains(&keyword) && has_any(wide, family))
    };
    let mut own_keywords = narrow.as_object().into_iter().flat_map(Map::keys);
    let adds_only_limits = own_keywords.all(|keyword| wide.get(keyword).is_some() || may_be_added(keyword));

    let keeps = |(keyword, limit): (&String, &Value)| match (narrow.get(keyword), limit) {
        (Some(own), _) if own == limit => true,
        (Some(Value::Number(own)), Value::Number(limit)) => {
            let (own, limit) = (own.as_f64(), limit.as_f64());
            (LOWER_BOUNDS.contains(&keyword.as_str()) && own > limit)
                || (UPPER_BOUNDS.contains(&keyword.as_str()) && own < limit)
        }
        (Some(Value::Array(own)), Value::Array(choices)) => {
            keyword == "enum" && own.iter().all(|choice| choices.contains(choice))
        }
        _ => ANNOTATIONS.contains(&keyword.as_str()),
    };
    adds_only_limits && wide.as_object().into_iter().flatten().all(keeps)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn condition(schema: &Value) -> Result<Condition, String> {
        Condition::new(json!({ "x": schema }).as_object().unwrap())
    }

    fn tool_with(parameter: &str) -> ToolSpec {
        ToolSpec::new("t", "", json!({ "type": "object", "properties": { parameter: {} } }))
    }

    #[test]
    fn a_value_that_the_keywords_do_not_speak_of_is_in_doubt() {
        let typed_union = json!({ "anyOf": [{ "type": "integer", "maximum": 5 }, { "const": "all" }] });
        for (schema, value, fit) in [
            (json!({ "maximum": 500 }), json!(500), Fit::Met),
            (json!({ "maximum": 500 }), json!(500.5), Fit::NotMet),
            (json!({ "maximum": 500 }), json!("9999"), Fit::InDoubt),
            (json!({ "maximum": 500 }), json!(null), Fit::InDoubt),
            (json!({ "type": "integer", "minimum": 500 }), json!("9999"), Fit::InDoubt),
            (json!({ "type": "integer" }), json!("9999"), Fit::NotMet),
            (json!({ "const": true }), json!("true"), Fit::InDoubt),
            (json!({ "const": true }), json!(false), Fit::NotMet),
            (json!({ "not": { "pattern": "^/tmp/" } }), json!(["/etc"]), Fit::InDoubt),
            (json!({ "items": { "pattern": "^/tmp/" } }), json!(["/tmp/a", ["/etc"]]), Fit::InDoubt),
            (json!({ "items": { "pattern": "^/tmp/" } }), json!(["/tmp/a"]), Fit::Met),
            (json!({ "properties": { "n": { "maximum": 5 } } }), json!({}), Fit::InDoubt),
            (json!({ "anyOf": [{ "maximum": 5 }, { "pattern": "^a" }] }), json!(9), Fit::InDoubt),
            (typed_union.clone(), json!("all"), Fit::Met),
            (typed_union.clone(), json!(9), Fit::NotMet),
            (typed_union, json!([]), Fit::InDoubt),
        ] {
            assert_eq!(
                condition(&schema).unwrap().fit(&tool_with("x"), &json!({ "x": value })),
                fit,
                "{schema} {value}"
            );
        }
    }

    #[test]
    fn a_missing_argument_is_in_doubt_only_if_the_tool_lists_it() {
        let condition = condition(&json!({ "maximum": 5 })).unwrap();
        assert_eq!(condition.fit(&tool_with("x"), &json!({})), Fit::InDoubt);
        assert_eq!(condition.fit(&tool_with("y"), &json!({})), Fit::NotMet);
        assert_eq!(condition.fit(&tool_with("y"), &json!({ "x": 1 })), Fit::Met);
    }

    #[test]
    fn a_schema_that_would_check_less_than_it_seems_to_is_a_mistake() {
        for schema in [
            json!({ "max": 5 }),
            json!({ "items": { "maximun": 5 } }),
            json!({ "properties": { "a": { "patern": "x" } } }),
            json!({ "maximum": "5" }),
            json!({ "pattern": "(" }),
            json!({ "format": "emial" }),
            json!({ "$ref": "#" }),
            json!({ "then": { "maximum": 5 } }),
            json!(true),
            json!(500),
        ] {
            assert!(condition(&schema).is_err(), "{schema}");
        }
    }

    #[test]
    fn only_a_surely_narrower_schema_implies_another() {
        let implies = |narrow, wide| condition(&narrow).unwrap().implies(&condition(&wide).unwrap());
        assert!(implies(json!({ "maximum": 100, "minimum": 0 }), json!({ "maximum": 500 })));
        assert!(implies(json!({ "enum": ["a"] }), json!({ "enum": ["a", "b"] })));
        assert!(!implies(json!({ "maximum": 900 }), json!({ "maximum": 500 })));
        assert!(!implies(json!({ "maximum": 500, "minLength": 0 }), json!({ "maximum": 500 })));
        assert!(!implies(json!({ "items": false, "prefixItems": [{}] }), json!({ "items": false })));
    }
}
