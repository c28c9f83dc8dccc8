//! An MCP client of either generation, with `toolwright serve` on its pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Place, eventually};

pub(crate) const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];

pub(crate) struct Client {
    gateway: Child,
    input: Option<ChildStdin>,
    messages: mpsc::Receiver<Value>,
    log: tempfile::NamedTempFile,
    revision: &'static str,
    sent: u64,
    pub(crate) greeting: Value,
    /// What the user answers. `None` declines.
    pub(crate) answer: Option<Value>,
    /// The forms that the user was shown.
    pub(crate) asked: Vec<Value>,
}

impl Client {
    /// The gateway reads `mcp.json`.
    pub(crate) fn start(place: &Place, revision: &'static str, flags: &[&str]) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut command = place.command(&[&["serve", "--engine=monty", "--config=mcp.json"], flags].concat());
        let mut gateway =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let (sender, messages) = mpsc::channel();
        let lines = BufReader::new(gateway.stdout.take().unwrap()).lines();
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        let input = gateway.stdin.take();
        let mut client = Self {
            gateway,
            input,
            messages,
            log,
            revision,
            sent: 0,
            greeting: Value::Null,
            answer: None,
            asked: Vec::new(),
        };
        if revision == REVISIONS[0] {
            let about = json!({ "name": "test", "version": "1" });
            let params =
                json!({ "protocolVersion": revision, "capabilities": { "elicitation": {} }, "clientInfo": about });
            client.greeting = client.request("initialize", params);
            client.write(json!({ "method": "notifications/initialized" }));
        } else {
            client.greeting = client.request("server/discover", json!({}));
        }
        client
    }

    pub(crate) fn choose(&mut self, choice: &str) {
        self.answer = Some(json!({ "choice": choice }));
    }

    /// The next message with this method.
    pub(crate) fn await_message(&mut self, method: &str) -> Value {
        let mut messages = std::iter::repeat_with(|| self.messages.recv_timeout(Duration::from_secs(60)).unwrap());
        messages.find(|message| message["method"] == method).unwrap()
    }

    pub(crate) fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.input.as_mut().unwrap(), "{message}").unwrap();
    }

    fn answer_form(&mut self, form: &Value) -> Value {
        self.asked.push(form.clone());
        self.answer
            .as_ref()
            .map_or(json!({ "action": "decline" }), |content| json!({ "action": "accept", "content": content }))
    }

    pub(crate) fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.revision == REVISIONS[1] {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": self.revision,
                "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
            });
        }
        self.sent += 1;
        self.write(json!({ "id": self.sent, "method": method, "params": params }));
        self.sent
    }

    /// The result of a request, or its error.
    pub(crate) fn receive(&mut self, id: u64) -> Value {
        loop {
            let message =
                self.messages.recv_timeout(Duration::from_secs(60)).unwrap_or_else(|_| panic!("{}", self.warnings()));
            if message["method"] == "elicitation/create" {
                let answer = self.answer_form(&message["params"]);
                self.write(json!({ "id": message["id"], "result": answer }));
            } else if message["id"] == id {
                return message.get("result").unwrap_or(&message["error"]).clone();
            }
        }
    }

    /// One round, which on 2026-07-28 may end in a question.
    pub(crate) fn exchange(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.receive(id)
    }

    /// The same request, with the answers to a reply's questions.
    pub(crate) fn with_answers(&mut self, mut params: Value, reply: &Value) -> Value {
        let questions = reply["inputRequests"].as_object().unwrap();
        params["inputResponses"] =
            questions.iter().map(|(key, question)| (key.clone(), self.answer_form(&question["params"]))).collect();
        params["requestState"] = reply["requestState"].clone();
        params
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.exchange(method, params.clone());
        while reply["resultType"] == "input_required" {
            let again = self.with_answers(params.clone(), &reply);
            reply = self.exchange(method, again);
        }
        reply
    }

    /// The text of a call to one of the gateway's own tools.
    pub(crate) fn text_of(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        let blocks = result["content"].as_array().unwrap_or_else(|| panic!("{result}"));
        blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.text_of("call_tool", json!({ "name": tool, "arguments": arguments }))
    }

    pub(crate) fn script(&mut self, code: &str) -> String {
        self.text_of("run_python", json!({ "code": code }))
    }

    /// The choices of each question since this was last called.
    pub(crate) fn choices(&mut self) -> Value {
        self.asked.drain(..).map(|form| form["requestedSchema"]["properties"]["choice"]["enum"].clone()).collect()
    }

    pub(crate) fn warnings(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub(crate) fn await_warning(&self, text: &str) {
        eventually(|| self.warnings().contains(text));
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.input = None;
        if std::thread::panicking() {
            eprintln!("{}", self.warnings());
            let _ = self.gateway.kill();
        }
        let _ = self.gateway.wait();
    }
}
