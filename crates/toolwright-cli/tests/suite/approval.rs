use std::sync::{Arc, Mutex};

use toolwright::mcp::{HttpOptions, McpServer};
use toolwright::prelude::*;

use crate::support::*;

/// A place whose `mcp.json` names a server with one tool that writes, `bank_pay`.
struct Bank {
    place: Place,
    paid: Arc<Mutex<Vec<Value>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Bank {
    fn open() -> Self {
        let (runtime, registry, paid) =
            (tokio::runtime::Runtime::new().unwrap(), ToolRegistry::new(), Arc::<Mutex<Vec<Value>>>::default());
        let ledger = paid.clone();
        let pay = move |args: Value| {
            ledger.lock().unwrap().push(args["n"].clone());
            Ok(args)
        };
        registry.register_fn("pay", ToolSpec::new("pay", "Pay.", json!({ "type": "object" })), pay).unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let config =
            json!({ "servers": { "bank": { "url": format!("http://{}/mcp", listener.local_addr().unwrap()) } } });
        runtime.spawn(McpServer::new(registry).serve_http(listener, HttpOptions::new(), |_| Ok(ToolContext::new(()))));
        Self { place: Place::with(&[("mcp.json", &config.to_string())]), paid, _runtime: runtime }
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        self.place.run(&[arguments, &["--config", "mcp.json", "--journal", "sqlite://journal.db"]].concat())
    }

    fn paid(&self) -> Value {
        json!(*self.paid.lock().unwrap())
    }
}

fn pending_id(ran: &Ran) -> String {
    assert_eq!(ran.status, 3, "{}{}", ran.stdout, ran.stderr);
    ran.json()["pending"].as_str().unwrap().to_owned()
}

#[test]
fn a_write_is_refused_where_nobody_can_be_asked_unless_it_is_allowed() {
    let bank = Bank::open();
    for command in [&["call", "bank_pay", r#"{"n": 1}"#][..], &["run", "-c", "bank_pay(n=2)"]] {
        let run = |flags: &[&str]| bank.place.run(&[command, &["--config", "mcp.json"], flags].concat());
        assert!(run(&[]).stderr.contains("--allow bank_pay"));
        assert_eq!(
            [run(&[]).status, run(&["--allow", "*", "--ask", "bank_*"]).status, run(&["--allow", "bank_*"]).status],
            [1, 1, 0]
        );
    }
    assert_eq!(bank.paid(), json!([1, 2]));
}

#[test]
fn a_call_is_queued_shown_approved_and_run_once() {
    let bank = Bank::open();
    let id = pending_id(&bank.run(&["call", "--json", "bank_pay", r#"{"n": "1\u001b[2K\u009b"}"#]));
    assert!(bank.run(&["pending"]).stdout.contains(r#""n": "1\u001b[2K\u009b""#));
    let listed = &bank.run(&["pending", "--json"]).json()[0];
    assert_eq!((&listed["id"], &listed["tool"]), (&json!(id), &json!("bank_pay")));
    assert!(listed["ask_reason"].as_str().unwrap().contains("not marked read-only"));
    assert_eq!(
        [["resume", &id], ["approve", &id], ["resume", &id], ["resume", &id], ["deny", &id], ["approve", "none"]]
            .map(|command| bank.run(&command).status),
        [3, 0, 0, 0, 1, 1]
    );
    assert_eq!(bank.paid().as_array().unwrap().len(), 1);

    let id = pending_id(&bank.run(&["call", "--json", "bank_pay"]));
    assert_eq!(bank.run(&["deny", &id, "--reason", "too much"]).status, 0);
    assert!(bank.run(&["resume", &id]).stderr.contains("too much"));
    assert_eq!(bank.run(&["prune", "--older-than", "0"]).stdout, "2 removed\n");
}

#[test]
fn a_script_with_three_writes_ends_as_an_unpaused_one_does() {
    let (bank, code) = (Bank::open(), "print('start')\nsum(bank_pay(n=n)['n'] for n in [1, 2, 3])");
    let mut ran = bank.run(&["run", "--json", "-c", code]);
    for _ in 0..3 {
        let id = pending_id(&ran);
        assert!(bank.run(&["approve", &id]).stdout.contains("| print('start')"));
        let resume = || bank.run(&["resume", "--json", &id]);
        let [first, second, third] =
            std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(resume)).map(|racer| racer.join().unwrap()));
        assert!([second, third].iter().all(|other| other.json().get("pending") == first.json().get("pending")));
        ran = first;
    }
    assert_eq!(bank.paid(), json!([1, 2, 3]));
    assert_eq!(ran.json(), bank.run(&["run", "--json", "--allow", "*", "-c", code]).json());
}

#[test]
fn a_dry_run_pays_nothing_even_if_it_may_and_leaves_out_what_is_denied() {
    let bank = Bank::open();
    let code = "for n in [1, 2]:\n  try:\n    print(bank_pay(n=n))\n  except ToolError:\n    pass";
    let rehearse = |flags: &[&str]| bank.run(&[&["run", "--dry-run", "-c", code], flags].concat());
    let report = rehearse(&["--json", "--allow", "*"]).json();
    let plan = [1, 2].map(|n| json!({ "tool": "bank_pay", "arguments": { "n": n } }));
    assert_eq!((&report["plan"], &report["complete"], &report["ok"]), (&json!(plan), &json!(true), &json!(true)));
    assert!(rehearse(&[]).stdout.starts_with("The plan has 2 calls with effects:\n  bank_pay, 2 calls\n"));
    assert_eq!(rehearse(&["--json", "--deny", "bank_pay"]).json()["plan"], json!([]));
    assert_ne!(rehearse(&["--deny", "run_python"]).status, 0);
    assert_eq!(bank.run(&["run", "--dry-run", "--json", "-c", "1 / 0"]).json()["complete"], false);
    assert_eq!((bank.paid(), bank.run(&["pending", "--json"]).json()), (json!([]), json!([])));
}

#[test]
fn a_plan_is_listed_and_approved_and_its_failure_is_continued() {
    let bank = Bank::open();
    let id = pending_id(&bank.run(&["run", "--json", "-c", "for n in [1, 2, 3]: bank_pay(n=n)\n1 / 0"]));
    assert_eq!(
        bank.run(&["pending", "--json"]).json()[0]["plan"][2],
        json!({ "tool": "bank_pay", "arguments": { "n": 3 } })
    );
    assert!(bank.run(&["pending"]).stdout.contains("bank_pay, 3 calls"));
    assert_eq!(bank.run(&["approve", &id, "--plan"]).status, 0);
    let failed = bank.run(&["resume", "--json", &id]).json();
    assert_eq!(failed["effects"].as_array().unwrap().len(), 3);

    let corrected =
        ["run", "--json", "--continue", failed["run"].as_str().unwrap(), "-c", "for n in [1, 2, 3, 4]: bank_pay(n=n)"];
    assert_eq!(bank.run(&[&corrected[..], &["--dry-run"]].concat()).json()["plan"].as_array().unwrap().len(), 1);
    assert_eq!(bank.place.run(&corrected).status, 2);
    let id = pending_id(&bank.run(&corrected));
    assert_eq!(bank.run(&["approve", &id, "--arguments", r#"{"n": 40}"#]).status, 0);
    assert_eq!([bank.run(&["resume", &id]).status, bank.run(&corrected).status], [0, 1]);
    assert_eq!(bank.paid(), json!([1, 2, 3, 40]));
}

#[test]
fn without_a_journal_a_failed_run_lists_its_effects_and_has_no_id() {
    let bank = Bank::open();
    let command = ["run", "--config", "mcp.json", "--allow", "*", "-c", "bank_pay(n=1)\n1 / 0"];
    assert!(bank.place.run(&command).stderr.contains(r#"bank_pay {"n":1}"#));
    let report = bank.place.run(&[&command[..], &["--json"]].concat()).json();
    assert_eq!((&report["effects"][0]["tool"], report.get("run")), (&json!("bank_pay"), None));
}

#[cfg(unix)]
#[test]
fn what_a_journals_url_cannot_do_is_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("postgres://me@db/app?host={}&sslrootcert=missing.crt&pgbouncer=true", folder.path().display());
    let ran = Place::with(&[]).run(&["pending", "--journal", &url]);
    assert!(ran.stderr.contains("is not verified") && ran.stderr.contains(r#""pgbouncer""#), "{}", ran.stderr);
}

#[test]
fn any_unique_start_of_an_id_names_its_call() {
    let place = Place::with(&[("root/a.txt", "text")]);
    let run =
        |words: &[&str]| place.run(&[words, &["--files=root", "--ask=*", "--journal=sqlite://journal.db"]].concat());
    // Of 17 ids, two start with the same digit.
    let queue = |limit| run(&["call", "--json", "read_file", &format!("{{path: 'a.txt', limit: {limit}}}")]).json();
    let mut ids: Vec<String> = (1..=17).map(|limit| queue(limit)["pending"].as_str().unwrap().to_owned()).collect();
    ids.sort();
    let twins = ids.windows(2).find(|pair| pair[0][..1] == pair[1][..1]).unwrap();
    let ambiguous = run(&["approve", &twins[0][..1]]);
    assert!(ambiguous.status == 2 && ambiguous.stderr.contains(&twins[1]), "{}", ambiguous.stderr);
    for nothing in ["", "%", "_"] {
        assert_eq!(run(&["approve", nothing]).status, 1);
    }
    assert_eq!(run(&["approve", &twins[0][..12].to_uppercase()]).status, 0);
    assert_eq!(run(&["resume", &twins[0][..12]]).stdout, "text\n");
    assert!(run(&["deny", &twins[1][..12]]).stdout.starts_with(&twins[1]));
}
