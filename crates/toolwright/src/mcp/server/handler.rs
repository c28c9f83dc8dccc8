//! Answers the protocol's requests from a registry.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::asking::{Asking, Outcome, Request, can_ask};
use super::builder::McpServer;
use super::changes::{announce_to_session, announce_to_subscriber};
use super::export::{Audience, Generation, export_definition, export_result};
use super::progress::with_progress;
use crate::approval::{ClientName, OverHttp, SentRequest, StartingScripts};
use crate::context::ToolContext;
use crate::tool::{ErrorKind, ToolCall, keep_if_large};

const MAX_WAITING: usize = 16_384;
const MAX_SUBSCRIPTIONS: usize = 1_024;

pub(super) struct Handler<Ctx> {
    server: McpServer<Ctx>,
    /// The context of a stream's one client. Over HTTP each request brings its own.
    ctx: Option<ToolContext<Ctx>>,
    asking: Option<Asking>,
    starting: StartingScripts,
    /// The calls that run, and those that wait their turn.
    admitted: Semaphore,
    running: Semaphore,
    subscriptions: Semaphore,
}

impl<Ctx: Send + Sync + 'static> Handler<Ctx> {
    pub(super) fn new(server: McpServer<Ctx>, ctx: Option<ToolContext<Ctx>>) -> Self {
        let max_running = server.max_calls.min(Semaphore::MAX_PERMITS - MAX_WAITING);
        let max_waiting = if ctx.is_some() { MAX_WAITING } else { 0 };
        Self {
            asking: if server.elicits { Asking::new() } else { None },
            starting: StartingScripts::default(),
            admitted: Semaphore::new(max_running + max_waiting),
            running: Semaphore::new(max_running),
            subscriptions: Semaphore::new(MAX_SUBSCRIPTIONS),
            server,
            ctx,
        }
    }

    fn context_of(&self, cx: &RequestContext<RoleServer>) -> Result<ToolContext<Ctx>, ErrorData> {
        let of_request = || cx.extensions.get::<http::request::Parts>()?.extensions.get::<ToolContext<Ctx>>();
        let ctx = self.ctx.as_ref().or_else(of_request);
        let ctx = ctx.ok_or_else(|| ErrorData::internal_error("the request has no context", None))?;
        let ctx = if self.ctx.is_some() { ctx.clone() } else { ctx.attach(OverHttp) };
        match cx.client_info() {
            Some(client) => Ok(ctx.attach(ClientName(client.name))),
            None => Ok(ctx),
        }
    }

    async fn run(
        &self,
        mut request: CallToolRequestParams,
        ctx: ToolContext<Ctx>,
        cx: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _admitted = self.admitted.try_acquire().map_err(|_| too_many("calls in flight"))?;
        let _running = self.running.acquire().await.map_err(|_| too_many("calls in flight"))?;
        let registry = &self.server.registry;
        let name = request.name.clone();
        let arguments = Value::from(request.arguments.take().unwrap_or_default());
        let sent = self
            .server
            .resumes_resent
            .then(|| SentRequest::new(registry, &ctx, &name, &arguments, &self.starting))
            .flatten();
        let mut result = match (&self.asking, &sent) {
            (Some(asking), _) if can_ask(cx) => {
                let request = Request { params: request, arguments, sent: sent.as_ref() };
                match Box::pin(asking.call(registry, &ctx, request, cx)).await? {
                    Outcome::Result(result) => result,
                    Outcome::Question(question) => return Ok(question.into()),
                }
            }
            (_, Some(sent)) => {
                Box::pin(sent.call_or_resume(registry, &ctx, ToolCall::from_value(request.name, arguments))).await
            }
            (_, None) => registry.call(&ctx, ToolCall::from_value(request.name, arguments)).await,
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
}

fn too_many(what: &str) -> ErrorData {
    ErrorData::internal_error(format!("the server has too many {what}; try again later"), None)
}

impl<Ctx: Send + Sync + 'static> ServerHandler for Handler<Ctx> {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        let name = Implementation::new(&self.server.name, &self.server.version);
        let config = ServerConfig::new(capabilities).with_server_info(name);
        match &self.server.instructions {
            Some(instructions) => config.with_instructions(instructions),
            None => config,
        }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        cx: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let ctx = self.context_of(&cx)?;
        // A registry's filters are the user's code.
        let specs = std::panic::catch_unwind(AssertUnwindSafe(|| self.server.registry.view(&ctx).specs()));
        let specs = specs.map_err(|_| ErrorData::internal_error("listing the tools panicked", None))?;
        Ok(ListToolsResult::with_all_items(specs.iter().map(export_definition).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        cx: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let ctx = self.context_of(&cx)?;
        let work = async {
            match cx.meta.get_progress_token() {
                Some(token) => with_progress(&ctx, &cx.peer, token, |ctx| Box::pin(self.run(request, ctx, &cx))).await,
                None => self.run(request, ctx, &cx).await,
            }
        };
        // Dropping the call cancels the tool's context.
        tokio::select! {
            biased;
            outcome = AssertUnwindSafe(work).catch_unwind() => {
                outcome.unwrap_or_else(|_| Err(ErrorData::internal_error("the call panicked", None)))
            }
            () = cx.ct.cancelled() => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }

    async fn on_initialized(&self, cx: NotificationContext<RoleServer>) {
        tokio::spawn(announce_to_session(self.server.registry.changes(), cx.peer));
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, cx: SubscriptionContext) -> Result<(), ErrorData> {
        let _subscription = self.subscriptions.try_acquire().map_err(|_| too_many("subscriptions"))?;
        tokio::select! {
            () = announce_to_subscriber(self.server.registry.changes(), &cx) => {}
            () = cx.cancelled() => {}
        }
        Ok(())
    }
}
