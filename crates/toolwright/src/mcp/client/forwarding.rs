//! A gateway's requests to a server about its resources and prompts.

use std::sync::Arc;
use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{ClientRequest, ErrorCode};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::call::{Answer, Call};
use super::connection::Connection;
use super::failure::Failure;
use super::listing::fetch_offers;
use super::offers::OfferKind;
use super::server::Server;
use crate::context::ToolContext;

/// One slow server holds up a joined list no longer than this.
const WAITING_TIME: Duration = Duration::from_secs(5);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

impl Server {
    pub(in crate::mcp) fn has_offers(&self, kind: OfferKind) -> bool {
        self.connection_offering(kind).is_some()
    }

    fn connection_offering(&self, kind: OfferKind) -> Option<Arc<Connection>> {
        self.live_connection().filter(|connection| kind.is_among(&connection.capabilities()))
    }

    /// Fetches a list anew, if the server is up and has one. A list that comes late is kept, and announced.
    pub(in crate::mcp) async fn fetch_offers(self: &Arc<Self>, kind: OfferKind) -> Result<(), String> {
        let Some(connection) = self.connection_offering(kind) else { return Ok(()) };
        let fetching = async {
            let turn = self.offers.turn_to_fetch(kind).await;
            let (outcome, fetched) = oneshot::channel();
            let server = self.clone();
            tokio::spawn(async move {
                let _turn = turn;
                // A client that was given no list has taken it for an empty one.
                let known_list = || server.offers.last_list(kind).unwrap_or_default();
                let before = known_list();
                let is_late = outcome.send(server.replace_list(&connection, kind).await).is_err();
                if is_late && known_list() != before {
                    server.offers.announce(kind.notice());
                }
            });
            fetched.await.unwrap_or(Ok(()))
        };
        let outcome = timeout(WAITING_TIME, fetching).await.unwrap_or_else(|_| Err(unanswered(WAITING_TIME)));
        // Otherwise each read of another server's resource would wait for this list again.
        self.offers.set_list_if_missing(kind);
        outcome
    }

    async fn replace_list(&self, connection: &Arc<Connection>, kind: OfferKind) -> Result<(), String> {
        match timeout(DEFAULT_TIMEOUT, fetch_offers(connection, kind)).await.map_err(|_| unanswered(DEFAULT_TIMEOUT))? {
            Ok(items) => self.offers.set_list(kind, items),
            // Many servers with resources have no templates, and say so this way.
            Err(Failure::Rpc(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {}
            Err(failure) => {
                connection.note_failure(&failure);
                return Err(failure.to_string());
            }
        }
        Ok(())
    }

    /// Sends a request under the time-out of the server's calls. The error holds none of its secrets.
    pub(in crate::mcp) async fn forward(&self, request: ClientRequest, ctx: ToolContext) -> Result<Value, ErrorData> {
        let patience = self.upstream.call_timeout.unwrap_or(DEFAULT_TIMEOUT);
        let ctx = ctx.in_scope(ctx.scope.call(self.name(), None, patience));
        let call = Call { server: self, request, read_only_tool: None, ctx: ctx.clone() };
        let (code, cause) = match ctx.scope.run(call.complete()).await {
            Ok(Ok(Answer::Result(result))) => return Ok(result),
            Ok(Ok(Answer::Unanswered(cause))) => {
                (ErrorCode::INTERNAL_ERROR, format!("it wants further input, but {cause}"))
            }
            Ok(Err(Failure::Rpc(error))) => (error.code, error.message.into_owned()),
            Ok(Err(failure)) => (ErrorCode::INTERNAL_ERROR, failure.to_string()),
            Err(_) => (ErrorCode::INTERNAL_ERROR, unanswered(patience)),
        };
        Err(ErrorData::new(code, self.secrets.hide(&format!("The server {}: {cause}", self.name())), None))
    }
}

fn unanswered(patience: Duration) -> String {
    format!("it did not answer within {patience:?}")
}
