//! `--embeddings` without a real model. `interop/test_meaning.py` has one.

use axum::routing::get;
use serde_json::json;

use crate::client::{Client, REVISIONS};
use crate::mock::{Mock, listen};
use crate::support::*;

#[test]
fn what_is_no_model_is_named() {
    let place = Place::with(&[("empty/tokenizer.json", "{}"), ("bad/tokenizer.json", "{}"), ("bad/model.onnx", "no")]);
    for (model, cause) in [("./absent", "neither a folder"), ("empty", "model.onnx"), ("bad", "cannot be loaded")] {
        let ran = place.run(&["search", "--files=.", "--embeddings", model, "read"]);
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{}", ran.stderr);
    }
}

#[test]
fn a_gateway_whose_model_fails_searches_by_words() {
    let bank = Mock::bank();
    let place =
        Place::with(&[("mcp.json", &bank.config(&json!([]))), ("bad/tokenizer.json", "{}"), ("bad/model.onnx", "no")]);
    let mut client = Client::start(&place, REVISIONS[1], &["--embeddings=bad"]);
    assert!(client.text_of("search_tools", json!({ "query": "money" })).contains("def bank_pay("));
    client.await_warning("by words alone");
}

#[test]
fn a_file_is_downloaded_once_and_a_failed_one_leaves_nothing() {
    let (hub, _runtime) =
        listen(|_| axum::Router::new().route("/a/b/resolve/main/onnx/model.onnx", get(async || "weights")));
    let place = Place::with(&[]);
    let search = || {
        let output = place
            .command(&["search", "--embeddings=a/b", "read"])
            .envs([("HF_ENDPOINT", hub.as_str()), ("NO_PROXY", "*")])
            .output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    let (first, second) = (search(), search());
    assert!(
        first.contains("Downloading a/b") && first.contains("404") && !second.contains("Downloading"),
        "{first}{second}"
    );
    assert_eq!(place.read(".state/models/a/b/onnx/model.onnx"), "weights");
    assert_eq!(std::fs::read_dir(place.0.path().join(".state/models/a/b")).unwrap().count(), 1);
}
