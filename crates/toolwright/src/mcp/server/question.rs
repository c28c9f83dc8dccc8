//! The forms that ask a user to approve a call, its plan or a change of configuration, and the reading of the answers.

use rmcp::model::{ElicitRequestParams, ElicitationSchema, EnumSchema};
use serde_json::Value;

use crate::approval::Record;
use crate::text::printable;
use crate::tool::{CheckedCall, Plan, without_bound};

const FIELD: &str = "choice";
const ONCE: &str = "once";
const PLAN: &str = "plan";
const ALWAYS: &str = "always";
/// A client shows the question in a dialog.
const MAX_PLAN_BYTES: usize = 6_000;
const READ_BY_REHEARSING: &str =
    "Choose once to be asked about each call, or rehearse the script with `toolwright run --dry-run` to read them all.";

#[derive(Debug, PartialEq)]
pub(super) enum Choice {
    Once,
    Plan,
    Always,
    /// With the reason that the model is given.
    Refused(&'static str),
}

/// The choices beside `once`.
#[derive(Clone, Copy, Default)]
pub(super) struct Offered {
    pub(super) plan: bool,
    pub(super) always: bool,
}

pub(super) struct Question<'a> {
    tool: &'a str,
    /// Without the bound ones.
    arguments: Value,
    ask_reason: Option<&'a str>,
    /// As text.
    plan: Option<String>,
}

/// A plan with no other call would be a choice without a difference.
pub(super) fn plan_to_offer(record: &Record) -> Option<&Plan> {
    record.stored_plan().filter(|plan| plan.calls().len() > 1)
}

impl<'a> Question<'a> {
    pub(super) fn about_call(call: &'a CheckedCall<'_>) -> Self {
        Self {
            tool: call.name(),
            arguments: without_bound(call.arguments().to_value(), call.bound),
            ask_reason: call.ask_reason(),
            plan: call.plan().map(|plan| plan.text_within(MAX_PLAN_BYTES, READ_BY_REHEARSING)),
        }
    }

    pub(super) fn about_record(record: &'a Record, is_in_journal: bool) -> Self {
        let where_to_read = if is_in_journal {
            format!("`toolwright pending --json` prints all of it, under the id {}.", record.id())
        } else {
            READ_BY_REHEARSING.to_owned()
        };
        Self {
            tool: record.tool(),
            arguments: record.callers_arguments(),
            ask_reason: record.ask_reason(),
            plan: plan_to_offer(record).map(|plan| plan.text_within(MAX_PLAN_BYTES, &where_to_read)),
        }
    }

    pub(super) fn into_form(self, offers_always: bool) -> ElicitRequestParams {
        let mut message = format!("Allow {} to run with these arguments?\n{:#}", self.tool, self.arguments);
        if let Some(reason) = self.ask_reason {
            message.push_str(&format!("\nReason: {reason}"));
        }
        let mut choices = vec![ONCE.to_owned()];
        let mut meanings = format!("{ONCE}: this call only");
        if let Some(plan) = self.plan {
            message.push_str(&format!("\n\nA script makes this call, as the first of a plan. {plan}"));
            choices.push(PLAN.to_owned());
            meanings.push_str(&format!("; {PLAN}: all the calls of the plan, once each"));
        }
        if offers_always {
            choices.push(ALWAYS.to_owned());
            meanings.push_str(&format!("; {ALWAYS}: this tool, with any arguments, from now on"));
        }
        form(&message, choices, meanings)
    }
}

pub(super) fn form_about_change(question: &str) -> ElicitRequestParams {
    form(question, vec![ONCE.to_owned()], format!("{ONCE}: this change only"))
}

fn form(message: &str, choices: Vec<String>, meanings: String) -> ElicitRequestParams {
    // Some clients accept a form unseen if it needs no input. So the field is required, and has no default.
    let choices = EnumSchema::builder(choices).title("Allow").description(meanings).build();
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: printable(message).into_owned(),
        requested_schema: ElicitationSchema::builder().required_enum_schema(FIELD, choices).build_unchecked(),
    }
}

pub(super) fn read_answer(answer: &Value, offered: Offered) -> Choice {
    if answer["action"] != "accept" {
        return Choice::Refused("the user declined");
    }
    match answer["content"].get(FIELD) {
        // Some clients show only a yes and a no, whatever the form.
        None => Choice::Once,
        Some(choice) if choice == ONCE => Choice::Once,
        Some(choice) if choice == PLAN && offered.plan => Choice::Plan,
        Some(choice) if choice == ALWAYS && offered.always => Choice::Always,
        Some(_) => Choice::Refused("the user's answer was not one of the choices"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_form_cannot_be_filled_in_from_defaults() {
        let question = Question { tool: "pay", arguments: json!({}), ask_reason: None, plan: None };
        let form = &json!(question.into_form(false))["requestedSchema"];
        assert_eq!(form["required"], json!(["choice"]));
        assert_eq!(form["properties"]["choice"]["enum"], json!(["once"]));
        assert_eq!(form["properties"]["choice"].get("default"), None);
    }

    #[test]
    fn only_an_acceptance_of_what_was_offered_approves() {
        let read = |action, content| read_answer(&json!({ "action": action, "content": content }), Offered::default());
        for content in [json!({ "choice": "once" }), json!({}), json!(null)] {
            assert_eq!(read("accept", content), Choice::Once);
        }
        for choice in
            [json!("always"), json!("plan"), json!("Once"), json!(""), json!(false), json!(null), json!(["once"])]
        {
            assert!(matches!(read("accept", json!({ "choice": choice })), Choice::Refused(_)), "{choice}");
        }
        for action in ["decline", "cancel"] {
            assert_ne!(read(action, json!({ "choice": "once" })), Choice::Once);
        }
    }
}
