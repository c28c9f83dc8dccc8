//! Each digest that is stored, and exactly what goes into it.

use data_encoding::HEXLOWER;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::record::Body;
use super::step::{Request, Step};

/// The first 128 bits of the SHA-256 of a value's compact text, with its keys sorted.
pub(crate) fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    HEXLOWER.encode(&Sha256::digest(value.to_string())[..16])
}

/// Binds an approval to the input schema that the call was checked against.
pub(crate) fn schema_hash(input_schema: &Value) -> String {
    digest(input_schema.clone())
}

/// Equal for equal calls of one principal. `within` is empty, or tells apart the same call in different scripts.
pub(crate) fn call_key(call: &Body, within: &str) -> String {
    digest(json!([call.principal, call.tool, call.schema_hash, call.arguments, within]))
}

/// Follows a [`call_key`] in a record's open key, so that equal calls of different clients, or to tools that were
/// merged under different prefixes, do not share a record. Since format 2.
pub(crate) fn owner_suffix(client: Option<&str>, prefix: &str) -> String {
    if client.is_none() && prefix.is_empty() {
        return String::new();
    }
    digest(json!([client, prefix]))
}

/// The `within` of the call on which a script first pauses. It is equal when the same script is sent again.
pub(crate) fn script_key(script: &Body, first_step: Option<&Step>) -> String {
    digest(json!([script.tool, script.arguments, first_step]))
}

/// The id of a script's call. Every replay arrives at the same one, and so cannot make the call twice.
pub(crate) fn step_id(script_id: &str, number: usize) -> String {
    digest(json!([script_id, number]))
}

/// Shows whether a replay asks for what the first run did.
pub(crate) fn request_hash(request: &Request<'_>) -> String {
    digest(request.to_value())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_the_start_of_the_sha_256() {
        // The SHA-256 of the two bytes `{}`.
        assert_eq!(digest(json!({})), "44136fa355b3678a1146ad16f7e8649e");
    }

    #[test]
    fn a_call_without_an_owner_keeps_the_key_of_format_1() {
        assert_eq!(owner_suffix(None, ""), "");
        assert_eq!(owner_suffix(Some("editor"), "bank_"), digest(json!(["editor", "bank_"])));
    }
}
