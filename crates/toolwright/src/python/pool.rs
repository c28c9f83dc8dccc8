//! Workers: starting them, talking to them, and keeping them warm.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::io::SyncIoBridge;

use super::protocol::{FromWorker, RELEASE, ToWorker, WORKER_VARIABLE};
use super::worker::serve_in_process;

const START_TIME: Duration = Duration::from_secs(10);
const QUEUE_TIME: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub(super) enum Launch {
    Program(PathBuf),
    Thread,
}

/// Dropping it ends the process.
pub(super) struct Worker {
    input: BufReader<Box<dyn AsyncRead + Send + Sync + Unpin>>,
    output: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    line: Vec<u8>,
    child: Option<Child>,
    stop: Arc<AtomicBool>,
}

impl Worker {
    pub(super) async fn start(launch: &Launch) -> io::Result<Self> {
        let mut worker = match launch {
            Launch::Program(program) => Self::process(program)?,
            Launch::Thread => Self::thread()?,
        };
        match tokio::time::timeout(START_TIME, worker.receive(1_000)).await {
            Ok(Ok(FromWorker::Ready(release))) if release == RELEASE => Ok(worker),
            Ok(Ok(FromWorker::Ready(release))) => {
                Err(io::Error::other(format!("it is of release {release}, not {RELEASE}")))
            }
            _ => Err(io::Error::other("it did not answer as a worker; its `main` must call `worker_entry()` first")),
        }
    }

    fn process(program: &Path) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.env_clear().env(WORKER_VARIABLE, RELEASE).kill_on_drop(true);
        // Ctrl-C at a terminal is the host's to handle.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (output, input) =
            child.stdin.take().zip(child.stdout.take()).ok_or_else(|| io::Error::other("it has no pipes"))?;
        let (input, output) = (BufReader::new(Box::new(input) as _), Box::new(output));
        Ok(Self { input, output, line: Vec::new(), child: Some(child), stop: Arc::default() })
    }

    fn thread() -> io::Result<Self> {
        let ((input, its_output), (output, its_input)) = (tokio::io::duplex(1 << 16), tokio::io::duplex(1 << 16));
        let stop = Arc::<AtomicBool>::default();
        serve_in_process(SyncIoBridge::new(its_input), SyncIoBridge::new(its_output), stop.clone())?;
        Ok(Self {
            input: BufReader::new(Box::new(input)),
            output: Box::new(output),
            line: Vec::new(),
            child: None,
            stop,
        })
    }

    pub(super) async fn send(&mut self, message: &ToWorker) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.output.write_all(&line).await?;
        self.output.flush().await
    }

    /// Safe to cancel: a partial line is kept for the next call.
    pub(super) async fn receive(&mut self, max_bytes: usize) -> io::Result<FromWorker> {
        let room = max_bytes.saturating_sub(self.line.len()) as u64;
        (&mut self.input).take(room).read_until(b'\n', &mut self.line).await?;
        let line = std::mem::take(&mut self.line);
        if !line.ends_with(b"\n") {
            return Err(if line.len() < max_bytes {
                io::ErrorKind::UnexpectedEof
            } else {
                io::ErrorKind::FileTooLarge
            }
            .into());
        }
        Ok(serde_json::from_slice(&line)?)
    }

    fn is_alive(&mut self) -> bool {
        self.child.as_mut().is_none_or(|child| matches!(child.try_wait(), Ok(None)))
    }

    /// How the process ended, if it has.
    pub(super) async fn exit_status(&mut self) -> Option<std::process::ExitStatus> {
        tokio::time::timeout(Duration::from_millis(200), self.child.as_mut()?.wait()).await.ok()?.ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

pub(super) struct Pool {
    /// Each with the runtime that its pipes belong to.
    idle: Mutex<Vec<(tokio::runtime::Id, Worker)>>,
    places: Semaphore,
}

impl Pool {
    pub(super) fn new(max_workers: usize) -> Self {
        Self { idle: Mutex::default(), places: Semaphore::new(max_workers.clamp(1, Semaphore::MAX_PERMITS)) }
    }

    /// Waits for a place, and gives a warm worker if there is one.
    pub(super) async fn take(&self) -> io::Result<(SemaphorePermit<'_>, Option<Worker>)> {
        let place = tokio::time::timeout(QUEUE_TIME, self.places.acquire()).await;
        let place = place
            .ok()
            .and_then(Result::ok)
            .ok_or_else(|| io::Error::other(format!("all were busy for {QUEUE_TIME:?}")))?;
        let runtime = tokio::runtime::Handle::current().id();
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let warm = std::iter::from_fn(|| idle.pop())
            .find_map(|(home, mut worker)| (home == runtime && worker.is_alive()).then_some(worker));
        Ok((place, warm))
    }

    pub(super) fn put_back(&self, worker: Worker) {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push((tokio::runtime::Handle::current().id(), worker));
    }
}
