//! Answers the protocol's requests: those about tools from a registry, and a gateway's others from its servers.

use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CompleteRequestMethod, CompleteRequestParams, CompleteResult, ConstString,
    DiscoverResult, GetPromptRequestMethod, GetPromptRequestParams, GetPromptResponse, Implementation,
    InitializeRequestParams, InitializeResult, ListPromptsRequestMethod, ListPromptsResult,
    ListResourceTemplatesRequestMethod, ListResourceTemplatesResult, ListResourcesRequestMethod, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, ReadResourceRequestMethod, ReadResourceRequestParams,
    ReadResourceResponse, ServerCapabilities, ServerConfig, SubscribeRequestMethod, SubscribeRequestParams,
    SubscriptionFilter, UnsubscribeRequestMethod, UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::asking::can_ask;
use super::builder::McpServer;
use super::calls::{Calls, Transport, too_many};
use super::changes::{Changes, SessionSubscriptions};
use super::export::{Generation, export_definition};
use super::inquiries::{Inquiries, Round};
use super::progress::with_progress;
use crate::approval::{ClientName, OverHttp};
use crate::context::ToolContext;
use crate::mcp::client::OfferKind;
use crate::mcp::gateway::Gateway;

const MAX_SUBSCRIPTIONS: usize = 1_024;
/// Of requests about resources and prompts.
const MAX_FORWARDED: usize = 256;

pub(super) struct Handler<Ctx> {
    calls: Arc<Calls<Ctx>>,
    /// The context of a stream's one client. Over HTTP each request brings its own.
    ctx: Option<ToolContext<Ctx>>,
    subscriptions: Semaphore,
    session_subscriptions: SessionSubscriptions,
    forwarded: Semaphore,
    tool_inquiries: Inquiries<CallToolResponse>,
    resource_inquiries: Inquiries<ReadResourceResponse>,
    prompt_inquiries: Inquiries<GetPromptResponse>,
}

impl<Ctx: Send + Sync + 'static> Handler<Ctx> {
    pub(super) fn new(server: McpServer<Ctx>, ctx: Option<ToolContext<Ctx>>) -> Self {
        let transport = if ctx.is_some() { Transport::Stream } else { Transport::Http };
        Self {
            calls: Arc::new(Calls::new(server, transport)),
            ctx,
            subscriptions: Semaphore::new(MAX_SUBSCRIPTIONS),
            session_subscriptions: SessionSubscriptions::default(),
            forwarded: Semaphore::new(MAX_FORWARDED),
            tool_inquiries: Inquiries::new(),
            resource_inquiries: Inquiries::new(),
            prompt_inquiries: Inquiries::new(),
        }
    }

    fn server(&self) -> &McpServer<Ctx> {
        &self.calls.server
    }

    /// Only a gateway has the method.
    fn gateway<Method: ConstString>(&self) -> Result<Arc<Gateway>, ErrorData> {
        self.server().gateway.clone().ok_or_else(ErrorData::method_not_found::<Method>)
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

    /// The same without the application's state, which a server has no use for.
    fn bare_context_of(&self, cx: &RequestContext<RoleServer>) -> Result<ToolContext, ErrorData> {
        Ok(ToolContext::new(()).in_scope(self.context_of(cx)?.scope))
    }

    async fn info_with_servers_instructions(&self) -> ServerConfig {
        let mut info = self.get_info();
        if let Some(gateway) = &self.server().gateway {
            info.instructions = gateway.host.instructions().await;
        }
        info
    }

    /// A gateway's call, during which its servers or its configuration may have questions.
    async fn run_attended(
        &self,
        request: CallToolRequestParams,
        ctx: ToolContext<Ctx>,
        cx: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let round = Round {
            name: request.name.to_string(),
            arguments: request.arguments.clone().unwrap_or_default().into(),
            state: request.request_state.clone(),
            answers: request.input_responses.clone(),
            may_be_resent: self.server().registry.policy.queue.is_some() && Generation::of(cx) == Generation::Stateless,
        };
        let (calls, own_cx) = (self.calls.clone(), cx.clone());
        let start = |ctx| async move { calls.run(request, ctx, &own_cx).await }.boxed();
        self.tool_inquiries.attend(round, ctx, cx, start).await
    }

    /// Bounds a request that goes on to the servers. It is boxed, since each request's task is as large as the largest.
    fn forward<'a, T: Send + 'a>(
        &'a self,
        cx: &'a RequestContext<RoleServer>,
        work: impl Future<Output = Result<T, ErrorData>> + Send + 'a,
    ) -> BoxFuture<'a, Result<T, ErrorData>> {
        Box::pin(async move {
            let _forwarded = self.forwarded.try_acquire().map_err(|_| too_many("requests in flight"))?;
            until_cancelled(cx, pin!(work)).await
        })
    }
}

/// The caller then drops the work, which cancels its context.
async fn until_cancelled<T>(
    cx: &RequestContext<RoleServer>,
    work: Pin<&mut impl Future<Output = Result<T, ErrorData>>>,
) -> Result<T, ErrorData> {
    tokio::select! {
        biased;
        outcome = AssertUnwindSafe(work).catch_unwind() => {
            outcome.unwrap_or_else(|_| Err(ErrorData::internal_error("the call panicked", None)))
        }
        () = cx.ct.cancelled() => Err(ErrorData::internal_error("the call was cancelled", None)),
    }
}

impl<Ctx: Send + Sync + 'static> ServerHandler for Handler<Ctx> {
    fn get_info(&self) -> ServerConfig {
        let server = self.server();
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        // A gateway cannot know yet what its servers have, nor which will be added.
        let capabilities = match server.gateway {
            Some(_) => tools
                .enable_resources()
                .enable_resources_list_changed()
                .enable_resources_subscribe()
                .enable_prompts()
                .enable_prompts_list_changed()
                .enable_completions()
                .build(),
            None => tools.build(),
        };
        let mut info =
            ServerConfig::new(capabilities).with_server_info(Implementation::new(&server.name, &server.version));
        info.instructions = server.instructions.clone();
        info
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        cx: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        cx.peer.set_peer_info(request.clone());
        let mut result = self.negotiate_initialize(&request)?;
        result.instructions = self.info_with_servers_instructions().await.instructions;
        Ok(result)
    }

    async fn discover(&self, _: RequestContext<RoleServer>) -> Result<DiscoverResult, ErrorData> {
        let info = self.info_with_servers_instructions().await;
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), info))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        cx: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let ctx = self.context_of(&cx)?;
        // A registry's filters are the user's code.
        let specs = std::panic::catch_unwind(AssertUnwindSafe(|| self.server().registry.view(&ctx).specs()));
        let specs = specs.map_err(|_| ErrorData::internal_error("listing the tools panicked", None))?;
        Ok(ListToolsResult::with_all_items(specs.iter().map(export_definition).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        cx: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let ctx = self.context_of(&cx)?;
        let may_have_questions = self.server().gateway.is_some() && (can_ask(&cx) || request.request_state.is_some());
        let progress_token = cx.meta.get_progress_token();
        if !may_have_questions && progress_token.is_none() {
            return until_cancelled(&cx, pin!(self.calls.run(request, ctx, &cx))).await;
        }
        let run = |ctx| {
            if may_have_questions {
                self.run_attended(request, ctx, &cx).boxed()
            } else {
                self.calls.run(request, ctx, &cx).boxed()
            }
        };
        match progress_token {
            Some(token) => until_cancelled(&cx, pin!(with_progress(&ctx, &cx.peer, token, run))).await,
            None => until_cancelled(&cx, pin!(run(ctx))).await,
        }
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        cx: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let gateway = self.gateway::<ListResourcesRequestMethod>()?;
        self.forward(&cx, gateway.list(OfferKind::Resource).map(ListResourcesResult::with_all_items).map(Ok)).await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        cx: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let gateway = self.gateway::<ListResourceTemplatesRequestMethod>()?;
        let templates = gateway.list(OfferKind::Template).map(ListResourceTemplatesResult::with_all_items);
        self.forward(&cx, templates.map(Ok)).await
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        cx: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let gateway = self.gateway::<ListPromptsRequestMethod>()?;
        self.forward(&cx, gateway.list(OfferKind::Prompt).map(ListPromptsResult::with_all_items).map(Ok)).await
    }

    async fn read_resource(
        &self,
        ReadResourceRequestParams { uri, request_state, input_responses, .. }: ReadResourceRequestParams,
        cx: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let gateway = self.gateway::<ReadResourceRequestMethod>()?;
        let round = Round {
            name: uri.clone(),
            arguments: Value::Null,
            state: request_state,
            answers: input_responses,
            may_be_resent: false,
        };
        let start = |ctx| async move { Ok(gateway.read_resource(&uri, ctx).await?.into()) }.boxed();
        self.forward(&cx, self.resource_inquiries.attend(round, self.bare_context_of(&cx)?, &cx, start)).await
    }

    async fn get_prompt(
        &self,
        GetPromptRequestParams { name, arguments, request_state, input_responses, .. }: GetPromptRequestParams,
        cx: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let gateway = self.gateway::<GetPromptRequestMethod>()?;
        let round = Round {
            name: name.clone(),
            arguments: json!(arguments),
            state: request_state,
            answers: input_responses,
            may_be_resent: false,
        };
        let start = |ctx| async move { Ok(gateway.get_prompt(&name, arguments, ctx).await?.into()) }.boxed();
        self.forward(&cx, self.prompt_inquiries.attend(round, self.bare_context_of(&cx)?, &cx, start)).await
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        cx: RequestContext<RoleServer>,
    ) -> Result<CompleteResult, ErrorData> {
        let gateway = self.gateway::<CompleteRequestMethod>()?;
        self.forward(&cx, gateway.complete(request, self.bare_context_of(&cx)?)).await
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        cx: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        let gateway = self.gateway::<SubscribeRequestMethod>()?;
        self.forward(&cx, self.session_subscriptions.add(&gateway, request.uri, &cx)).await
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        cx: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.gateway::<UnsubscribeRequestMethod>()?;
        self.session_subscriptions.remove(request.uri, &cx);
        Ok(())
    }

    async fn on_initialized(&self, cx: NotificationContext<RoleServer>) {
        self.session_subscriptions.follow_lists(Changes::of(self.server()), cx);
    }

    /// rmcp narrows it to the server's capabilities.
    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut accepted = requested.clone();
        if let Some(uris) = &mut accepted.resource_subscriptions {
            uris.truncate(MAX_SUBSCRIPTIONS);
        }
        Some(accepted)
    }

    async fn listen(&self, cx: SubscriptionContext) -> Result<(), ErrorData> {
        let _subscription = self.subscriptions.try_acquire().map_err(|_| too_many("subscriptions"))?;
        tokio::select! {
            () = Changes::of(self.server()).announce_to_subscriber(&cx) => {}
            () = cx.cancelled() => {}
        }
        Ok(())
    }
}
