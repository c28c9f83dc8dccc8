//! The form that asks a user to approve a call, and the reading of its answer.

use rmcp::model::{ElicitRequestParams, ElicitationSchema, EnumSchema};
use serde_json::Value;

use crate::text::printable;

const FIELD: &str = "choice";
const ONCE: &str = "once";

#[derive(Debug, PartialEq)]
pub(super) enum Choice {
    Once,
    /// With the reason that the model is given.
    Refused(&'static str),
}

pub(super) fn question(tool: &str, arguments: &Value, ask_reason: Option<&str>) -> ElicitRequestParams {
    let mut message = format!("Allow {tool} to run with these arguments?\n{arguments:#}");
    if let Some(reason) = ask_reason {
        message.push_str(&format!("\nReason: {reason}"));
    }
    // Some clients accept a form unseen if it needs no input. So the field is required, and has no default.
    let choices = EnumSchema::builder(vec![ONCE.to_owned()]).title("Allow").description("once: this call only").build();
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: printable(&message).into_owned(),
        requested_schema: ElicitationSchema::builder().required_enum_schema(FIELD, choices).build_unchecked(),
    }
}

pub(super) fn read_answer(answer: &Value) -> Choice {
    if answer["action"] != "accept" {
        return Choice::Refused("the user declined");
    }
    match answer["content"].get(FIELD) {
        // Some clients show only a yes and a no, whatever the form.
        None => Choice::Once,
        Some(choice) if choice == ONCE => Choice::Once,
        Some(_) => Choice::Refused("the user's answer was not one of the choices"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_form_cannot_be_filled_in_from_defaults() {
        let form = &json!(question("pay", &json!({}), None))["requestedSchema"];
        assert_eq!(form["required"], json!(["choice"]));
        assert_eq!(form["properties"]["choice"]["enum"], json!(["once"]));
        assert_eq!(form["properties"]["choice"].get("default"), None);
    }

    #[test]
    fn only_an_acceptance_of_what_was_offered_approves() {
        let read = |action, content| read_answer(&json!({ "action": action, "content": content }));
        for content in [json!({ "choice": "once" }), json!({}), json!(null)] {
            assert_eq!(read("accept", content), Choice::Once);
        }
        for choice in [json!("always"), json!("Once"), json!(""), json!(false), json!(null), json!(["once"])] {
            assert_ne!(read("accept", json!({ "choice": choice })), Choice::Once, "{choice}");
        }
        for action in ["decline", "cancel"] {
            assert_ne!(read(action, json!({ "choice": "once" })), Choice::Once);
        }
    }
}
