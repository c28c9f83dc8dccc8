//! Puts a call that needs approval to the client's user.
//!
//! The older revisions let a server ask in the middle of a request. On 2026-07-28 it must answer with a question and
//! be called again, so the call is queued meanwhile: in the registry's journal, or else in memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitationSchema, InputRequest, InputRequiredResult,
    RequestStateCodec, SealOptions,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleServer};
use serde_json::{Value, json};

use crate::ledger::{Ledger, MemoryStore, digest};
use crate::registry::{Ambient, Approval, Approver, CheckedCall, ToolRegistry};
use crate::text::printable;
use crate::tool::{ErrorKind, ToolCall, ToolContext, ToolResult};

const QUESTION: &str = "approval";
const ANSWER_TIME: Duration = Duration::from_secs(3600);
const DECLINED: &str = "the user declined";

pub(super) struct Asking {
    memory: Arc<Ledger>,
    /// Signs the id of the queued call, so that a client can answer only what it was asked.
    codec: RequestStateCodec,
}

pub(super) enum Outcome {
    Result(ToolResult),
    Question(InputRequiredResult),
}

pub(super) fn can_ask(cx: &RequestContext<RoleServer>) -> bool {
    cx.client_capabilities()
        .and_then(|capabilities| capabilities.elicitation)
        .is_some_and(|elicitation| elicitation.supports_form())
}

impl Asking {
    /// `None` if the system has no randomness for a key.
    pub(super) fn new() -> Option<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).ok()?;
        let mut memory = Ledger::new(Arc::new(MemoryStore::default()));
        memory.expiry = ANSWER_TIME;
        Some(Self { memory: Arc::new(memory), codec: RequestStateCodec::try_new(key).ok()? })
    }

    pub(super) async fn call<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        request: CallToolRequestParams,
        cx: &RequestContext<RoleServer>,
        is_modern: bool,
    ) -> Result<Outcome, ErrorData> {
        let arguments = Value::from(request.arguments.unwrap_or_default());
        if !is_modern {
            let ctx = ctx.attach(Ambient::<Ctx> { approver: Some(Arc::new(InPlace(cx.peer.clone()))), queue: None });
            return Ok(Outcome::Result(registry.call(&ctx, ToolCall::from_value(request.name, arguments)).await));
        }
        let ctx = ctx.attach(Ambient::<Ctx> { approver: None, queue: Some(self.memory.clone()) });
        let ledger = registry.policy.queue.as_ref().and_then(Ledger::behind).unwrap_or(&self.memory);
        let binding = digest(json!([request.name, arguments, ctx.principal()]));
        let result = match request.request_state {
            None => registry.call(&ctx, ToolCall::from_value(request.name, arguments)).await,
            Some(state) => {
                let id =
                    self.codec.open_with(&state, binding.as_bytes()).ok().and_then(|id| String::from_utf8(id).ok());
                let id = id.ok_or_else(|| {
                    ErrorData::invalid_params("the request state has expired or is not this call's", None)
                })?;
                if let Some(answer) = request.input_responses.as_ref().and_then(|answers| answers.get(QUESTION)) {
                    // If the call was decided already, that decision stands.
                    let _ = ledger.decide(&id, "the MCP client's user", (!is_yes(answer)).then_some(DECLINED)).await;
                }
                ledger.resume(registry, &ctx, &id, false).await
            }
        };
        let pending = result.pending_id().filter(|_| result.error_kind() == Some(ErrorKind::ApprovalRequired));
        let Some(id) = pending else { return Ok(Outcome::Result(result)) };
        let Ok(Some(record)) = ledger.get(id).await else { return Ok(Outcome::Result(result)) };
        let state = self
            .codec
            .seal_with(id.as_bytes(), &SealOptions::new().associated_data(binding.as_bytes()).ttl(ANSWER_TIME));
        let question = InputRequest::Elicitation(ElicitRequest::new(question(record.tool(), record.arguments())));
        Ok(Outcome::Question(InputRequiredResult::new(
            Some(BTreeMap::from([(QUESTION.into(), question)])),
            Some(state),
        )))
    }
}

fn question(tool: &str, arguments: &Value) -> ElicitRequestParams {
    let message = printable(&format!("Allow {tool} to run with these arguments?\n{arguments:#}")).into_owned();
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema: ElicitationSchema::builder().build_unchecked(),
    }
}

fn is_yes(answer: &Value) -> bool {
    answer["action"] == "accept"
}

struct InPlace(Peer<RoleServer>);

#[async_trait]
impl<Ctx: Send + Sync + 'static> Approver<Ctx> for InPlace {
    async fn approve(&self, _: &ToolContext<Ctx>, call: &CheckedCall<'_>) -> Approval {
        match self
            .0
            .create_elicitation_with_timeout(question(call.name(), &call.arguments().to_value()), Some(ANSWER_TIME))
            .await
        {
            Ok(answer) if is_yes(&json!(answer)) => Approval::Granted,
            Ok(_) => Approval::refused(DECLINED),
            Err(_) => Approval::Deferred,
        }
    }
}
