//! `history`: the calls that the gateways have handled.

use std::collections::HashMap;

use super::pasted::PastedFlags;
use crate::home::history::{self, Entry};
use crate::output::{self, Status, excerpt, warn};

const SHOWN_CHARACTERS: usize = 160;

#[derive(clap::Args)]
pub(crate) struct History {
    /// Show only the latest N requests, each with its calls
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    /// Print an array of {"at", "id", "parent", "tool", "outcome", "milliseconds", "arguments"}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    _pasted: PastedFlags,
}

/// A client's request, and the calls that it made.
struct Request {
    entry: Entry,
    calls: Vec<Entry>,
}

impl History {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let mut requests = nest(history::read()?);
        if requests.is_empty() && !self.json {
            warn("The history is empty.");
        }
        requests.drain(..requests.len().saturating_sub(self.last.unwrap_or(usize::MAX)));
        if self.json {
            let mut entries: Vec<&Entry> = requests.iter().flat_map(Request::entries).collect();
            entries.sort_by(|one, other| one.at.cmp(&other.at));
            output::line(serde_json::to_string(&entries)?)?;
            return Ok(Status::Success);
        }
        for Request { entry, calls } in &requests {
            let time = entry.at.parse::<jiff::Timestamp>().map_or(entry.at.clone(), |time| format!("{time:.0}"));
            output::line(format_args!("{time}  {}", describe(entry)))?;
            for call in calls {
                output::line(format_args!("{:width$}    {}", "", describe(call), width = time.len()))?;
            }
        }
        Ok(Status::Success)
    }
}

impl Request {
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        [&self.entry].into_iter().chain(&self.calls)
    }
}

/// A call whose script still runs, or is no longer in the history, stands alone.
fn nest(entries: Vec<Entry>) -> Vec<Request> {
    let mut requests: Vec<Request> = Vec::new();
    let mut positions = HashMap::new();
    for entry in entries {
        let parent = entry.parent.as_ref().and_then(|parent| positions.get(parent)).copied();
        if let Some(id) = &entry.id {
            positions.insert(id.clone(), parent.unwrap_or(requests.len()));
        }
        match parent {
            Some(position) => requests[position].calls.push(entry),
            None => requests.push(Request { entry, calls: Vec::new() }),
        }
    }
    requests
}

fn describe(entry: &Entry) -> String {
    let arguments = excerpt(&entry.arguments.to_string(), SHOWN_CHARACTERS);
    format!("{}  {}  {} ms  {arguments}", excerpt(&entry.tool, SHOWN_CHARACTERS), entry.outcome, entry.milliseconds)
}
