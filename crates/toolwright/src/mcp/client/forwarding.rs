//! A gateway's requests to a server about its resources and prompts.

use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{ClientRequest, ErrorCode};
use serde_json::Value;

use super::call::{Answer, Call};
use super::failure::Failure;
use super::listing::fetch_offers;
use super::offers::OfferKind;
use super::server::Server;
use crate::context::ToolContext;

/// One slow server holds up a joined list no longer than this.
const LISTING_TIME: Duration = Duration::from_secs(5);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

impl Server {
    pub(in crate::mcp) fn has_offers(&self, kind: OfferKind) -> bool {
        self.live_connection().is_some_and(|connection| kind.is_among(&connection.capabilities()))
    }

    /// Fetches a list anew, if the server is up and has one.
    pub(in crate::mcp) async fn fetch_offers(&self, kind: OfferKind) -> Result<(), String> {
        let Some(connection) = self.live_connection().filter(|_| self.has_offers(kind)) else { return Ok(()) };
        let fetched = tokio::time::timeout(LISTING_TIME, fetch_offers(&connection, kind)).await;
        let failure = match fetched {
            Ok(Ok(items)) => {
                self.offers.set_list(kind, items);
                return Ok(());
            }
            // Many servers with resources have no templates, and say so this way.
            Ok(Err(Failure::Rpc(error))) if error.code == ErrorCode::METHOD_NOT_FOUND => Ok(()),
            Ok(Err(failure)) => {
                connection.note_failure(&failure);
                Err(failure.to_string())
            }
            Err(_) => Err(format!("it did not answer within {LISTING_TIME:?}")),
        };
        // Otherwise each read of another server's resource would wait for this list again.
        if self.offers.last_list(kind).is_none() {
            self.offers.set_list(kind, Vec::new());
        }
        failure
    }

    /// Sends a request under the time-out of the server's calls. The error holds none of its secrets.
    pub(in crate::mcp) async fn forward(&self, request: ClientRequest, ctx: ToolContext) -> Result<Value, ErrorData> {
        let timeout = self.upstream.call_timeout.unwrap_or(DEFAULT_TIMEOUT);
        let ctx = ctx.in_scope(ctx.scope.call(self.name(), None, timeout));
        let call = Call { server: self, request, read_only_tool: None, ctx: ctx.clone() };
        let (code, cause) = match ctx.scope.run(call.complete()).await {
            Ok(Ok(Answer::Result(result))) => return Ok(result),
            Ok(Ok(Answer::Unanswered)) => (ErrorCode::INTERNAL_ERROR, "it wants input that nobody could give".into()),
            Ok(Err(Failure::Rpc(error))) => (error.code, error.message.into_owned()),
            Ok(Err(failure)) => (ErrorCode::INTERNAL_ERROR, failure.to_string()),
            Err(_) => (ErrorCode::INTERNAL_ERROR, format!("it did not answer within {timeout:?}")),
        };
        Err(ErrorData::new(code, self.secrets.hide(&format!("The server {}: {cause}", self.name())), None))
    }
}
