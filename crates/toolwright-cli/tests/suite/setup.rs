//! `setup`, on each client's kind of file.

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::support::*;

/// Runs in the folder `shop`, for a user whose home is `home`.
fn run(place: &Place, arguments: &[&str]) -> (i32, String) {
    let output = place.command(arguments).env("HOME", place.0.path().join("home")).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn set_up(place: &Place, file: &str) -> String {
    let (status, said) = run(place, &["setup", file]);
    assert_eq!(status, 0, "{said}");
    said
}

/// A project with one server, and a file of permissions that restricts it.
fn restricted_project(folder: &str) -> Place {
    Place::with(&[
        (&format!("{folder}/.mcp.json"), r#"{ "mcpServers": { "a": { "command": "x" } } }"#),
        (&format!("{folder}/.claude/settings.json"), r#"{ "permissions": { "deny": ["mcp__a__erase"] } }"#),
    ])
}

fn json_in(place: &Place, file: &str) -> Value {
    serde_json::from_str(&place.read(file)).unwrap()
}

fn files_in(place: &Place, folder: &str) -> usize {
    std::fs::read_dir(place.0.path().join(folder)).unwrap().count()
}

#[test]
fn each_clients_tools_and_restrictions_are_the_same_behind_the_gateway() {
    let bank = Mock::bank();
    for (file, servers, text) in [
        (
            "shop/.mcp.json",
            "shop/.mcp.toolwright.json",
            "\u{feff}{ // mine\r\n \"theme\": 1,\r\n \"mcpServers\": { \"bank\": { \"url\": \"URL\", \"timeout\": 5000 }, },\r\n \"permissions\": { \"deny\": [\"mcp__bank__pay\"] } }",
        ),
        (
            "shop/.vscode/settings.json",
            "shop/.vscode/settings.toolwright.json",
            r#"{ /* mine */ "theme": 1, "mcp": { "servers": { "bank": { "url": "URL", "disabledTools": ["pay"] } } } }"#,
        ),
        (
            "shop/opencode.jsonc",
            "shop/opencode.toolwright.jsonc",
            r#"{ /* mine */ "theme": 1, "mcp": { "bank": { "type": "remote", "url": "URL", "timeout": 5000 } }, "tools": { "bank_pay": false } }"#,
        ),
        (
            "home/.gemini/settings.json",
            "home/.gemini/settings.toolwright.json",
            r#"{ /* mine */ "theme": 1, "mcp": { "allowed": ["bank", "toolwright"] }, "mcpServers": { "bank": { "httpUrl": "URL", "timeout": 5000 } }, "tools": { "exclude": ["pay"] } }"#,
        ),
        (
            "home/.config/zed/settings.json",
            "home/.config/zed/settings.toolwright.json",
            r#"{ /* mine */ "theme": 1, "context_servers": { "bank": { "url": "URL" } }, "agent": { "tool_permissions": { "tools": { "mcp:bank:pay": { "default": "deny" } } } } }"#,
        ),
        (
            "home/.codex/config.toml",
            "home/.codex/config.toolwright.toml",
            "# mine\r\n\r\n[mcp_servers.bank]\r\nurl = 'URL'\r\ndisabled_tools = ['pay']\r\n\r\n[tui]\r\ntheme = 1\r\n",
        ),
    ] {
        let original = text.replace("URL", &bank.url);
        let place = Place::with(&[(file, &original)]);
        let folder = file.rsplit_once('/').unwrap().0;
        let tools = run(&place, &["list", "--config", file]);
        assert!(tools.1.contains("bank_refund") && !tools.1.contains("bank_pay"), "{tools:?}");
        assert!(run(&place, &["setup", "--dry-run", file]).1.contains("serve"));
        assert_eq!((place.read(file), files_in(&place, folder)), (original.clone(), 1));

        set_up(&place, file);
        let edited = place.read(file);
        assert!(edited.contains("mine") && edited.contains("theme") && !edited.contains(&bank.url), "{edited}");
        assert_eq!(
            edited.matches('\n').count() == edited.matches("\r\n").count(),
            original.contains('\r') || !edited.contains('\n')
        );
        assert!(!place.read(servers).contains("theme"));
        assert_eq!(run(&place, &["list", "--config", servers]), tools, "{file}");
        assert!(run(&place, &["list", "--config", file]).1.contains("toolwright_"), "{edited}");

        assert!(set_up(&place, file).contains("already"));
        assert_eq!(place.read(file), edited);
        assert_eq!(run(&place, &["setup", "--undo", file]).0, 0);
        assert_eq!((place.read(file), files_in(&place, folder)), (original, 1));
    }
}

#[test]
fn variables_stay_unexpanded_and_the_client_is_asked_for_them() {
    let entry = json!({ "command": "x", "env": { "A": "${env:PATH}:${env:SHOP_KEY}", "B": "${PORT:-80}", "C_KEY": "typed-s3cret" } });
    let place = Place::with(&[("shop/.cursor/mcp.json", &json!({ "mcpServers": { "s": entry } }).to_string())]);
    assert!(!run(&place, &["setup", "--dry-run", "shop/.cursor/mcp.json"]).1.contains("s3cret"));
    set_up(&place, "shop/.cursor/mcp.json");
    assert_eq!(json_in(&place, "shop/.cursor/mcp.toolwright.json")["mcpServers"]["s"], entry);
    let passed = &json_in(&place, "shop/.cursor/mcp.json")["mcpServers"]["toolwright"]["env"];
    assert_eq!((&passed["SHOP_KEY"], &passed["PORT"]), (&json!("${env:SHOP_KEY}"), &json!("${PORT:-}")));

    place.write("config.toml", "[mcp_servers.s]\nurl = 'http://localhost/'\nbearer_token_env_var = 'SHOP_KEY'\n");
    set_up(&place, "config.toml");
    assert!(place.read("config.toml").contains(r#"env_vars = ["SHOP_KEY"]"#), "{}", place.read("config.toml"));
}

#[test]
fn a_server_that_would_not_be_the_same_stays_with_the_client() {
    let servers = json!({
        "fine": { "command": "x" },
        "confined": { "command": "x", "sandboxEnabled": true },
        "prompting": { "command": "x", "args": ["${input:key}"] },
        "open": { "command": "x", "args": ["${workspaceFolder}"] },
        "off": { "command": "x", "disabled": true },
        "off_in_shop": { "command": "x" },
        "denied_in_shop": { "command": "x" },
    });
    let place = Place::with(&[(
        "shop/.claude/settings.json",
        r#"{ "permissions": { "deny": ["mcp__denied_in_shop__erase"] } }"#,
    )]);
    let projects = json!({ place.0.path().join("shop").to_str().unwrap(): { "disabledMcpServers": ["off_in_shop"] } });
    place.write("home/.claude.json", json!({ "mcpServers": servers, "projects": projects }).to_string());
    assert_eq!(set_up(&place, "home/.claude.json").matches("stays with the client").count(), 6);
    assert_eq!(
        json_in(&place, "home/.claude.toolwright.json"),
        json!({ "mcpServers": { "fine": { "command": "x" } } })
    );
    assert_eq!(json_in(&place, "home/.claude.json")["mcpServers"].as_object().unwrap().len(), 7);
}

#[test]
fn the_gateway_is_given_the_clients_file_of_permissions() {
    let place = Place::with(&[
        ("shop/.mcp.json", r#"{ "mcpServers": { "s": { "command": "x" } } }"#),
        ("shop/.claude/settings.local.json", r#"{ "permissions": { "deny": ["mcp__s__erase"] } }"#),
    ]);
    set_up(&place, "shop/.mcp.json");
    let arguments = json_in(&place, "shop/.mcp.json")["mcpServers"]["toolwright"]["args"].take();
    assert!(arguments[4].as_str().unwrap().ends_with("settings.local.json"), "{arguments}");
}

#[test]
fn a_file_in_which_nothing_can_move_is_left_alone() {
    for text in [
        r#"{ "mcpServers": { "s": { "command": "x", "readOnly": true } } }"#,
        r#"{ "mcpServers": { "s": { "command": "x" } }, "mcp": { "allowed": ["s"] } }"#,
        r#"{ "mcp": { "s": { "type": "local", "command": ["x"] } }, "permission": { "*": "deny", "s_*": "allow" } }"#,
        r#"{ "mcpServers": { "s": { "command": "x" }"#,
    ] {
        let place = Place::with(&[("shop/mcp.json", text)]);
        assert_eq!(run(&place, &["setup", "shop/mcp.json"]).0, 2, "{text}");
        assert_eq!((place.read("shop/mcp.json").as_str(), files_in(&place, "shop")), (text, 1));
    }
}

#[test]
fn later_changes_outlast_a_second_setup_and_its_undoing() {
    let place = Place::with(&[("mcp.json", r#"{ "mcpServers": { "a": { "command": "x" } } }"#)]);
    set_up(&place, "mcp.json");
    let mut later = json_in(&place, "mcp.json");
    later["mcpServers"]["b"] = json!({ "command": "y" });
    later["theme"] = "dark".into();
    place.write("mcp.json", later.to_string());
    set_up(&place, "mcp.json");
    let both = json!({ "a": { "command": "x" }, "b": { "command": "y" } });
    assert_eq!(json_in(&place, "mcp.toolwright.json")["mcpServers"], both);

    assert_eq!(run(&place, &["setup", "--undo", "mcp.json"]).0, 0);
    assert_eq!(json_in(&place, "mcp.json"), json!({ "mcpServers": both, "theme": "dark" }));
    set_up(&place, "mcp.json");
}

#[test]
fn a_second_setup_brings_the_gateways_entry_up_to_date() {
    let place = Place::with(&[("old/.mcp.json", r#"{ "mcpServers": { "a": { "command": "x" } } }"#)]);
    set_up(&place, "old/.mcp.json");
    std::fs::rename(place.0.path().join("old"), place.0.path().join("shop")).unwrap();
    place.write("shop/.claude/settings.json", r#"{ "permissions": { "deny": ["mcp__a__erase"] } }"#);
    let servers = json!({ "a": { "command": "x", "args": ["${SHOP_KEY}"], "timeout": 900_000 } });
    place.write("shop/.mcp.toolwright.json", json!({ "mcpServers": servers }).to_string());
    assert!(set_up(&place, "shop/.mcp.json").contains("up to date"));

    let mut file = json_in(&place, "shop/.mcp.json");
    let entry = &file["mcpServers"]["toolwright"];
    let path = |name| place.0.path().canonicalize().unwrap().join("shop").join(name);
    assert_eq!(
        entry["args"],
        json!(["serve", "--config", path(".mcp.toolwright.json"), "--config", path(".claude/settings.json")])
    );
    assert_eq!((&entry["env"]["SHOP_KEY"], &entry["timeout"]), (&json!("${SHOP_KEY}"), &json!(900_000)));

    file["disabledMcpServers"] = json!(["a"]);
    place.write("shop/.mcp.json", file.to_string());
    assert!(set_up(&place, "shop/.mcp.json").contains("the gateway does not see that"));
}

#[test]
fn a_second_setup_in_a_copied_project_leaves_the_originals_files() {
    let place = restricted_project("old");
    set_up(&place, "old/.mcp.json");
    for file in [".mcp.json", ".mcp.toolwright.json", ".claude/settings.json"] {
        place.write(&format!("shop/{file}"), place.read(&format!("old/{file}")));
    }
    set_up(&place, "shop/.mcp.json");
    assert_eq!(place.read("shop/.mcp.json"), place.read("old/.mcp.json").replace("/old/", "/shop/"));
}

#[test]
fn a_second_setup_keeps_the_users_flags_and_drops_deleted_settings() {
    let place = restricted_project("shop");
    set_up(&place, "shop/.mcp.json");
    let mut file = json_in(&place, "shop/.mcp.json");
    let own_rules = json!(place.0.path().join("missing-rules.json"));
    let arguments = file["mcpServers"]["toolwright"]["args"].as_array_mut().unwrap();
    arguments.extend([json!("--timeout"), json!(30), json!("--config"), own_rules.clone()]);
    let expected = json!(["serve", "--config", arguments[2], "--timeout", "30", "--config", own_rules]);
    place.write("shop/.mcp.json", file.to_string());
    std::fs::remove_file(place.0.path().join("shop/.claude/settings.json")).unwrap();
    set_up(&place, "shop/.mcp.json");
    assert_eq!(json_in(&place, "shop/.mcp.json")["mcpServers"]["toolwright"]["args"], expected);
}

#[test]
fn each_undoing_keeps_its_own_file_of_rules() {
    let place = Place::with(&[("mcp.json", r#"{ "mcpServers": { "a": { "command": "x" } } }"#)]);
    for tool in ["a_first", "a_second"] {
        set_up(&place, "mcp.json");
        let mut servers = json_in(&place, "mcp.toolwright.json");
        servers["toolwright"] = json!({ "rules": [{ "tool": tool, "then": "deny" }] });
        place.write("mcp.toolwright.json", servers.to_string());
        assert_eq!(run(&place, &["setup", "--undo", "mcp.json"]).0, 0);
    }
    assert!(place.read("mcp.toolwright.json.undone").contains("a_first"));
    assert!(place.read("mcp.toolwright.json.2.undone").contains("a_second"));
}

#[test]
fn a_projects_server_that_the_user_has_not_approved_stays() {
    let place = Place::with(&[
        ("shop/.mcp.json", r#"{ "mcpServers": { "a": { "command": "x" }, "b": { "command": "y" } } }"#),
        ("shop/.claude/settings.local.json", r#"{ "enabledMcpjsonServers": ["a"] }"#),
    ]);
    assert!(set_up(&place, "shop/.mcp.json").contains("the server b stays"));
}

#[cfg(unix)]
#[test]
fn the_new_files_are_private_to_their_owner() {
    let place = Place::with(&[("shop/.mcp.json", r#"{ "mcpServers": { "a": { "command": "x" } } }"#)]);
    set_up(&place, "shop/.mcp.json");
    let files = std::fs::read_dir(place.0.path().join("shop")).unwrap().map(|entry| entry.unwrap().path());
    let new_files: Vec<_> = files.filter(|path| !path.ends_with(".mcp.json")).collect();
    assert_eq!(new_files.len(), 2);
    new_files.iter().for_each(|path| place.assert_private(path));
}
