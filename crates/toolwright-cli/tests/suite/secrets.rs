//! Configured secrets stay out of errors and of the most detailed log.

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::json;

use crate::support::*;

const SECRET: &str = "open-sesame";
/// `me:open-sesame` in base64.
const BASIC: &str = "bWU6b3Blbi1zZXNhbWU";

/// Starts a server that refuses each request and quotes it, and gives its address.
fn quoting_server(runtime: &tokio::runtime::Runtime) -> String {
    let quote = async |uri: Uri, headers: HeaderMap| (StatusCode::BAD_REQUEST, format!("refused {uri} {headers:?}"));
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(async move { axum::serve(listener, axum::Router::new().fallback(quote)).await });
    address
}

fn assert_hidden(place: &Place, arguments: &[&str]) {
    let mut command = assert_cmd::Command::new(BINARY);
    command.current_dir(place.0.path()).args(arguments).env("TOOLWRIGHT_LOG", "trace");
    let output = command.env("KEY", format!("{SECRET} \"1\\")).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(printed.contains("[hidden]") && !printed.contains(SECRET) && !printed.contains(BASIC), "{printed}");
}

#[test]
fn a_servers_secrets_are_hidden() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let address = quoting_server(&runtime);
    for server in [
        json!({ "url": format!("http://me:{SECRET}@{address}/mcp") }),
        json!({ "url": format!("http://{address}/mcp?k=${{KEY}}") }),
        json!({ "url": format!("http://{address}/mcp"), "headers": { "x-tenant": "${KEY}" } }),
        #[cfg(unix)]
        json!({ "command": "sh", "args": ["-c", "echo $0 | cut -d= -f2 >&2", format!("https://db.invalid/?k={SECRET}")] }),
    ] {
        let config = json!({ "servers": { "a": server } }).to_string();
        assert_hidden(&Place::with(&[("mcp.json", &config)]), &["doctor", "--config", "mcp.json"]);
    }
}

#[test]
fn a_models_secrets_are_hidden() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (address, place) = (quoting_server(&runtime), Place::with(&[]));
    assert_hidden(&place, &["ask", "Hello", "--base-url", &format!("http://me:{SECRET}@{address}/v1?k={SECRET}%3D")]);
    assert_hidden(&place, &["ask", "Hello", "--base-url", &format!("http://{address}/v1"), "--api-key-env", "KEY"]);
}

#[test]
fn a_journals_password_is_hidden() {
    assert_hidden(&Place::with(&[]), &["pending", "--journal", &format!("sqlite://me:{SECRET}@absent/journal.db")]);
}
