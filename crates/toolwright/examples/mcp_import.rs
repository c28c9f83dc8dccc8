//! Brings the servers of a client's configuration file into a registry, and searches their tools.
//! Takes the file and a query.
use toolwright::mcp::{McpClients, McpConfig};
use toolwright::prelude::*;
use toolwright::printable;
use toolwright::search::ToolIndex;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let [_, file, query] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("usage: mcp_import FILE QUERY");
    };
    let registry = ToolRegistry::<()>::new();
    let clients = McpClients::start(McpConfig::read(file)?.into_servers(), &registry);
    clients.ready().await;
    for status in clients.statuses() {
        eprintln!("{}: {}", status.name(), printable(status.error().unwrap_or("up")));
    }
    for spec in ToolIndex::new(registry.specs()).search(query, 5) {
        println!("{}", spec.name());
    }
    clients.shutdown().await;
    Ok(())
}
