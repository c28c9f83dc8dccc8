//! What passes the gateway beside tools: resources, prompts, instructions and servers' questions.

use serde_json::{Value, json};

use crate::client::{Client, REVISIONS};
use crate::mock::Mock;
use crate::support::*;

/// Each has a prompt and a resource of its own, and one of each that the other has too.
fn server(name: &str) -> Mock {
    Mock::with(json!({
        "says": name,
        "instructions": format!("Use {name} well. {}", "More. ".repeat(5_000)),
        "tools": [{ "name": "link", "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } }],
        "prompts": [{ "name": "review" }, { "name": format!("only_{name}") }, { "name": "broken", "arguments": 7 }],
        "resources": [{ "uri": "file:///README", "name": "readme" }, { "uri": format!("{name}://own") }],
        "resourceTemplates": [{ "uriTemplate": format!("{name}://rows/{{id}}"), "name": "row" }],
    }))
}

fn place_with(a: &Mock, b: &Mock) -> Place {
    let entries = json!({ "a": { "url": a.url }, "b": { "url": b.url }, "dead": { "command": "./absent" } });
    Place::with(&[("mcp.json", &json!({ "mcpServers": entries }).to_string())])
}

fn listed(client: &mut Client, method: &str, list: &str, key: &str) -> Value {
    client.request(method, json!({}))[list].as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn read(client: &mut Client, uri: &str) -> Value {
    client.request("resources/read", json!({ "uri": uri }))
}

#[test]
fn prompts_keep_their_names_unless_they_clash() {
    for revision in REVISIONS {
        let (a, b) = (server("a"), server("b"));
        let place = place_with(&a, &b);
        let mut client = Client::start(&place, revision, &[]);
        assert_eq!(
            listed(&mut client, "prompts/list", "prompts", "name"),
            json!(["a_review", "only_a", "b_review", "only_b"])
        );
        client.await_warning("\"broken\" is left out");
        for (name, server) in [("a_review", "a"), ("b_review", "b"), ("only_b", "b"), ("a_only_a", "a")] {
            let prompt = client.request("prompts/get", json!({ "name": name, "arguments": { "n": "1" } }));
            assert_eq!(prompt["messages"][0]["content"]["text"], server, "{name}");
        }
        let sent = &b.requests("prompts/get")[0];
        assert_eq!((&sent["name"], &sent["arguments"]), (&json!("review"), &json!({ "n": "1" })));
        let refusal = client.request("prompts/get", json!({ "name": "review" }));
        assert!(refusal["message"].as_str().unwrap().ends_with("a_review, b_review"), "{refusal}");
    }
}

#[test]
fn a_resource_is_read_from_its_own_server_and_from_no_other() {
    for revision in REVISIONS {
        let (a, b) = (server("a"), server("b"));
        let place = place_with(&a, &b);
        let mut client = Client::start(&place, revision, &[]);
        for (uri, server) in [("b://rows/7", "b"), ("a://own", "a"), ("toolwright://b/file:///README", "b")] {
            assert_eq!(read(&mut client, uri)["contents"], json!([{ "uri": uri, "text": server }]));
        }
        let uris = json!(["toolwright://a/file:///README", "a://own", "toolwright://b/file:///README", "b://own"]);
        assert_eq!(listed(&mut client, "resources/list", "resources", "uri"), uris);
        let templates = listed(&mut client, "resources/templates/list", "resourceTemplates", "uriTemplate");
        assert_eq!(templates, json!(["a://rows/{id}", "b://rows/{id}"]));

        for uri in ["file:///README", "unlisted://1"] {
            assert_eq!(read(&mut client, uri)["data"]["uri"], uri);
            client.call("b_link", json!({ "uri": uri }));
            assert_eq!(read(&mut client, uri)["contents"][0]["text"], "b");
        }
        assert_eq!(a.requests("resources/read").len(), 1);
    }
}

#[test]
fn nothing_passes_of_a_server_whose_tools_are_all_denied() {
    let (a, b) = (server("a"), server("b"));
    let place = place_with(&a, &b);
    let mut client = Client::start(&place, REVISIONS[1], &["--mode=direct", "--deny=b_*"]);
    assert_eq!(listed(&mut client, "prompts/list", "prompts", "name"), json!(["review", "only_a"]));
    assert!(read(&mut client, "toolwright://b/b://own")["contents"].is_null());
    assert!(!client.greeting["instructions"].as_str().unwrap().contains("Use b"));
}

#[test]
fn instructions_are_bounded_and_come_with_the_greeting_and_with_a_search() {
    for revision in REVISIONS {
        let (a, b) = (server("a"), server("b"));
        let place = place_with(&a, &b);
        let greeting = Client::start(&place, revision, &["--mode=direct"]).greeting["instructions"].to_string();
        assert!(greeting.contains("Use a well") && greeting.contains("Use b well") && greeting.len() < 4_200);
        let found =
            Client::start(&place, revision, &[]).text_of("search_tools", json!({ "query": "b_link", "limit": 1 }));
        assert!(found.contains("# > Use b well") && !found.contains("Use a well") && found.len() < 3_000, "{found}");
    }
}

#[test]
fn a_servers_question_reaches_the_user_in_its_name() {
    for revision in REVISIONS {
        for flags in [&[][..], &["--journal=sqlite://journal.db"]] {
            let bank = Mock::bank();
            bank.state()["prompts"] = json!([{ "name": "ask" }]);
            bank.state()["says"] = "hello".into();
            let place = bank.place();
            let mut client = Client::start(&place, revision, flags);
            client.answer = Some(json!({ "colour": "red" }));
            assert_eq!(client.script("bank_pay(cents=1)\nbank_ask() + bank_ask()"), "redred", "{revision} {flags:?}");
            assert_eq!(bank.requests("tools/call").iter().filter(|call| call["name"] == "pay").count(), 1);
            assert_eq!(bank.requests("tools/call").last().unwrap()["requestState"], "asked");
            assert_eq!(
                client.request("prompts/get", json!({ "name": "ask" }))["messages"][0]["content"]["text"],
                "hello"
            );
            let messages: Vec<&Value> = client.asked.iter().skip(1).map(|form| &form["message"]).collect();
            assert_eq!(messages, ["The server bank asks: Which colour?"; 3], "{revision} {flags:?}");
        }
    }
}

#[test]
fn an_answer_counts_once_and_only_for_its_own_request() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[1], &["--mode=direct"]);
    client.answer = Some(json!({ "colour": "red" }));
    let question = client.exchange("tools/call", json!({ "name": "bank_ask" }));
    for (tool, text) in [("bank_pay", Value::Null), ("bank_ask", json!("red")), ("bank_ask", Value::Null)] {
        let answered = client.with_answers(json!({ "name": tool }), &question);
        assert_eq!(client.exchange("tools/call", answered)["content"][0]["text"], text, "{tool}");
    }
    assert_eq!(bank.requests("tools/call").len(), 2);
}

#[test]
fn the_wait_for_an_answer_does_not_count_against_the_call() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client = Client::start(&place, REVISIONS[1], &["--mode=direct", "--tool-timeout=2"]);
    client.answer = Some(json!({ "colour": "red" }));
    let question = client.exchange("tools/call", json!({ "name": "bank_ask" }));
    std::thread::sleep(std::time::Duration::from_millis(2_200));
    let answered = client.with_answers(json!({ "name": "bank_ask" }), &question);
    assert_eq!(client.exchange("tools/call", answered)["content"][0]["text"], "red");
}

#[test]
fn with_a_journal_a_request_that_is_sent_again_gets_the_question_that_is_open() {
    let bank = Mock::bank();
    let place = bank.place();
    let mut client =
        Client::start(&place, REVISIONS[1], &["--mode=direct", "--ask=*", "--journal=sqlite://journal.db"]);
    client.answer = Some(json!({ "colour": "red" }));
    let call = json!({ "name": "bank_ask" });
    let approval = client.exchange("tools/call", call.clone());
    let approved = client.with_answers(call, &approval);
    assert_eq!(client.exchange("tools/call", approved)["resultType"], "input_required");
    assert_eq!(client.text_of("bank_ask", json!({})), "red");
    assert_eq!(bank.requests("tools/call").len(), 2);
}

#[test]
fn a_list_that_comes_late_is_announced() {
    let (a, b) = (server("a"), server("b"));
    b.state()["held"] = "prompts/list".into();
    let place = place_with(&a, &b);
    let mut client = Client::start(&place, REVISIONS[0], &["--mode=direct"]);
    assert_eq!(listed(&mut client, "prompts/list", "prompts", "name"), json!(["review", "only_a"]));
    b.state()["go"] = true.into();
    client.await_message("notifications/prompts/list_changed");
    assert_eq!(client.request("prompts/get", json!({ "name": "only_b" }))["messages"][0]["content"]["text"], "b");
}
