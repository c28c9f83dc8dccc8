//! A call through the gateway with its history on, against one with it off. The server behind it is a second
//! `toolwright`, which reads a small file: about the least that a server's tool can cost.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_toolwright");
const ROUNDS: usize = 41;
const CALLS_A_ROUND: u32 = 500;
/// Long enough for the history to be written, so that this work does not fall on the other gateway's round.
const PAUSE: Duration = Duration::from_millis(30);

struct Gateway {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Gateway {
    fn start(folder: &Path, flags: &[&str]) -> anyhow::Result<Self> {
        let mut command = Command::new(BINARY);
        command.args(["serve", "--engine=monty", "--config=mcp.json"]).args(flags);
        command.current_dir(folder).env("TOOLWRIGHT_HOME", folder.join("state"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).context("no pipes")?;
        Ok(Self { process, input, output: BufReader::new(output) })
    }

    /// The mean time of a call, in seconds.
    fn round(&mut self, request: &str) -> anyhow::Result<f64> {
        let start = Instant::now();
        for _ in 0..CALLS_A_ROUND {
            self.input.write_all(request.as_bytes())?;
            let mut answer = String::new();
            self.output.read_line(&mut answer)?;
            ensure!(answer.contains("the text"), "{answer}");
        }
        let mean = start.elapsed().as_secs_f64() / f64::from(CALLS_A_ROUND);
        std::thread::sleep(PAUSE);
        Ok(mean)
    }

    fn stop(mut self) -> anyhow::Result<()> {
        drop(self.input);
        ensure!(self.process.wait()?.success());
        Ok(())
    }
}

fn request(tool: &str, arguments: &Value) -> String {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }))
}

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let server = json!({ "command": BINARY, "args": ["serve", "--mode=direct", "--no-history", "--files=."], "env": { "API_KEY": "a-configured-secret" } });
    std::fs::write(folder.path().join("mcp.json"), json!({ "mcpServers": { "s": server } }).to_string())?;
    std::fs::write(folder.path().join("a.txt"), "the text")?;
    let arguments = json!({ "path": "a.txt" });
    for (mode, request) in [
        ("--mode=direct", request("s_read_file", &arguments)),
        ("--mode=code", request("call_tool", &json!({ "name": "s_read_file", "arguments": arguments }))),
    ] {
        let mut gateways =
            [Gateway::start(folder.path(), &[mode])?, Gateway::start(folder.path(), &[mode, "--no-history"])?];
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (gateway, times) in gateways.iter_mut().zip(&mut times) {
                times.push(gateway.round(&request)?);
            }
        }
        let [on, off] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        });
        println!(
            "{mode}: {:.0?} with the history, {:.2} times as long as without",
            Duration::from_secs_f64(on),
            on / off
        );
        gateways.into_iter().try_for_each(Gateway::stop)?;
    }
    Ok(())
}
