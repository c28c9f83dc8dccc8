//! A schema in the form that MCP clients accept.

use serde_json::{Value, json};

use super::walk::for_each_subschema;

/// The same schema with objects for `true` and `false` as properties or items, where some clients refuse booleans.
pub(crate) fn portable(schema: &Value) -> Value {
    fn rewrite(schema: &mut Value) {
        match schema {
            Value::Object(keywords) => for_each_subschema(keywords, |keyword, subschema| {
                if subschema.is_object() || keyword == "properties" || (keyword == "items" && *subschema == true) {
                    rewrite(subschema);
                }
            }),
            Value::Bool(false) => *schema = json!({ "not": {} }),
            _ => *schema = json!({}),
        }
    }
    let mut schema = schema.clone();
    rewrite(&mut schema);
    schema
}
