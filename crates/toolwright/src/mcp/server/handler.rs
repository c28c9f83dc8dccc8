//! Answers the protocol's requests from a registry.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{Semaphore, mpsc, watch};

use super::McpServer;
use super::asking::{Asking, Outcome, can_ask};
use crate::approval::ClientName;
use crate::context::{Progress, ToolContext};
use crate::mcp::content::{Audience, export};
use crate::tool::{ErrorKind, ToolCall};

const MAX_WAITING: usize = 16_384;
const MAX_SUBSCRIPTIONS: usize = 1_024;
const MAX_QUEUED_PROGRESS: usize = 256;

pub(super) struct Handler<Ctx> {
    server: McpServer<Ctx>,
    /// The context of a stream's one client. Over HTTP each request brings its own.
    ctx: Option<ToolContext<Ctx>>,
    asking: Option<Asking>,
    admitted: Semaphore,
    running: Semaphore,
    subscriptions: Semaphore,
}

impl<Ctx: Send + Sync + 'static> Handler<Ctx> {
    pub(super) fn new(server: McpServer<Ctx>, ctx: Option<ToolContext<Ctx>>) -> Self {
        let running = server.max_calls.min(Semaphore::MAX_PERMITS - MAX_WAITING);
        let admitted = Semaphore::new(running + if ctx.is_some() { MAX_WAITING } else { 0 });
        Self {
            asking: server.elicits.then(Asking::new).flatten(),
            admitted,
            running: Semaphore::new(running),
            subscriptions: Semaphore::new(MAX_SUBSCRIPTIONS),
            server,
            ctx,
        }
    }

    async fn run(
        &self,
        request: CallToolRequestParams,
        ctx: &ToolContext<Ctx>,
        cx: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let busy = || ErrorData::internal_error("the server has too many calls in flight; try again later", None);
        let _admitted = self.admitted.try_acquire().map_err(|_| busy())?;
        let _running = self.running.acquire().await.map_err(|_| busy())?;
        let (registry, name) = (&self.server.registry, request.name.clone());
        let is_modern = cx.protocol_version().is_some_and(|version| !version.has_initialize());
        let ctx = &match cx.client_info() {
            Some(client) => ctx.attach(ClientName(client.name)),
            None => ctx.clone(),
        };
        let result = match self.asking.as_ref().filter(|_| can_ask(cx)) {
            Some(asking) => match Box::pin(asking.call(registry, ctx, request, cx, is_modern)).await? {
                Outcome::Result(result) => result,
                Outcome::Question(question) => return Ok(question.into()),
            },
            None => {
                registry
                    .call(ctx, ToolCall::from_value(request.name, request.arguments.unwrap_or_default().into()))
                    .await
            }
        };
        if result.error_kind() == Some(ErrorKind::UnknownTool) {
            return Err(ErrorData::invalid_params(result.text().into_owned(), None));
        }
        let audience =
            Audience { max_text_bytes: registry.policy.settings.max_result_bytes, takes_any_value: is_modern };
        Ok(export(result, &audience, || registry.spec(&name).is_some_and(|spec| spec.output_schema().is_some())).into())
    }

    async fn run_with_progress(
        &self,
        request: CallToolRequestParams,
        ctx: &ToolContext<Ctx>,
        cx: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(token) = cx.meta.get_progress_token() else { return self.run(request, ctx, cx).await };
        let (reporter, mut reports) = mpsc::channel::<Option<Progress>>(MAX_QUEUED_PROGRESS);
        let finisher = reporter.clone();
        let ctx = ctx.clone().with_progress(move |progress| drop(reporter.try_send(Some(progress))));
        let forward = async {
            let mut last = f64::NEG_INFINITY;
            while let Some(Some(progress)) = reports.recv().await {
                // The protocol wants it to grow, which several tools in one script do not make it do.
                if progress.done() > last && progress.done().is_finite() {
                    last = progress.done();
                    let mut report = ProgressNotificationParam::new(token.clone(), last);
                    (report.total, report.message) = (progress.total(), progress.message().map(String::from));
                    let _ = cx.peer.notify_progress(report).await;
                }
            }
        };
        let work = async {
            let outcome = Box::pin(self.run(request, &ctx, cx)).await;
            let _ = finisher.send(None).await;
            outcome
        };
        tokio::join!(work, forward).0
    }
}

/// Waits for the tools to change, and a moment more for the changes that come with the first.
async fn next_change(changes: &mut watch::Receiver<u64>) -> Option<()> {
    changes.changed().await.ok()?;
    tokio::time::sleep(Duration::from_millis(20)).await;
    changes.mark_unchanged();
    Some(())
}

impl<Ctx: Send + Sync + 'static> ServerHandler for Handler<Ctx> {
    fn get_info(&self) -> ServerConfig {
        let McpServer { name, version, instructions, .. } = &self.server;
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build());
        instructions
            .iter()
            .fold(config.with_server_info(Implementation::new(name, version)), ServerConfig::with_instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let specs = std::panic::catch_unwind(AssertUnwindSafe(|| self.server.registry.specs()));
        let specs = specs.map_err(|_| ErrorData::internal_error("listing the tools panicked", None))?;
        let tools = specs.iter().filter_map(|spec| serde_json::to_value(spec).and_then(serde_json::from_value).ok());
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        cx: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let brought = || cx.extensions.get::<http::request::Parts>()?.extensions.get::<ToolContext<Ctx>>();
        let ctx = self
            .ctx
            .as_ref()
            .or_else(brought)
            .ok_or_else(|| ErrorData::internal_error("the request has no context", None))?;
        let work = AssertUnwindSafe(self.run_with_progress(request, ctx, &cx)).catch_unwind();
        // Dropping the call cancels the tool's context.
        tokio::select! {
            biased;
            outcome = work => outcome.unwrap_or_else(|_| Err(ErrorData::internal_error("the call panicked", None))),
            () = cx.ct.cancelled() => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }

    async fn on_initialized(&self, cx: NotificationContext<RoleServer>) {
        let mut changes = self.server.registry.changes();
        tokio::spawn(async move {
            while !cx.peer.is_transport_closed() {
                match tokio::time::timeout(Duration::from_secs(60), changes.changed()).await {
                    Ok(Ok(())) => changes.mark_changed(),
                    Ok(Err(_)) => return,
                    Err(_) => continue,
                }
                next_change(&mut changes).await;
                let _ = cx.peer.notify_tool_list_changed().await;
            }
        });
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    async fn listen(&self, cx: SubscriptionContext) -> Result<(), ErrorData> {
        let busy = |_| ErrorData::internal_error("the server has too many subscriptions; try again later", None);
        let _subscription = self.subscriptions.try_acquire().map_err(busy)?;
        let mut changes = self.server.registry.changes();
        let notify = async {
            while next_change(&mut changes).await.is_some() {
                let _ = cx.sink().notify_tool_list_changed().await;
            }
        };
        tokio::select! {
            () = notify => Ok(()),
            () = cx.cancelled() => Ok(()),
        }
    }
}
