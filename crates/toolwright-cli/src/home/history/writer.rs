//! Takes each call that has ended to a thread that masks and writes it. A call only ever adds to a queue.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, SystemTime};

use serde_json::json;
use tokio::sync::oneshot;
use toolwright::cli_support::{Masking, digest_of, lock};
use toolwright::mcp::Upstream;
use toolwright::{CallEvent, ErrorKind};

use super::segments::Segments;
use super::{Entry, FOLDER};
use crate::output::{excerpt, warn_once};

const MAX_QUEUED: usize = 8_192;
/// Calls are written together, so that a busy gateway does not wake the thread for each.
const GATHERING_TIME: Duration = Duration::from_millis(10);
const MAX_BATCH: usize = 256;
const CLOSING_TIME: Duration = Duration::from_secs(2);
const MAX_NAME_CHARACTERS: usize = 200;

enum Message {
    Call(Ended),
    /// Answered once all that came before it is written.
    Flush(oneshot::Sender<()>),
}

struct Ended {
    began: SystemTime,
    duration: Duration,
    id: Option<String>,
    parent: Option<String>,
    tool: String,
    error: Option<ErrorKind>,
    arguments: String,
}

#[derive(Clone)]
pub(crate) struct HistoryWriter {
    queue: mpsc::SyncSender<Message>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    secrets: Mutex<KnownSecrets>,
    /// Calls that found the queue full.
    dropped: AtomicUsize,
}

#[derive(Default)]
struct KnownSecrets {
    masking: Masking,
    /// The present servers, whose tokens may be renewed at any time.
    servers: Vec<Upstream>,
}

impl Shared {
    fn secrets(&self) -> MutexGuard<'_, KnownSecrets> {
        lock(&self.secrets)
    }
}

impl HistoryWriter {
    pub(crate) fn start() -> anyhow::Result<Self> {
        let gateway = digest_of(&format!("{} {:?}", std::process::id(), SystemTime::now()))[..12].to_owned();
        let (queue, messages) = mpsc::sync_channel(MAX_QUEUED);
        let shared = Arc::<Shared>::default();
        let segments = Segments::new(crate::home::folder(FOLDER)?, gateway.clone());
        let thread = WritingThread { gateway, segments, shared: shared.clone() };
        std::thread::Builder::new().name("history".into()).spawn(move || thread.run(&messages))?;
        Ok(Self { queue, shared })
    }

    /// The secrets of earlier servers stay hidden too.
    pub(crate) fn hide_secrets_of(&self, servers: &[Upstream]) {
        let mut secrets = self.shared.secrets();
        for server in servers {
            secrets.masking.add_server(server);
        }
        secrets.servers = servers.to_vec();
    }

    pub(crate) fn hide(&self, secret: &str) {
        self.shared.secrets().masking.add_value(secret);
    }

    pub(crate) fn record(&self, event: &CallEvent<'_>) {
        let ended = Ended {
            began: SystemTime::now() - event.duration(),
            duration: event.duration(),
            id: event.call_id().map(String::from),
            parent: event.parent_call_id().map(String::from),
            tool: event.tool().chars().take(MAX_NAME_CHARACTERS * 2).collect(),
            error: event.error_kind(),
            arguments: Masking::shorten(event.arguments().into_owned()),
        };
        if self.queue.try_send(Message::Call(ended)).is_err() {
            self.shared.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Waits a little for what is still queued to be written.
    pub(crate) async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let queue = self.queue.clone();
        tokio::task::spawn_blocking(move || queue.send(Message::Flush(done)).is_ok());
        let _ = tokio::time::timeout(CLOSING_TIME, flushed).await;
    }
}

struct WritingThread {
    /// Calls are numbered in each process, so this goes in front of their ids.
    gateway: String,
    segments: Segments,
    shared: Arc<Shared>,
}

impl WritingThread {
    fn run(mut self, messages: &mpsc::Receiver<Message>) {
        while let Ok(first) = messages.recv() {
            let mut calls = Vec::new();
            let mut flushes = Vec::new();
            for message in [first].into_iter().chain(messages.try_iter()).take(MAX_BATCH) {
                match message {
                    Message::Call(call) => calls.push(call),
                    Message::Flush(done) => flushes.push(done),
                }
            }
            let is_behind = calls.len() == MAX_BATCH;
            self.write(calls);
            for done in flushes {
                let _ = done.send(());
            }
            if !is_behind {
                std::thread::sleep(GATHERING_TIME);
            }
        }
    }

    fn write(&mut self, calls: Vec<Ended>) {
        if self.shared.dropped.swap(0, Ordering::Relaxed) > 0 {
            warn_once("some calls are missing from the history, because they came faster than it could be written");
        }
        if calls.is_empty() {
            return;
        }
        let secrets = self.shared.secrets();
        for server in &secrets.servers {
            secrets.masking.note_tokens(server);
        }
        let mut lines = Vec::new();
        for call in calls {
            if serde_json::to_writer(&mut lines, &self.entry(call, &secrets.masking)).is_ok() {
                lines.push(b'\n');
            }
        }
        drop(secrets);
        if let Err(error) = self.segments.append(&lines) {
            warn_once(format!("calls are missing from the history: {error:#}"));
        }
    }

    fn entry(&self, call: Ended, masking: &Masking) -> Entry {
        let in_gateway = |id: String| format!("{}-{}", self.gateway, id.trim_start_matches("call_"));
        Entry {
            at: format!("{:.6}", jiff::Timestamp::try_from(call.began).unwrap_or_default()),
            id: call.id.map(in_gateway),
            parent: call.parent.map(in_gateway),
            // A name that is no tool's is a model's text like any other.
            tool: match call.error {
                Some(ErrorKind::UnknownTool) => excerpt(&masking.mask_text(&call.tool), MAX_NAME_CHARACTERS),
                _ => call.tool,
            },
            outcome: json!(call.error).as_str().unwrap_or("ok").to_owned(),
            milliseconds: call.duration.as_millis().try_into().unwrap_or(u64::MAX),
            arguments: masking.mask(call.arguments),
        }
    }
}
