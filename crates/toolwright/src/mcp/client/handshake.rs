//! Reaches a server, and finds the revision that it speaks.

use std::sync::Arc;

use rmcp::model::ProtocolVersion;
use rmcp::service::ClientInitializeError;
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};

use super::connection::Service;
use super::failure::Failure;
use super::listener::Listener;
use super::process::Process;
use super::server::Server;
use super::upstream::Address;
use super::{http, replies};
use crate::mcp::lines::Lines;

const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// Why one try gave no connection.
enum Setback {
    /// The server could not even be addressed, so no other greeting will help.
    Setup(String),
    Greeting(Box<ClientInitializeError>),
}

/// The child process, if there is one, goes into `process`, so that the caller can ask it what went wrong.
pub(super) async fn connect(server: &Server, process: &mut Option<Process>) -> Result<Service, String> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    // A child is greeted the old way first. A probe would have to guess whether its silence is a slow start, and some
    // servers die of a request that they do not know.
    let (first, second) = if server.is_child() {
        (ClientLifecycleMode::Initialize, ClientLifecycleMode::Discover { preferred_versions })
    } else {
        let legacy_version = Some(ProtocolVersion::V_2025_11_25);
        (ClientLifecycleMode::Auto { preferred_versions, legacy_version }, ClientLifecycleMode::Initialize)
    };

    let mut outcome = open(server, process, first).await;
    if let Err(Setback::Greeting(error)) = &outcome {
        // A child that died, rather than refused, would only die again.
        let was_refused = matches!(**error, ClientInitializeError::JsonRpcError(_));
        if was_refused || !server.is_child() {
            outcome = open(server, process, second).await;
        }
    }
    outcome.map_err(describe)
}

async fn open(server: &Server, process: &mut Option<Process>, mode: ClientLifecycleMode) -> Result<Service, Setback> {
    let upstream = &server.upstream;
    let listener = Arc::new(Listener::new(
        upstream.name(),
        upstream.is_behind_gateway,
        server.offers.clone(),
        server.watched.clone(),
    ));
    let greeted = match &upstream.address {
        Address::Command(program, arguments) => {
            // The child of an earlier try ends first, since it may hold what the next one needs.
            *process = None;
            let (started, (output, input)) = Process::start(upstream, program, arguments)
                .map_err(|error| Setback::Setup(format!("{} cannot be started: {error}", program.display())))?;
            *process = Some(started);
            let lines = Lines::<RoleClient, _, _>::new(output, input, MAX_MESSAGE_BYTES, replies::parse);
            listener.serve_with_lifecycle(lines, mode).await
        }
        Address::Url(url) => {
            let transport = http::transport(url, server, MAX_MESSAGE_BYTES);
            listener.serve_with_lifecycle(transport.map_err(Setback::Setup)?, mode).await
        }
    };
    greeted.map_err(|error| Setback::Greeting(Box::new(error)))
}

fn describe(setback: Setback) -> String {
    match setback {
        Setback::Setup(reason) => reason,
        Setback::Greeting(error) => match *error {
            ClientInitializeError::ConnectionClosed(_) => "it closed the connection before it answered".into(),
            ClientInitializeError::TransportError { error, .. } => Failure::from(error).to_string(),
            other => other.to_string(),
        },
    }
}
