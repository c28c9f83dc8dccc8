//! A transport of one message a line that, unlike rmcp's own, answers a line that it cannot read.

use std::io;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

pub(super) struct Lines<R, W> {
    input: BufReader<R>,
    output: Arc<Mutex<W>>,
    max_bytes: usize,
    line: Vec<u8>,
    /// The rest of a line that was too long is being thrown away.
    is_skipping: bool,
    /// A refusal being written. It is a task because `receive` may be dropped at any await.
    refusal: Option<JoinHandle<io::Result<()>>>,
}

impl<R: AsyncRead, W> Lines<R, W> {
    pub(super) fn new(input: R, output: W, max_bytes: usize) -> Self {
        let (input, output) = (BufReader::with_capacity(64 << 10, input), Arc::new(Mutex::new(output)));
        Self { input, output, max_bytes, line: Vec::new(), is_skipping: false, refusal: None }
    }
}

async fn write<W: AsyncWrite + Unpin>(output: Arc<Mutex<W>>, message: impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(&message)?;
    line.push(b'\n');
    let mut output = output.lock().await;
    output.write_all(&line).await?;
    output.flush().await
}

impl<R, W> Transport<RoleServer> for Lines<R, W>
where
    R: AsyncRead + Send + Unpin + 'static,
    W: AsyncWrite + Send + Unpin + 'static,
{
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleServer>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        write(self.output.clone(), message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        loop {
            if let Some(refusal) = &mut self.refusal {
                let _ = refusal.await;
                self.refusal = None;
            }
            let room = self.max_bytes.saturating_sub(self.line.len()) as u64;
            (&mut self.input).take(room).read_until(b'\n', &mut self.line).await.ok()?;
            if self.line.is_empty() {
                return None;
            }
            let is_too_long = self.line.len() >= self.max_bytes && !self.line.ends_with(b"\n");
            let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii();
            let outcome = match (std::mem::replace(&mut self.is_skipping, is_too_long), is_too_long) {
                (false, true) => Err(Some(refusal(
                    leading_id(line),
                    INVALID_REQUEST,
                    format!("the message is over {} bytes", self.max_bytes),
                ))),
                (false, false) if !line.is_empty() => {
                    serde_json::from_slice(line).map_err(|error| refuse(line, &error))
                }
                _ => Err(None),
            };
            self.line.clear();
            self.line.shrink_to(64 << 10);
            match outcome {
                Ok(message) => return Some(message),
                Err(refusal) => self.refusal = refusal.map(|refusal| tokio::spawn(write(self.output.clone(), refusal))),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.lock().await.shutdown().await
    }
}

fn refusal(id: Value, code: i32, message: String) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

/// The answer to a line that is no message of the protocol's. Notifications and responses get none.
fn refuse(line: &[u8], error: &serde_json::Error) -> Option<Value> {
    let Ok(message) = serde_json::from_slice::<Value>(line) else {
        return Some(refusal(leading_id(line), PARSE_ERROR, format!("the line cannot be read as JSON: {error}")));
    };
    let has = |key| message.get(key).is_some();
    let is_exempt = if has("method") { !has("id") } else { has("result") || has("error") };
    (!is_exempt).then(|| refusal(message["id"].clone(), INVALID_REQUEST, "the line is no JSON-RPC request".into()))
}

/// The id of a request that is too long or too deep to read whole, if it comes before the parameters.
fn leading_id(line: &[u8]) -> Value {
    let start = String::from_utf8_lossy(&line[..line.len().min(1_000)]);
    let head = start
        .split_once("\"params\"")
        .and_then(|(head, _)| serde_json::from_str::<Value>(&format!("{head}\"params\":0}}")).ok());
    head.map(|head| head["id"].clone()).unwrap_or_default()
}
