//! What `--allow`, `--ask`, `--deny` and the rules of a configuration file cover.

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::support::*;

const READ: &str = "read_file('a.txt')";

fn place() -> Place {
    Place::with(&[("root/a.txt", "text")])
}

/// The result of one call to `serve`.
fn served(flags: &[&str], name: &str, arguments: &Value) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": name, "arguments": arguments, "_meta": meta });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    place().feed(&[&["serve", "--files", "root"], flags].concat(), format!("{request}\n")).json()["result"].take()
}

#[test]
fn a_rule_covers_each_of_the_gateways_own_tools() {
    for (name, arguments) in [
        ("run_python", json!({ "code": READ })),
        ("call_tool", json!({ "name": "read_file", "arguments": { "path": "a.txt" } })),
        ("search_tools", json!({ "query": "read" })),
    ] {
        assert_ne!(served(&[], name, &arguments)["isError"], true, "{name}");
        for (flag, refusal) in [("--deny", "was denied"), ("--ask", "needs approval")] {
            let result = served(&[flag, name], name, &arguments);
            assert!(result["content"][0]["text"].as_str().unwrap().contains(refusal), "{result}");
        }
    }
}

#[test]
fn a_catch_all_covers_only_the_tools_behind_the_gateway() {
    let run = |code| place().run(&["run", "--files", "root", "--deny", "*", "-c", code]);
    assert_eq!(run("6 * 7").stdout, "42\n");
    assert!(run(READ).stderr.contains("`read_file` was denied"));
}

#[test]
fn a_paused_script_waits_while_scripts_are_denied() {
    let place = place();
    let run = |words: &[&str]| place.run(&[words, &["--files", "root", "--journal", "sqlite://journal.db"]].concat());
    let paused = run(&["run", "--json", "--ask", "read_file", "-c", READ]).json();
    let id = paused["pending"].as_str().unwrap();
    assert_eq!(run(&["approve", id]).status, 0);
    assert!(run(&["resume", "--deny", "run_python", id]).stderr.contains("`run_python` was denied"));
    assert_eq!(run(&["resume", id]).stdout, "text\n");
}

#[test]
fn a_script_that_is_asked_about_runs_once_approved() {
    let place = place();
    let flags = ["--files", "root", "--journal", "sqlite://journal.db", "--ask", "run_python"];
    let run = |words: &[&str]| place.run(&[words, &flags].concat());
    let queued = run(&["run", "--json", "-c", READ]).json();
    let id = queued["pending"].as_str().unwrap();
    assert_eq!(run(&["approve", id]).status, 0);
    assert_eq!(run(&["resume", id]).stdout, "text\n");
}

#[test]
fn a_rule_may_use_the_name_that_scripts_get() {
    let tools = json!([{ "name": "sum" }, { "name": "2fa" }, { "name": "get-item" }, { "name": "get_item" }]);
    let place = Place::with(&[("tools.json", &tools.to_string())]);
    let stubs = place.run(&["list", "--tools", "tools.json", "--format", "python"]).stdout;
    let functions: Vec<&str> = stubs.lines().filter_map(|line| line.strip_prefix("def ")?.split('(').next()).collect();
    assert_eq!(functions.len(), 4);
    for function in functions {
        let ran = place.run(&["run", "--tools", "tools.json", "--deny", function, "-c", &format!("{function}()")]);
        assert!(ran.stderr.contains("was denied") && !ran.stderr.contains("warning"), "{function}: {}", ran.stderr);
    }
}

#[test]
fn a_rule_that_matches_no_tool_is_named_once() {
    let place = place();
    place.write("mcp.json", r#"{ "servers": { "bank": { "command": "./absent" } } }"#);
    let flags =
        ["--files", "root", "--config", "mcp.json", "--deny", "raed_*", "--allow", "read_*", "--ask", "bank_pay"];
    for command in [&["run", "-c", "1"][..], &["call", "list_files"], &["list"], &["doctor"], &["serve"]] {
        let stderr = place.run(&[command, &flags].concat()).stderr;
        let warnings: Vec<&str> = stderr.lines().filter(|line| line.contains("matches no tool")).collect();
        assert_eq!(warnings, ["warning: --deny raed_* matches no tool"], "{command:?}");
    }
}

fn bank_rules() -> Value {
    json!([
        { "tool": "bank_pay", "when": { "cents": { "maximum": 500 } }, "then": "allow" },
        { "tool": "bank_*", "when": { "cents": { "minimum": 100_000 } }, "then": "deny" },
        { "tool": "bank_pay", "when": { "note": { "pattern": "gift" }, "cents": { "minimum": 100 } }, "then": "ask" },
    ])
}

#[test]
fn a_rule_is_held_against_the_mended_arguments_and_doubt_goes_the_safe_way() {
    let bank = Mock::bank();
    let place = Place::with(&[("mcp.json", &bank.config(&bank_rules()))]);
    for (tool, arguments, flag, outcome) in [
        ("bank_pay", r#"{"cents": "500", "note": "rent"}"#, "--json", "ok"),
        ("bank_pay", r#"{"cents": 501, "note": "rent"}"#, "--json", "approval_required"),
        ("bank_pay", r#"{"cents": 501, "note": "rent"}"#, "--allow=*", "ok"),
        ("bank_pay", r#"{"cents": 1, "note": "rent"}"#, "--deny=*", "denied"),
        ("bank_pay", r#"{"cents": 100, "note": "a gift"}"#, "--json", "approval_required"),
        ("bank_pay", r#"{"cents": 100, "note": ["a gift"]}"#, "--json", "approval_required"),
        ("bank_refund", "{cents: '100000'}", "--allow=*", "denied"),
        ("bank_refund", "{}", "--allow=*", "denied"),
        ("bank_balance", "{}", "--json", "ok"),
        ("bank_balance", r#"{"cents": "many"}"#, "--json", "denied"),
    ] {
        let mut words = vec!["call", "--config=mcp.json", tool, arguments, "--json", flag];
        words.dedup();
        assert_eq!(place.run(&words).json()["kind"].as_str().unwrap_or("ok"), outcome, "{tool} {arguments} {flag}");
    }
}

#[test]
fn an_invented_argument_brings_no_tool_under_a_glob_that_allows() {
    let bank = Mock::bank();
    for (tool, outcome) in [("bank_*", "approval_required"), ("bank_pay", "ok")] {
        let rule = json!({ "tool": tool, "when": { "unlisted": { "maximum": 5 } }, "then": "allow" });
        let place = Place::with(&[("mcp.json", &bank.config(&json!([rule])))]);
        let ran = place.run(&["call", "--json", "--config=mcp.json", "bank_pay", r#"{"unlisted": 1}"#]);
        assert_eq!(ran.json()["kind"].as_str().unwrap_or("ok"), outcome, "{tool}");
    }
}

#[test]
fn a_plan_leaves_out_what_a_rule_denies() {
    let bank = Mock::bank();
    let place = Place::with(&[("mcp.json", &bank.config(&bank_rules()))]);
    let code = "for cents in [100000, 7]:\n  try: bank_refund(cents=cents)\n  except ToolError: pass";
    let rehearsed =
        place.run(&["run", "--engine=monty", "--dry-run", "--json", "--config=mcp.json", "-c", code]).json();
    assert_eq!(rehearsed["plan"], json!([{ "tool": "bank_refund", "arguments": { "cents": 7 } }]));
}

#[test]
fn a_rule_that_fits_no_tool_gets_a_warning_and_a_mistake_is_an_error() {
    let bank = Mock::bank();
    for (rule, status, said) in [
        (json!({ "tool": "bnak_*", "then": "deny" }), 0, "matches no tool"),
        (json!({ "tool": "bank_*", "when": { "cent": { "minimum": 1 } }, "then": "deny" }), 0, "lists its arguments"),
        (json!({ "tool": "bank_*", "when": { "cents": { "maximun": 1 } }, "then": "allow" }), 2, "`maximum`"),
        (json!({ "tool": "bank_[", "then": "deny" }), 2, "bank_["),
    ] {
        let ran = Place::with(&[("mcp.json", &bank.config(&json!([rule])))]).run(&["list", "--config=mcp.json"]);
        assert!(ran.status == status && ran.stderr.contains(said), "{rule}: {}", ran.stderr);
    }
}

#[test]
fn a_files_rule_on_scripts_is_no_mistake_to_a_command_that_runs_none() {
    let bank = Mock::bank();
    let rules = json!([{ "tool": "run_python", "then": "deny" }, { "tool": "bnak_*", "then": "deny" }]);
    let ran =
        Place::with(&[("mcp.json", &bank.config(&rules))]).run(&["doctor", "--engine=monty", "--config=mcp.json"]);
    for report in [ran.stdout, ran.stderr] {
        let warnings: Vec<&str> = report.lines().filter(|line| line.contains("matches no tool")).collect();
        assert!(matches!(warnings[..], [only] if only.contains("bnak_*")), "{report}");
    }
}
