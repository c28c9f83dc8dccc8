//! OAuth, against a provider whose refresh tokens work once.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use crate::client::{Client, REVISIONS};
use crate::mock::{answer, listen};
use crate::support::*;

/// The tokens that work are `access-token-N` and `refresh-token-N`, for the number `issued`.
#[derive(Default)]
struct Grants {
    issued: u32,
    is_revoked: bool,
    refusals: u32,
    /// The `Authorization` header of each request for tokens.
    clients: Vec<String>,
}

struct Provider {
    place: Place,
    grants: Arc<Mutex<Grants>>,
    _runtime: tokio::runtime::Runtime,
}

fn fields_of(query: &str) -> HashMap<&str, &str> {
    query.split('&').filter_map(|pair| pair.split_once('=')).collect()
}

fn route(origin: &str, grants: &mut Grants, path: &str, authorization: &str, body: &str) -> (StatusCode, Value) {
    let reply = match path {
        "/.well-known/oauth-protected-resource/mcp" => {
            json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin] })
        }
        "/.well-known/oauth-authorization-server" => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/consent"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "code_challenge_methods_supported": ["S256"],
        }),
        "/register" => json!({ "client_id": "registered", "redirect_uris": [] }),
        "/token" => {
            grants.clients.push(authorization.to_owned());
            if fields_of(body)
                .get("refresh_token")
                .is_some_and(|token| *token != format!("refresh-token-{}", grants.issued))
            {
                grants.refusals += 1;
                return (StatusCode::BAD_REQUEST, json!({ "error": "invalid_grant" }));
            }
            (grants.issued, grants.is_revoked) = (grants.issued + 1, false);
            let number = grants.issued;
            json!({ "access_token": format!("access-token-{number}"), "refresh_token": format!("refresh-token-{number}"), "token_type": "Bearer" })
        }
        "/mcp" if grants.is_revoked || authorization != format!("Bearer access-token-{}", grants.issued) => {
            return (StatusCode::UNAUTHORIZED, Value::Null);
        }
        "/mcp" => {
            let request: Value = serde_json::from_str(body).unwrap();
            if request["params"]["arguments"]["fail"] == true {
                json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": 1, "message": format!("no {authorization}") } })
            } else {
                let tool = json!({ "name": "read", "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } });
                answer(&mut json!({ "log": [], "tools": [tool] }), &request)
            }
        }
        _ => return (StatusCode::NOT_FOUND, Value::Null),
    };
    (StatusCode::OK, reply)
}

impl Provider {
    /// It is the server `s` in `mcp.json`, with these further keys.
    fn start(mut entry: Value) -> Self {
        let grants = Arc::<Mutex<Grants>>::default();
        let (origin, runtime) = listen(|origin| {
            let (origin, grants) = (origin.to_owned(), grants.clone());
            axum::Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: String| async move {
                let authorization = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
                let (status, reply) = route(&origin, &mut grants.lock().unwrap(), uri.path(), authorization, &body);
                (status, [("content-type", "application/json")], reply.to_string())
            })
        });
        entry["url"] = format!("{origin}/mcp").into();
        Self {
            place: Place::with(&[("mcp.json", &json!({ "mcpServers": { "s": entry } }).to_string())]),
            grants,
            _runtime: runtime,
        }
    }

    /// Plays the browser: an old tab comes back first, and then this login's with `outcome`. Gives the exit status, the
    /// address that was printed, and all that was said after it.
    fn log_in_with(&self, outcome: &str) -> (i32, String, String) {
        let mut login = self
            .place
            .command(&["login", "s", "--no-browser", "--config=mcp.json"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut said = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
        let address = said.find(|line| line.starts_with("http")).unwrap();
        let query = fields_of(address.split_once('?').unwrap().1);
        let port = query["redirect_uri"].rsplit("%3A").next().unwrap().split('%').next().unwrap();
        for (state, outcome, status) in [("old", "code=other", "400"), (query["state"], outcome, "200")] {
            let mut browser = std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
            write!(browser, "GET /callback?state={state}&{outcome} HTTP/1.0\r\n\r\n").unwrap();
            let mut page = String::new();
            browser.read_to_string(&mut page).unwrap();
            assert_eq!(page.split(' ').nth(1), Some(status));
        }
        let rest = said.collect();
        (login.wait().unwrap().code().unwrap(), address, rest)
    }

    fn log_in(&self) {
        assert_eq!(self.log_in_with("code=the-code").0, 0);
    }

    fn call(&self, arguments: &str) -> Ran {
        self.place.run(&["call", "--config=mcp.json", "s_read", arguments])
    }
}

#[test]
fn a_running_gateway_follows_a_login_and_a_logout() {
    let provider = Provider::start(json!({}));
    let mut client = Client::start(&provider.place, REVISIONS[0], &[]);
    assert!(client.call("s_read", json!({})).contains("toolwright login s --config /"));
    provider.log_in();
    eventually(|| client.call("s_read", json!({})) == "the result");
    client.call("s_read", json!({ "note": "access-token-1" }));
    assert_eq!(provider.place.run(&["logout", "s", "--config=mcp.json"]).status, 0);
    assert!(client.call("s_read", json!({})).contains("toolwright login s"));
    drop(client);
    assert!(!provider.place.run(&["history", "--json"]).stdout.contains("access-token"));
}

#[test]
fn processes_that_meet_a_refused_token_together_renew_it_once() {
    let provider = Provider::start(json!({}));
    provider.log_in();
    provider.grants.lock().unwrap().is_revoked = true;
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(provider.call("{}").stdout, "the result\n"));
        }
    });
    let grants = provider.grants.lock().unwrap();
    assert_eq!((grants.issued, grants.refusals), (2, 0));
}

#[test]
fn a_login_that_has_ended_is_tried_once_and_then_names_the_command() {
    let provider = Provider::start(json!({}));
    provider.log_in();
    let failure = provider.call(r#"{"fail": true}"#).stderr;
    assert!(failure.contains("no Bearer [hidden]"), "{failure}");
    provider.grants.lock().unwrap().issued += 1;
    for _ in 0..2 {
        assert!(provider.call("{}").stderr.contains("toolwright login s"));
    }
    assert_eq!(provider.grants.lock().unwrap().refusals, 1);
}

#[test]
fn a_registered_client_is_used_for_the_login_and_for_renewals() {
    let provider =
        Provider::start(json!({ "auth": { "CLIENT_ID": "me", "CLIENT_SECRET": "pw", "scopes": ["a", "b"] } }));
    let (_, address, _) = provider.log_in_with("code=the-code");
    assert!(address.contains("client_id=me") && address.contains("scope=a+b"), "{address}");
    provider.grants.lock().unwrap().is_revoked = true;
    assert_eq!(provider.call("{}").status, 0);
    assert_eq!(provider.grants.lock().unwrap().clients, ["Basic bWU6cHc="; 2]);
}

#[test]
fn scopes_beside_the_address_are_asked_for() {
    let (_, address, _) = Provider::start(json!({ "scopes": ["a", "b"] })).log_in_with("code=the-code");
    assert!(address.contains("scope=a+b"), "{address}");
}

#[test]
fn a_refusal_is_reported_and_keeps_the_earlier_login() {
    let provider = Provider::start(json!({}));
    provider.log_in();
    let (status, _, said) = provider.log_in_with("error=access_denied");
    assert!(status == 1 && said.contains("access_denied"), "{said}");
    assert_eq!(provider.call("{}").status, 0);
}

#[test]
fn an_entry_with_its_own_token_or_without_oauth_has_no_login() {
    for entry in [json!({ "oauth": false }), json!({ "headers": { "authorization": "Bearer wrong" } })] {
        let provider = Provider::start(entry);
        assert!(provider.call("{}").stderr.contains("a valid token under \"headers\""));
        assert_eq!(provider.place.run(&["login", "s", "--no-browser", "--config=mcp.json"]).status, 1);
    }
}

#[cfg(unix)]
#[test]
fn tokens_and_the_history_are_private_to_their_owner() {
    let provider = Provider::start(json!({}));
    provider.log_in();
    assert_eq!(Client::start(&provider.place, REVISIONS[1], &[]).call("s_read", json!({})), "the result");
    provider.place.assert_private(HOME);
}
