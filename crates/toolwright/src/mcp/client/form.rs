//! Reads a server's form, which may stray from the few kinds of field that the protocol has.

use rmcp::model::ElicitRequestParams;
use serde::Deserialize;
use serde_json::Value;

const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];
pub(super) const UNREADABLE: &str = "its question is not a form with fields of the protocol's kinds";

/// The server checks the answer itself, so a field may lose a format that clients do not know, or its leave to be null.
pub(super) fn read_form(params: &Value) -> Result<ElicitRequestParams, &'static str> {
    let mut params = params.clone();
    let fields = params.pointer_mut("/requestedSchema/properties").and_then(Value::as_object_mut);
    for field in fields.into_iter().flat_map(|fields| fields.values_mut()).filter_map(Value::as_object_mut) {
        let branches = field.get("anyOf").and_then(Value::as_array).into_iter().flatten();
        if let [Value::Object(only)] =
            &branches.filter(|branch| branch["type"] != "null").cloned().collect::<Vec<_>>()[..]
        {
            field.remove("anyOf");
            field.extend(only.clone());
        }
        field.retain(|key, value| !value.is_null() && (key != "format" || FORMATS.iter().any(|known| value == known)));
    }
    match ElicitRequestParams::deserialize(params) {
        Ok(form @ ElicitRequestParams::FormElicitationParams { .. }) => Ok(form),
        _ => Err(UNREADABLE),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_optional_field_with_an_unknown_format_is_a_plain_one() {
        let with =
            |field| json!({ "message": "?", "requestedSchema": { "type": "object", "properties": { "id": field } } });
        let optional =
            json!({ "anyOf": [{ "type": "string", "format": "uuid" }, { "type": "null" }], "default": null });
        let form = json!(read_form(&with(optional)).unwrap());
        assert_eq!(form["requestedSchema"]["properties"]["id"], json!({ "type": "string" }));
        assert!(read_form(&with(json!({ "type": "object" }))).is_err());
    }
}
