//! The flags, exit statuses and JSON keys that programs rely on. Add to these lists, and never take from them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::support::*;

const TOOLS: &str = "--files=. --config=a --config=b --tools=a --tools=b --allow=a --allow=b --ask=a --ask=b --deny=a \
    --deny=b --tool-timeout=0.5 --startup-timeout=0.5 --journal=sqlite://a";
const SCRIPTS: &str = "--timeout=0.5 --max-memory=64 --mount=/a=. --mount=/b=.:rw --env=A --env=B --clock";
const PROVIDERS: &str =
    "openai|openai-strict|openai-responses|openai-responses-strict|anthropic|anthropic-strict|gemini|local";

/// Each line is a command with flags that it takes together. `a|b` stands for a line with each.
fn first_release() -> Vec<String> {
    let mut lines = [
        "call NAME {} --json".to_owned(),
        format!("answer FILE --provider {PROVIDERS}"),
        "check FILE --no-mend".into(),
        format!("list --format {PROVIDERS}|mcp|python"),
        "search two words --limit=3".into(),
        format!("run SCRIPT --json {SCRIPTS}"),
        "run -c 1".into(),
        format!("repl {SCRIPTS}"),
        format!("serve --mode code|direct --http=127.0.0.1:0 --token-env=A --allow-host=a --allow-origin=a {SCRIPTS}"),
        format!("ask PROMPT --model=m --provider {PROVIDERS} --base-url=u --api-key-env=A --system=s {SCRIPTS}"),
        "ask PROMPT --mode code|direct --max-turns=3 --no-stream".into(),
        "doctor --verbose".into(),
        "pending --json --state pending|approved|denied|expired|running|done|outcome_unknown".into(),
        "approve ID --by=me".into(),
        "deny ID --by=me --reason=no".into(),
        format!("resume ID --json {SCRIPTS}"),
        "settle ID --by=me --done=1|--failed=no|--run-again".into(),
        "prune --older-than=1".into(),
    ]
    .map(|line| format!("{line} {TOOLS}"))
    .to_vec();
    lines.push("completions bash|elvish|fish|powershell|zsh".into());
    lines
}

fn second_release() -> Vec<String> {
    const ENGINE: &str = "--engine auto|cpython|monty --python=p --preload=a --preload=b";
    let mut lines = vec![
        "run --dry-run --continue=ID".to_owned(),
        "search --embeddings=m".into(),
        "serve --embeddings=m --no-history".into(),
        format!("doctor {ENGINE}"),
        "approve ID --plan|--arguments={}".into(),
        "setup FILE --dry-run --undo".into(),
        format!("login SERVER --no-browser {TOOLS} --trusted-only"),
        format!("logout SERVER {TOOLS} --trusted-only"),
        format!("trust SERVER {TOOLS} --trusted-only"),
        "allowed --forget=a --json --config=a --journal=b".into(),
        "history --last=1 --json --config=a --journal=b".into(),
    ];
    lines.extend(["run", "repl", "serve", "ask", "resume"].map(|command| format!("{command} {ENGINE} --no-clock")));
    lines.extend(
        first_release().iter().filter(|line| line.ends_with(TOOLS)).map(|line| format!("{line} --trusted-only")),
    );
    lines
}

/// Flags are read in order, so `--help` at the end succeeds only if all before it were understood.
fn is_understood(place: &Place, line: &str) -> bool {
    let words: Vec<&str> = line.split_whitespace().chain(["--help"]).collect();
    let Some(position) = words.iter().position(|word| word.contains('|')) else {
        return place.run(&words).status == 0;
    };
    words[position].split('|').all(|choice| {
        let mut words = words.clone();
        words[position] = choice;
        place.run(&words).status == 0
    })
}

#[test]
fn the_flags_of_the_first_release_are_understood() {
    let place = Place::with(&[]);
    for line in first_release() {
        assert!(is_understood(&place, &line), "{line}");
    }
    for mistake in ["list --unheard-of", "list --format mcp|unheard-of", "search --limit=many"] {
        assert!(!is_understood(&place, mistake), "{mistake}");
    }
}

#[test]
fn the_later_flags_are_understood_and_no_flag_is_missing_here() {
    let place = Place::with(&[]);
    for line in second_release() {
        assert!(is_understood(&place, &line), "{line}");
    }

    let mut pinned = BTreeSet::new();
    for line in [first_release(), second_release()].concat() {
        let words: Vec<&str> = line.split([' ', '|', '=']).collect();
        pinned.extend(words.iter().map(|word| format!("{} {word}", words[0])));
    }
    let help = place.run(&["--help"]).stdout;
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(first_word);
    for command in commands.filter(|command| *command != "help") {
        let help = place.run(&[command, "--help"]).stdout;
        for flag in help.lines().filter_map(first_word).filter(|word| word.starts_with("--")) {
            assert!(pinned.contains(&format!("{command} {flag}")), "{command} {flag}");
        }
    }
}

fn first_word(line: &str) -> Option<&str> {
    line.split_whitespace().next()
}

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
