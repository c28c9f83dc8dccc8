//! Respells the keys of arguments that a provider refuses.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::names::{MAX_NAME_BYTES, restricted};
use crate::provider::api::Api;
use crate::schema::{Keywords, for_each_subschema};
use crate::spelling::{identifier, spell};

/// Returns the changed keys, from their new spelling to their own. A key has one spelling in the whole schema.
pub(super) fn respell_keys(api: Api, schema: &mut Keywords) -> BTreeMap<String, String> {
    let fit: fn(&str) -> String = match api {
        Api::Anthropic => |key| restricted(key, ".-"),
        Api::Gemini => |key| identifier(key, ""),
        Api::Chat | Api::Responses | Api::Local => return BTreeMap::new(),
    };
    let mut keys = BTreeSet::new();
    collect_keys(schema, &mut keys);
    let mut spellings = spell(keys.iter().map(String::as_str), MAX_NAME_BYTES, fit);
    spellings.retain(|key, spelling| key != spelling);
    if !spellings.is_empty() {
        rename_keys(schema, &spellings);
    }
    spellings.into_iter().map(|(key, spelling)| (spelling, key)).collect()
}

fn collect_keys(schema: &mut Keywords, keys: &mut BTreeSet<String>) {
    if let Some(Value::Object(properties)) = schema.get("properties") {
        keys.extend(properties.keys().cloned());
    }
    for_each_subschema(schema, |_, subschema| {
        if let Value::Object(subschema) = subschema {
            collect_keys(subschema, keys);
        }
    });
}

fn rename_keys(schema: &mut Keywords, spellings: &BTreeMap<String, String>) {
    for keyword in ["properties", "dependentRequired", "dependentSchemas"] {
        let Some(Value::Object(by_key)) = schema.get_mut(keyword) else { continue };
        for (key, mut value) in std::mem::take(by_key) {
            rename_listed(&mut value, spellings);
            by_key.insert(spellings.get(&key).cloned().unwrap_or(key), value);
        }
    }
    if let Some(required) = schema.get_mut("required") {
        rename_listed(required, spellings);
    }
    for_each_subschema(schema, |_, subschema| {
        if let Value::Object(subschema) = subschema {
            rename_keys(subschema, spellings);
        }
    });
}

/// Renames the keys in a list of them, and leaves any other value alone.
fn rename_listed(list: &mut Value, spellings: &BTreeMap<String, String>) {
    let Value::Array(keys) = list else { return };
    for key in keys {
        if let Some(spelling) = key.as_str().and_then(|key| spellings.get(key)) {
            *key = spelling.as_str().into();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_is_respelt_wherever_it_is_named() {
        let with_key = |key: &str| {
            json!({
                "properties": { key: {}, "list": { "items": { "properties": { key: {} } } } },
                "required": [key],
                "dependentRequired": { key: ["list"], "list": [key] },
            })
        };
        let mut schema = with_key("$top");
        assert!(respell_keys(Api::Chat, schema.as_object_mut().unwrap()).is_empty());
        let keys = respell_keys(Api::Anthropic, schema.as_object_mut().unwrap());
        assert_eq!((schema, json!(keys)), (with_key("_top"), json!({ "_top": "$top" })));
    }
}
