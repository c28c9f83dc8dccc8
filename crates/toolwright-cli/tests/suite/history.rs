//! What `serve` records, and `history` shows.

use serde_json::{Value, json};

use crate::client::{Client, REVISIONS};
use crate::mock::Mock;
use crate::support::*;

fn history(place: &Place) -> Vec<Value> {
    place.run(&["history", "--json"]).json().as_array().unwrap().clone()
}

#[test]
fn a_scripts_calls_stand_under_it_without_results_or_secrets() {
    let bank = Mock::bank();
    let config = json!({ "mcpServers": { "bank": { "url": bank.url, "headers": { "X-Id": "configured-s3cret" } } } });
    let place = Place::with(&[("mcp.json", &config.to_string())]);
    let mut client = Client::start(&place, REVISIONS[0], &["--allow=bank_pay"]);
    client.script("bank_pay(cents=1, note={'pin': 'typed-s3cret', 'to': 'configured-s3cret'})\nbank_refund()");
    drop(client);

    let entries = history(&place);
    let outline: Vec<Value> = entries.iter().map(|entry| json!([entry["tool"], entry["outcome"]])).collect();
    assert_eq!(json!(outline), json!([["run_python", "failed"], ["bank_pay", "ok"], ["bank_refund", "denied"]]));
    assert!(entries[0]["parent"].is_null() && entries[1]["parent"] == entries[0]["id"]);
    assert_eq!(entries[1]["arguments"], json!({ "cents": 1, "note": { "pin": "[hidden]", "to": "[hidden]" } }));
    for file in std::fs::read_dir(place.0.path().join(HOME).join("history")).unwrap() {
        let stored = std::fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(!stored.contains("s3cret") && !stored.contains("the result"), "{stored}");
    }
    let shown = place.run(&["history"]).stdout;
    assert_eq!(shown.lines().map(|line| line.starts_with(' ')).collect::<Vec<_>>(), [false, true, true], "{shown}");
}

#[test]
fn several_gateways_share_one_history_in_the_order_of_time() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut clients = REVISIONS.map(|revision| Client::start(&place, revision, &["--mode=direct"]));
    for cents in 0..20 {
        clients[cents % 2].text_of("bank_pay", json!({ "cents": cents }));
    }
    eventually(|| history(&place).len() == 20);
    let cents: Vec<Value> = history(&place).iter().map(|entry| entry["arguments"]["cents"].clone()).collect();
    assert_eq!(cents, Vec::from_iter(0..20));
    assert_eq!(place.run(&["history", "--json", "--last=1"]).json()[0]["arguments"]["cents"], 19);
}

#[test]
fn a_call_works_without_a_history() {
    let bank = Mock::bank();
    let place = bank.place();
    Client::start(&place, REVISIONS[1], &["--no-history"]).call("bank_balance", json!({}));
    assert!(history(&place).is_empty() && !place.0.path().join(HOME).exists());

    place.write(HOME, "a file");
    let mut client = Client::start(&place, REVISIONS[1], &[]);
    assert_eq!(client.call("bank_balance", json!({})), "the result");
    client.await_warning("missing from the history");
}

#[test]
fn a_stored_line_keeps_opening_beside_damaged_ones() {
    let line = r#"{"at":"2027-01-01T00:00:00.000000Z","id":"a-1","parent":null,"tool":"t\u001b","outcome":"ok","milliseconds":3,"arguments":{}}"#;
    let place = Place::with(&[(".state/history/a-1.jsonl", &format!("{{\"at\n{line}\n{{\"at"))]);
    let ran = place.run(&["history"]);
    assert_eq!(ran.stdout, "2027-01-01T00:00:00Z  t\\u001b  ok  3 ms  {}\n");
    assert!(ran.stderr.contains("left out: 1"), "{}", ran.stderr);
}
