//! Puts a call that needs approval to the client's user.
//!
//! The older revisions let a server ask in the middle of a request. On 2026-07-28 it must answer with a question and
//! be called again, so the call is queued meanwhile: in the registry's journal, or else in memory. A gateway with a journal
//! queues a script's calls on the older revisions too.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult, RequestStateCodec,
    SealOptions,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleServer};
use serde_json::{Value, json};

use super::export::Generation;
use super::question::{Choice, Question, plan_to_offer, read_answer};
use crate::approval::{
    ClientName, JournalError, Lifetime, Located, MemoryStore, Queue, Record, SentRequest, locate, resume,
};
use crate::context::{Effect, ToolContext};
use crate::registry::{Approval, Approver, Requester, ToolRegistry};
use crate::stored::digest::digest;
use crate::tool::{CheckedCall, ErrorKind, ToolCall, ToolError, ToolResult};

const QUESTION: &str = "approval";
const DECIDED_BY: &str = "the MCP client's user";
const ANSWER_TIME: Duration = Duration::from_secs(3600);

pub(super) struct Asking {
    memory: Arc<Queue>,
    /// Signs the id of the queued call, so that a client can answer only what it was asked.
    codec: RequestStateCodec,
}

pub(super) enum Outcome {
    Result(ToolResult),
    Question(InputRequiredResult),
}

pub(super) struct Request<'a> {
    /// Without its arguments.
    pub(super) params: CallToolRequestParams,
    pub(super) arguments: Value,
    /// Present if the same request, sent again, is to resume this one.
    pub(super) sent: Option<&'a SentRequest<'a>>,
}

pub(super) fn can_ask(cx: &RequestContext<RoleServer>) -> bool {
    let elicitation = cx.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    elicitation.is_some_and(|elicitation| elicitation.supports_form())
}

impl Asking {
    /// `None` if the system has no randomness for a key.
    pub(super) fn new() -> Option<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).ok()?;
        let mut memory = Queue::new(Arc::new(MemoryStore::default()));
        memory.timing.expiry = ANSWER_TIME;
        Some(Self { memory: Arc::new(memory), codec: RequestStateCodec::try_new(key).ok()? })
    }

    pub(super) async fn call<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        Request { params: request, arguments, sent }: Request<'_>,
        cx: &RequestContext<RoleServer>,
    ) -> Result<Outcome, ErrorData> {
        let binding =
            digest(json!([request.name, arguments, ctx.principal(), ctx.tenant(), ClientName::of(&ctx.scope)]));
        let call = ToolCall::from_value(request.name, arguments);
        if Generation::of(cx) == Generation::Handshake {
            if let Some(sent) = sent.filter(|sent| sent.is_script) {
                return Ok(Outcome::Result(ask_at_each_pause(registry, ctx, call, sent, &cx.peer).await));
            }
            let ctx = ctx.attach(Requester::<Ctx> { approver: Some(Arc::new(InPlace(cx.peer.clone()))), queue: None });
            return Ok(Outcome::Result(start(registry, &ctx, call, sent).await));
        }

        let ctx = ctx.attach(Requester::<Ctx> { approver: None, queue: Some(self.memory.clone()) });
        let result = match request.request_state {
            None => start(registry, &ctx, call, sent).await,
            Some(state) => {
                let id = self.unseal(&state, &binding)?;
                let answer = request.input_responses.as_ref().and_then(|answers| answers.get(QUESTION));
                resume_with_answer(registry, &ctx, &id, answer, sent).await
            }
        };

        // A script may have gone on to its next call that needs approval.
        if let Some((id, form)) = question_of(registry, &ctx, &result).await {
            let questions = BTreeMap::from([(QUESTION.into(), InputRequest::Elicitation(ElicitRequest::new(form)))]);
            return Ok(Outcome::Question(InputRequiredResult::new(Some(questions), Some(self.seal(&id, &binding)))));
        }
        Ok(Outcome::Result(result))
    }

    /// The request state that goes with a question. It opens only for the same `binding`: this call of this client.
    fn seal(&self, id: &str, binding: &str) -> String {
        self.codec.seal_with(id.as_bytes(), &SealOptions::new().associated_data(binding.as_bytes()).ttl(ANSWER_TIME))
    }

    fn unseal(&self, state: &str, binding: &str) -> Result<String, ErrorData> {
        let id = self.codec.open_with(state, binding.as_bytes()).ok().and_then(|id| String::from_utf8(id).ok());
        id.ok_or_else(|| ErrorData::invalid_params("the request state has expired or is not this call's", None))
    }
}

/// The call that a result waits on, with the form that asks about it.
async fn question_of<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    result: &ToolResult,
) -> Option<(String, ElicitRequestParams)> {
    let id = result.pending_id().filter(|_| result.awaits_approval())?;
    let Ok(Located::Found(queue, record)) = locate(registry, ctx, id).await else { return None };
    let record = queue.with_plan(*record).await.ok().filter(|record| !record.body.takes_result)?;
    Some((id.to_owned(), Question::about_record(&record, queue.store.is_durable()).into_form()))
}

/// Asks in the middle of the request, but with the script paused in the journal. If the client then gives up or the gateway
/// dies, the same request goes on from where it was, and not from its start.
async fn ask_at_each_pause<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    call: ToolCall,
    sent: &SentRequest<'_>,
    client: &Peer<RoleServer>,
) -> ToolResult {
    let mut result = sent.call_or_resume(registry, ctx, call).await;
    while let Some((id, form)) = question_of(registry, ctx, &result).await
        && let Ok(answer) = client.create_elicitation_with_timeout(form, Some(ANSWER_TIME)).await
    {
        result = resume_with_answer(registry, ctx, &id, Some(&json!(answer)), Some(sent)).await;
        // The answer could not be recorded, and to ask again would not help.
        if result.pending_id() == Some(&id) {
            break;
        }
    }
    result
}

async fn start<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    call: ToolCall,
    sent: Option<&SentRequest<'_>>,
) -> ToolResult {
    match sent {
        Some(sent) => sent.call_or_resume(registry, ctx, call).await,
        None => registry.call(ctx, call).await,
    }
}

async fn resume_with_answer<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    id: &str,
    answer: Option<&Value>,
    sent: Option<&SentRequest<'_>>,
) -> ToolResult {
    match (locate(registry, ctx, id).await, answer) {
        (Ok(Located::Missing), _) => {
            let message = "The question has lapsed, so this answer ran nothing. A new call will ask again.";
            return ToolError::new(ErrorKind::Denied, message).with_effect(Effect::NotStarted).into();
        }
        (Ok(Located::Found(queue, record)), Some(answer)) => {
            // If the call was decided already, that decision stands.
            if let Err(error) = record_answer(&queue, *record, answer).await {
                tracing::debug!(%error, id, "an answer was not recorded");
            }
        }
        _ => {}
    }
    let Some(sent) = sent else { return resume(registry, ctx, id, Lifetime::EndsWithCaller).await };
    let mut result = resume(registry, ctx, id, Lifetime::PausesWithCaller).await;
    sent.follow_up(&mut result).await;
    result
}

async fn record_answer(queue: &Queue, record: Record, answer: &Value) -> Result<Record, JournalError> {
    let record = queue.with_plan(record).await?;
    match read_answer(answer, plan_to_offer(&record).is_some()) {
        Choice::Once => queue.approve(record.id(), DECIDED_BY, None).await,
        Choice::Plan => queue.approve_plan(record.id(), DECIDED_BY).await,
        Choice::Refused(reason) => queue.deny(record.id(), DECIDED_BY, reason).await,
    }
}

/// Asks in the middle of the request.
struct InPlace(Peer<RoleServer>);

#[async_trait]
impl<Ctx: Send + Sync + 'static> Approver<Ctx> for InPlace {
    async fn approve(&self, _: &ToolContext<Ctx>, call: &CheckedCall<'_>) -> Approval {
        let form = Question::about_call(call).into_form();
        let Ok(answer) = self.0.create_elicitation_with_timeout(form, Some(ANSWER_TIME)).await else {
            return Approval::Deferred;
        };
        match read_answer(&json!(answer), call.plan().is_some()) {
            Choice::Once => Approval::Granted,
            Choice::Plan => Approval::PlanGranted,
            Choice::Refused(reason) => Approval::refused(reason),
        }
    }

    fn takes_plans(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_opens_only_for_its_own_call_and_server() {
        let asking = Asking::new().unwrap();
        let state = asking.seal("7", "this call");
        assert_eq!(asking.unseal(&state, "this call").unwrap(), "7");
        assert!(asking.unseal(&state, "another call").is_err());
        assert!(Asking::new().unwrap().unseal(&state, "this call").is_err());
    }
}
