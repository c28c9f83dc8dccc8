//! A served registry against a bare rmcp server, each a child process on pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, ensure};
use rmcp::handler::server::router::Router;
use rmcp::model::{ServerCapabilities, ServerConfig};
use rmcp::{ServerHandler, ServiceExt};
use tokio::runtime::Runtime;
use toolwright::mcp::McpServer;
use toolwright::prelude::*;

use crate::call::{SMALL, Small, registry, router};
use crate::timing::{medians, memory, show};

/// Few enough that neither pipe fills.
const IN_FLIGHT: u32 = 200;

struct Bare;

impl ServerHandler for Bare {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }
}

pub(crate) async fn serve(role: &str) -> anyhow::Result<()> {
    if role == "as-toolwright" {
        return Ok(McpServer::new(registry::<Small>(100)?).serve_stdio(ToolContext::new(())).await?);
    }
    Router::new(Bare)
        .with_tools(router::<Bare, Small>(100))
        .serve(rmcp::transport::stdio_pipes())
        .await?
        .waiting()
        .await?;
    Ok(())
}

struct Client {
    server: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    sent: u64,
}

impl Client {
    fn start(role: &str) -> anyhow::Result<Self> {
        let mut server =
            Command::new(std::env::current_exe()?).arg(role).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut input, mut output) =
            (server.stdin.take().context("no pipe")?, BufReader::new(server.stdout.take().context("no pipe")?));
        let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "figures", "version": "0" } });
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params }))?;
        output.read_line(&mut String::new())?;
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
        Ok(Self { server, input, output, sent: 0 })
    }

    fn call(&mut self, batches: u32, in_flight: u32) -> anyhow::Result<()> {
        for _ in 0..batches {
            let request = |_| {
                self.sent += 1;
                let params = format!(r#"{{"name":"tool_50","arguments":{SMALL}}}"#);
                format!("{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"tools/call\",\"params\":{params}}}\n", self.sent)
            };
            self.input.write_all((0..in_flight).map(request).collect::<String>().as_bytes())?;
            for _ in 0..in_flight {
                let mut answer = String::new();
                self.output.read_line(&mut answer)?;
                ensure!(answer.contains("structuredContent"), "{answer}");
            }
        }
        Ok(())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

pub(crate) fn run(_: &Runtime) -> anyhow::Result<()> {
    let (mut ours, mut bare) = (Client::start("as-toolwright")?, Client::start("as-rmcp")?);
    for (label, in_flight) in [("a round trip", 1), ("a pipelined call", IN_FLIGHT)] {
        let [ours, bare] =
            medians([&mut |count| ours.call(count, in_flight), &mut |count| bare.call(count, in_flight)])?;
        println!("  {label}: {}, {:.2} times bare rmcp's", show(ours / f64::from(in_flight)), ours / bare);
    }
    let before = memory(ours.server.id(), "VmRSS")?;
    ours.call(100_000 / IN_FLIGHT, IN_FLIGHT)?;
    println!(
        "  the server's memory before and after 100,000 more calls: {before:.1} and {:.1} MiB",
        memory(ours.server.id(), "VmRSS")?
    );
    Ok(())
}
