//! The host's end of a worker's pipe, whichever engine is at the other end.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::files::Library;
use super::protocol::{FromWorker, RELEASE, ToWorker};

pub(super) const START_TIME: Duration = Duration::from_secs(10);
const MAX_GREETING_BYTES: usize = 4_000;
const STATUS_TIME: Duration = Duration::from_millis(200);

/// About what a parsed value takes of the host's memory, and what an object with any members takes besides.
const VALUE_BYTES: usize = 32;
const OBJECT_BYTES: usize = 640;

/// What runs a worker. Dropping it ends the worker.
#[async_trait]
pub(super) trait Process: Send + Sync {
    /// False if it is known to have ended.
    fn is_alive(&mut self) -> bool {
        true
    }

    /// How it ended, once its pipe has failed.
    async fn exit_status(&mut self) -> Option<ExitStatus> {
        None
    }

    /// The folders that it imports from, if it does.
    fn library(&self) -> Option<Arc<Library>> {
        None
    }
}

pub(crate) struct Worker {
    input: BufReader<Box<dyn AsyncRead + Send + Sync + Unpin>>,
    output: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    line: Vec<u8>,
    process: Box<dyn Process>,
    /// The runtime that its pipes belong to.
    home: tokio::runtime::Id,
}

/// The most that one message may cost the host.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) line_bytes: usize,
    pub(super) parsed_bytes: usize,
}

pub(super) struct Received {
    pub(super) message: FromWorker,
    /// About how much memory the message takes.
    pub(super) parsed_bytes: usize,
}

impl Worker {
    pub(super) fn new(
        input: impl AsyncRead + Send + Sync + Unpin + 'static,
        output: impl AsyncWrite + Send + Sync + Unpin + 'static,
        process: impl Process + 'static,
    ) -> Self {
        Self {
            input: BufReader::new(Box::new(input)),
            output: Box::new(output),
            line: Vec::new(),
            process: Box::new(process),
            home: current_runtime(),
        }
    }

    /// Waits for a new worker's first messages. The inner error says why it is not confined.
    pub(super) async fn greeting(&mut self) -> io::Result<Result<(), String>> {
        let room = Room { line_bytes: MAX_GREETING_BYTES, parsed_bytes: usize::MAX };
        let greeting = async {
            match self.receive(room).await?.message {
                FromWorker::Ready(release) if release == RELEASE => {}
                FromWorker::Ready(release) => {
                    let message = format!("it is of release {release}, not {RELEASE}");
                    return Err(io::Error::new(io::ErrorKind::Unsupported, message));
                }
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
            match self.receive(room).await?.message {
                FromWorker::Confined(outcome) => Ok(outcome),
                _ => Err(io::ErrorKind::InvalidData.into()),
            }
        };
        tokio::time::timeout(START_TIME, greeting).await?
    }

    pub(super) async fn send(&mut self, message: &ToWorker) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.output.write_all(&line).await?;
        self.output.flush().await
    }

    /// Safe to cancel: a partial line is kept for the next call.
    ///
    /// A message that does not fit is `OutOfMemory`, and one that is not of the protocol is `InvalidData`.
    pub(super) async fn receive(&mut self, room: Room) -> io::Result<Received> {
        let bytes_left = room.line_bytes.saturating_sub(self.line.len()) as u64;
        (&mut self.input).take(bytes_left).read_until(b'\n', &mut self.line).await?;
        let line = std::mem::take(&mut self.line);
        if !line.ends_with(b"\n") {
            let is_too_long = line.len() >= room.line_bytes;
            return Err(if is_too_long { io::ErrorKind::OutOfMemory } else { io::ErrorKind::UnexpectedEof }.into());
        }
        let parsed_bytes = size_once_parsed(&line);
        if parsed_bytes > room.parsed_bytes {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        // The parser's own message would quote the worker.
        let message = serde_json::from_slice(&line).map_err(|_| io::ErrorKind::InvalidData)?;
        Ok(Received { message, parsed_bytes })
    }

    /// Whether a worker that was put aside is alive, has kept silent, and belongs to this runtime.
    pub(super) fn is_usable(&mut self) -> bool {
        self.home == current_runtime() && self.process.is_alive() && self.input.fill_buf().now_or_never().is_none()
    }

    /// How the process ended, if it has.
    pub(super) async fn exit_status(&mut self) -> Option<ExitStatus> {
        tokio::time::timeout(STATUS_TIME, self.process.exit_status()).await.ok()?
    }

    pub(super) fn library(&self) -> Option<Arc<Library>> {
        self.process.library()
    }
}

fn current_runtime() -> tokio::runtime::Id {
    tokio::runtime::Handle::current().id()
}

/// Estimates it without parsing, because small objects take eighty times their text.
fn size_once_parsed(json: &[u8]) -> usize {
    let mut bytes = json.len();
    let (mut is_in_string, mut is_escaped) = (false, false);
    for byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            b',' | b'[' | b':' => bytes = bytes.saturating_add(VALUE_BYTES),
            b'{' => bytes = bytes.saturating_add(OBJECT_BYTES),
            _ => {}
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structure_costs_memory_and_text_that_looks_like_it_does_not() {
        let text = br#""{\"a\": [1, 2]}\\""#;
        assert_eq!(size_once_parsed(text), text.len());
        let structure = br#"["\\",{}]"#;
        assert_eq!(size_once_parsed(structure), structure.len() + 2 * VALUE_BYTES + OBJECT_BYTES);
    }
}
