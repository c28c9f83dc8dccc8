//! Takes one call to its server, and sends it again where that is both safe and of use.

use std::sync::Arc;

use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest};
use serde_json::Value;

use super::connection::Connection;
use super::failure::{Failure, Remedy};
use super::pacing::Backoff;
use super::server::Server;
use crate::context::{Effect, ToolContext};
use crate::text::quote;

/// How often a server may put a call off by handing back its state.
const MAX_ROUNDS: usize = 16;

pub(super) struct Call<'a> {
    pub(super) server: &'a Server,
    pub(super) params: CallToolRequestParams,
    /// It was let through as a call that only reads.
    pub(super) is_read: bool,
    /// Takes its progress, and its effect at each moment, since it may time out at any.
    pub(super) ctx: ToolContext,
}

pub(super) enum Answer {
    Result(Value),
    /// The server has questions for the user or the model.
    Questions,
}

/// What a result asks the client to do.
#[derive(Debug, PartialEq)]
enum Next {
    Finish,
    AnswerQuestions,
    SendBack(String),
    Unsupported(String),
}

impl Call<'_> {
    pub(super) async fn complete(mut self) -> Result<Answer, Failure> {
        let mut result = self.deliver().await?;
        let mut backoff = Backoff::for_rounds();
        let mut rounds = 0;
        loop {
            match next_after(&result) {
                Next::Finish => return Ok(Answer::Result(result)),
                Next::AnswerQuestions => return Ok(Answer::Questions),
                Next::Unsupported(cause) => return Err(Failure::Unfinished(cause)),
                Next::SendBack(_) if rounds == MAX_ROUNDS => {
                    return Err(Failure::Unfinished(format!("it still had no result after {MAX_ROUNDS} more rounds")));
                }
                Next::SendBack(state) => self.params.request_state = Some(state),
            }
            rounds += 1;
            tokio::time::sleep(backoff.next_pause()).await;
            result = self.deliver().await.map_err(Failure::midway)?;
        }
    }

    /// Sends the request, and once more if it was refused for a reason that has since been put right.
    async fn deliver(&self) -> Result<Value, Failure> {
        let connection = self.server.connection().await?;
        let failure = match self.send(&connection).await {
            Ok(result) => return Ok(result),
            Err(failure) => failure,
        };
        let Some(remedy) = failure.remedy() else { return Err(failure) };
        connection.checked().await;
        if remedy == Remedy::NewSessionIfAllIsRefused && connection.is_usable() {
            return Err(failure);
        }
        drop(connection);
        self.send(&self.server.connection().await?).await
    }

    async fn send(&self, connection: &Arc<Connection>) -> Result<Value, Failure> {
        // The call may have waited for a new list, and nobody was asked about it as a write.
        if self.is_read && self.server.lists_as_write(&self.params.name) {
            return Err(Failure::NotSent("the tool is no longer marked as read-only".into()));
        }
        let effect = self.ctx.scope.effect();
        let effect_so_far = effect.get();
        effect.report(Effect::Unknown);
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(self.params.clone()));
        let outcome = connection.request(request, Some(&self.ctx)).await;

        if let Err(failure) = &outcome {
            if failure.effect() == Effect::NotStarted {
                effect.report(effect_so_far);
            }
            if failure.remedy() == Some(Remedy::NewSession) {
                connection.retire();
            } else if failure.casts_doubt() {
                connection.request_check();
            }
        }
        outcome
    }
}

fn next_after(result: &Value) -> Next {
    match result["resultType"].as_str() {
        None | Some("complete") => Next::Finish,
        Some("input_required") => {
            let has_questions = result["inputRequests"].as_object().is_some_and(|questions| !questions.is_empty());
            match result["requestState"].as_str() {
                Some(state) if !has_questions => Next::SendBack(state.to_owned()),
                _ => Next::AnswerQuestions,
            }
        }
        Some("task") => Next::Unsupported("it has started a task, whose result cannot be fetched".into()),
        Some(other) => Next::Unsupported(format!("its result is of the unknown type {}", quote(other))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_state_is_sent_back_only_if_it_comes_with_no_questions() {
        let after = |questions| {
            next_after(&json!({ "resultType": "input_required", "requestState": "a", "inputRequests": questions }))
        };
        assert_eq!(after(json!(null)), Next::SendBack("a".into()));
        assert_eq!(after(json!({})), Next::SendBack("a".into()));
        assert_eq!(after(json!({ "name": {} })), Next::AnswerQuestions);
    }

    #[test]
    fn only_a_complete_result_is_taken_for_one() {
        assert_eq!(next_after(&json!({ "content": [] })), Next::Finish);
        for kind in ["task", "deferred"] {
            assert!(matches!(next_after(&json!({ "resultType": kind, "content": [] })), Next::Unsupported(_)));
        }
    }
}
