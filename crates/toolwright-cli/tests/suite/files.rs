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
