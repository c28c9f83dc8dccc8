//! Takes what a server says unasked: progress, notices of change, and on the older revisions its questions.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use rmcp::model::{
    ClientCapabilities, ClientConfig, CustomRequest, CustomResult, ElicitRequestParams, ElicitResult,
    ElicitationCapability, ErrorCode, Implementation, ProgressNotificationParam, ProgressToken, ProtocolVersion,
    ResourceUpdatedNotificationParam,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::json;
use tokio::sync::{Mutex, Notify, Semaphore};

use super::form::read_form;
use super::offers::{Notice, Offers};
use super::watched::Watched;
use crate::approval::Sender;
use crate::context::{Progress, Scope, ToolContext};
use crate::mcp::user::{NOBODY_TO_ASK, User};

/// How many of one server's questions may be open.
const MAX_QUESTIONS: usize = 64;

#[derive(Clone)]
pub(super) struct SentCall {
    pub(super) ctx: ToolContext,
    pub(super) sent: Instant,
}

pub(super) struct Listener {
    pub(super) server: String,
    pub(super) is_behind_gateway: bool,
    pub(super) offers: Arc<Offers>,
    pub(super) watched: Arc<Watched>,
    pub(super) list_changed: Notify,
    /// Locked while a request is sent, since its token is known only afterwards.
    pub(super) calls: Mutex<HashMap<ProgressToken, SentCall>>,
    questions: Semaphore,
}

impl Listener {
    pub(super) fn new(server: &str, is_behind_gateway: bool, offers: Arc<Offers>, watched: Arc<Watched>) -> Self {
        Self {
            server: server.to_owned(),
            is_behind_gateway,
            offers,
            watched,
            list_changed: Notify::new(),
            calls: Mutex::default(),
            questions: Semaphore::new(MAX_QUESTIONS),
        }
    }

    pub(super) fn announce_update(&self, uri: String) {
        self.offers.announce(Notice::Updated { server: self.server.clone(), uri });
    }

    /// Nothing in a question says which call it belongs to. So it is asked only if all calls in flight are one client's.
    async fn pass_on(&self, form: ElicitRequestParams) -> Result<ElicitResult, &'static str> {
        let _open = self.questions.try_acquire().map_err(|_| "too many questions are open")?;
        let mut in_flight: Vec<SentCall> = self.calls.lock().await.values().cloned().collect();
        // A server mostly asks as soon as it is called.
        in_flight.sort_by_key(|call| Reverse(call.sent));
        let scopes: Vec<&Scope> = in_flight.iter().map(|call| &*call.ctx.scope).collect();
        let latest = scopes.first().ok_or("no call is in flight")?;
        if scopes.iter().any(|scope| Sender::of(scope) != Sender::of(latest)) {
            return Err("several clients have calls in flight, and the question does not say whose it is");
        }
        let user = scopes.iter().find_map(|scope| User::for_question_in(scope)).ok_or(NOBODY_TO_ASK)?;

        // The server may do nothing else until it has its answer.
        let _suspensions: Vec<_> = scopes.iter().map(|scope| scope.suspend()).collect();
        tokio::select! {
            answer = user.ask_for(&self.server, form) => answer.ok_or(NOBODY_TO_ASK),
            _ = join_all(scopes.iter().map(|scope| scope.cancelled())) => Err("the call was cancelled"),
        }
    }
}

fn not_asked(reason: &str) -> ErrorData {
    ErrorData::invalid_request(format!("The user was not asked: {reason}."), None)
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new("toolwright", env!("CARGO_PKG_VERSION"));
        let mut capabilities = ClientCapabilities::default();
        if self.is_behind_gateway {
            capabilities.elicitation = Some(ElicitationCapability::new().with_form(Default::default()));
        }
        ClientConfig::new(capabilities, name).with_protocol_version(ProtocolVersion::V_2025_11_25)
    }

    async fn create_elicitation(
        &self,
        form: ElicitRequestParams,
        cx: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = cx.ct.run_until_cancelled(self.pass_on(form)).await.unwrap_or(Err("it was withdrawn"));
        answer.map_err(not_asked)
    }

    /// A form that rmcp cannot read arrives here.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        cx: RequestContext<RoleClient>,
    ) -> Result<CustomResult, ErrorData> {
        if request.method != "elicitation/create" || !self.is_behind_gateway {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        }
        let form = read_form(&request.params.unwrap_or_default()).map_err(not_asked)?;
        Ok(CustomResult(json!(self.create_elicitation(form, cx).await?)))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.notify_one();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.offers.announce(Notice::Resources);
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.offers.announce(Notice::Prompts);
    }

    async fn on_resource_updated(&self, update: ResourceUpdatedNotificationParam, _: NotificationContext<RoleClient>) {
        self.announce_update(update.uri);
    }

    async fn on_progress(&self, report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let calls = self.calls.lock().await;
        let Some(SentCall { ctx, .. }) = calls.get(&report.progress_token) else { return };
        let mut progress = Progress::new(report.progress);
        if let Some(total) = report.total {
            progress = progress.with_total(total);
        }
        if let Some(message) = report.message {
            progress = progress.with_message(message);
        }
        ctx.report_progress(progress);
    }
}
