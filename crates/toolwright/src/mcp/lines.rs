//! A transport of one message a line. Unlike rmcp's own, it leaves nobody waiting on a line that it cannot read.

use std::collections::HashMap;
use std::io;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::{Captures, Regex};
use rmcp::ErrorData;
use rmcp::model::JsonRpcMessage;
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::backlog::Backlog;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
/// The `data` of the error that is put in the place of such a reply.
const UNREADABLE_REPLY: &str = "toolwright/unreadable-reply";
const BUFFER_BYTES: usize = 64 << 10;
/// How long closing waits for a peer to take what is still being written.
const CLOSING_TIME: Duration = Duration::from_secs(5);

pub(super) struct Lines<Role, R, W> {
    input: BufReader<R>,
    /// `None` once closed: only dropping a child's input ends it.
    output: Arc<Mutex<Option<W>>>,
    backlog: Backlog,
    max_bytes: usize,
    line: Vec<u8>,
    /// The rest of a line that was too long is being thrown away.
    is_skipping: bool,
    /// A refusal being written. It is a task because `receive` may be dropped at any await.
    refusal: Option<JoinHandle<io::Result<()>>>,
    role: PhantomData<Role>,
}

impl<Role, R: AsyncRead, W> Lines<Role, R, W> {
    pub(super) fn new(input: R, output: W, max_bytes: usize) -> Self {
        let (input, output) = (BufReader::with_capacity(BUFFER_BYTES, input), Arc::new(Mutex::new(Some(output))));
        Self {
            input,
            output,
            backlog: Backlog::default(),
            max_bytes,
            line: Vec::new(),
            is_skipping: false,
            refusal: None,
            role: PhantomData,
        }
    }

    pub(super) fn backlog(&self) -> Backlog {
        self.backlog.clone()
    }
}

async fn write<W: AsyncWrite + Unpin>(output: Arc<Mutex<Option<W>>>, mut line: Vec<u8>) -> io::Result<()> {
    line.push(b'\n');
    let mut output = output.lock().await;
    let output = output.as_mut().ok_or(io::ErrorKind::NotConnected)?;
    output.write_all(&line).await?;
    output.flush().await
}

impl<Role: ServiceRole, R, W> Transport<Role> for Lines<Role, R, W>
where
    R: AsyncRead + Send + Unpin + 'static,
    W: AsyncWrite + Send + Unpin + 'static,
{
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<Role>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let line = serde_json::to_vec(&message);
        // A client's own requests do not count. Pausing for them would leave it and a busy server waiting on each other.
        let is_reply = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        let counts = is_reply || !Role::IS_CLIENT;
        let place = counts.then(|| self.backlog.add(line.as_ref().map_or(0, Vec::capacity))).transpose();
        let output = self.output.clone();
        async move {
            let _place = place?;
            write(output, line?).await
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<Role>> {
        loop {
            if let Some(refusal) = &mut self.refusal {
                let _ = refusal.await;
                self.refusal = None;
            }
            // Lines that are already buffered would otherwise all be read before the first one is answered.
            tokio::task::coop::consume_budget().await;
            if !self.backlog.wait_for_room().await {
                return None;
            }
            let room = self.max_bytes.saturating_sub(self.line.len()) as u64;
            (&mut self.input).take(room).read_until(b'\n', &mut self.line).await.ok()?;
            if self.line.is_empty() {
                return None;
            }
            let is_too_long = self.line.len() >= self.max_bytes && !self.line.ends_with(b"\n");
            let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii();
            let outcome = match (std::mem::replace(&mut self.is_skipping, is_too_long), is_too_long) {
                (false, true) => {
                    unreadable::<Role>(line, INVALID_REQUEST, &format!("it is over {} bytes", self.max_bytes))
                }
                (false, false) if !line.is_empty() => {
                    serde_json::from_slice(line).or_else(|error| salvage::<Role>(line, &error))
                }
                _ => Err(None),
            };
            self.line.clear();
            self.line.shrink_to(BUFFER_BYTES);
            match outcome {
                Ok(message) => return Some(message),
                Err(Some(refusal)) => {
                    self.refusal = Some(tokio::spawn(write(self.output.clone(), refusal.to_string().into_bytes())));
                }
                Err(None) => {}
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        let closing = async {
            match self.output.lock().await.take() {
                Some(mut output) => output.shutdown().await,
                None => Ok(()),
            }
        };
        tokio::time::timeout(CLOSING_TIME, closing).await?
    }
}

/// A message to hand on, or else perhaps a refusal to write back.
type Salvaged<Role> = Result<RxJsonRpcMessage<Role>, Option<Value>>;

fn salvage<Role: ServiceRole>(line: &[u8], error: &serde_json::Error) -> Salvaged<Role> {
    // A result is worth having with one character spoilt. Arguments are not: a tool would act on them.
    if Role::IS_CLIENT
        && let Ok(message) = serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(line)))
    {
        return Ok(message);
    }
    match serde_json::from_slice::<Value>(line) {
        Ok(_) => unreadable::<Role>(line, INVALID_REQUEST, "it is not JSON-RPC"),
        Err(_) => unreadable::<Role>(line, PARSE_ERROR, &error.to_string()),
    }
}

/// JavaScript writes one when it cuts a string inside an emoji.
fn without_lone_surrogates(text: &str) -> String {
    static ESCAPES: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").ok());
    let replace = |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned();
    ESCAPES.as_ref().map_or(text.into(), |escapes| escapes.replace_all(text, replace)).into_owned()
}

/// A request gets a refusal, and a response becomes an error for whoever waits on it.
fn unreadable<Role: ServiceRole>(line: &[u8], code: i32, cause: &str) -> Salvaged<Role> {
    let fields = envelope(&String::from_utf8_lossy(line));
    let has = |key| fields.contains_key(key);
    let mut error = json!({ "code": code, "message": format!("a message cannot be read: {cause}") });
    if !has("method") && (has("result") || has("error")) {
        error["data"] = UNREADABLE_REPLY.into();
    }
    let failure = json!({ "jsonrpc": "2.0", "id": fields.get("id"), "error": error });
    match (has("method"), has("id")) {
        (true, false) => Err(None),
        (true, true) => Err(Some(failure)),
        (false, true) if has("result") || has("error") => serde_json::from_value(failure).map_err(|_| None),
        // A server's noise is not answered.
        (false, _) => Err((!Role::IS_CLIENT && !has("error")).then_some(failure)),
    }
}

/// Whether the error stands for a reply that could not be read, and so says nothing of how the request went.
pub(super) fn is_unreadable_reply(error: &ErrorData) -> bool {
    error.data.as_ref().is_some_and(|data| data == UNREADABLE_REPLY)
}

/// A message's top-level keys and its id, as far as they can be read.
fn envelope(line: &str) -> HashMap<String, Value> {
    let read = |text: &str| {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let value = |key: &str, raw: &RawValue| (key == "id").then(|| serde_json::from_str(raw.get()).ok()).flatten();
        Some(fields.into_iter().map(|(key, raw)| (key.clone(), value(&key, raw).unwrap_or_default())).collect())
    };
    let start = |key: &str| read(&format!("{}{key}:0}}", line.split_once(key)?.0));
    read(line).or_else(|| start("\"params\"")).or_else(|| start("\"result\"")).unwrap_or_default()
}
