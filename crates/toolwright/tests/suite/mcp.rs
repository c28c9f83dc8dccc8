use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines};
use toolwright::mcp::{HttpOptions, McpClients, McpConfig, McpServer, Upstream};
use toolwright::prelude::*;
use toolwright::python::CodeMode;
use toolwright::{Effect, Media, Part, Progress};

use crate::python::builder;
use crate::support::*;

async fn listen(registry: &ToolRegistry, options: HttpOptions) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let context = |request: &axum::http::request::Parts| {
        Ok(request
            .headers
            .get("x-user")
            .into_iter()
            .fold(ctx(), |ctx, user| ctx.with_principal(user.to_str().unwrap())))
    };
    tokio::spawn(McpServer::new(registry.clone()).serve_http(listener, options, context));
    url
}

#[tokio::test]
async fn a_served_registry_can_be_imported_whole() {
    let (served, log) = (ToolRegistry::new(), Log::default());
    let picture = Part::Image(Media::new("image/png", b"png"));
    let given = picture.clone();
    add(&served, spec("picture").with_tier(Tier::Observe), move |_, _| std::future::ready(Ok(given.clone().into())));
    add(
        &served,
        spec("text"),
        |ctx, _| async move { Ok(ToolResult::success(format!("[{:?}]", ctx.principal().unwrap()))) },
    );
    let ended = log.clone();
    add(&served, spec("hang"), move |ctx, _| {
        let ended = ended.clone();
        ctx.report_progress(Progress::new(1.0));
        tokio::spawn(async move { (ctx.cancelled().await, ended.push("cancelled")) });
        std::future::pending()
    });
    let url = listen(&served, HttpOptions::new().with_bearer_token("s3cret-token")).await;
    let registry = ToolRegistry::new();
    let upstream =
        Upstream::http("s", &url).with_header("Authorization", "Bearer s3cret-token").with_header("x-user", "me");
    let clients = McpClients::start([upstream, Upstream::http("locked", &url)], &registry);
    clients.ready().await;
    assert!(clients.statuses()[1].error().unwrap().contains("authorization"));
    assert_eq!(registry.specs().iter().map(ToolSpec::tier).collect::<Vec<_>>(), [Tier::Act, Tier::Observe, Tier::Act]);
    assert_eq!(registry.call(&ctx(), call("s_picture")).await.parts(), [picture]);
    assert_eq!(registry.execute("s_text", json!({})).await.unwrap(), r#"["me"]"#);
    assert_eq!(builder(&registry).build_one_shot().unwrap().run(&ctx(), "s_text()[0]").await.unwrap().value(), "me");

    let caller = ctx();
    let canceller = caller.clone();
    assert_eq!(
        registry.call(&caller.with_progress(move |_| canceller.cancel()), call("s_hang")).await.error_kind(),
        Some(ErrorKind::Cancelled)
    );
    eventually(|| log.entries() == ["cancelled"]).await;

    log.tool(&served, "new", Tier::Act);
    served.unregister("text").unwrap();
    eventually(|| registry.spec("s_new").is_some() && registry.spec("s_text").is_none()).await;
    clients.shutdown().await;
    assert!(registry.specs().is_empty());
}

#[tokio::test]
async fn http_checks_host_origin_and_size() {
    let url = listen(&ToolRegistry::new().with_max_argument_bytes(10), HttpOptions::new()).await;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let post = || {
        client
            .post(&url)
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json")
    };
    for (request, status) in [
        (post().header("host", "other.example").body("{}"), 403),
        (post().header("origin", "https://other.example").body("{}"), 403),
        (post().body(" ".repeat(70_000)), 413),
        (post().header("origin", "http://localhost:3000").body("not JSON"), 400),
    ] {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}

pub(crate) struct Wire(DuplexStream, Lines<BufReader<DuplexStream>>);

impl Wire {
    pub(crate) fn to(server: McpServer) -> Self {
        Self::for_caller(server, ctx())
    }

    pub(crate) fn for_caller(server: McpServer, ctx: ToolContext) -> Self {
        let ((input, its_input), (output, its_output)) = (tokio::io::duplex(1 << 20), tokio::io::duplex(1 << 20));
        tokio::spawn(server.serve(its_input, its_output, ctx));
        Self(input, BufReader::new(output).lines())
    }

    pub(crate) async fn exchange(&mut self, line: &str) -> Value {
        self.send(line).await;
        self.receive().await
    }

    pub(crate) async fn send(&mut self, line: &str) {
        self.0.write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    pub(crate) async fn receive(&mut self) -> Value {
        serde_json::from_str(
            &tokio::time::timeout(Duration::from_secs(30), self.1.next_line()).await.unwrap().unwrap().unwrap(),
        )
        .unwrap()
    }

    /// Sends a request, and gives the server's next message.
    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Value {
        self.exchange(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()).await
    }

    /// Opens a session of revision 2025-11-25.
    pub(crate) async fn shake_hands(&mut self, capabilities: Value) {
        let client = json!({ "name": "test", "version": "1" });
        let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client });
        assert_eq!(self.request("initialize", greeting).await["result"]["protocolVersion"], "2025-11-25");
        let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        self.0.write_all(format!("{initialized}\n").as_bytes()).await.unwrap();
    }

    /// Calls a tool on revision 2026-07-28, as a client that can ask its user.
    pub(crate) async fn call(&mut self, mut params: Value) -> Value {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
        self.request("tools/call", params).await
    }
}

#[tokio::test]
async fn every_request_on_a_stream_gets_a_reply() {
    let registry = ToolRegistry::new().with_max_argument_bytes(1_000);
    Log::default().tool(&registry, "act", Tier::Act);
    Log::default().tool(&registry, "pay", Tier::Confirm);
    add(&registry, spec("panics"), |_, _| async { panic!("boom") });
    let mut wire = Wire::to(McpServer::new(registry));
    assert_eq!(wire.exchange("not JSON").await["error"]["code"], -32700);
    assert_eq!(wire.call(json!({ "name": "act", "arguments": { "n": "5" } })).await["result"]["structuredContent"], 5);
    assert_eq!(wire.call(json!({ "name": "nothing" })).await["error"]["code"], -32602);
    for params in
        [json!({ "name": "act" }), json!({ "name": "panics" }), json!({ "name": "pay", "arguments": { "n": 1 } })]
    {
        assert_eq!(wire.call(params).await["result"]["isError"], true);
    }
    assert_eq!(wire.exchange(r#"{"method": "tools/call", "params": {"name": "\ud83d"}, "id": 7}"#).await["id"], 7);
    assert_eq!(wire.call(json!({ "name": "act", "arguments": { "n": "5".repeat(200_000) } })).await["id"], 1);
    assert_eq!(wire.call(json!({ "name": "act", "arguments": { "n": 6 } })).await["result"]["content"][0]["text"], "6");
}

#[tokio::test]
async fn a_script_asks_by_replay_with_state_that_cannot_be_forged() {
    let (behind, log) = (ToolRegistry::new(), Log::default());
    log.tool(&behind, "act", Tier::Act);
    log.tool(&behind, "pay", Tier::Confirm);
    let front = CodeMode::new(builder(&behind).build_one_shot().unwrap()).into_registry().unwrap();
    let mut wire = Wire::to(McpServer::new(front).with_elicitation(true));
    let request = json!({ "name": "run_python", "arguments": { "code": "act(1)\npay(2)\ntry: pay(3)\nexcept ToolError as e: print(e)" } });
    let answer = |question: &Value, action: &str| {
        let mut retry = request.clone();
        (retry["requestState"], retry["inputResponses"]) =
            (question["result"]["requestState"].clone(), json!({ "approval": { "action": action } }));
        retry
    };
    let first = wire.call(request.clone()).await;
    let mut other_call = answer(&first, "accept");
    other_call["arguments"]["code"] = "pay(9)".into();
    for forged in [other_call, answer(&json!({ "result": { "requestState": "made up" } }), "accept")] {
        assert_eq!(wire.call(forged).await["error"]["code"], -32602);
    }
    wire.call(answer(&first, "accept")).await;
    let second = wire.call(answer(&first, "accept")).await;
    assert!(
        wire.call(answer(&second, "decline")).await["result"]["content"][0]["text"]
            .as_str()
            .unwrap()
            .contains("declined")
    );
    assert_eq!(log.entries(), ["act:1", "pay:2"]);
}

#[test]
fn configurations_are_read_as_people_have_them() {
    let read = |text: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text.replace("FILE", &file.path().display().to_string().replace('\\', "/"))).unwrap();
        McpConfig::read(&file)
    };
    for text in [
        "\u{feff}{ // mine\r\n\"mcpServers\": { \"a\": { \"command\": \"x\", \"args\": [\"${TOOLWRIGHT_UNSET:-${PATH}}\",], }, \"off\": { \"disabled\": true } } }",
        r#"{ "servers": { "a": { "type": "http", "url": "http://localhost/mcp", "headers": { "x": "${env:PATH}" } } } }"#,
        r#"{ "mcp": { "a": { "type": "local", "command": ["x", "y"] }, "off": { "enabled": false } } }"#,
    ] {
        let config = read(text).unwrap();
        assert_eq!(
            (config.skipped().count(), config.clone().into_servers()[0].name(), config.into_servers().len()),
            (0, "a", 1)
        );
    }
    for (entry, reason) in [
        (r#"{ "command": "${TOOLWRIGHT_UNSET}" }"#, "TOOLWRIGHT_UNSET is not set"),
        (r#"{ "command": "x", "env": { "A": "${input:key}" } }"#, "${input:key}"),
        (r#"{ "type": "sse", "url": "http://localhost/" }"#, "SSE"),
        (r#"{ "url": "http://localhost/", "oauth": {} }"#, "OAuth"),
        (r#"{ "command": "toolwright", "args": ["serve", "--config", "FILE"] }"#, "same file"),
    ] {
        assert!(
            read(&format!(r#"{{ "mcpServers": {{ "a": {entry} }} }}"#))
                .unwrap()
                .skipped()
                .next()
                .unwrap()
                .1
                .contains(reason),
            "{entry}"
        );
    }
    assert!(read("{\n\"mcpServers\": {\n]").unwrap_err().to_string().contains("line 3"));
}

/// A shell server with a broken tool, a cursor that repeats, noise, and a tool that kills it after logging the call.
#[cfg(unix)]
const UNRULY: &str = r#"
    echo "starting"; head -c 300000 /dev/zero >&2
    sleep 600 >/dev/null 2>&1 & echo $! >> "$LOG.children"
    while read -r line; do
        id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
        case $line in
        *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
        *'"tools/list"'*) result='{"nextCursor":"again","tools":[{"name":"die","inputSchema":{}},{"name":"env","inputSchema":{}},{"name":"bad","inputSchema":{"type":7}}]}' ;;
        *'"die"'*) echo call >> "$LOG"; echo "lost $TOKEN" >&2; exit 9 ;;
        *'"env"'*) result="{\"content\":[{\"type\":\"text\",\"text\":\"${CARGO_PKG_NAME:-unset} \\ud83d\"}]}" ;;
        *) continue ;;
        esac
        printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
    done"#;

#[cfg(unix)]
#[tokio::test]
async fn a_bad_server_costs_only_itself_and_leaves_nothing_behind() {
    let (folder, registry) = (tempfile::tempdir().unwrap(), ToolRegistry::new());
    let log = folder.path().join("log");
    let unruly = Upstream::command("s", "sh", ["-c", UNRULY])
        .with_env("LOG", log.display().to_string())
        .with_env("TOKEN", "s3cret-token");
    let hung = Upstream::command("hung", "sleep", ["600"]).with_startup_timeout(Duration::from_millis(200));
    let clients =
        McpClients::start([unruly, hung, Upstream::command("absent", folder.path().join("none"), [""; 0])], &registry);
    clients.ready().await;
    let [unruly, hung, absent] = &clients.statuses()[..] else { panic!() };
    assert!(unruly.tools() == ["s_die", "s_env"] && unruly.refused().len() == 1, "{unruly:?}");
    assert!(hung.error().unwrap().contains("did not answer") && absent.error().unwrap().contains("cannot be started"));

    let lost = registry.execute("s_die", json!({})).await.unwrap_err();
    assert!(lost.kind() == ErrorKind::OutcomeUnknown && !lost.to_string().contains("s3cret"), "{lost}");
    assert_eq!(registry.execute("s_env", json!({})).await.unwrap(), "unset \u{fffd}");
    assert_eq!(std::fs::read_to_string(&log).unwrap(), "call\n");

    clients.shutdown().await;
    let children = std::fs::read_to_string(log.with_extension("children")).unwrap();
    let is_gone =
        |id: &str| std::fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |status| status.contains(") Z "));
    eventually(|| children.lines().count() == 2 && children.lines().all(is_gone)).await;
}

/// It starts only once. Its tools answer with an error, with what is not JSON, or by exiting.
const UNRELIABLE: &str = r#"
    mkdir "$STARTED" || exit 1
    while read -r line; do
        id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
        case $line in
        *'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
        *'"tools/list"'*) reply='"result":{"tools":[{"name":"refuse","inputSchema":{}},{"name":"garble","inputSchema":{}},{"name":"die","inputSchema":{}}]}' ;;
        *'"refuse"'*) reply='"error":{"code":-32000,"message":"no funds"}' ;;
        *'"garble"'*) reply='"result":{"content":[' ;;
        *'"die"'*) exit 9 ;;
        *) continue ;;
        esac
        printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
    done"#;

#[cfg(unix)]
#[tokio::test]
async fn the_client_says_how_far_a_call_got() {
    let (folder, registry) = (tempfile::tempdir().unwrap(), ToolRegistry::new());
    let started = folder.path().join("started").display().to_string();
    let server = Upstream::command("s", "sh", ["-c", UNRELIABLE]).with_env("STARTED", started);
    let clients = McpClients::start([server], &registry);
    clients.ready().await;

    for (tool, kind, effect) in [
        ("s_refuse", ErrorKind::Failed, Effect::Finished),
        ("s_garble", ErrorKind::OutcomeUnknown, Effect::Unknown),
        ("s_die", ErrorKind::OutcomeUnknown, Effect::Unknown),
    ] {
        let result = registry.call(&ctx(), call(tool)).await;
        assert_eq!((result.error_kind(), result.effect()), (Some(kind), effect), "{}", result.text());
    }

    eventually(|| clients.statuses()[0].error().is_some()).await;
    let never_sent = registry.with_default_timeout(Duration::from_millis(100)).call(&ctx(), call("s_refuse")).await;
    assert_eq!((never_sent.error_kind(), never_sent.effect()), (Some(ErrorKind::TimedOut), Effect::NotStarted));
    assert!(never_sent.text().contains("did not run"), "{}", never_sent.text());
    clients.shutdown().await;
}
