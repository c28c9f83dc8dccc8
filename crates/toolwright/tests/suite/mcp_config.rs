//! A client's configuration file in the library, where no hook stands behind its restrictions.

use std::time::Duration;

use toolwright::mcp::{HttpOptions, McpClients, McpConfig, McpError, McpServer};
use toolwright::prelude::*;

use crate::support::*;

/// Serves the tools `read` and `erase`, and gives the URL.
async fn serve() -> String {
    let served = ToolRegistry::new();
    for tool in [spec("read").with_tier(Tier::Observe), spec("erase")] {
        add(&served, tool, |_, _| async { Ok(ToolResult::success("done")) });
    }
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(McpServer::new(served).serve_http(listener, HttpOptions::new(), |_| Ok(ctx())));
    url
}

fn try_read(contents: impl AsRef<[u8]>) -> Result<McpConfig, McpError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("servers.json");
    std::fs::write(&path, contents).unwrap();
    McpConfig::read(path)
}

fn read(contents: impl AsRef<[u8]>) -> McpConfig {
    try_read(contents).unwrap()
}

struct Started {
    registry: ToolRegistry,
    _clients: McpClients,
}

async fn start(config: McpConfig) -> Started {
    assert_eq!(config.skipped().collect::<Vec<_>>(), []);
    let registry = ToolRegistry::new();
    let clients = McpClients::start(config.into_servers(), &registry);
    clients.ready().await;
    Started { registry, _clients: clients }
}

#[tokio::test]
async fn a_barred_tool_is_not_registered() {
    let url = serve().await;
    for text in [
        r#"{ "mcpServers": { "s": { "url": "URL", "excludeTools": ["mcp__s__Erase"] } } }"#,
        r#"{ "mcpServers": { "s": { "url": "URL", "tools": ["read"] } } }"#,
        r#"{ "mcpServers": { "s": { "url": "URL" } }, "permissions": { "deny": ["mcp__s__erase"] } }"#,
        r#"{ "mcp": { "s": { "url": "URL" } }, "tools": { "s_*": false, "s_read": true } }"#,
        r#"{ "context_servers": { "s": { "url": "URL" } },
             "agent": { "profiles": { "write": { "context_servers": { "s": { "tools": { "erase": false } } } } } } }"#,
        "[mcp_servers.s]\nurl = 'URL'\nenabled_tools = ['read']",
    ] {
        let started = start(read(text.replace("URL", &url))).await;
        let specs = started.registry.specs();
        assert_eq!(specs.iter().map(ToolSpec::name).collect::<Vec<_>>(), ["s_read"], "{text}");
    }
}

#[tokio::test]
async fn a_tool_to_ask_about_does_not_run_unapproved() {
    let url = serve().await;
    for text in [
        r#"{ "mcpServers": { "s": { "url": "URL", "autoApprove": ["erase"] } }, "permissions": { "ask": ["mcp__s__erase"] } }"#,
        r#"{ "mcp": { "s": { "url": "URL" } }, "permission": { "s_e*": "ask" } }"#,
        "[mcp_servers.s]\nurl = 'URL'\ndefault_tools_approval_mode = 'writes'",
        "[mcp_servers.s]\nurl = 'URL'\n[mcp_servers.s.tools.erase]\napproval_mode = 'prompt'",
    ] {
        let started = start(read(text.replace("URL", &url))).await;
        let erased = started.registry.call(&ctx(), call("s_erase")).await;
        assert_eq!(erased.error_kind(), Some(ErrorKind::ApprovalRequired), "{text}");
        assert!(!started.registry.call(&ctx(), call("s_read")).await.is_error(), "{text}");
    }
}

#[tokio::test]
async fn a_file_means_the_same_however_it_was_saved() {
    let text = format!("# mine\n[mcp_servers.s]\nurl = '{}'\ntool_timeout_sec = 1.5\n", serve().await);
    let utf_16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in [format!("\u{feff}{text}").into_bytes(), text.replace('\n', "\r\n").into_bytes(), utf_16] {
        let started = start(read(contents)).await;
        assert_eq!(started.registry.spec("s_read").unwrap().timeout(), Some(Duration::from_millis(1500)));
    }
}

#[test]
fn a_barred_or_refused_server_costs_only_itself() {
    let config = read(
        r#"{ "mcp": { "excluded": ["barred"] }, "mcpServers": {
            "barred": { "command": "x" },
            "off": { "command": "x", "disabled": "true" },
            "refused": { "command": "x", "readOnly": true },
            "twice": { "command": "x", "disabledTools": ["erase"] },
            "twice": { "command": "x" },
            "well": { "command": "x" } } }"#,
    );
    let skipped: Vec<_> = config.skipped().collect();
    let [("refused", refused), ("twice", twice)] = skipped[..] else { panic!("{skipped:?}") };
    assert!(refused.contains("readOnly") && twice.contains("written twice"), "{skipped:?}");
    assert_eq!(config.into_servers().iter().map(|server| server.name()).collect::<Vec<_>>(), ["well"]);
}

#[test]
fn what_has_no_effect_is_a_warning() {
    let config = read(r#"{ "mcpServers": { "s": { "command": "x", "timeout": 30 } }, "disabledMcpServers": ["z"] }"#);
    let warnings: Vec<&str> = config.warnings().collect();
    let [server, timeout] = warnings[..] else { panic!("{warnings:?}") };
    assert!(server.ends_with(r#""z" under "disabledMcpServers" matches no server"#), "{server}");
    assert!(timeout.starts_with(r#"the server s: "timeout" is ignored"#), "{timeout}");
}

#[test]
fn rules_for_toolwright_itself_are_an_error() {
    let with_rules = |rules| try_read(json!({ "mcpServers": {}, "toolwright": { "rules": rules } }).to_string());
    let error = with_rules(json!([{ "tool": "*", "then": "deny" }])).unwrap_err().to_string();
    assert!(error.contains("rules under \"toolwright\""), "{error}");
    assert!(with_rules(json!([])).is_ok());
}

#[tokio::test]
async fn scopes_alone_do_not_cost_an_entry_its_server() {
    for (scopes, warnings) in [(json!(["read"]), 0), (json!([{}]), 1), (json!("${TOOLWRIGHT_NEVER_SET}"), 1)] {
        let entry = json!({ "url": serve().await, "scopes": scopes });
        let config = read(json!({ "mcpServers": { "s": entry } }).to_string());
        assert_eq!(config.warnings().count(), warnings, "{scopes}");
        assert_eq!(start(config).await.registry.specs().len(), 2, "{scopes}");
    }
}
