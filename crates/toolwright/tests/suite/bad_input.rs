use std::sync::mpsc;
use std::time::Duration;

use toolwright::prelude::*;
use toolwright::provider::Provider;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_handler_that_errs_panics_or_hangs_spoils_nothing_else() {
    let registry = ToolRegistry::new();
    let reader = |name| spec(name).with_tier(Tier::Observe);
    add(&registry, reader("errs"), |_, _| async { anyhow::bail!("no luck") });
    add(&registry, reader("panics"), |_, _| async { panic!("boom") });
    add(&registry, reader("hangs"), |_, _| std::future::pending());
    add(&registry, reader("works"), |_, _| async { Ok(ToolResult::success("fine")) });
    registry.register_fn("sync_panics", reader("sync_panics"), |_| panic!("bang")).unwrap();

    let results = registry.call_all(&ctx(), &["errs", "panics", "hangs", "sync_panics", "works"].map(call)).await;
    let kinds: Vec<_> = results.iter().map(ToolResult::error_kind).collect();
    assert_eq!(
        kinds,
        [
            Some(ErrorKind::Failed),
            Some(ErrorKind::Panicked),
            Some(ErrorKind::TimedOut),
            Some(ErrorKind::Panicked),
            None
        ]
    );
    assert!(results[3].text().contains("bang"));
    assert_eq!(registry.call(&ctx(), call("works")).await.text(), "fine");
}

#[tokio::test]
async fn a_blocked_sync_handler_does_not_hold_up_a_one_thread_runtime() {
    let ((release, released), registry) = (mpsc::channel(), ToolRegistry::new());
    let released = std::sync::Mutex::new(released);
    registry
        .register_fn("blocks", spec("blocks"), move |_| {
            Ok(released.lock().unwrap().recv_timeout(Duration::from_secs(30))?)
        })
        .unwrap();
    add(&registry, spec("frees"), move |_, _| {
        std::future::ready(release.send(json!("freed")).map(|()| ToolResult::default()).map_err(Into::into))
    });
    let (blocked, _) = tokio::join!(registry.execute("blocks", json!({})), registry.execute("frees", json!({})));
    assert_eq!(blocked.unwrap(), "freed");
}

#[tokio::test]
async fn broken_or_cut_text_never_runs_the_tool() {
    let registry = echo(json!({ "type": "object" }));
    let kind = async |call: ToolCall| registry.call(&ctx(), call).await.error_kind();
    assert_eq!(kind(ToolCall::new("echo", "path=a")).await, Some(ErrorKind::InvalidArguments));
    assert_eq!(kind(ToolCall::new("echo", "[1]")).await, Some(ErrorKind::InvalidArguments));
    assert_eq!(kind(ToolCall::new("echo", r#"{"a": "b"#)).await, Some(ErrorKind::Truncated));
    assert_eq!(kind(call("echo").with_truncated(true)).await, Some(ErrorKind::Truncated));
}

#[test]
fn every_mistake_is_named_up_to_twenty() {
    let mut schema = object(
        json!({ "count": { "type": "integer", "maximum": 5 }, "unit": { "enum": ["m", "ft"] }, "list": { "items": { "type": "integer" } } }),
    );
    schema["required"] = json!(["list"]);
    let registry = echo(schema);
    let message = registry.check(ToolCall::new("echo", r#"{"count": 9, "unit": "km"}"#)).unwrap_err().to_string();
    for problem in [
        "/list: missing",
        "/count: expected at most 5, got 9",
        r#"/unit: expected one of "m", "ft", got the string "km""#,
    ] {
        assert!(message.contains(problem), "{message}");
    }
    let many = registry.check(ToolCall::from_value("echo", json!({ "list": vec!["x"; 50] }))).unwrap_err();
    assert_eq!(many.problems().len(), 20);
    assert!(many.to_string().ends_with("and 30 more"));
}

#[test]
fn huge_input_gets_a_short_message() {
    let (registry, huge) = (echo(object(json!({ "n": { "type": "integer" } }))), "é".repeat(500_000));
    for arguments in [json!({ "n": huge }), json!({ "n": [huge] }), json!({ huge.clone(): 1 }), json!(huge)] {
        assert!(registry.check(ToolCall::new("echo", arguments.to_string())).unwrap_err().to_string().len() < 2_000);
    }
    assert!(registry.check(call(&huge)).unwrap_err().to_string().len() < 2_000);
}

#[tokio::test]
async fn integers_arrive_exactly_or_not_at_all() {
    /// Give it back.
    #[tool]
    async fn exact(unsigned: Option<u64>, signed: Option<i64>, small: Option<u32>) -> String {
        format!("{unsigned:?} {signed:?} {small:?}")
    }
    for mending in [true, false] {
        let registry = ToolRegistry::new().with_mending(mending);
        registry.register(ExactTool).unwrap();
        let run = async |text: &str| registry.call(&ctx(), ToolCall::new("exact", text)).await;
        assert_eq!(
            run(r#"{"unsigned": 18446744073709551615, "small": 5.0}"#).await.text(),
            "Some(18446744073709551615) None Some(5)"
        );
        assert_eq!(
            run(r#"{"signed": 9007199254740993.0, "small": 1e3}"#).await.text(),
            "None Some(9007199254740993) Some(1000)"
        );
        for refused in [
            r#"{"unsigned": 18446744073709551616}"#,
            r#"{"signed": -9223372036854775809}"#,
            r#"{"small": 4294967296}"#,
            r#"{"small": 5.00000000000000000001}"#,
        ] {
            assert_eq!(run(refused).await.as_error().unwrap().problems().len(), 1, "{refused}");
        }
        assert!(registry.execute("exact", json!({ "signed": -9.223372036854776e18 })).await.is_err());
    }
}

#[tokio::test]
async fn a_key_given_twice_differently_is_refused() {
    let twice = ToolCall::new("echo", r#"{"a": {"path": "x", "p\u0061th": "y"}}"#);
    let result = echo(json!({ "type": "object" })).call(&ctx(), twice).await;
    assert_eq!(result.as_error().unwrap().problems()[0].path(), "/a/path");
}

#[tokio::test]
async fn no_key_can_smuggle_json_past_the_checks() {
    let smuggled = json!({ "$serde_json::private::RawValue": r#"{"path": "unchecked"}"# });
    let registry = echo(json!({ "type": "object" }));
    for arguments in [smuggled.clone(), json!({ "nested": [smuggled] })] {
        for call in [ToolCall::new("echo", arguments.to_string()), ToolCall::from_value("echo", arguments)] {
            assert!(registry.call(&ctx(), call).await.text().contains("reserved"));
        }
    }
}

#[tokio::test]
async fn the_size_and_depth_limits_are_named_and_settable() {
    let registry = echo(json!({ "type": "object" }));
    let nested = |levels: usize| format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
    assert!(!registry.call(&ctx(), ToolCall::new("echo", nested(64))).await.is_error());
    let small = registry.clone().with_max_argument_bytes(100).with_max_argument_depth(2);
    for (registry, call, limit) in [
        (&registry, ToolCall::new("echo", nested(65)), "64 levels"),
        (&registry, ToolCall::new("echo", "[".repeat(1_000_000)), "64 levels"),
        (&registry, ToolCall::new("echo", " ".repeat((16 << 20) + 1)), "16777216 bytes"),
        (&small, ToolCall::from_value("echo", json!({ "a": [[1]] })), "2 levels"),
        (&small, ToolCall::from_value("echo", json!({ "a": "x".repeat(100) })), "100 bytes"),
    ] {
        let result = registry.call(&ctx(), call).await;
        assert_eq!(result.error_kind(), Some(ErrorKind::TooLarge));
        assert!(result.text().contains(limit), "{}", result.text());
    }
}

#[test]
fn a_reference_to_a_url_or_a_file_is_refused_unfetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    for reference in
        [format!("http://{}/a.json", listener.local_addr().unwrap()), format!("file://{}", file.path().display())]
    {
        let spec = ToolSpec::new("t", "", object(json!({ "a": { "$ref": reference } })));
        assert!(ToolRegistry::<()>::new().register_fn("t", spec, Ok).unwrap_err().to_string().contains("schema"));
    }
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn a_long_result_is_cut_only_on_its_way_to_a_model() {
    let registry = ToolRegistry::new();
    registry.register_fn("long", spec("long"), |_| Ok(json!("€".repeat(50_000)))).unwrap();
    let body = json!({ "choices": [{ "message": { "tool_calls": [{ "id": "a", "function": { "name": "long", "arguments": "{}" } }] } }] });
    for (registry, kept) in [(registry.clone(), 102_399), (registry.with_max_result_bytes(10), 9)] {
        let reply = Provider::openai_chat().offer(&registry).unwrap().read_reply(body.to_string().as_bytes()).unwrap();
        let results = registry.call_all(&ctx(), reply.calls()).await;
        assert_eq!(results[0].text().len(), 150_000);
        let sent = reply.answer(&results).unwrap()[0]["content"].as_str().unwrap().to_owned();
        assert!(sent[kept..].starts_with(&format!("\n[cut: {} of 150000 bytes are missing", 150_000 - kept)));
    }
}

#[test]
fn formats_are_checked_in_both_drafts() {
    for draft in ["https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"] {
        let mut schema =
            object(json!({ "at": { "format": "date-time" }, "to": { "format": "email" }, "id": { "format": "uuid" } }));
        schema["$schema"] = draft.into();
        let registry = echo(schema);
        assert_eq!(verdict(&registry, r#"{"at": "soon", "to": "me", "id": "7"}"#).unwrap_err(), ["/at", "/id", "/to"]);
        assert!(
            verdict(
                &registry,
                r#"{"at": "2030-01-31T09:30:00Z", "to": "a@example.com", "id": "123e4567-e89b-12d3-a456-426614174000"}"#
            )
            .is_ok()
        );
    }
}
