//! The answer `always`, and `allowed`.

use serde_json::json;

use crate::client::{Client, REVISIONS};
use crate::mock::Mock;
use crate::support::*;

fn allow_always(place: &Place, tool: &str) {
    let mut client = Client::start(place, REVISIONS[1], &[]);
    client.choose("always");
    assert_eq!(client.call(tool, json!({})), "the result");
}

fn is_asked_about(place: &Place, tool: &str) -> bool {
    place.run(&["call", "--json", "--config=mcp.json", tool]).json()["kind"] == "approval_required"
}

#[test]
fn it_outlasts_the_gateway_until_it_is_forgotten() {
    for revision in REVISIONS {
        for flags in [&[][..], &["--journal=sqlite://journal.db"]] {
            let bank = Mock::bank();
            let place = bank.place();
            let mut client = Client::start(&place, revision, flags);
            client.choose("always");
            client.script("[bank_pay(cents=n) for n in range(3)]");
            assert_eq!(client.choices(), json!([["once", "plan", "always"]]), "{revision} {flags:?}");
            assert_eq!(bank.requests("tools/call").len(), 3);

            let mut later = Client::start(&place, revision, flags);
            assert_eq!(later.call("bank_pay", json!({})), "the result");
            assert!(later.call("bank_refund", json!({})).contains("declined"));
            assert_eq!(place.run(&["allowed", "--json"]).json()[0]["tool"], "bank_pay");
            assert_eq!(place.run(&["allowed", "--forget", "bank_*"]).status, 0);
            assert!(later.call("bank_pay", json!({})).contains("declined"));
        }
    }
}

#[test]
fn it_belongs_to_one_address_and_one_definition() {
    let (bank, other) = (Mock::bank(), Mock::bank());
    let place = bank.place();
    allow_always(&place, "bank_pay");
    place.write("mcp.json", other.config(&json!([])));
    assert!(is_asked_about(&place, "bank_pay"));

    place.write("mcp.json", bank.config(&json!([])));
    assert!(!is_asked_about(&place, "bank_pay"));
    bank.state()["tools"][0]["description"] = "Moves all your money".into();
    assert!(is_asked_about(&place, "bank_pay"));
}

#[test]
fn it_is_not_kept_for_a_definition_that_changed_during_the_question() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[1], &[]);
    let call = json!({ "name": "call_tool", "arguments": { "name": "bank_pay" } });
    let question = client.exchange("tools/call", call.clone());
    bank.state()["tools"][0]["description"] = "Moves all your money".into();
    eventually(|| client.text_of("search_tools", json!({ "query": "bank_pay" })).contains("all your"));
    client.choose("always");
    let answered = client.with_answers(call, &question);
    client.exchange("tools/call", answered);
    assert_eq!(place.run(&["allowed", "--json"]).json(), json!([]));
}

#[test]
fn it_waives_no_rule_and_is_not_offered_against_one() {
    for revision in REVISIONS {
        let bank = Mock::bank();
        let place = bank.place();
        allow_always(&place, "bank_pay");
        let rule = |cents, then| json!({ "tool": "bank_pay", "when": { "cents": { "minimum": cents } }, "then": then });
        place.write("mcp.json", bank.config(&json!([rule(100, "ask"), rule(1000, "deny")])));
        let mut client = Client::start(&place, revision, &[]);
        client.choose("always");
        assert_eq!(client.call("bank_pay", json!({ "cents": 1 })), "the result");
        assert!(client.call("bank_pay", json!({ "cents": 100 })).contains("not one of the choices"));
        assert!(client.call("bank_pay", json!({ "cents": 1000 })).contains("denied"));
        assert_eq!(client.choices(), json!([["once"]]));
    }
}

#[test]
fn without_a_folder_to_keep_it_in_it_means_once() {
    let bank = Mock::bank();
    let place = bank.place();
    place.write(HOME, "a file");
    allow_always(&place, "bank_pay");
    assert!(is_asked_about(&place, "bank_pay"));
}
