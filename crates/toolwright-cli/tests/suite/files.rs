use serde_json::{Value, json};

use crate::support::*;

fn call(place: &Place, tool: &str, arguments: Value) -> Ran {
    place.run(&["call", "--files", "root", tool, &arguments.to_string()])
}

#[test]
fn the_file_tools_respect_gitignore() {
    let place = Place::with(&[
        ("root/.gitignore", "built/\n*.key\n"),
        ("root/src/a.rs", "one\r\nword\r\nthree"),
        ("root/src/b.key", "word"),
        ("root/built/c.rs", "word"),
        ("root/d.bin", "word\0"),
    ]);
    assert_eq!(
        call(&place, "list_files", json!({ "glob": "*.rs" })).json(),
        json!([{ "path": "src/a.rs", "bytes": 16 }])
    );
    assert_eq!(call(&place, "list_files", json!({ "path": "src" })).json().as_array().unwrap().len(), 1);
    assert_eq!(
        call(&place, "search_files", json!({ "pattern": "^word$" })).json(),
        json!([{ "path": "src/a.rs", "line": 2, "text": "word" }])
    );
    assert_eq!(call(&place, "read_file", json!({ "path": "src/a.rs", "offset": 1, "limit": 1 })).stdout, "word\r\n");
    for (path, reason) in
        [("src/b.key", "ignored"), ("built/c.rs", "ignored"), ("d.bin", "not text"), ("src", "not a regular file")]
    {
        assert!(call(&place, "read_file", json!({ "path": path })).stderr.contains(reason), "{path}");
    }
}

#[cfg(unix)]
#[test]
fn the_file_tools_cannot_leave_their_folder() {
    let place = Place::with(&[("root/a.txt", "inside"), ("outside/secret.txt", "secret")]);
    let outside = place.0.path().join("outside");
    for (target, link) in
        [("../outside", "root/relative"), (outside.to_str().unwrap(), "root/absolute"), ("a.txt", "root/harmless")]
    {
        std::os::unix::fs::symlink(target, place.0.path().join(link)).unwrap();
    }
    for folder in ["../outside", outside.to_str().unwrap(), "relative", "absolute"] {
        for (tool, arguments) in [
            ("read_file", json!({ "path": format!("{folder}/secret.txt") })),
            ("list_files", json!({ "path": folder })),
            ("search_files", json!({ "pattern": ".", "path": folder })),
        ] {
            let ran = call(&place, tool, arguments);
            assert!(
                ran.status == 1 && ran.stdout.is_empty() && ran.stderr.contains("outside the folder"),
                "{tool} {folder}: {}",
                ran.stderr
            );
        }
    }
    assert_eq!(call(&place, "search_files", json!({ "pattern": "secret" })).json(), json!([]));
    assert_eq!(call(&place, "read_file", json!({ "path": "harmless" })).stdout, "inside\n");
}

#[test]
fn a_line_that_is_too_long_is_named_and_counts_as_one() {
    let place = Place::with(&[("root/bundle.js", &format!("first\n{}\nword\n", "x".repeat(17 << 20)))]);
    let note = "line 2 was searched only in its first 16777216 bytes";
    assert_eq!(
        call(&place, "search_files", json!({ "pattern": "word" })).json(),
        json!([
            { "path": "bundle.js", "line": 0, "text": "", "note": note },
            { "path": "bundle.js", "line": 3, "text": "word" },
        ])
    );
    assert!(call(&place, "read_file", json!({ "path": "bundle.js" })).stderr.contains("an offset of 2 skips it"));
    assert_eq!(call(&place, "read_file", json!({ "path": "bundle.js", "offset": 2 })).stdout, "word\n");
}

#[test]
fn text_that_is_not_utf8_is_pointed_out() {
    let place = Place::with(&[]);
    place.write("root/menu.txt", b"tea\ncaf\xe9\n");
    assert_eq!(
        call(&place, "read_file", json!({ "path": "menu.txt" })).stdout,
        "[This file is not UTF-8. From line 2 on, \u{fffd} stands for bytes that are not.]\ntea\ncaf\u{fffd}\n"
    );
    assert_eq!(call(&place, "read_file", json!({ "path": "menu.txt", "limit": 1 })).stdout, "tea\n");
    for (pattern, line) in [("caf", 2), ("café", 0)] {
        let found = call(&place, "search_files", json!({ "pattern": pattern })).json();
        assert_eq!(found[0]["line"], line);
        assert!(found[0]["note"].as_str().unwrap().contains("not UTF-8"), "{found}");
    }
}

#[test]
fn a_binary_file_is_named_when_it_holds_the_only_match() {
    let place = Place::with(&[("root/a.bin", "\0one two"), ("root/b.txt", "one")]);
    let search = |pattern: &str| call(&place, "search_files", json!({ "pattern": pattern })).json();
    assert_eq!(search("one"), json!([{ "path": "b.txt", "line": 1, "text": "one" }]));
    let note = "it matches, but is not text, so its lines are left out";
    assert_eq!(search("two"), json!([{ "path": "a.bin", "line": 0, "text": "", "note": note }]));
    assert_eq!(search("three"), json!([]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_whose_name_is_not_utf8_is_listed_and_searched() {
    use std::os::unix::ffi::OsStrExt;

    let place = Place::with(&[("root/.gitignore", "")]);
    std::fs::write(place.0.path().join(std::ffi::OsStr::from_bytes(b"root/caf\xe9.txt")), "word").unwrap();
    for (tool, arguments) in
        [("list_files", json!({ "glob": "*.txt" })), ("search_files", json!({ "pattern": "word" }))]
    {
        let entries = call(&place, tool, arguments).json();
        assert_eq!(entries[0]["path"], "caf\u{fffd}.txt");
        assert!(entries[0]["note"].as_str().unwrap().contains("name is not UTF-8"), "{entries}");
    }
}

#[cfg(unix)]
#[test]
fn unreadable_files_and_folders_are_named() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    const NOBODY: u32 = 65_534;
    let place = Place::with(&[("root/locked.txt", "word"), ("root/vault/a.txt", "word")]);
    let folder = place.0.path();
    let set_mode =
        |path: &str, mode| std::fs::set_permissions(folder.join(path), PermissionsExt::from_mode(mode)).unwrap();
    // Root can read anything, so it runs the command as another user, who needs a copy within reach. Another process
    // writes the copy, since a file that one of our threads has open for writing cannot be run.
    assert!(std::process::Command::new("cp").arg(BINARY).arg(folder.join("toolwright")).status().unwrap().success());
    for (path, mode) in
        [(".", 0o755), ("toolwright", 0o755), ("root", 0o755), ("root/locked.txt", 0), ("root/vault", 0)]
    {
        set_mode(path, mode);
    }
    let call = |tool: &str, arguments: &str| {
        let mut command = std::process::Command::new(folder.join("toolwright"));
        if folder.metadata().unwrap().uid() == 0 {
            command.uid(NOBODY);
        }
        let output = command.current_dir(folder).args(["call", "--files", "root", tool, arguments]).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let (listed, found) = (call("list_files", r#"{"glob": "a.*"}"#), call("search_files", r#"{"pattern": "word"}"#));
    set_mode("root/vault", 0o755);

    assert_eq!(listed, json!([{ "path": "vault", "bytes": 0, "note": "not listed: permission denied" }]));
    assert_eq!([&found[0]["path"], &found[1]["path"]], ["locked.txt", "vault"]);
    assert!(found[0]["note"].as_str().unwrap().starts_with("not searched: Permission denied"), "{found}");
}

#[test]
fn pages_are_right_in_any_order_and_after_a_change() {
    let place = Place::with(&[("root/log", &(0..30_000).map(|n| format!("{n}\n")).collect::<String>())]);
    let code = "from pathlib import Path
def lines():
    return [read_file('log', offset=n, limit=1) for n in [29999, 15000, 15001, 0, 30000]]
before = lines()
log = Path('/root/log')
log.write_text(log.read_text().replace('0\\n1\\n', '0 1\\n', 1))
[before, lines()]";
    assert_eq!(
        place.run(&["run", "--files", "root", "--mount", "/root=root:rw", "-c", code]).json(),
        json!([["29999\n", "15000\n", "15001\n", "0\n", ""], ["", "15001\n", "15002\n", "0 1\n", ""]])
    );
}

#[test]
fn a_mounted_file_has_universal_newlines_only_as_text() {
    let place = Place::with(&[("data/a", "1\r\n2\r3\n\r\r\n")]);
    let code = "from pathlib import Path
path = Path('/data/a')
[path.read_text(), open(path).readlines(), path.read_bytes().decode(), open(path, 'rb').read().decode()]";
    assert_eq!(
        place.run(&["run", "--mount", "/data=data", "-c", code]).json(),
        json!(["1\n2\n3\n\n\n", ["1\n", "2\n", "3\n", "\n", "\n"], "1\r\n2\r3\n\r\r\n", "1\r\n2\r3\n\r\r\n"])
    );
}

#[test]
fn a_gitignore_that_cannot_be_used_closes_its_folder() {
    let place = Place::with(&[("root/a.txt", "word"), ("root/app/.env", "word"), ("root/z.txt", "word")]);
    let utf16: Vec<u8> = "\u{feff}.env\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(place.0.path().join("root/app/.gitignore"), utf16).unwrap();

    assert!(call(&place, "read_file", json!({ "path": "app/.env" })).stderr.contains(".gitignore is not UTF-8"));
    let found = call(&place, "search_files", json!({ "pattern": "word" })).json();
    let paths: Vec<&Value> = found.as_array().unwrap().iter().map(|entry| &entry["path"]).collect();
    assert_eq!(paths, ["a.txt", "app", "z.txt"]);
    assert!(found[1]["note"].as_str().unwrap().contains(".gitignore is not UTF-8"));
}

#[test]
fn a_class_that_may_miss_a_letter_of_another_encoding_gets_a_note() {
    let place = Place::with(&[("root/menu.txt", "")]);
    std::fs::write(place.0.path().join("root/menu.txt"), b"caf\xe9\n").unwrap();
    let found = call(&place, "search_files", json!({ "pattern": r"caf\w" })).json();
    assert!(found[0]["note"].as_str().unwrap().contains("not UTF-8"), "{found}");
}
