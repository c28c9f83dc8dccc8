//! The listener on loopback that the browser comes back to.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use axum::Router;
use http::{StatusCode, Uri};
use reqwest::Url;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

const DEFAULT_ADDRESS: &str = "http://127.0.0.1:0/callback";
const RECEIVED: &str = "Toolwright has your answer, and the terminal says how the login went. You can close this tab.";
const NOT_OURS: &str = "This page belongs to another login. Use the address that the terminal shows now.";

/// The query of the address that the browser was sent to.
pub(super) type Answer = HashMap<String, String>;

pub(super) struct Callback {
    listener: TcpListener,
    pub(super) redirect_uri: String,
}

impl Callback {
    pub(super) async fn bind(redirect_uri: Option<&str>) -> Result<Self, String> {
        let unfit = || "the redirect address must start with http://localhost or http://127.0.0.1".to_owned();
        let mut url = Url::parse(redirect_uri.unwrap_or(DEFAULT_ADDRESS)).map_err(|_| unfit())?;
        let host: IpAddr = match (url.scheme(), url.host_str()) {
            ("http", Some("localhost" | "127.0.0.1")) => Ipv4Addr::LOCALHOST.into(),
            ("http", Some("[::1]")) => Ipv6Addr::LOCALHOST.into(),
            _ => return Err(unfit()),
        };
        let port = url.port_or_known_default().unwrap_or_default();
        let refused = |error| format!("the port {port} cannot be listened at for the browser: {error}");
        let listener = TcpListener::bind((host, port)).await.map_err(refused)?;
        url.set_port(Some(listener.local_addr().map_err(refused)?.port())).map_err(|()| unfit())?;
        // A provider compares the address letter for letter, so one that was given is kept as it was written.
        let given = redirect_uri.filter(|_| port != 0);
        Ok(Self { listener, redirect_uri: given.map_or_else(|| url.into(), String::from) })
    }

    /// Serves until a request comes with this `state`. Any other may be an old tab's, and is turned away.
    pub(super) fn listen(self, state: String) -> Listening {
        let (sender, answers) = mpsc::channel(1);
        let receive = move |uri: Uri| {
            let answer = query_of(&uri);
            let is_ours = answer.get("state") == Some(&state);
            if is_ours {
                let _ = sender.try_send(answer);
            }
            std::future::ready(if is_ours { (StatusCode::OK, RECEIVED) } else { (StatusCode::BAD_REQUEST, NOT_OURS) })
        };
        let serving = axum::serve(self.listener, Router::new().fallback(receive)).into_future();
        Listening { answers, _serving: AbortOnDropHandle::new(tokio::spawn(serving)) }
    }
}

pub(super) struct Listening {
    pub(super) answers: mpsc::Receiver<Answer>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

fn query_of(uri: &Uri) -> Answer {
    let url = Url::parse(&format!("http://localhost/?{}", uri.query().unwrap_or_default()));
    url.map(|url| url.query_pairs().into_owned().collect()).unwrap_or_default()
}
