//! Passes a call's progress on to the client that asked for it.

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer};
use tokio::sync::mpsc;

use crate::context::{Progress, ToolContext};

/// A tool that reports faster than the client reads loses the reports beyond these.
const MAX_QUEUED_REPORTS: usize = 256;

enum Event {
    Report(Progress),
    /// A tool may keep its context, and so a sender, after its call has ended.
    End,
}

/// Runs `work` with a context whose progress goes to the client. Every report is sent before this returns.
pub(super) async fn with_progress<Ctx: Send + Sync + 'static, Work: Future>(
    ctx: &ToolContext<Ctx>,
    peer: &Peer<RoleServer>,
    token: ProgressToken,
    work: impl FnOnce(ToolContext<Ctx>) -> Work,
) -> Work::Output {
    let (sender, events) = mpsc::channel(MAX_QUEUED_REPORTS);
    let reporter = sender.clone();
    let ctx = ctx.clone().with_progress(move |progress| {
        let _ = reporter.try_send(Event::Report(progress));
    });
    let working = async {
        let outcome = work(ctx).await;
        let _ = sender.send(Event::End).await;
        outcome
    };
    let (outcome, ()) = tokio::join!(working, forward(events, peer, token));
    outcome
}

async fn forward(mut events: mpsc::Receiver<Event>, peer: &Peer<RoleServer>, token: ProgressToken) {
    let mut furthest = f64::NEG_INFINITY;
    while let Some(Event::Report(progress)) = events.recv().await {
        // The protocol wants it to grow, which several tools in one script do not make it do.
        if !progress.done().is_finite() || progress.done() <= furthest {
            continue;
        }
        furthest = progress.done();
        let mut report = ProgressNotificationParam::new(token.clone(), furthest);
        report.total = progress.total();
        report.message = progress.message().map(String::from);
        let _ = peer.notify_progress(report).await;
    }
}
