//! A transport of one message a line. Unlike rmcp's own, it leaves nobody waiting on a line that it cannot read.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::JsonRpcMessage;
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::backlog::Backlog;
use super::unreadable::Unreadable;

const BUFFER_BYTES: usize = 64 << 10;
/// How long closing waits for a peer to take what is still being written.
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// Reads one line. A client forgives more than a server does, which would act on what it misread.
type Parse<Role> = fn(&[u8]) -> serde_json::Result<RxJsonRpcMessage<Role>>;

pub(super) struct Lines<Role: ServiceRole, R, W> {
    input: BufReader<R>,
    /// `None` once closed: only dropping a child's input ends it.
    output: Arc<Mutex<Option<W>>>,
    parse: Parse<Role>,
    backlog: Backlog,
    max_bytes: usize,
    line: Vec<u8>,
    /// The rest of a line that was too long is being thrown away.
    is_skipping: bool,
    /// A refusal being written. It is a task because `receive` may be dropped at any await.
    refusal: Option<JoinHandle<io::Result<()>>>,
}

impl<Role: ServiceRole, R, W> Lines<Role, R, W>
where
    R: AsyncRead + Send + Unpin + 'static,
    W: AsyncWrite + Send + Unpin + 'static,
{
    pub(super) fn new(input: R, output: W, max_bytes: usize, parse: Parse<Role>) -> Self {
        Self {
            input: BufReader::with_capacity(BUFFER_BYTES, input),
            output: Arc::new(Mutex::new(Some(output))),
            parse,
            backlog: Backlog::default(),
            max_bytes,
            line: Vec::new(),
            is_skipping: false,
            refusal: None,
        }
    }

    pub(super) fn backlog(&self) -> Backlog {
        self.backlog.clone()
    }

    /// The message in the line that was just read, if it has one to hand on.
    fn message_in_line(&mut self) -> Option<RxJsonRpcMessage<Role>> {
        let is_too_long = self.line.len() >= self.max_bytes && !self.line.ends_with(b"\n");
        let was_skipping = std::mem::replace(&mut self.is_skipping, is_too_long);
        if was_skipping {
            return None;
        }
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii();
        let unreadable = if is_too_long {
            Unreadable::too_long(line, self.max_bytes)
        } else if line.is_empty() {
            return None;
        } else {
            match (self.parse)(line) {
                Ok(message) => return Some(message),
                Err(error) => Unreadable::malformed(line, &error),
            }
        };
        match unreadable {
            Unreadable::Reply(failure) => return serde_json::from_value(failure).ok(),
            Unreadable::Request(refusal) => self.refuse(&refusal),
            Unreadable::Noise(refusal) if !Role::IS_CLIENT => self.refuse(&refusal),
            Unreadable::Noise(_) | Unreadable::Unanswerable => {}
        }
        None
    }

    fn refuse(&mut self, refusal: &Value) {
        self.refusal = Some(tokio::spawn(write(self.output.clone(), refusal.to_string().into_bytes())));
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
        let bytes = line.as_ref().map_or(0, Vec::capacity);
        let place = counts.then(|| self.backlog.add(bytes)).transpose();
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
            let message = self.message_in_line();
            self.line.clear();
            self.line.shrink_to(BUFFER_BYTES);
            if message.is_some() {
                return message;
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

#[cfg(test)]
mod tests {
    use rmcp::RoleClient;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_long_line_costs_only_itself() {
        let long = json!({ "id": 1, "result": "x".repeat(500) });
        let text = format!("starting\r\n\n{long}\n\u{feff}{}", json!({ "jsonrpc": "2.0", "id": 2, "result": {} }));
        let input = io::Cursor::new(text);
        let mut lines =
            Lines::<RoleClient, _, _>::new(input, tokio::io::sink(), 100, |line| serde_json::from_slice(line));

        let first = json!(lines.receive().await);
        assert_eq!(first["id"], 1);
        assert_eq!(first["error"]["message"], "a message cannot be read: it is over 100 bytes");
        assert_eq!(json!(lines.receive().await)["id"], 2);
        assert!(lines.receive().await.is_none());
    }
}
