//! Takes a `tools/call` to the registry, and makes its answer.

use rmcp::model::{CallToolRequestParams, CallToolResponse};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::asking::{Asking, Outcome, Remembering, Request, can_ask, start};
use super::builder::McpServer;
use super::export::{Audience, Generation, export_result};
use super::question::{Choice, Offered, form_about_change, read_answer};
use crate::approval::{SentRequest, StartingScripts};
use crate::context::ToolContext;
use crate::mcp::gateway::{Consent, Host};
use crate::mcp::user::User;
use crate::tool::{ErrorKind, ToolCall, keep_if_large};

const MAX_WAITING: usize = 16_384;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transport {
    Stream,
    Http,
}

pub(super) struct Calls<Ctx> {
    pub(super) server: McpServer<Ctx>,
    asking: Option<Asking>,
    starting: StartingScripts,
    /// The calls that run, and those that wait their turn.
    admitted: Semaphore,
    running: Semaphore,
}

impl<Ctx: Send + Sync + 'static> Calls<Ctx> {
    pub(super) fn new(server: McpServer<Ctx>, transport: Transport) -> Self {
        let max_running = server.max_calls.min(Semaphore::MAX_PERMITS - MAX_WAITING);
        let max_waiting = if transport == Transport::Stream { MAX_WAITING } else { 0 };
        let host = server.gateway.as_ref().map(|gateway| gateway.host.clone());
        // Over HTTP, one client's `always` would speak for all the others.
        let remembering = Remembering(host.clone().filter(|_| transport == Transport::Stream));
        Self {
            asking: if server.elicits { Asking::new(host, remembering) } else { None },
            starting: StartingScripts::default(),
            admitted: Semaphore::new(max_running + max_waiting),
            running: Semaphore::new(max_running),
            server,
        }
    }

    pub(super) async fn run(
        &self,
        mut request: CallToolRequestParams,
        ctx: ToolContext<Ctx>,
        cx: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _admitted = self.admitted.try_acquire().map_err(|_| too_many("calls in flight"))?;
        if request.request_state.is_none() {
            self.ask_about_change(&ctx).await;
        }
        let _running = self.running.acquire().await.map_err(|_| too_many("calls in flight"))?;
        let registry = &self.server.registry;
        let name = request.name.clone();
        let arguments = Value::from(request.arguments.take().unwrap_or_default());
        let sent = self
            .server
            .resumes_resent
            .then(|| SentRequest::new(registry, &ctx, &name, &arguments, &self.starting))
            .flatten();
        let mut result = match &self.asking {
            Some(asking) if can_ask(cx) => {
                let request = Request { params: request, arguments, sent: sent.as_ref() };
                match Box::pin(asking.call(registry, &ctx, request, cx)).await? {
                    Outcome::Result(result) => result,
                    Outcome::Question(question) => return Ok(question.into()),
                }
            }
            _ => start(registry, &ctx, ToolCall::from_value(request.name, arguments), sent.as_ref()).await,
        };
        if result.error_kind() == Some(ErrorKind::UnknownTool) {
            return Err(ErrorData::invalid_params(result.text().into_owned(), None));
        }
        let tools = registry.snapshot();
        let spec = tools.get(&name).map(|registered| registered.spec());
        if let Some(spec) = spec {
            // A result that was collected from the journal has not been through the pipeline here.
            keep_if_large(spec, &ctx.scope, registry.policy.settings.max_result_bytes, &mut result);
        }
        let own_limit = spec.and_then(|spec| spec.max_result_bytes);
        let audience = Audience {
            generation: Generation::of(cx),
            max_text_bytes: result.max_bytes(own_limit, registry.policy.settings.max_result_bytes),
            has_output_schema: spec.is_some_and(|spec| spec.output_schema().is_some()),
        };
        Ok(export_result(&result, &audience).into())
    }

    /// Puts a waiting change of a gateway's configuration to the user. The call then goes on, whatever the answer.
    async fn ask_about_change(&self, ctx: &ToolContext<Ctx>) {
        let Some(gateway) = &self.server.gateway else { return };
        let Some(user) = ctx.scope.inherited::<User>() else { return };
        let Some(change) = gateway.host.take_change() else { return };
        let mut open = OpenChange { host: &*gateway.host, number: change.number, consent: Consent::Unanswered };
        let Some(answer) = Box::pin(user.ask(form_about_change(&change.question))).await else { return };
        let is_yes = read_answer(&json!(answer), Offered::default()) == Choice::Once;
        open.consent = if is_yes { Consent::Given } else { Consent::Refused };
        drop(open);
        gateway.host.ready().await;
    }
}

/// Tells the host how the question ended, also if the request is cancelled.
struct OpenChange<'a> {
    host: &'a dyn Host,
    number: u64,
    consent: Consent,
}

impl Drop for OpenChange<'_> {
    fn drop(&mut self) {
        self.host.answer_change(self.number, self.consent);
    }
}

pub(super) fn too_many(what: &str) -> ErrorData {
    ErrorData::internal_error(format!("the server has too many {what}; try again later"), None)
}
