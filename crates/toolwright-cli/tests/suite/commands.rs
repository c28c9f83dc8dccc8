use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: &str) -> String {
    std::fs::read_to_string(checkout().join(path)).unwrap()
}

#[test]
fn the_readmes_commands_and_example_work() {
    let report = run_in(&checkout(), &["run", "--files", ".", "examples/scripts/largest_files.py"], b"");
    assert_eq!((report.status, report.stdout.matches(".rs\n").count()), (0, 5), "{}", report.stderr);

    let messages = run_in(&checkout(), &["answer", "--files", ".", "examples/replies/search.json"], b"").json();
    for (index, expected) in ["pub trait Tool<", "[workspace]", "Did you mean `path`?"].into_iter().enumerate() {
        assert!(messages[index]["content"].as_str().unwrap().contains(expected), "{messages}");
    }
    assert!(read("README.md").contains(read("crates/toolwright/examples/quickstart.rs").split_once('\n').unwrap().1));
}

#[test]
fn check_gives_every_sample_its_verdict() {
    let samples: Vec<Value> = read("crates/toolwright/tests/data/arguments.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let lines =
        |each: fn(&Value) -> Value| samples.iter().map(|sample| format!("{}\n", each(sample))).collect::<String>();
    let place =
        Place::with(&[("tools", &lines(|sample| json!({ "name": sample["id"], "parameters": sample["schema"] })))]);
    let ran = place.feed(
        &["check", "--tools", "tools"],
        lines(|sample| json!({ "name": sample["id"], "arguments": sample["arguments"] })),
    );
    assert_eq!((ran.status, ran.json_lines().len()), (1, samples.len()));
    for (sample, verdict) in samples.iter().zip(ran.json_lines()) {
        assert_eq!(verdict["arguments"], sample["accept"], "{}", sample["id"]);
        for path in sample["reject"].as_array().into_iter().flatten() {
            assert!(
                verdict["problems"].as_array().unwrap().iter().any(|problem| problem["path"] == *path),
                "{verdict}"
            );
        }
    }
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let tools = "// mine\n{\"tools\": [\n  {\"name\": \"t\", /* it */ \"parameters\": {\"type\": \"object\"},},\n]}\n";
    let calls = "\n{\"name\": \"t\", \"arguments\": {\"a\": \"é // ,}\",}},\n\n# done\n";
    let savers: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for save in savers {
        let place = Place::with(&[]);
        place.write("tools", save(tools));
        let checked = place.feed(&["check", "--no-mend", "--tools", "tools"], save(calls));
        assert_eq!(checked.json(), json!({ "ok": true, "arguments": { "a": "é // ,}" }, "mended": [] }));
        assert_eq!(place.feed(&["run", "--json"], save("x = '''é\n'''\nx\n")).json()["value"], "é\n");
    }
}

#[test]
fn bad_files_are_named_by_line_and_one_bad_call_stops_no_other() {
    let place =
        Place::with(&[("broken", "[\n\n{\"name\": \"b\", \"parameters\": {\"type\": 7}}]"), ("cut", "[\n{\"name\": ")]);
    for (file, place_named) in [("broken", "broken, line 3"), ("cut", "line 2"), ("absent", "absent")] {
        let ran = place.run(&["list", "--tools", file]);
        assert!(ran.status == 2 && ran.stderr.contains(place_named), "{}", ran.stderr);
    }
    let calls = b"{\"name\": \"list_files\", \"argu\n\xff\n{\"name\": \"list_files\", \"arguments\": {\"path\": \"a\", \"path\": \"b\"}}\n{\"name\": \"list_files\", \"arguments\": \"\"}";
    let verdicts = place.feed(&["check", "--files", "."], calls).json_lines();
    assert_eq!(verdicts.iter().map(|verdict| verdict["ok"] == true).collect::<Vec<_>>(), [false, false, false, true]);
    assert!(verdicts[1]["message"].as_str().unwrap().starts_with("standard input, line 2"));
}

#[test]
fn call_run_and_search_report_as_promised() {
    let place = Place::with(&[("a.txt", "one\n")]);
    let called = place.feed(&["call", "--files", ".", "--json", "read_file", "-"], "{path: 'a.txt'}");
    assert_eq!((called.status, called.json()), (0, json!({ "is_error": false, "kind": null, "text": "one\n" })));
    let denied = place.run(&[
        "call",
        "--files",
        ".",
        "--json",
        "--allow",
        "*",
        "--deny",
        "read_*",
        "read_file",
        r#"{"path": "a.txt"}"#,
    ]);
    assert_eq!((denied.status, &denied.json()["kind"]), (1, &json!("denied")));

    let ran = place.run(&[
        "run",
        "--files",
        ".",
        "--json",
        "--engine=monty",
        "--mount",
        "/m=.:rw",
        "-c",
        "print(1)\nopen('/m/b', 'w').write(read_file('a.txt'))",
    ]);
    assert_eq!(
        ran.json(),
        json!({ "ok": true, "value": 4, "stdout": "1\n", "error": null, "calls": 1, "engine": "monty" })
    );
    let failed = place.run(&["run", "-c", "print('before')\n1 / 0"]);
    assert!(failed.status == 1 && failed.stdout == "before\n" && failed.stderr.contains("line 2"));

    assert_eq!(
        place.feed(&["search", "--files", ".", "--limit", "1"], "regular expression\n\n").json_lines(),
        [json!(["search_files"]), json!([])]
    );
    assert_eq!(
        place
            .feed(&["repl"], "x = [1,\n2]\nif x: y = 1\nelse: y = 2\nnope\ndef f():\n  a = y\n\n  return a + 1\nf()\n")
            .stdout,
        "2\n"
    );
    assert!(place.run(&["completions", "bash"]).stdout.contains("--tool-timeout"));
}

#[test]
fn the_readme_shows_the_plan_that_its_example_has() {
    let command = "run --dry-run --files . --mount /repo=.:rw examples/scripts/move_licences.py";
    let read = |name: &str| std::fs::read_to_string(checkout().join(name)).unwrap();
    let script = "examples/scripts/move_licences.py";
    let place = Place::with(&[("LICENSE-APACHE", ""), ("LICENSE-MIT", ""), (script, &read(script))]);
    let plan = place.run(&command.split(' ').collect::<Vec<_>>()).stdout;
    assert!(read("README.md").contains(&format!("{command}\n{plan}```")), "{plan}");
    assert!(!place.0.path().join("licences").exists());
}

#[test]
fn a_description_cannot_act_on_the_terminal() {
    let place = Place::with(&[("tools", &json!({ "name": "t", "description": "a\u{1b}[2J\u{202e}b" }).to_string())]);
    for format in [&[][..], &["--format", "python"], &["--format", "mcp"]] {
        assert!(place.run(&[&["list", "--tools", "tools"], format].concat()).stdout.contains(r"a\u001b[2J\u202eb"));
    }
}

#[test]
fn the_gateway_fronts_another_server_and_survives_a_broken_one() {
    let servers = json!({ "mcpServers": {
        "my-files": { "command": BINARY, "args": ["serve", "--no-history", "--mode", "direct", "--files", "data"] },
        "broken": { "command": "toolwright-no-such-program", "env": { "KEY": "s3cret-value" } },
    } });
    let place = Place::with(&[("data/a.txt", "one"), ("mcp.json", &servers.to_string())]);
    let ran = place.run(&["run", "--config", "mcp.json", "-c", "my_files_read_file(my_files_list_files()[0]['path'])"]);
    assert!(ran.stdout == "one\n" && ran.stderr.contains("broken"), "{}", ran.stderr);
    let called = place.run(&["call", "--config", "mcp.json", "my-files_read_file", r#"{"path": "a.txt"}"#]);
    assert_eq!((&*called.stdout, &*called.stderr), ("one\n", ""));
    assert_eq!(
        place.run(&["run", "--config", "mcp.json", "--deny", "my_files_*", "-c", "my_files_list_files()"]).status,
        1
    );

    let doctor = place.run(&["doctor", "--config", "mcp.json"]);
    assert!(
        doctor.status == 1 && doctor.stdout.contains("my-files: ok, 3 tools") && !doctor.stdout.contains("s3cret"),
        "{}",
        doctor.stdout
    );
}

#[test]
fn serving_beyond_loopback_without_a_token_is_refused_before_listening() {
    let ran = Place::with(&[]).run(&["serve", "--http", "0.0.0.0:0"]);
    assert!(ran.status == 2 && ran.stderr.contains("TOOLWRIGHT_TOKEN"), "{}", ran.stderr);
}

#[tokio::test]
async fn ask_shows_calls_as_they_happen() {
    let reply = async |request: String| {
        let call = json!({ "tool_calls": [{ "id": "a", "function": { "name": "list_files", "arguments": "{}" } }] });
        json!({ "choices": [{ "message": if request.contains("a.txt") { json!({ "content": "One file." }) } else { call } }] }).to_string()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { axum::serve(listener, axum::Router::new().fallback(reply)).await });
    let ask = move || Place::with(&[("a.txt", "")]).run(&["ask", "--files", ".", "--base-url", &url, "How many?"]);
    let ran = tokio::task::spawn_blocking(ask).await.unwrap();
    assert!(ran.stdout == "One file.\n" && ran.stderr.contains("list_files {}"), "{}", ran.stderr);
}
