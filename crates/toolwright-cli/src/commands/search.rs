//! `search`: the tools that best match a query.

use std::io::{BufRead, Read};

use serde_json::Value;
use tokio::runtime::Handle;
use toolwright::ToolSpec;
use toolwright::search::{Ranker, ToolIndex};

use super::action::Action;
use crate::input::decoding;
use crate::output::{self, Status, warn};
use crate::toolbox::{EmbeddingsFlag, Toolbox};

const MAX_QUERY_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Search {
    /// What the tool should do. Without it, each line of standard input gets a JSON array of names
    query: Vec<String>,
    /// How many tools to give at most
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
    #[command(flatten)]
    embeddings: EmbeddingsFlag,
}

enum Searcher {
    ByWords(ToolIndex),
    ByMeaning(Box<dyn Ranker>, Vec<ToolSpec>),
}

impl Action for Search {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let meaning = self.embeddings.meaning()?;
        toolbox.load(|_| true).await;
        let searcher = match meaning {
            Some(meaning) => {
                meaning.prepare(&toolbox.registry).await?;
                Searcher::ByMeaning(Box::new(meaning.ranker()), toolbox.registry.specs())
            }
            None => Searcher::ByWords(ToolIndex::new(toolbox.registry.specs())),
        };
        if self.query.is_empty() {
            tokio::task::spawn_blocking(move || answer_lines(&searcher, self.limit)).await??;
            return Ok(Status::Success);
        }
        let names = searcher.search(&self.query.join(" "), self.limit).await?;
        let found: Vec<ToolSpec> = names.iter().filter_map(|name| toolbox.registry.spec(name)).collect();
        if found.is_empty() {
            warn("No tool matches.");
        }
        super::list::table(&found).map(|()| Status::Success)
    }
}

impl Searcher {
    async fn search(&self, query: &str, limit: usize) -> anyhow::Result<Vec<String>> {
        match self {
            Self::ByWords(index) => Ok(index.search(query, limit).iter().map(|tool| tool.name().to_owned()).collect()),
            Self::ByMeaning(ranker, tools) => ranker.rank(query, tools, limit).await,
        }
    }
}

fn answer_lines(searcher: &Searcher, limit: usize) -> anyhow::Result<()> {
    let (mut input, mut line) = (decoding(std::io::stdin()), Vec::new());
    while input.by_ref().take(MAX_QUERY_BYTES).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        let names = Handle::current().block_on(searcher.search(&String::from_utf8_lossy(&line), limit))?;
        output::line(Value::from(names))?;
        line.clear();
    }
    Ok(())
}
