use std::io::{BufRead, Read};

use serde_json::Value;
use toolwright::ToolSpec;
use toolwright::search::ToolIndex;

use super::action::Action;
use crate::input::decoding;
use crate::output::{self, Status, warn};
use crate::toolbox::Toolbox;

const MAX_QUERY_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Search {
    /// What the tool should do. Without it, each line of standard input gets a JSON array of names
    query: Vec<String>,
    /// How many tools to give at most
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
}

impl Action for Search {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        toolbox.load(|_| true).await;
        let index = ToolIndex::new(toolbox.registry.specs());
        if self.query.is_empty() {
            tokio::task::spawn_blocking(move || answer_lines(&index, self.limit)).await??;
            return Ok(Status::Success);
        }
        let found: Vec<ToolSpec> = index.search(&self.query.join(" "), self.limit).into_iter().cloned().collect();
        if found.is_empty() {
            warn("No tool matches.");
        }
        super::list::table(&found).map(|()| Status::Success)
    }
}

fn answer_lines(index: &ToolIndex, limit: usize) -> anyhow::Result<()> {
    let (mut input, mut line) = (decoding(std::io::stdin()), Vec::new());
    while input.by_ref().take(MAX_QUERY_BYTES).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        output::line(
            index.search(&String::from_utf8_lossy(&line), limit).into_iter().map(ToolSpec::name).collect::<Value>(),
        )?;
        line.clear();
    }
    Ok(())
}
