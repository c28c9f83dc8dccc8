//! A client's configuration file under the command's flags.

use serde_json::{Value, json};
use toolwright::mcp::{HttpOptions, McpServer};
use toolwright::prelude::*;

use crate::support::*;

/// Servers on loopback, whose tools all count as writes.
struct Servers(tokio::runtime::Runtime);

impl Servers {
    fn new() -> Self {
        Self(tokio::runtime::Runtime::new().unwrap())
    }

    /// Starts a server with these tools, and gives its URL.
    fn serve_with(&self, tools: &[&str], options: HttpOptions) -> String {
        let registry = ToolRegistry::new();
        for tool in tools {
            let spec = ToolSpec::new(*tool, "A write.", json!({ "type": "object" }));
            registry.register_fn(*tool, spec, |_: Value| Ok(json!("done"))).unwrap();
        }
        self.listen(registry, options)
    }

    fn listen(&self, registry: ToolRegistry, options: HttpOptions) -> String {
        let listener = self.0.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        self.0.spawn(McpServer::new(registry).serve_http(listener, options, |_| Ok(ToolContext::new(()))));
        url
    }

    fn serve(&self, tools: &[&str]) -> String {
        self.serve_with(tools, HttpOptions::new())
    }
}

struct Slow;

#[async_trait]
impl Tool<()> for Slow {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("wait", "Answers after a second.", json!({ "type": "object" }))
    }

    async fn execute(&self, _: &ToolContext, _: toolwright::Arguments<'_>) -> anyhow::Result<ToolResult> {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        Ok(ToolResult::success("done"))
    }
}

fn place_with(config: &Value) -> Place {
    Place::with(&[("mcp.json", &config.to_string())])
}

/// The kind of a call's error, or `ok`.
fn outcome(place: &Place, tool: &str, flags: &[&str]) -> String {
    let ran = place.run(&[&["call", "--json", "--config", "mcp.json", tool], flags].concat());
    ran.json()["kind"].as_str().unwrap_or("ok").to_owned()
}

#[test]
fn an_entry_approves_exact_names_and_flags_beat_it() {
    let servers = Servers::new();
    let entry = json!({ "url": servers.serve(&["pay", "Pay", "refund"]), "autoApprove": ["pay", "*", "bank_refund"] });
    let place = place_with(&json!({ "mcpServers": { "bank": entry } }));
    assert_eq!(outcome(&place, "bank_pay", &[]), "ok");
    assert_eq!(outcome(&place, "bank_Pay", &[]), "approval_required");
    assert_eq!(outcome(&place, "bank_refund", &[]), "approval_required");
    assert_eq!(outcome(&place, "bank_pay", &["--ask", "bank_*"]), "approval_required");
    assert_eq!(outcome(&place, "bank_pay", &["--deny", "bank_*"]), "denied");

    let report = place.run(&["doctor", "--engine", "monty", "--config", "mcp.json"]).stdout;
    assert!(report.contains("allowed by autoApprove or alwaysAllow: bank_pay\n"), "{report}");
    assert!(report.contains("but not offered: *, bank_refund\n"), "{report}");
}

#[test]
fn an_entry_cannot_approve_another_servers_tool_of_the_same_joined_name() {
    let servers = Servers::new();
    let place = place_with(&json!({ "mcpServers": {
        "a": { "url": servers.serve(&["b_own"]), "alwaysAllow": ["b_own", "b_pay"] },
        "a_b": { "url": servers.serve(&["pay"]) },
    } }));
    assert_eq!(outcome(&place, "a_b_own", &[]), "ok");
    assert_eq!(outcome(&place, "a_b_pay", &[]), "approval_required");
}

#[test]
fn a_restriction_beats_allow_also_from_a_second_file() {
    let servers = Servers::new();
    let place = place_with(&json!({ "mcpServers": { "bank": { "url": servers.serve(&["pay", "refund", "note"]) } } }));
    let permissions = json!({ "deny": ["mcp__bank__refund"], "ask": ["mcp__bank__pay"] });
    place.write("settings.json", json!({ "permissions": permissions }).to_string());
    let flags = ["--config", "settings.json", "--allow", "*"];
    assert_eq!(outcome(&place, "bank_note", &flags), "ok");
    assert_eq!(outcome(&place, "bank_refund", &flags), "unknown_tool");
    let asked = place.run(&[&["call", "--config", "mcp.json", "bank_pay"][..], &flags].concat());
    assert!(asked.status == 1 && asked.stderr.contains("configuration says to ask"), "{}", asked.stderr);
    assert_eq!(place.run(&["list", "--config", "settings.json"]).status, 2);
}

#[test]
fn files_that_are_given_together_bind_one_anothers_servers() {
    let servers = Servers::new();
    let url = servers.serve(&["pay", "note"]);
    let place = place_with(&json!({ "mcpServers": { "bank": { "url": url } } }));
    let flags = ["--config", "other.json", "--allow", "*"];
    for (other, note, pay) in [
        (json!({ "mcp": { "own": { "url": url } }, "tools": { "*_pay": false } }), "ok", "unknown_tool"),
        (json!({ "mcpServers": { "bank": { "disabledTools": ["pay"] } } }), "ok", "unknown_tool"),
        (json!({ "mcpServers": { "bank": { "url": url, "disabledTools": ["pay"] } } }), "ok", "unknown_tool"),
        (json!({ "mcp": { "bank": { "enabled": false } } }), "unknown_tool", "unknown_tool"),
        (json!({ "mcpServers": { "bank": { "url": url, "disabled": true } } }), "unknown_tool", "unknown_tool"),
        (json!({ "mcpServers": { "bank": { "command": "retired", "disabled": true } } }), "ok", "ok"),
        (json!({ "mcpServers": { "code-sandbox": { "type": "http" } } }), "ok", "ok"),
        (json!({ "model": "any" }), "ok", "ok"),
    ] {
        place.write("other.json", other.to_string());
        let outcomes = ["bank_note", "bank_pay"].map(|tool| outcome(&place, tool, &flags));
        assert_eq!(outcomes, [note, pay], "{other}");
    }
}

#[test]
fn a_barred_server_is_named_when_it_is_missed_and_is_no_fault() {
    let servers = Servers::new();
    let entry = json!({ "url": servers.serve(&["pay"]) });
    let place = place_with(&json!({ "mcpServers": { "bank": entry, "shop": entry }, "mcp": { "excluded": ["shop"] } }));
    assert_eq!(place.run(&["list", "--config", "mcp.json"]).stderr, "");
    let called = place.run(&["call", "--config", "mcp.json", "shop_pay"]);
    assert!(called.stderr.contains(r#"shop is left out by "mcp.excluded""#), "{}", called.stderr);
    let doctor = place.run(&["doctor", "--engine=monty", "--config", "mcp.json"]);
    assert!(doctor.status == 0 && doctor.stdout.contains(r#"shop: left out by "mcp.excluded""#), "{}", doctor.stdout);
}

#[test]
fn a_call_timeout_of_an_entry_yields_only_to_a_flag_that_is_given() {
    let servers = Servers::new();
    let registry = ToolRegistry::new();
    registry.register(Slow).unwrap();
    let url = servers.listen(registry, HttpOptions::new());
    let place = place_with(&json!({ "mcpServers": { "s": { "url": url, "tool_timeout_sec": 0.25 } } }));
    assert_eq!(outcome(&place, "s_wait", &["--allow", "*"]), "timed_out");
    assert_eq!(outcome(&place, "s_wait", &["--allow", "*", "--tool-timeout", "60"]), "ok");
}

#[test]
fn warnings_reach_standard_error_and_doctors_report() {
    let servers = Servers::new();
    let entry = json!({ "url": servers.serve(&["pay"]), "timeout": 30, "disabledTools": ["pya"] });
    let place = place_with(&json!({ "mcpServers": { "bank": entry } }));
    let warnings = [r#""timeout" is ignored"#, r#""pya" under "disabledTools" matches no tool"#];
    for command in [&["list"][..], &["call", "bank_pay"], &["serve", "--mode", "direct"], &["doctor", "--engine=monty"]]
    {
        let ran = place.run(&[command, &["--config", "mcp.json"]].concat());
        for warning in warnings {
            assert_eq!(ran.stderr.matches(warning).count(), 1, "{command:?}: {}", ran.stderr);
            assert_eq!(ran.stdout.contains(warning), command[0] == "doctor", "{command:?}: {}", ran.stdout);
        }
    }
}

#[cfg(unix)]
#[test]
fn an_entrys_startup_timeout_yields_only_to_a_flag_that_is_given() {
    let place =
        Place::with(&[("c.toml", "[mcp_servers.s]\ncommand = 'sleep'\nargs = ['600']\nstartup_timeout_sec = 0.25")]);
    let stderr = |flags: &[&str]| place.run(&[&["list", "--config", "c.toml"], flags].concat()).stderr;
    assert!(stderr(&[]).contains("250ms"));
    assert!(stderr(&["--startup-timeout", "0.5"]).contains("500ms"));
}

#[test]
fn codex_takes_its_token_from_a_variable() {
    let servers = Servers::new();
    let url = servers.serve_with(&["pay"], HttpOptions::new().with_bearer_token("s3cret-token"));
    for keys in ["bearer_token_env_var = 'TOKEN'", "env_http_headers = { Authorization = 'HEADER' }"] {
        let place = Place::with(&[("config.toml", &format!("[mcp_servers.bank]\nurl = '{url}'\n{keys}"))]);
        let mut command = assert_cmd::Command::new(BINARY);
        command.current_dir(place.0.path()).env("TOKEN", "s3cret-token").env("HEADER", "Bearer s3cret-token");
        command.args(["call", "--config", "config.toml", "--allow", "*", "bank_pay"]).assert().success();
    }
}

#[cfg(unix)]
#[test]
fn a_child_starts_where_its_client_would_start_it_and_with_its_variables() {
    // The child reports on standard error and exits, so its words are in the warning.
    let report = r#"echo "<$(basename "$PWD") $0 $USER ${#PASSED} ${#OTHER}>" >&2"#;
    let zed = json!({ "context_servers": { "s": { "command": { "path": "sh", "args": ["-c", report, "~/notes"] } } } });
    let codex =
        format!("[mcp_servers.s]\ncommand = 'sh'\nargs = ['-c', '{report}', 'x']\ncwd = 'shop'\nenv_vars = ['PASSED']");
    let place = Place::with(&[("shop/.zed/settings.json", &zed.to_string()), ("config.toml", &codex)]);
    for (file, expected) in
        [("shop/.zed/settings.json", "<shop /home/me/notes me 0 0>"), ("config.toml", "<shop x me 3 0>")]
    {
        let mut command = assert_cmd::Command::new(BINARY);
        command.current_dir(place.0.path()).args(["list", "--config", file]);
        command.envs([("HOME", "/home/me"), ("USER", "me"), ("PASSED", "yes"), ("OTHER", "no")]);
        let stderr = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(stderr.contains(expected), "{stderr}");
    }
}

#[test]
fn a_file_that_cannot_be_obeyed_is_an_error_that_quotes_no_secret() {
    for (text, cause) in [
        ("[mcp_servers.s]\nenv = { KEY = s3cret-value }", "line 2"),
        (r#"{ "mcpServers": {}, "toolwright": { "rules": [{ "tool": "*", "then": "block" }] } }"#, "\"toolwright\""),
    ] {
        let ran = Place::with(&[("servers", text)]).run(&["list", "--config", "servers"]);
        assert!(ran.status == 2 && ran.stderr.contains(cause) && !ran.stderr.contains("s3cret"), "{}", ran.stderr);
    }
}
