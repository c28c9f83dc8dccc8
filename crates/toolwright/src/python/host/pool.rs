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

use crate::python::monty::serve_in_process;
use crate::python::protocol::{FromWorker, RELEASE, ToWorker, WORKER_VARIABLE};

const START_TIME: Duration = Duration::from_secs(10);
const QUEUE_TIME: Duration = Duration::from_secs(600);
/// How many scripts may wait for an approver without holding a place. Each still has its worker.
const MAX_SET_ASIDE: usize = 64;

#[derive(Clone, Debug)]
pub(crate) enum Launch {
    Program(PathBuf),
    Thread,
}

/// Dropping it ends the process.
pub(crate) struct Worker {
    input: BufReader<Box<dyn AsyncRead + Send + Sync + Unpin>>,
    output: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    line: Vec<u8>,
    child: Option<Child>,
    stop: Arc<AtomicBool>,
    /// The runtime that its pipes belong to.
    home: tokio::runtime::Id,
}

impl Worker {
    pub(crate) async fn start(launch: &Launch) -> io::Result<Self> {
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
        Ok(Self { input, output, line: Vec::new(), child: Some(child), stop: Arc::default(), home: current_runtime() })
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
            home: current_runtime(),
        })
    }

    pub(crate) async fn send(&mut self, message: &ToWorker) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.output.write_all(&line).await?;
        self.output.flush().await
    }

    /// Safe to cancel: a partial line is kept for the next call.
    pub(crate) async fn receive(&mut self, max_bytes: usize) -> io::Result<FromWorker> {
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

    /// Whether a worker that was put aside is alive, and belongs to this runtime.
    pub(crate) fn is_usable(&mut self) -> bool {
        let is_alive = self.child.as_mut().is_none_or(|child| matches!(child.try_wait(), Ok(None)));
        is_alive && self.home == current_runtime()
    }

    /// How the process ended, if it has.
    pub(crate) async fn exit_status(&mut self) -> Option<std::process::ExitStatus> {
        tokio::time::timeout(Duration::from_millis(200), self.child.as_mut()?.wait()).await.ok()?.ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

fn current_runtime() -> tokio::runtime::Id {
    tokio::runtime::Handle::current().id()
}

pub(crate) struct Pool {
    idle: Mutex<Vec<Worker>>,
    max_workers: usize,
    /// One permit for each script that may run at once.
    places: Semaphore,
    set_aside: Semaphore,
}

/// A script's turn to run.
pub(crate) struct Place<'a> {
    pool: &'a Pool,
    /// One of the pool's `places`, or of its `set_aside`.
    _permit: SemaphorePermit<'a>,
    is_set_aside: bool,
}

impl Pool {
    pub(crate) fn new(max_workers: usize) -> Self {
        let max_workers = max_workers.clamp(1, Semaphore::MAX_PERMITS);
        Self {
            idle: Mutex::default(),
            max_workers,
            places: Semaphore::new(max_workers),
            set_aside: Semaphore::new(MAX_SET_ASIDE),
        }
    }

    pub(crate) async fn wait_for_place(&self) -> io::Result<Place<'_>> {
        match tokio::time::timeout(QUEUE_TIME, self.places.acquire()).await {
            Ok(Ok(permit)) => Ok(Place { pool: self, _permit: permit, is_set_aside: false }),
            _ => Err(io::Error::other(format!("all were busy for {QUEUE_TIME:?}"))),
        }
    }

    pub(crate) fn take_warm(&self) -> Option<Worker> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(mut worker) = idle.pop() {
            if worker.is_usable() {
                return Some(worker);
            }
        }
        None
    }

    pub(crate) fn put_back(&self, worker: Worker) {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() < self.max_workers {
            idle.push(worker);
        }
    }
}

impl Place<'_> {
    /// Lets another script run while this one waits for a person, unless too many wait already.
    pub(crate) fn set_aside(&mut self) {
        if !self.is_set_aside
            && let Ok(permit) = self.pool.set_aside.try_acquire()
        {
            *self = Self { pool: self.pool, _permit: permit, is_set_aside: true };
        }
    }

    /// Waits for the script's turn again, if it has given it up.
    pub(crate) async fn take_again(&mut self) -> io::Result<()> {
        if self.is_set_aside {
            *self = self.pool.wait_for_place().await?;
        }
        Ok(())
    }
}
