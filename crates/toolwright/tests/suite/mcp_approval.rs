//! An MCP client's user approves one effect, for that client, and is told the truth about how it ended.

use std::time::Duration;

use toolwright::journal::{Journal, State};
use toolwright::mcp::McpServer;
use toolwright::prelude::*;
use toolwright::python::CodeMode;

use crate::mcp::Wire;
use crate::python::builder;
use crate::support::*;

fn payment() -> Value {
    json!({ "name": "pay", "arguments": { "n": 5 } })
}

fn from_client(name: &str, mut params: Value) -> Value {
    params["_meta"] = json!({ "io.modelcontextprotocol/clientInfo": { "name": name, "version": "1" } });
    params
}

fn answered(mut params: Value, question: &Value, action: &str) -> Value {
    params["requestState"] = question["result"]["requestState"].clone();
    params["inputResponses"] = json!({ "approval": { "action": action } });
    params
}

fn asking(registry: &ToolRegistry) -> Wire {
    Wire::to(McpServer::new(registry.clone()).with_elicitation(true))
}

#[tokio::test]
async fn each_client_answers_for_its_own_call() {
    let journal = Journal::open("sqlite::memory:").await.unwrap();
    for registry in [ToolRegistry::new(), ToolRegistry::new().with_journal(journal)] {
        let log = Log::default();
        log.tool(&registry, "pay", Tier::Confirm);
        let mut wire = asking(&registry);
        let [one, two, three] = ["one", "two", "three"].map(|client| from_client(client, payment()));
        let questions = [wire.call(one.clone()).await, wire.call(two.clone()).await, wire.call(three.clone()).await];

        let borrowed = wire.call(answered(two.clone(), &questions[0], "accept")).await;
        assert_eq!(borrowed["error"]["code"], -32602);
        assert_eq!(wire.call(answered(one, &questions[0], "decline")).await["result"]["isError"], true);
        for (call, question) in [(&two, &questions[1]), (&three, &questions[2]), (&two, &questions[1])] {
            assert_eq!(wire.call(answered(call.clone(), question, "accept")).await["result"]["structuredContent"], 5);
        }
        assert_eq!(log.entries(), ["pay:5", "pay:5"]);
    }
}

#[tokio::test]
async fn without_a_journal_an_unknown_outcome_is_asked_about_anew() {
    let registry = ToolRegistry::new().with_default_timeout(Duration::from_millis(50));
    add(&registry, spec("pay").with_tier(Tier::Confirm), |_, _| std::future::pending());
    let mut wire = asking(&registry);
    let question = wire.call(payment()).await;

    let reply = wire.call(answered(payment(), &question, "accept")).await.to_string();
    assert!(reply.contains("not known") && !reply.contains("settle"), "{reply}");
    assert!(wire.call(payment()).await["result"]["requestState"].is_string());
}

#[tokio::test]
async fn a_question_gives_the_hooks_reason_on_both_generations() {
    let journal = Journal::open("sqlite::memory:").await.unwrap();
    let registry = ToolRegistry::new().with_journal(journal.clone()).with_hook(Says(Decision::ask("a new payee")));
    Log::default().tool(&registry, "pay", Tier::Act);
    let question = asking(&registry).call(payment()).await;
    assert!(question["result"]["inputRequests"].to_string().contains("a new payee"), "{question}");

    let mut wire = asking(&registry);
    wire.shake_hands(json!({ "elicitation": {} })).await;
    let question = wire.request("tools/call", payment()).await;
    assert!(question["params"]["message"].as_str().unwrap().contains("a new payee"), "{question}");
    let answer = json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "accept" } });
    assert_eq!(wire.exchange(&answer.to_string()).await["result"]["content"][0]["text"], "5");
    assert_eq!(journal.list(State::Done, None).await.unwrap()[0].ask_reason(), Some("a new payee"));
}

#[tokio::test]
async fn only_a_choice_that_was_offered_approves_on_both_generations() {
    for (choice, runs) in [("once", 2), ("always", 0)] {
        let (registry, log) = (ToolRegistry::new(), Log::default());
        log.tool(&registry, "pay", Tier::Confirm);
        let acceptance = json!({ "action": "accept", "content": { "choice": choice } });

        let mut wire = asking(&registry);
        let question = wire.call(payment()).await;
        let form = &question["result"]["inputRequests"]["approval"]["params"]["requestedSchema"];
        assert_eq!(form["required"], json!(["choice"]));
        let mut retry = answered(payment(), &question, "accept");
        retry["inputResponses"]["approval"] = acceptance.clone();
        assert_eq!(wire.call(retry).await["result"]["isError"], runs == 0);

        let mut wire = asking(&registry);
        wire.shake_hands(json!({ "elicitation": {} })).await;
        let question = wire.request("tools/call", payment()).await;
        assert_eq!(&question["params"]["requestedSchema"], form);
        let answer = json!({ "jsonrpc": "2.0", "id": question["id"], "result": acceptance });
        assert_eq!(wire.exchange(&answer.to_string()).await["result"]["isError"], runs == 0);
        assert_eq!(log.entries().len(), runs);
    }
}

#[tokio::test]
async fn scripts_that_wait_for_an_answer_leave_room_for_others() {
    let tools = ToolRegistry::new();
    Log::default().tool(&tools, "pay", Tier::Confirm);
    let python = builder(&tools).max_workers(1).build_one_shot().unwrap();
    let mut wire = asking(&CodeMode::new(python).into_registry().unwrap());
    wire.shake_hands(json!({ "elicitation": {} })).await;

    for (id, code) in [(10, "pay(1)"), (11, "pay(2)"), (12, "6 * 7")] {
        let params = json!({ "name": "run_python", "arguments": { "code": code } });
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });
        let reply = wire.exchange(&request.to_string()).await;
        match id {
            12 => assert_eq!(reply["result"]["content"][0]["text"], "42"),
            _ => assert_eq!(reply["method"], "elicitation/create"),
        }
    }
}
