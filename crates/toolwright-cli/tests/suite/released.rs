//! The exit statuses and JSON keys that programs rely on. Add to these lists, and never take from them.

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::support::*;

/// `printed` may have more keys than `expected`. `"<string>"` stands for any string.
#[track_caller]
fn assert_has(printed: &Value, expected: &Value) {
    match expected {
        Value::Object(members) => {
            for (key, member) in members {
                assert_has(printed.get(key).unwrap_or_else(|| panic!("{printed} lacks {key}")), member);
            }
        }
        Value::Array(items) => {
            assert_eq!(printed.as_array().map(Vec::len), Some(items.len()), "{printed}");
            items.iter().enumerate().for_each(|(index, item)| assert_has(&printed[index], item));
        }
        any if any == "<string>" => assert!(printed.is_string(), "{printed}"),
        exact => assert_eq!(printed, exact),
    }
}

/// A folder with a bank and a journal.
struct Desk {
    place: Place,
    _bank: Mock,
}

impl Desk {
    fn open() -> Self {
        let bank = Mock::bank();
        let config = json!({ "mcpServers": { "bank": { "url": bank.url } } });
        Self { place: Place::with(&[("mcp.json", &config.to_string())]), _bank: bank }
    }

    #[track_caller]
    fn expect(&self, words: &[&str], input: &str, status: i32, expected: Value) -> Value {
        let ran = self.place.feed(&[words, &["--config=mcp.json", "--journal=sqlite://journal.db"]].concat(), input);
        assert_eq!(ran.status, status, "{}{}", ran.stdout, ran.stderr);
        assert_has(&ran.json(), &expected);
        ran.json()
    }

    fn approve(&self, paused: &Value) -> String {
        let id = paused["pending"].as_str().unwrap();
        assert_eq!(self.place.run(&["approve", id, "--by=me", "--journal=sqlite://journal.db"]).status, 0);
        id.to_owned()
    }
}

#[test]
fn the_first_release_keeps_its_keys_for_calls() {
    let desk = Desk::open();
    desk.expect(
        &["call", "bank_balance", "--json"],
        "",
        0,
        json!({ "is_error": false, "kind": null, "text": "<string>" }),
    );
    desk.expect(
        &["call", "none", "--json"],
        "",
        1,
        json!({ "is_error": true, "kind": "unknown_tool", "text": "<string>" }),
    );

    let pay = |cents: &str| json!({ "name": "bank_pay", "arguments": { "cents": cents } }).to_string();
    let mended = json!([{ "path": "/cents", "kind": "stringified-number" }]);
    desk.expect(&["check"], &pay("5"), 0, json!({ "ok": true, "arguments": { "cents": 5 }, "mended": mended }));
    let problems = json!([{ "path": "/cents", "message": "<string>" }]);
    let refusal = json!({ "ok": false, "kind": "invalid_arguments", "message": "<string>", "problems": problems });
    desk.expect(&["check"], &pay("many"), 1, refusal);

    desk.expect(&["search"], "balance\n", 0, json!(["bank_balance"]));
    let tool = json!({ "name": "<string>", "description": "<string>", "inputSchema": {}, "annotations": {} });
    desk.expect(&["list", "--format=mcp"], "", 0, json!(vec![tool; 5]));
    let call = json!({ "id": "c", "function": { "name": "bank_balance", "arguments": "{}" } });
    let reply = json!({ "choices": [{ "message": { "tool_calls": [call] }, "finish_reason": "tool_calls" }] });
    let messages = json!([{ "role": "tool", "tool_call_id": "c", "content": "<string>" }]);
    desk.expect(&["answer"], &reply.to_string(), 0, messages);

    let waits = json!({ "is_error": true, "kind": "approval_required", "pending": "<string>" });
    let id = desk.approve(&desk.expect(&["call", "bank_pay", r#"{"cents": 5}"#, "--json"], "", 3, waits));
    let record = json!({
        "id": id, "tool": "bank_pay", "arguments": { "cents": 5 }, "state": "approved", "principal": null,
        "script": null, "created_at": "<string>", "decided_by": "me", "decided_at": "<string>", "reason": null,
    });
    desk.expect(&["pending", "--state=approved", "--json"], "", 0, json!([record]));
    desk.expect(&["resume", &id, "--json"], "", 0, json!({ "is_error": false, "kind": null, "text": "<string>" }));
}

#[test]
fn the_first_release_keeps_its_keys_for_scripts() {
    let desk = Desk::open();
    let success = json!({ "ok": true, "value": 2, "stdout": "hi\n", "error": null, "calls": 1 });
    desk.expect(&["run", "--json"], "bank_balance()\nprint('hi')\n1 + 1", 0, success);
    let failure = json!({ "ok": false, "value": null, "stdout": "", "error": "<string>", "calls": 0 });
    desk.expect(&["run", "--json"], "1 / 0", 1, failure);

    let paused =
        desk.expect(&["run", "--json"], "bank_pay(cents=5)\n7", 3, json!({ "ok": false, "pending": "<string>" }));
    desk.expect(&["pending", "--json"], "", 0, json!([{ "script": "<string>" }]));
    desk.expect(&["resume", &desk.approve(&paused), "--json"], "", 0, json!({ "ok": true, "value": 7 }));
}

#[test]
fn the_later_keys_stay_too() {
    let desk = Desk::open();
    let payment = |cents: u32| json!({ "tool": "bank_pay", "arguments": { "cents": cents } });
    let (code, plan) = ("bank_pay(cents=1)\nif bank_pay(cents=2): pass", json!([payment(1), payment(2)]));
    let rehearsal = json!({ "engine": "monty", "plan": plan, "complete": false, "incomplete_because": "<string>" });
    desk.expect(&["run", "--engine=monty", "--dry-run", "--json"], code, 0, rehearsal);

    desk.expect(&["run", "--engine=monty", "--json"], code, 3, json!({ "pending": "<string>" }));
    let record = json!({
        "ask_reason": "<string>", "tenant": null, "amended": null, "awaits_result": false, "plan": plan, "complete": false,
    });
    desk.expect(&["pending", "--json"], "", 0, json!([record]));

    let failure = json!({ "effects": [payment(3)], "run": "<string>" });
    desk.expect(&["run", "--engine=monty", "--allow=*", "--json"], "bank_pay(cents=3)\n1 / 0", 1, failure);
}
