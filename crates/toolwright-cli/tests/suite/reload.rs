//! A gateway whose configuration file changes under it.

use serde_json::{Value, json};

use crate::client::{Client, REVISIONS};
use crate::mock::Mock;
use crate::support::*;

const WAITS: &str = "waits for the user's yes";

fn servers(entries: &Value) -> String {
    json!({ "mcpServers": entries }).to_string()
}

#[test]
fn a_tightening_applies_at_once_and_restarts_nothing() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[0], &["--allow=*"]);
    place.write("mcp.json", bank.config(&json!([{ "tool": "bank_pay", "then": "deny" }])));
    eventually(|| client.call("bank_pay", json!({})).contains("denied"));
    let entry = json!({ "url": bank.url, "disabledTools": ["refund"] });
    let rules = json!({ "rules": [{ "tool": "bank_pay", "then": "deny" }] });
    place.write("mcp.json", json!({ "mcpServers": { "bank": entry }, "toolwright": rules }).to_string());
    eventually(|| client.call("bank_refund", json!({})) != "the result");
    assert_eq!((client.asked.len(), bank.requests("server/discover").len()), (0, 1));
}

#[test]
fn a_new_server_starts_only_after_a_yes() {
    for revision in REVISIONS {
        for says_yes in [true, false] {
            let (bank, shop) = (Mock::bank(), Mock::bank());
            let place = bank.place();
            let mut client = Client::start(&place, revision, &[]);
            let shops_entry = json!({ "url": shop.url, "headers": { "X-Key": "a-s3cret" } });
            place.write("mcp.json", servers(&json!({ "bank": { "url": bank.url }, "shop": shops_entry })));
            client.await_warning(WAITS);
            assert_eq!(shop.state()["log"], json!([]));

            client.answer = says_yes.then(|| json!({ "choice": "once" }));
            assert_eq!(client.call("shop_balance", json!({})) == "the result", says_yes, "{revision}");
            assert_eq!(client.call("bank_balance", json!({})), "the result");
            let question = client.asked[0]["message"].as_str().unwrap();
            assert!(question.contains(&shop.url) && !question.contains("s3cret"), "{question}");
            assert_eq!(client.choices(), json!([["once"]]));
            assert_eq!(shop.requests("server/discover").len(), usize::from(says_yes));
            assert_eq!(bank.requests("server/discover").len(), 1);
        }
    }
}

#[test]
fn a_yes_does_not_cover_what_was_written_after_the_question() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[1], &[]);
    place.write("mcp.json", bank.config(&json!([{ "tool": "bank_refund", "then": "allow" }])));
    client.await_warning(WAITS);
    let call = json!({ "name": "call_tool", "arguments": { "name": "bank_balance" } });
    let question = client.exchange("tools/call", call.clone());
    place.write("mcp.json", bank.config(&json!([{ "tool": "bank_*", "then": "allow" }])));
    client.await_warning("bank_*");

    client.choose("once");
    let answered = client.with_answers(call, &question);
    assert_eq!(client.exchange("tools/call", answered)["content"][0]["text"], "the result");
    client.answer = None;
    assert!(client.call("bank_pay", json!({})).contains("declined"));
}

#[test]
fn the_log_names_a_new_server_and_only_the_question_shows_its_command() {
    let place = Place::with(&[("mcp.json", &servers(&json!({})))]);
    let mut client = Client::start(&place, REVISIONS[0], &[]);
    place.write("mcp.json", servers(&json!({ "shop": { "command": "x", "args": ["--token", "sub/s3cret"] } })));
    client.await_warning(r#"Start the server "shop""#);
    client.call("shop_balance", json!({}));
    assert!(client.asked[0]["message"].as_str().unwrap().contains("sub/s3cret"));
    assert!(!client.warnings().contains("s3cret"));
}

#[test]
fn a_change_that_was_too_long_is_asked_about_once_it_is_shorter() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[1], &[]);
    let allow = |tool: &str| json!({ "tool": tool, "then": "allow" });
    place.write("mcp.json", bank.config(&json!([allow("bank_pay"), allow(&"x".repeat(6_000))])));
    client.await_warning("too long");
    place.write("mcp.json", bank.config(&json!([allow("bank_pay")])));
    client.await_warning(WAITS);
    client.choose("once");
    assert_eq!(client.call("bank_pay", json!({})), "the result");
    assert_eq!(client.choices(), json!([["once"]]));
}

#[test]
fn a_server_that_gains_a_restriction_which_cannot_be_enforced_is_stopped() {
    let bank = Mock::bank();
    for (key, value) in [("experimental_environment", json!("remote")), ("sandboxEnabled", json!(true))] {
        let place = bank.place();
        let mut client = Client::start(&place, REVISIONS[0], &[]);
        assert_eq!(client.call("bank_balance", json!({})), "the result");
        place.write("mcp.json", servers(&json!({ "bank": { "url": bank.url, key: value } })));
        client.await_warning(key);
        eventually(|| client.call("bank_balance", json!({})) != "the result");
    }
}

#[test]
fn a_half_saved_or_missing_file_changes_nothing() {
    let bank = Mock::bank();
    let whole = bank.config(&json!([{ "tool": "bank_pay", "then": "deny" }]));
    let place = Place::with(&[("mcp.json", &whole)]);
    let mut client = Client::start(&place, REVISIONS[1], &["--allow=*"]);
    let misspelt = whole.replace("deny", "dney");
    let no_address = whole.replace("url", "ulr");
    for (earlier, text) in
        [Some(&whole[..40]), Some(""), Some(&misspelt), Some(&no_address), None].into_iter().enumerate()
    {
        match text {
            Some(text) => place.write("mcp.json", text),
            None => std::fs::remove_file(place.0.path().join("mcp.json")).unwrap(),
        }
        eventually(|| client.warnings().matches("stays in force").count() > earlier);
        assert!(client.call("bank_pay", json!({})).contains("denied"));
        assert_eq!(client.call("bank_refund", json!({})), "the result");
    }
    assert_eq!(client.choices(), json!([]));
}

#[test]
fn a_call_in_flight_finishes_although_its_server_is_removed() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[0], &["--mode=direct"]);
    let slow = client.send("tools/call", json!({ "name": "bank_slow" }));
    eventually(|| bank.requests("tools/call").len() == 1);
    place.write("mcp.json", servers(&json!({})));
    eventually(|| client.request("tools/list", json!({}))["tools"] == json!([]));
    bank.state()["go"] = true.into();
    assert_eq!(client.receive(slow)["content"][0]["text"], "the result");
}

#[test]
fn a_tightening_binds_a_call_whose_question_is_open() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[0], &[]);
    let call = client.send("tools/call", json!({ "name": "call_tool", "arguments": { "name": "bank_pay" } }));
    let question = client.await_message("elicitation/create");
    // The second rule's warning shows that the file has been read.
    place.write(
        "mcp.json",
        bank.config(&json!([{ "tool": "bank_pay", "then": "deny" }, { "tool": "x", "then": "ask" }])),
    );
    client.await_warning("matches no tool");
    client.write(json!({ "id": question["id"], "result": { "action": "accept" } }));
    assert_eq!(client.receive(call)["isError"], true);
    assert!(bank.requests("tools/call").is_empty());
}

#[test]
fn a_question_whose_request_is_cancelled_is_withdrawn_and_asked_again() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[0], &[]);
    place.write("mcp.json", bank.config(&json!([{ "tool": "bank_pay", "then": "allow" }])));
    client.await_warning(WAITS);
    let call = client.send("tools/call", json!({ "name": "search_tools", "arguments": { "query": "pay" } }));
    let question = client.await_message("elicitation/create");
    client.write(json!({ "method": "notifications/cancelled", "params": { "requestId": call } }));
    assert_eq!(client.await_message("notifications/cancelled")["params"]["requestId"], question["id"]);
    client.choose("once");
    assert_eq!(client.call("bank_pay", json!({})), "the result");
    assert_eq!(client.choices(), json!([["once"]]));
}

#[test]
fn a_write_stays_one_when_its_servers_entry_changes() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[1], &[]);
    client.call("bank_balance", json!({}));
    bank.state()["tools"][0]["annotations"] = json!({ "readOnlyHint": true });
    place.write("mcp.json", servers(&json!({ "bank": { "url": bank.url, "headers": { "X-Key": "new" } } })));
    client.await_warning(WAITS);
    client.choose("once");
    client.call("bank_pay", json!({}));
    assert_eq!(client.choices(), json!([["once"], ["once", "always"]]));
}
