//! Starts Monty's workers and keeps them warm. One serves many scripts, since a script can leave nothing behind in it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::process::{Child, Command};
use tokio_util::io::SyncIoBridge;

use super::entry::{WORKER_VARIABLE, entry_has_run, serve_in_process};
use crate::python::protocol::RELEASE;
use crate::python::worker::{Process, Worker};
use crate::sync::lock;

const THREAD_PIPE_BYTES: usize = 1 << 16;

#[derive(Clone, Debug)]
pub(crate) enum Launch {
    Program(PathBuf),
    Thread,
}

impl Launch {
    /// This program as its own worker.
    pub(crate) fn own_program() -> Result<Self, String> {
        if !entry_has_run() {
            return Err(
                "scripts run in a worker process, and there is none: call `toolwright::python::worker_entry()` \
                first in `main`, or set `worker_path` to the `toolwright` binary, or for tests and trusted code choose \
                `in_process()`"
                    .into(),
            );
        }
        // This name outlasts a deployment that replaces the file.
        let running = Path::new("/proc/self/exe");
        if cfg!(target_os = "linux") && running.exists() {
            return Ok(Self::Program(running.into()));
        }
        let program = std::env::current_exe();
        program
            .map(Self::Program)
            .map_err(|error| format!("this program's path is unknown, so set `worker_path`: {error}"))
    }
}

pub(crate) struct Monty {
    launch: Launch,
    idle: Mutex<Vec<Worker>>,
    max_idle: usize,
}

impl Monty {
    pub(crate) fn new(launch: Launch, max_idle: usize) -> Self {
        Self { launch, idle: Mutex::default(), max_idle }
    }

    pub(crate) async fn worker(&self) -> io::Result<Worker> {
        match self.take_idle() {
            Some(worker) => Ok(worker),
            None => Ok(self.start().await?.0),
        }
    }

    /// Starts a worker to see whether it is confined. The inner error says why not.
    pub(crate) async fn confinement(&self) -> io::Result<Result<(), String>> {
        let (worker, confinement) = self.start().await?;
        self.put_back(worker);
        Ok(confinement)
    }

    pub(crate) fn put_back(&self, worker: Worker) {
        let mut idle = lock(&self.idle);
        if idle.len() < self.max_idle {
            idle.push(worker);
        }
    }

    fn take_idle(&self) -> Option<Worker> {
        let mut idle = lock(&self.idle);
        while let Some(mut worker) = idle.pop() {
            if worker.is_usable() {
                return Some(worker);
            }
        }
        None
    }

    /// A worker that is not confined is used all the same, because the interpreter itself reaches nothing.
    async fn start(&self) -> io::Result<(Worker, Result<(), String>)> {
        let mut worker = match &self.launch {
            Launch::Program(program) => start_process(program)?,
            Launch::Thread => start_thread()?,
        };
        match worker.greeting().await {
            Ok(confinement) => Ok((worker, confinement)),
            Err(other_release) if other_release.kind() == io::ErrorKind::Unsupported => Err(other_release),
            Err(_) => {
                Err(io::Error::other("it did not answer as a worker; its `main` must call `worker_entry()` first"))
            }
        }
    }
}

fn start_process(program: &Path) -> io::Result<Worker> {
    let mut command = Command::new(program);
    command.env_clear().env(WORKER_VARIABLE, RELEASE).kill_on_drop(true);
    // Ctrl-C at a terminal is the host's to handle.
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    match (child.stdout.take(), child.stdin.take()) {
        (Some(input), Some(output)) => Ok(Worker::new(input, output, child)),
        _ => Err(io::Error::other("it has no pipes")),
    }
}

#[async_trait]
impl Process for Child {
    fn is_alive(&mut self) -> bool {
        matches!(self.try_wait(), Ok(None))
    }

    async fn exit_status(&mut self) -> Option<ExitStatus> {
        self.wait().await.ok()
    }
}

fn start_thread() -> io::Result<Worker> {
    let (input, its_output) = tokio::io::duplex(THREAD_PIPE_BYTES);
    let (output, its_input) = tokio::io::duplex(THREAD_PIPE_BYTES);
    let stop = Arc::<AtomicBool>::default();
    serve_in_process(SyncIoBridge::new(its_input), SyncIoBridge::new(its_output), stop.clone())?;
    Ok(Worker::new(input, output, Thread { stop }))
}

struct Thread {
    stop: Arc<AtomicBool>,
}

impl Process for Thread {}

impl Drop for Thread {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}
