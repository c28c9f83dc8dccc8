//! A [`ToolSpec`] as JSON: read from any vendor's shape, written in MCP's.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::spec::{Tier, ToolSpec};
use crate::schema::portable;

const INPUT_SCHEMA: [&str; 5] =
    ["parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema"];
const OUTPUT_SCHEMA: [&str; 5] =
    ["outputSchema", "output_schema", "response", "responseJsonSchema", "response_json_schema"];

impl<'de> Deserialize<'de> for ToolSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = Map::deserialize(deserializer)?;
        if let Some(Value::Object(nested)) = fields.remove("function") {
            fields = nested;
        }
        let Some(Value::String(name)) = fields.remove("name") else {
            return Err(D::Error::custom("a tool definition needs a string under \"name\""));
        };
        let mut take = |keys: &[&str]| keys.iter().find_map(|key| fields.remove(*key).filter(|value| !value.is_null()));
        let description = match take(&["description"]) {
            Some(Value::String(description)) => description,
            None => String::new(),
            Some(_) => return Err(D::Error::custom(format!("the description of {name:?} is not a string"))),
        };
        let input = take(&INPUT_SCHEMA).unwrap_or_else(|| json!({ "type": "object", "properties": {} }));
        let mut spec = Self::new(name, description, input);
        if let Some(output) = take(&OUTPUT_SCHEMA) {
            spec = spec.with_output_schema(output);
        }
        if let Some(Value::Object(annotations)) = take(&["annotations"]) {
            if annotations.get("readOnlyHint") == Some(&Value::Bool(true)) {
                spec = spec.with_tier(Tier::Observe);
            }
            spec.annotations = Some(annotations.into());
        }
        spec.extras = extras_among(fields).map(Into::into);
        Ok(spec)
    }
}

/// The fields that are kept for MCP clients. One of the wrong type would make a strict client refuse the whole list.
fn extras_among(mut fields: Map<String, Value>) -> Option<Map<String, Value>> {
    fields.retain(|key, value| match key.as_str() {
        "title" => value.is_string(),
        "icons" => value.is_array(),
        "_meta" => value.is_object(),
        _ => false,
    });
    (!fields.is_empty()).then_some(fields)
}

impl Serialize for ToolSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut annotations = self.annotations.as_deref().cloned().unwrap_or_default();
        annotations.insert("readOnlyHint".into(), (self.tier() == Tier::Observe).into());
        if self.tier() == Tier::Confirm {
            annotations.insert("destructiveHint".into(), true.into());
        }
        if self.is_idempotent() {
            annotations.insert("idempotentHint".into(), true.into());
        }
        let mut input = portable(self.input_schema());
        if let Value::Object(keywords) = &mut input {
            keywords.insert("type".into(), "object".into());
        }
        let mut definition = json!({
            "name": self.name(),
            "description": self.description(),
            "inputSchema": input,
            "annotations": annotations,
        });
        if let Some(output) = self.output_schema() {
            definition["outputSchema"] = portable(output);
        }
        if let Some(extras) = &self.extras {
            for (key, value) in extras.iter() {
                definition[key] = value.clone();
            }
        }
        definition.serialize(serializer)
    }
}
