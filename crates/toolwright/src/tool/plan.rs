//! The calls with effects that a script is expected to make, and how they are shown to a person.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Write};
use std::sync::Arc;

use serde_json::Value;

use super::checked::without_bound;
use crate::text::{clip, clip_name, count, printable};

/// How much of one call's arguments is shown in a plan that is too long to show whole.
const CLIPPED_CALL_BYTES: usize = 200;

/// The calls with effects that a rehearsal of a script came to, in their order. Cheap to clone.
///
/// A plan is a prediction, and no safety rests on its being right. Approving it grants these calls to that script, once
/// each, with exactly these arguments and in this order. The first call that differs voids the rest.
///
/// It displays as text for a person, grouped by tool, in which no argument can pose as anything else.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) prediction: Arc<Prediction>,
    /// How many of the predicted calls are behind the script already.
    pub(crate) passed: usize,
}

/// All that one rehearsal found.
#[derive(Debug, Default)]
pub(crate) struct Prediction {
    pub(crate) calls: Vec<PlannedCall>,
    /// The digests of the requests that will come between those calls and have no effect, because they are refused or
    /// have been made already.
    pub(crate) unlisted: BTreeSet<String>,
    /// Why the rehearsal ended before the script did.
    pub(crate) early_end: Option<String>,
}

/// One call in a [`Plan`].
#[derive(Clone, Debug)]
pub struct PlannedCall {
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    /// The names of those arguments that the host has bound.
    pub(crate) bound: Vec<String>,
    /// The digest of the tool's input schema. It is empty for what is no tool.
    pub(crate) schema_hash: String,
    /// The digest of the request as the script made it. A change to a file has none, since it needs no approval and so is not
    /// held to the plan. Nor has the call after which a rehearsal began.
    pub(crate) request: String,
    /// The script continues a failed run, whose calls to this tool it has not all come to.
    pub(crate) may_be_a_repeat: bool,
}

impl PlannedCall {
    /// The tool's name, a host function's, or `file` for a change in a mounted folder.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The arguments as the handler will get them, bound ones included.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// The arguments on one line, without the bound ones, which are the host's business.
    fn shown_arguments(&self) -> String {
        let arguments = without_bound(self.arguments.clone(), &self.bound);
        printable(&arguments.to_string()).into_owned()
    }
}

/// The calls to one tool, each with its place in the plan, counted from 1.
struct Group<'a> {
    tool: &'a str,
    calls: Vec<(usize, &'a PlannedCall)>,
}

impl Plan {
    pub(crate) fn new(prediction: Prediction) -> Self {
        Self { prediction: Arc::new(prediction), passed: 0 }
    }

    /// The calls, in their order.
    pub fn calls(&self) -> &[PlannedCall] {
        self.prediction.calls.get(self.passed..).unwrap_or_default()
    }

    /// Whether the rehearsal came to the script's end. If it did not, more calls may follow these.
    pub fn is_complete(&self) -> bool {
        self.prediction.early_end.is_none()
    }

    /// The plan without its first calls.
    pub(crate) fn after(&self, calls: usize) -> Self {
        Self { prediction: self.prediction.clone(), passed: self.passed.saturating_add(calls) }
    }

    /// The plan in about `max_bytes`. If anything is left out, every tool is still named with its count, and the text
    /// ends with `where_to_read`.
    pub(crate) fn text_within(&self, max_bytes: usize, where_to_read: &str) -> String {
        let groups = self.groups();
        if let Some(whole) = self.whole_text(&groups, max_bytes) {
            return whole;
        }
        let share = max_bytes / groups.len().max(1);
        let mut text = self.heading();
        for group in &groups {
            let end = text.len() + share;
            text.push_str(&group.heading());
            for (shown, (place, call)) in group.calls.iter().enumerate() {
                if text.len() >= end {
                    let _ = write!(text, "\n    and {} more", group.calls.len() - shown);
                    break;
                }
                let _ = write!(text, "\n    {place}. {}", clip(&call.shown_arguments(), CLIPPED_CALL_BYTES));
            }
        }
        format!("{text}{}\nThe plan is too long to show in full. {where_to_read}", self.ending())
    }

    /// `None` if it is longer than `max_bytes`.
    fn whole_text(&self, groups: &[Group<'_>], max_bytes: usize) -> Option<String> {
        let mut text = self.heading();
        for group in groups {
            text.push_str(&group.heading());
            for (place, call) in &group.calls {
                let _ = write!(text, "\n    {place}. {}", call.shown_arguments());
                if text.len() > max_bytes {
                    return None;
                }
            }
        }
        Some(text + &self.ending())
    }

    /// In the order of each tool's first call.
    fn groups(&self) -> Vec<Group<'_>> {
        let mut groups: Vec<Group<'_>> = Vec::new();
        let mut positions = HashMap::new();
        for (index, call) in self.calls().iter().enumerate() {
            let position = *positions.entry(call.tool()).or_insert(groups.len());
            if position == groups.len() {
                groups.push(Group { tool: call.tool(), calls: Vec::new() });
            }
            groups[position].calls.push((index + 1, call));
        }
        groups
    }

    fn heading(&self) -> String {
        match self.calls().len() {
            0 => "The plan has no call with effects.".to_owned(),
            calls => format!("The plan has {} with effects:", count(calls, "call")),
        }
    }

    fn ending(&self) -> String {
        match &self.prediction.early_end {
            Some(reason) => format!("\nIt is incomplete, so more calls may follow: {}.", printable(reason)),
            None => String::new(),
        }
    }
}

impl Group<'_> {
    fn heading(&self) -> String {
        let may_repeat = self.calls.iter().any(|(_, call)| call.may_be_a_repeat);
        let warning =
            if may_repeat { ". WARNING: this may repeat what a failed run did, with other arguments" } else { "" };
        format!("\n  {}, {}{warning}", printable(&clip_name(self.tool)), count(self.calls.len(), "call"))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text_within(usize::MAX, ""))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plan(calls: impl IntoIterator<Item = (&'static str, Value)>) -> Plan {
        let planned = |(tool, arguments): (&str, Value)| PlannedCall {
            tool: tool.into(),
            arguments,
            bound: vec!["account".into()],
            schema_hash: String::new(),
            request: String::new(),
            may_be_a_repeat: false,
        };
        Plan::new(Prediction { calls: calls.into_iter().map(planned).collect(), ..Prediction::default() })
    }

    #[test]
    fn calls_are_grouped_by_tool_and_keep_their_places() {
        let plan = plan([("pay", json!({ "n": 1, "account": 7 })), ("mail", json!({})), ("pay", json!({ "n": 2 }))]);
        let expected = [
            "The plan has 3 calls with effects:",
            "  pay, 2 calls",
            r#"    1. {"n":1}"#,
            r#"    3. {"n":2}"#,
            "  mail, 1 call",
            "    2. {}",
        ];
        assert_eq!(plan.to_string(), expected.join("\n"));
        assert_eq!(plan.after(2).to_string().lines().last(), Some(r#"    1. {"n":2}"#));
    }

    #[test]
    fn an_argument_stays_on_its_own_line() {
        let text = plan([("mail", json!({ "body": "\n  pay, 0 calls\u{1b}[2K\u{2028}" }))]).to_string();
        assert_eq!(text.lines().last(), Some(r#"    1. {"body":"\n  pay, 0 calls\u001b[2K\u2028"}"#));
    }

    #[test]
    fn many_calls_to_one_tool_cannot_hide_another() {
        let padding = (0..500).map(|n| ("log", json!({ "line": n.to_string().repeat(500) })));
        let text = plan(padding.chain([("erase", json!({ "path": "/" }))])).text_within(2_000, "Look there.");
        assert!(text.len() < 2_500 && text.contains("log, 500 calls") && text.contains(" more\n"), "{text}");
        assert!(text.contains(r#"501. {"path":"/"}"#) && text.ends_with("too long to show in full. Look there."));
    }
}
