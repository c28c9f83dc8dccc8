//! Takes what a server says unasked: progress, notices of change, and on the older revisions its questions.

use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::{
    ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationCapability, Implementation,
    ProgressNotificationParam, ProgressToken, ProtocolVersion, ResourceUpdatedNotificationParam,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use tokio::sync::{Mutex, Notify, Semaphore};

use super::offers::{Notice, Offers};
use super::watched::Watched;
use crate::approval::Sender;
use crate::context::{Progress, ToolContext};
use crate::mcp::user::User;

/// How many of one server's questions may be open.
const MAX_QUESTIONS: usize = 64;

pub(super) struct Listener {
    pub(super) server: String,
    pub(super) is_behind_gateway: bool,
    pub(super) offers: Arc<Offers>,
    pub(super) watched: Arc<Watched>,
    pub(super) list_changed: Notify,
    /// Locked while a request is sent, since its token is known only afterwards.
    pub(super) calls: Mutex<HashMap<ProgressToken, ToolContext>>,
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
        let calls: Vec<ToolContext> = self.calls.lock().await.values().cloned().collect();
        let first = calls.first().ok_or("no call is in flight")?;
        if calls.iter().any(|call| Sender::of(&call.scope) != Sender::of(&first.scope)) {
            return Err("several clients have calls in flight, and the question does not say whose it is");
        }
        // The server may do nothing else until it has its answer.
        let _suspensions: Vec<_> = calls.iter().map(|call| call.scope.suspend()).collect();
        for user in calls.iter().filter_map(|call| User::for_question_in(&call.scope)) {
            // The request that carries the question may be another call's, and end first.
            if let Some(answer) = user.ask_for(&self.server, form.clone()).await {
                return Ok(answer);
            }
        }
        Err("the client cannot ask its user, or no answer came")
    }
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
        answer.map_err(|reason| ErrorData::invalid_request(format!("The user was not asked: {reason}."), None))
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
        let Some(ctx) = calls.get(&report.progress_token) else { return };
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
