//! An MCP server on loopback that can be made to misbehave.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;
use toolwright::mcp::{McpClients, Upstream};
use toolwright::prelude::*;

use crate::support::*;

pub(crate) const HANDSHAKE: &str = "2025-11-25";
pub(crate) const STATELESS: &str = "2026-07-28";
pub(crate) const SECRET: &str = "open-sesame";

pub(crate) struct Request {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) message: Value,
}

impl Request {
    pub(crate) fn is_call(&self) -> bool {
        self.message["method"] == "tools/call"
    }

    pub(crate) fn answer(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.message["id"], "result": result })
    }

    pub(crate) fn error(&self, code: i32) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.message["id"], "error": { "code": code, "message": "no" } })
    }
}

type Intercept = Arc<dyn Fn(&Request) -> Option<Response> + Send + Sync>;

/// Any tool gives its argument `result`, or else "done". With the argument `held` it first waits for `release`.
pub(crate) struct Mock {
    pub(crate) url: String,
    /// The tools that ran.
    pub(crate) ran: Log,
    /// The method of each request that came.
    pub(crate) methods: Log,
    revision: &'static str,
    settings: Mutex<Settings>,
    gate: Semaphore,
}

pub(crate) struct Settings {
    pub(crate) list: Value,
    pub(crate) sessions: HashSet<String>,
    pub(crate) unknown_session: StatusCode,
    /// The events that a GET is given. Without them it is refused.
    pub(crate) stream: Option<Body>,
    intercept: Intercept,
}

pub(crate) fn definition(name: &str, tier: Tier) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": tier == Tier::Observe } })
}

pub(crate) fn text(words: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": words }] })
}

pub(crate) fn respond(status: u16, content_type: &str, body: impl ToString) -> Response {
    (StatusCode::from_u16(status).unwrap(), [("content-type", content_type)], body.to_string()).into_response()
}

pub(crate) fn respond_json(status: u16, body: Value) -> Response {
    respond(status, "application/json", body)
}

impl Mock {
    pub(crate) async fn start(revision: &'static str) -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let settings = Settings {
            list: json!({ "tools": [definition("read", Tier::Observe), definition("write", Tier::Act)] }),
            sessions: HashSet::new(),
            unknown_session: StatusCode::NOT_FOUND,
            stream: None,
            intercept: Arc::new(|_| None),
        };
        let mock = Arc::new(Self {
            url: format!("http://{}/mcp", listener.local_addr().unwrap()),
            ran: Log::default(),
            methods: Log::default(),
            revision,
            settings: Mutex::new(settings),
            gate: Semaphore::new(0),
        });
        let router =
            axum::Router::new().fallback(axum::routing::post(Self::post).get(Self::get)).with_state(mock.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        mock
    }

    /// Imports its tools as `s_NAME`.
    pub(crate) async fn connect(&self) -> (ToolRegistry, McpClients) {
        let registry = ToolRegistry::new();
        let upstream = Upstream::http("s", &self.url).with_header("x-key", SECRET).with_header("Accept", "text/html");
        let clients = McpClients::start([upstream], &registry);
        clients.ready().await;
        (registry, clients)
    }

    pub(crate) fn settings(&self) -> MutexGuard<'_, Settings> {
        self.settings.lock().unwrap()
    }

    /// Where this gives a response, the server does nothing more.
    pub(crate) fn intercept(&self, intercept: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) {
        self.settings().intercept = Arc::new(intercept);
    }

    pub(crate) fn release(&self) {
        self.gate.close();
    }

    pub(crate) fn count(&self, method: &str) -> usize {
        self.methods.entries().iter().filter(|seen| *seen == method).count()
    }

    async fn get(State(mock): State<Arc<Self>>) -> Response {
        match mock.settings().stream.take() {
            Some(events) => ([("content-type", "text/event-stream")], events).into_response(),
            None => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        }
    }

    async fn post(State(mock): State<Arc<Self>>, uri: Uri, headers: HeaderMap, body: String) -> Response {
        let request = Request { path: uri.path().into(), headers, message: serde_json::from_str(&body).unwrap() };
        let method = request.message["method"].as_str().unwrap();
        mock.methods.push(method);
        let intercept = mock.settings().intercept.clone();
        if let Some(response) = intercept(&request).or_else(|| mock.handle_session(&request)) {
            return response;
        }
        let result = match method {
            "server/discover" => json!({
                "resultType": "complete",
                "supportedVersions": [STATELESS],
                "capabilities": { "tools": {} },
                "ttlMs": 0,
                "cacheScope": "private",
            }),
            "tools/list" => mock.settings().list.clone(),
            "tools/call" => mock.run(&request.message["params"]).await,
            _ => return StatusCode::ACCEPTED.into_response(),
        };
        respond_json(200, request.answer(result))
    }

    fn handle_session(&self, request: &Request) -> Option<Response> {
        if self.revision == STATELESS {
            return None;
        }
        let mut settings = self.settings();
        if request.message["method"] == "initialize" {
            let session = self.count("initialize").to_string();
            settings.sessions.insert(session.clone());
            let about = json!({ "name": "mock", "version": "1" });
            let result = json!({ "protocolVersion": HANDSHAKE, "capabilities": { "tools": {} }, "serverInfo": about });
            return Some(([("mcp-session-id", session)], respond_json(200, request.answer(result))).into_response());
        }
        match request.headers.get("mcp-session-id") {
            Some(session) if settings.sessions.contains(session.to_str().unwrap()) => None,
            Some(_) => Some(settings.unknown_session.into_response()),
            None => Some(StatusCode::BAD_REQUEST.into_response()),
        }
    }

    async fn run(&self, params: &Value) -> Value {
        self.ran.push(params["name"].as_str().unwrap());
        if params["arguments"]["held"] == true {
            self.gate.acquire().await.unwrap_err();
        }
        params["arguments"].get("result").cloned().unwrap_or_else(|| text("done"))
    }
}
