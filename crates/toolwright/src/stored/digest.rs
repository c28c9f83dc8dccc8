//! Each digest that is stored, and exactly what goes into it.

use data_encoding::HEXLOWER;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::record::Body;
use super::step::{Request, Step};
use crate::context::Caller;

/// The first 128 bits of the SHA-256 of a value's compact text, with its keys sorted.
pub(crate) fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    HEXLOWER.encode(&Sha256::digest(value.to_string())[..16])
}

/// Binds an approval to the input schema that the call was checked against.
pub(crate) fn schema_hash(input_schema: &Value) -> String {
    digest(input_schema.clone())
}

/// Stands for the schema in a script's own record. It is the digest of `run_python`'s in format 1, and stays so when
/// that tool gains an argument.
pub(crate) const SCRIPT_SCHEMA_HASH: &str = "e5de9e79f2da6956be1f81b55a9f7820";

/// The first half of a record's open key. It is equal for equal calls of one principal and tenant, whichever way they came.
///
/// Without a tenant, it is also the whole key of a format-1 call outside a script, so such a call blocks its twins too.
pub(crate) fn call_key(call: &Body) -> String {
    let without_tenant = format_1_open_key(call, "");
    match &call.tenant {
        Some(tenant) => digest(json!([without_tenant, tenant])),
        None => without_tenant,
    }
}

/// The second half. Equal calls share a record only if they are `within` the same script, or none, and came from the
/// same client through merges with the same prefix.
pub(crate) fn owner_key(within: &str, client: Option<&str>, prefix: &str) -> String {
    digest(json!([within, client, prefix]))
}

/// The whole open key of a record that was queued in format 1, which had no tenants.
pub(crate) fn format_1_open_key(call: &Body, within: &str) -> String {
    digest(json!([call.principal, call.tool, call.schema_hash, call.arguments, within]))
}

/// The `within` of the call on which a script first pauses. It is equal when the same script is sent again.
pub(crate) fn script_key(script: &Body, first_step: Option<&Step>) -> String {
    let without_bindings = digest(json!([script.tool, script.arguments, first_step]));
    if script.bindings.is_empty() { without_bindings } else { digest(json!([without_bindings, script.bindings])) }
}

/// Binds a script to the values of one tool's bound arguments, if it has any.
pub(crate) fn bindings_hash(values: Map<String, Value>) -> Option<String> {
    (!values.is_empty()).then(|| digest(values.into()))
}

/// The id of a script's call. Every replay arrives at the same one, and so cannot make the call twice.
pub(crate) fn step_id(script_id: &str, number: usize) -> String {
    digest(json!([script_id, number]))
}

/// The id of the script that continues a failed run. Only one record can have it, so the run is continued once.
pub(crate) fn continuation_id(run_id: &str) -> String {
    digest(json!([run_id, "continued"]))
}

/// It is equal when a gateway is sent the same request by the same caller, and over HTTP by the same client.
pub(crate) fn request_key(tool: &str, arguments: &Value, caller: &Caller, client: Option<&str>) -> String {
    digest(json!([tool, arguments, caller.principal, caller.tenant, client]))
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
}
