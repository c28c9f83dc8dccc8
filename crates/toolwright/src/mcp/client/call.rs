//! Takes one call to its server, and sends it again where that is both safe and of use.

use std::sync::Arc;

use rmcp::model::{ClientRequest, InputResponses};
use serde_json::{Value, json};

use super::connection::Connection;
use super::failure::{Failure, Remedy};
use super::form::{UNREADABLE, read_form};
use super::pacing::Backoff;
use super::server::Server;
use crate::context::{Effect, ToolContext};
use crate::mcp::user::{NOBODY_TO_ASK, User};
use crate::text::quote;

/// How often a server may put a call off by handing back its state.
const MAX_ROUNDS: usize = 16;

pub(super) struct Call<'a> {
    pub(super) server: &'a Server,
    pub(super) request: ClientRequest,
    /// The tool's name at the server, if this was let through as a call that only reads.
    pub(super) read_only_tool: Option<&'a str>,
    /// Takes its progress, and its effect at each moment, since it may time out at any.
    pub(super) ctx: ToolContext,
}

pub(super) enum Answer {
    Result(Value),
    /// The server has questions, which have no answer for this reason.
    Unanswered(&'static str),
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
                Next::Unsupported(cause) => return Err(Failure::Unfinished(cause)),
                _ if rounds == MAX_ROUNDS => {
                    return Err(Failure::Unfinished(format!("it still had no result after {MAX_ROUNDS} more rounds")));
                }
                Next::SendBack(state) => self.prepare_round(Some(state), None),
                Next::AnswerQuestions => {
                    let answers = match self.ask_user(&result["inputRequests"]).await {
                        Ok(answers) => answers,
                        Err(cause) => return Ok(Answer::Unanswered(cause)),
                    };
                    self.prepare_round(result["requestState"].as_str().map(String::from), Some(answers));
                }
            }
            rounds += 1;
            tokio::time::sleep(backoff.next_pause()).await;
            result = self.deliver().await.map_err(Failure::midway)?;
        }
    }

    /// To decline is an answer. An error says why there are none.
    async fn ask_user(&self, questions: &Value) -> Result<InputResponses, &'static str> {
        let user = User::for_question_in(&self.ctx.scope).ok_or(NOBODY_TO_ASK)?;
        let mut forms = Vec::new();
        for (key, question) in questions.as_object().filter(|questions| !questions.is_empty()).ok_or(UNREADABLE)? {
            forms.push((key, read_form(&question["params"])?));
        }
        let _suspension = self.ctx.scope.suspend();
        let mut answers = InputResponses::new();
        for (key, form) in forms {
            answers.insert(key.clone(), json!(user.ask_for(self.server.name(), form).await.ok_or(NOBODY_TO_ASK)?));
        }
        Ok(answers)
    }

    fn prepare_round(&mut self, state: Option<String>, answers: Option<InputResponses>) {
        let (own_state, own_answers) = match &mut self.request {
            ClientRequest::CallToolRequest(call) => (&mut call.params.request_state, &mut call.params.input_responses),
            ClientRequest::GetPromptRequest(get) => (&mut get.params.request_state, &mut get.params.input_responses),
            ClientRequest::ReadResourceRequest(read) => {
                (&mut read.params.request_state, &mut read.params.input_responses)
            }
            _ => return,
        };
        *own_state = state;
        *own_answers = answers;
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
        if self.read_only_tool.is_some_and(|tool| self.server.lists_as_write(tool)) {
            return Err(Failure::NotSent("the tool is no longer marked as read-only".into()));
        }
        let effect = self.ctx.scope.effect();
        let effect_so_far = effect.get();
        effect.report(Effect::Unknown);
        let outcome = connection.request(self.request.clone(), Some(&self.ctx)).await;

        if let Err(failure) = &outcome {
            if failure.effect() == Effect::NotStarted {
                effect.report(effect_so_far);
            }
            connection.note_failure(failure);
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
