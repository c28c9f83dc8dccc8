//! `serve` as a process: whom it lets in over HTTP, and what it leaves behind.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::support::*;

const TOKEN: &str = "open-sesame";
const LOOPBACK: &str = "Host: localhost";
const AUTHORIZED: &str = "Authorization: Bearer open-sesame";

struct HttpGateway {
    process: Child,
    address: String,
}

impl HttpGateway {
    /// It reads `mcp.json`.
    fn start(place: &Place, flags: &[&str]) -> Self {
        let log = std::fs::File::create(place.0.path().join("log")).unwrap();
        let mut command = place.command(&["serve", "--engine=monty", "--config=mcp.json", "--http=127.0.0.1:0"]);
        let process = command.args(flags).env("TOOLWRIGHT_TOKEN", TOKEN).stderr(log).spawn().unwrap();
        let address = || Some(place.read("log").split_once("Listening at http://")?.1.split_once("/mcp")?.0.to_owned());
        eventually(|| address().is_some());
        Self { process, address: address().unwrap() }
    }

    /// Gives the whole response to a call of the bank's `pay`.
    fn pay(&self, headers: &[&str]) -> String {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
        });
        let params = json!({ "name": "call_tool", "arguments": { "name": "bank_pay" }, "_meta": meta });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
        let length = format!("Content-Length: {}", body.len());
        let usual = [
            "POST /mcp HTTP/1.0",
            "Content-Type: application/json",
            "Accept: application/json, text/event-stream",
            "Mcp-Protocol-Version: 2026-07-28",
            "Mcp-Method: tools/call",
            "Mcp-Name: call_tool",
            &length,
        ];
        let request = [&usual, headers, &["", &body]].concat().join("\r\n");

        let mut connection = TcpStream::connect(&self.address).unwrap();
        connection.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        connection.read_to_string(&mut response).unwrap();
        response
    }
}

impl Drop for HttpGateway {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_request_needs_the_token_and_an_allowed_host_and_origin() {
    let bank = Mock::bank();
    let place = bank.place();
    let flags = ["--allow=bank_pay", "--allow-host=tools.example", "--allow-origin=https://app.example"];
    let gateway = HttpGateway::start(&place, &flags);
    for (headers, status) in [
        (&[LOOPBACK][..], "401"),
        (&[LOOPBACK, "Authorization: Bearer open-sesam"], "401"),
        (&["Host: other.example", AUTHORIZED], "403"),
        (&[LOOPBACK, AUTHORIZED, "Origin: https://other.example"], "403"),
        (&[LOOPBACK, AUTHORIZED], "200"),
        (&["Host: tools.example", AUTHORIZED, "Origin: https://app.example"], "200"),
    ] {
        let response = gateway.pay(headers);
        assert_eq!(response.split(' ').nth(1), Some(status), "{headers:?}: {response}");
    }
    assert_eq!(bank.requests("tools/call").len(), 2);
}

#[test]
fn over_http_no_client_can_answer_always() {
    let bank = Mock::bank();
    let place = bank.place();
    let response = HttpGateway::start(&place, &[]).pay(&[LOOPBACK, AUTHORIZED]);
    let reply: Value = serde_json::from_str(response[response.find('{').unwrap()..].trim()).unwrap();
    let question = reply["result"]["inputRequests"].as_object().unwrap().values().next().unwrap();
    assert_eq!(question["params"]["requestedSchema"]["properties"]["choice"]["enum"], json!(["once"]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_ends_a_servers_group_and_its_other_descendants() {
    let server = "sleep 600 & in_group=$!; setsid sleep 600 & echo $$ $in_group $! >started; wait";
    let config = json!({ "mcpServers": { "s": { "command": "sh", "args": ["-c", server] } } });
    let place = Place::with(&[("mcp.json", &config.to_string()), ("started", "")]);
    let mut gateway = HttpGateway::start(&place, &[]);
    eventually(|| place.read("started").ends_with('\n'));
    let descendants = place.read("started");

    let kill = format!("kill -TERM {}", gateway.process.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert_eq!(gateway.process.wait().unwrap().code(), Some(128 + 15));
    for id in descendants.split_whitespace() {
        let status = || std::fs::read_to_string(format!("/proc/{id}/status"));
        eventually(|| status().map_or(true, |status| status.contains("zombie")));
    }
}
