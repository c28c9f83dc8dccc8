//! One connection to one server, in whichever revision it speaks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, Implementation, ListToolsRequest, PaginatedRequestParams,
    ProgressNotificationParam, ProgressToken, ProtocolVersion, SubscriptionFilter,
};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ClientHandler, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::{Mutex, Notify};

use super::Upstream;
use super::http::RedactingClient;
use super::process::Process;
use super::upstream::Address;
use crate::context::{Progress, ToolContext};
use crate::http_client::{client_for, parse_url};
use crate::mcp::lines::Lines;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 50_000;

pub(super) type Service = RunningService<RoleClient, Arc<Listener>>;

/// Takes what a server says unasked.
#[derive(Default)]
pub(super) struct Listener {
    pub(super) list_changed: Notify,
    /// Locked while a request is sent, since its token is known only afterwards.
    pub(super) calls: Mutex<HashMap<ProgressToken, ToolContext>>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new("toolwright", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), name).with_protocol_version(ProtocolVersion::V_2025_11_25)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.notify_one();
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        if let Some(ctx) = self.calls.lock().await.get(&report.progress_token) {
            let progress = report.total.into_iter().fold(Progress::new(report.progress), Progress::with_total);
            ctx.report_progress(report.message.into_iter().fold(progress, Progress::with_message));
        }
    }
}

/// The child process, if there is one, goes into `process`, so that the caller can ask it what went wrong.
pub(super) async fn connect(upstream: &Upstream, process: &mut Option<Process>) -> Result<Service, String> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    // A child is greeted the old way first. A probe would have to guess whether its silence is a slow start, and some
    // servers die of a request that they do not know.
    let (first, second) = match upstream.address {
        Address::Command(..) => (ClientLifecycleMode::Initialize, ClientLifecycleMode::Discover { preferred_versions }),
        Address::Url(_) => {
            let legacy_version = Some(ProtocolVersion::V_2025_11_25);
            (ClientLifecycleMode::Auto { preferred_versions, legacy_version }, ClientLifecycleMode::Initialize)
        }
    };
    let outcome = match open(upstream, process, first).await? {
        Err(error) if process.is_none() || matches!(error, ClientInitializeError::JsonRpcError(_)) => {
            open(upstream, process, second).await?
        }
        outcome => outcome,
    };
    outcome.map_err(|error| match error {
        error if error.is_authorization_required() => {
            "it refused authorization; it needs a valid token under \"headers\", since OAuth is not supported".into()
        }
        ClientInitializeError::ConnectionClosed(_) => "it closed the connection before it answered".into(),
        ClientInitializeError::TransportError { error, .. } => describe_transport(&error),
        other => other.to_string(),
    })
}

async fn open(
    upstream: &Upstream,
    process: &mut Option<Process>,
    mode: ClientLifecycleMode,
) -> Result<Result<Service, ClientInitializeError>, String> {
    let listener = Arc::<Listener>::default();
    match &upstream.address {
        Address::Command(program, arguments) => {
            *process = None;
            let started = Process::start(upstream, program, arguments);
            let (started, (output, input)) =
                started.map_err(|error| format!("{} cannot be started: {error}", program.display()))?;
            *process = Some(started);
            Ok(listener
                .serve_with_lifecycle(Lines::<RoleClient, _, _>::new(output, input, MAX_MESSAGE_BYTES), mode)
                .await)
        }
        Address::Url(url) => Ok(listener.serve_with_lifecycle(http_transport(upstream, url)?, mode).await),
    }
}

fn http_transport(upstream: &Upstream, url: &str) -> Result<StreamableHttpClientTransport<RedactingClient>, String> {
    let header = |(name, value): &(String, String)| {
        let unfit = || format!("the header {name:?} has a character that HTTP does not allow");
        let mut value = HeaderValue::from_str(value).map_err(|_| unfit())?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name).map_err(|_| unfit())?, value))
    };
    let headers = upstream.headers.iter().map(header).collect::<Result<_, String>>()?;
    // A new session would be sent the call in flight again.
    let mut config =
        StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers).reinit_on_expired_session(false);
    let mut backoff = ExponentialBackoff::default();
    backoff.max_times = Some(2);
    config.retry_config = Arc::new(backoff);
    let client = RedactingClient::new(client_for(&parse_url(url)?)?, upstream.all_secrets());
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn describe_transport(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => {
            let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
            format!("the request failed: {}", causes.last().map(ToString::to_string).unwrap_or_default())
        }
        _ => error.error.to_string(),
    }
}

pub(super) fn describe(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => format!("{} (error {})", error.message, error.code.0),
        ServiceError::TransportSend(error) => describe_transport(error),
        ServiceError::TransportClosed => "the connection closed".into(),
        other => other.to_string(),
    }
}

/// The definitions as JSON, so that a malformed one costs only itself.
pub(super) async fn list_tools(peer: &Peer<RoleClient>) -> Result<Vec<Value>, String> {
    let (mut tools, mut cursors, mut cursor) = (Vec::new(), HashSet::new(), None);
    while cursors.len() < MAX_PAGES && tools.len() < MAX_TOOLS && cursors.insert(cursor.clone()) {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let page = peer.send_request(ClientRequest::ListToolsRequest(request)).await;
        let page = page.map_err(|error| format!("it did not list its tools: {}", describe(&error)))?;
        let mut page = serde_json::to_value(page).unwrap_or_default();
        tools.append(
            page.get_mut("tools").and_then(Value::as_array_mut).ok_or("its answer to tools/list has no tools")?,
        );
        cursor = page["nextCursor"].as_str().map(String::from);
    }
    Ok(tools)
}

/// On revision 2026-07-28 changes must be subscribed to. This ends with the connection, or at once on older ones.
pub(super) async fn subscribe(peer: Peer<RoleClient>, listener: Arc<Listener>) {
    let announces = peer.peer_info().is_some_and(|info| {
        !info.protocol_version.has_initialize()
            && info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true))
    });
    while announces
        && let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
    {
        // Something may have changed while nobody listened.
        listener.list_changed.notify_one();
        while let Ok(Some(_)) = changes.next().await {
            listener.list_changed.notify_one();
        }
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}
