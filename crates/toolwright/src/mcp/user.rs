//! The way from a server that has a question to the person at the gateway's client.

use rmcp::model::{ElicitRequestParams, ElicitResult};
use tokio::sync::{mpsc, oneshot};

use crate::context::{Scope, Unattended};
use crate::text::{clip, printable};

/// A client shows the question in a dialog.
const MAX_MESSAGE_BYTES: usize = 6_000;

pub(super) const NOBODY_TO_ASK: &str = "the client cannot ask its user, or no answer came";

/// Attached to the context of a request whose client can ask its user.
#[derive(Clone)]
pub(super) struct User(mpsc::Sender<Inquiry>);

/// A form, and where its answer goes.
pub(super) struct Inquiry {
    pub(super) form: ElicitRequestParams,
    pub(super) answer: oneshot::Sender<ElicitResult>,
}

impl User {
    /// Whoever serves the request takes the questions, one at a time.
    pub(super) fn new() -> (Self, mpsc::Receiver<Inquiry>) {
        let (sender, inquiries) = mpsc::channel(1);
        (Self(sender), inquiries)
    }

    /// Whom to put a question to that has come up during a call.
    pub(super) fn for_question_in(call: &Scope) -> Option<&Self> {
        if let Some(unattended) = call.inherited::<Unattended>() {
            unattended.note_question();
            return None;
        }
        call.inherited()
    }

    /// `None` if no answer came.
    pub(super) async fn ask(&self, form: ElicitRequestParams) -> Option<ElicitResult> {
        let (answer, answered) = oneshot::channel();
        self.0.send(Inquiry { form, answer }).await.ok()?;
        answered.await.ok()
    }

    /// Asks in a server's name, so that its question cannot pass for the gateway's own, or for another server's.
    pub(super) async fn ask_for(&self, server: &str, mut form: ElicitRequestParams) -> Option<ElicitResult> {
        let ElicitRequestParams::FormElicitationParams { message, meta, .. } = &mut form else { return None };
        *message = printable(&format!("The server {server} asks: {}", clip(message, MAX_MESSAGE_BYTES))).into_owned();
        *meta = None;
        self.ask(form).await
    }
}
