//! An MCP server on loopback, whose offers a test can read and change.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::routing::post;
use serde_json::{Value, json};

use crate::support::Place;

pub(crate) struct Mock {
    pub(crate) url: String,
    state: Arc<Mutex<Value>>,
    _runtime: tokio::runtime::Runtime,
}

/// Serves a router until the runtime is dropped. `router` is given the origin.
pub(crate) fn listen(router: impl FnOnce(&str) -> axum::Router) -> (String, tokio::runtime::Runtime) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, router(&origin)).into_future());
    (origin, runtime)
}

impl Mock {
    /// `pay` and `refund` are writes, and `balance` is a read. `slow` answers once `state["go"]` is set, and `ask` has a
    /// question.
    pub(crate) fn bank() -> Self {
        let schema = json!({ "type": "object", "properties": { "cents": { "type": "integer" }, "note": {} } });
        let write = |name| json!({ "name": name, "description": "Moves money", "inputSchema": schema });
        let read = |name| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } });
        Self::with(json!({ "tools": [write("pay"), write("refund"), read("balance"), read("slow"), read("ask")] }))
    }

    pub(crate) fn with(mut state: Value) -> Self {
        state["log"] = json!([]);
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let respond = move |body: String| async move {
            let request: Value = serde_json::from_str(&body).unwrap();
            let reply = answer(&mut shared.lock().unwrap(), &request);
            let is_held = request["params"]["name"] == "slow" || shared.lock().unwrap()["held"] == request["method"];
            while is_held && shared.lock().unwrap()["go"] != true {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            ([("content-type", "application/json")], reply.to_string())
        };
        let (origin, runtime) = listen(|_| axum::Router::new().route("/mcp", post(respond)));
        Self { url: format!("{origin}/mcp"), state, _runtime: runtime }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, Value> {
        self.state.lock().unwrap()
    }

    /// The parameters of each request with this method.
    pub(crate) fn requests(&self, method: &str) -> Vec<Value> {
        let log = self.state()["log"].as_array().unwrap().clone();
        log.into_iter()
            .filter(|request| request["method"] == method)
            .map(|mut request| request["params"].take())
            .collect()
    }

    /// A folder whose `mcp.json` has this server as `bank`, and no rules.
    pub(crate) fn place(&self) -> Place {
        Place::with(&[("mcp.json", &self.config(&json!([])))])
    }

    /// A configuration with this server as `bank`.
    pub(crate) fn config(&self, rules: &Value) -> String {
        json!({ "mcpServers": { "bank": { "url": self.url } }, "toolwright": { "rules": rules } }).to_string()
    }
}

pub(crate) fn answer(state: &mut Value, request: &Value) -> Value {
    state["log"].as_array_mut().unwrap().push(request.clone());
    let params = &request["params"];
    let list = |key: &str| json!({ key: state[key].as_array().cloned().unwrap_or_default() });
    let mut result = match request["method"].as_str().unwrap() {
        "server/discover" => json!({
            "supportedVersions": ["2026-07-28"],
            "capabilities": { "tools": {}, "resources": {}, "prompts": {} },
            "instructions": state["instructions"],
            "ttlMs": 0,
            "cacheScope": "private",
        }),
        "tools/list" => json!({ "tools": list("tools")["tools"], "ttlMs": 0 }),
        "resources/list" => list("resources"),
        "resources/templates/list" => list("resourceTemplates"),
        "prompts/list" => list("prompts"),
        _ if params["name"] == "ask" && params["inputResponses"].is_null() => {
            let schema = json!({ "type": "object", "properties": { "colour": { "type": "string" } } });
            let form = json!({ "mode": "form", "message": "Which colour?", "requestedSchema": schema });
            let questions = json!({ "q": { "method": "elicitation/create", "params": form } });
            json!({ "resultType": "input_required", "inputRequests": questions, "requestState": "asked" })
        }
        "resources/read" => json!({ "contents": [{ "uri": params["uri"], "text": state["says"] }] }),
        "prompts/get" => {
            json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": state["says"] } }] })
        }
        "tools/call" if params["name"] == "link" => {
            json!({ "content": [{ "type": "resource_link", "name": "a link", "uri": params["arguments"]["uri"] }] })
        }
        "tools/call" => {
            let colour = params["inputResponses"]["q"]["content"]["colour"].as_str();
            json!({ "content": [{ "type": "text", "text": colour.unwrap_or("the result") }] })
        }
        _ => return json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": -32601, "message": "no" } }),
    };
    result.as_object_mut().unwrap().entry("resultType").or_insert("complete".into());
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
}
