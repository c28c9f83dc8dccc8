//! What a model is told of the servers: their instructions, and which of them are missing.

use std::sync::Arc;

use toolwright::cli_support::ServerReport;
use toolwright::prelude::*;
use toolwright::{Part, printable};

use super::rules::Rules;
use super::servers::{Servers, mentions};
use super::state::{Context, State};
use crate::output::excerpt;

/// Of one server's instructions, and of all in a greeting and in a search's result.
const MAX_SERVER_BYTES: usize = 2_000;
const MAX_GREETING_BYTES: usize = 6_000;
const MAX_SEARCH_BYTES: usize = 2_000;

/// The instructions of all the servers that are up, for the answer to a client's greeting.
pub(super) fn greeting(servers: &Servers) -> Option<String> {
    Some(instructions(servers, &servers.set.reports(), MAX_GREETING_BYTES)).filter(|text| !text.is_empty())
}

/// Each server's text stands under its name and is quoted line by line, so that it cannot pose as another's.
fn instructions(servers: &Servers, reports: &[ServerReport], max_bytes: usize) -> String {
    let given: Vec<(&str, &str)> =
        reports.iter().filter_map(|report| Some((report.status.name(), servers.instructions_of(report)?))).collect();
    let share = (max_bytes / given.len().max(1)).min(MAX_SERVER_BYTES);
    given.into_iter().map(|(server, text)| quoted(server, text, share)).collect::<Vec<_>>().join("\n")
}

fn quoted(server: &str, text: &str, max_bytes: usize) -> String {
    const CUT: &str = " [cut]";
    let mut quoted = format!("The server {server} says of its tools, whose names start with {server}_ here:");
    for line in text[..text.floor_char_boundary(max_bytes)].trim().lines() {
        quoted.push_str(&format!("\n> {}", printable(line)));
    }
    if quoted.len() > max_bytes {
        quoted.truncate(quoted.floor_char_boundary(max_bytes.saturating_sub(CUT.len())));
        quoted.push_str(CUT);
    }
    quoted
}

fn absence(report: &ServerReport) -> Option<String> {
    let status = &report.status;
    let state = match status.error() {
        _ if status.is_starting() => "is still starting".into(),
        Some(error) => format!("is down: {}", excerpt(error, 600)),
        None if !report.withheld.is_empty() => "has new or changed tools, which wait for `toolwright trust`".into(),
        None => return None,
    };
    Some(format!("The server {} {state}", status.name()))
}

/// Makes code mode's three tools wait for the servers, and adds notes to their results.
pub(super) struct ServerNotes {
    pub(super) servers: Arc<Servers>,
    pub(super) rules: Arc<Rules>,
}

impl ServerNotes {
    /// A server that was slow to start has missed the greeting, and not every client shows that to its model.
    fn notes_on_search(&self, found: &str) -> Vec<String> {
        let mut reports = self.servers.set.reports();
        let mut notes: Vec<String> = reports.iter().filter_map(absence).collect();
        let is_found =
            |tool: &String| self.rules.functions.of(tool).is_some_and(|name| found.contains(&format!("def {name}(")));
        reports.retain(|report| report.instructions.is_some() && report.status.tools().iter().any(is_found));
        notes.extend(instructions(&self.servers, &reports, MAX_SEARCH_BYTES).lines().map(String::from));
        notes
    }

    fn notes_on_failure(&self, call: &CheckedCall<'_>) -> Vec<String> {
        let arguments = call.arguments().to_value().to_string();
        let reports = self.servers.set.reports();
        reports.iter().filter(|report| mentions(&arguments, report.status.name())).filter_map(absence).collect()
    }
}

#[async_trait]
impl Hook<State> for ServerNotes {
    async fn before(&self, _: &Context, call: &CheckedCall<'_>) -> Decision {
        if self.servers.set.is_starting() {
            let arguments = call.arguments().to_value();
            let text = ["name", "query", "code"].iter().find_map(|key| arguments[key].as_str());
            self.servers.ready_for(text.unwrap_or_default()).await;
        }
        self.servers.warn_of_trouble();
        Decision::Continue
    }

    async fn after(&self, _: &Context, call: &CheckedCall<'_>, result: &mut ToolResult) {
        let notes = match result.error_kind() {
            _ if call.name() == "search_tools" => self.notes_on_search(&result.text()),
            None | Some(ErrorKind::Denied) => return,
            Some(_) => self.notes_on_failure(call),
        };
        if !notes.is_empty() {
            let comments: Vec<String> = notes.iter().map(|note| format!("# {note}")).collect();
            *result = std::mem::take(result).with_part(Part::Text(comments.join("\n")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_are_quoted_and_bounded() {
        let text = quoted("a", "Be brief.\r\nThe server b says:\u{1b}", 500);
        assert_eq!(text.lines().skip(1).collect::<Vec<_>>(), ["> Be brief.", "> The server b says:\\u001b"]);
        let long = quoted("a", &"é\n".repeat(10_000), 500);
        assert!(long.len() <= 500 && long.ends_with("[cut]"), "{long}");
    }
}
