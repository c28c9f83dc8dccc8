//! The warm parent: starts it, has it prove that its forks are confined, and asks it for workers.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use data_encoding::HEXLOWER;
use seccompiler::BpfProgram;
use serde::Deserialize;
use serde_json::json;

use super::fork::{Fork, is_connected};
use super::interpreter::Interpreter;
use super::setup::{Setup, Unavailable};
use crate::python::files::Library;
use crate::python::filter;
use crate::python::protocol::RELEASE;
use crate::python::worker::Worker;
use crate::sync::lock;

const BOOT: &str = include_str!("worker/boot.py");
const MODULES: [(&str, &str); 21] = [
    ("calls", include_str!("worker/calls.py")),
    ("clock", include_str!("worker/clock.py")),
    ("confine", include_str!("worker/confine.py")),
    ("failure", include_str!("worker/failure.py")),
    ("files", include_str!("worker/files.py")),
    ("imports", include_str!("worker/imports.py")),
    ("link", include_str!("worker/link.py")),
    ("loop", include_str!("worker/loop.py")),
    ("order", include_str!("worker/order.py")),
    ("output", include_str!("worker/output.py")),
    ("parent", include_str!("worker/parent.py")),
    ("patch", include_str!("worker/patch.py")),
    ("paths", include_str!("worker/paths.py")),
    ("refusals", include_str!("worker/refusals.py")),
    ("session", include_str!("worker/session.py")),
    ("source", include_str!("worker/source.py")),
    ("stand_in", include_str!("worker/stand_in.py")),
    ("unfinished", include_str!("worker/unfinished.py")),
    ("values", include_str!("worker/values.py")),
    ("waits", include_str!("worker/waits.py")),
    ("warm", include_str!("worker/warm.py")),
];

/// The parent's whole environment. A fork is left with none of it.
const ENVIRONMENT: [(&str, &str); 5] = [
    // Sets of strings must have the same order in a replay.
    ("PYTHONHASHSEED", "0"),
    ("TZ", "UTC0"),
    // A fork has none of its parent's threads, so numerical libraries must not count on any.
    ("OMP_NUM_THREADS", "1"),
    ("OPENBLAS_NUM_THREADS", "1"),
    ("MKL_NUM_THREADS", "1"),
];

/// A large package takes a while to import for the first time.
const WARM_UP_TIME: Duration = Duration::from_secs(120);
const MAX_GREETING_BYTES: u64 = 1 << 20;
/// How long a parent is given to end its forks and exit.
const EXIT_TIME: Duration = Duration::from_secs(2);
const EXIT_POLL: Duration = Duration::from_millis(10);
/// How many forks are made ahead of the scripts that will need them.
const SPARES: usize = 2;

/// The parent's only message. No script has run by then, so it is believed.
#[derive(Deserialize)]
enum Greeting {
    Ready { source_folders: Vec<String>, data_folders: Vec<String>, has_landlock: bool },
    BadPreload(String),
    Unfit(String),
}

pub(crate) struct Parent {
    interpreter: Interpreter,
    has_landlock: bool,
    library: Arc<Library>,
    spares: Mutex<VecDeque<Fork>>,
    // The parent exits when this closes, so it is dropped before the process is.
    control: UnixStream,
    _process: Reaped,
}

impl Parent {
    /// It blocks.
    pub(super) fn start(setup: &Setup) -> Result<Self, Unavailable> {
        let filter = filter::build(filter::CPYTHON)
            .map_err(|error| Unavailable::Interpreter(format!("it cannot be confined here: {error}")))?;
        let interpreter = Interpreter::find(&setup.program, &setup.writable_folders)?;
        let name = interpreter.executable.display().to_string();
        let failed = |cause: String| Unavailable::Interpreter(format!("{name} failed to start: {cause}"));

        let (control, process) = spawn(&interpreter).map_err(|error| failed(error.to_string()))?;
        let (library, has_landlock) =
            match greet(&control, setup, &filter).map_err(|error| failed(error.to_string()))? {
                Greeting::Ready { source_folders, data_folders, has_landlock } => {
                    (Arc::new(Library::open(&source_folders, &data_folders)), has_landlock)
                }
                Greeting::BadPreload(cause) => return Err(Unavailable::Preload(format!("in {name}, {cause}"))),
                Greeting::Unfit(cause) => return Err(failed(cause)),
            };
        let request = || Fork::request(&control).map_err(|error| failed(error.to_string()));
        let (tested, spare) = (request()?, request()?);
        tested
            .self_test()
            .map_err(|cause| Unavailable::Interpreter(format!("{name} failed its self-test: {cause}")))?;
        Ok(Self { interpreter, has_landlock, library, spares: Mutex::new([spare].into()), control, _process: process })
    }

    pub(super) fn is_alive(&self) -> bool {
        is_connected(&self.control)
    }

    pub(crate) fn version(&self) -> String {
        self.interpreter.version()
    }

    /// Which Python it is and what confines it, for a person.
    pub(crate) fn description(&self) -> String {
        let walls = if self.has_landlock { "and Landlock" } else { "alone, since the kernel has no Landlock" };
        let (version, path) = (self.version(), self.interpreter.executable.display());
        format!("CPython {version} at {path}, confined by a system-call filter {walls}")
    }

    pub(crate) async fn worker(self: &Arc<Self>) -> io::Result<Worker> {
        self.take_fork()?.into_worker(self.library.clone(), self.clone()).await
    }

    fn take_fork(&self) -> io::Result<Fork> {
        let mut spares = lock(&self.spares);
        spares.retain(Fork::is_alive);
        let fork = spares.pop_front().map_or_else(|| Fork::request(&self.control), Ok)?;
        while spares.len() < SPARES
            && let Ok(spare) = Fork::request(&self.control)
        {
            spares.push_back(spare);
        }
        Ok(fork)
    }
}

fn spawn(interpreter: &Interpreter) -> io::Result<(UnixStream, Reaped)> {
    let (control, its_control) = UnixStream::pair()?;
    // `-I` would discard the hash seed. `-S` puts `site` off until the worker has replaced what it needs to.
    let child = Command::new(&interpreter.executable)
        .args(["-S", "-X", "utf8", "-c", BOOT])
        .env_clear()
        .envs(ENVIRONMENT)
        .current_dir("/")
        // Ctrl-C at a terminal is the host's to handle.
        .process_group(0)
        .stdin(OwnedFd::from(its_control))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok((control, Reaped(Some(child))))
}

fn greet(mut control: &UnixStream, setup: &Setup, filter: &BpfProgram) -> io::Result<Greeting> {
    control.set_read_timeout(Some(WARM_UP_TIME))?;
    control.set_write_timeout(Some(WARM_UP_TIME))?;
    let message = json!({
        "sources": BTreeMap::from(MODULES),
        "release": RELEASE,
        "filter": HEXLOWER.encode(&machine_code(filter)),
        "preload": setup.preload,
        "memory_bytes": setup.memory_bytes,
        "cpu_seconds": setup.cpu_seconds,
    });
    control.write_all(format!("{message}\n").as_bytes())?;

    let mut line = String::new();
    match BufReader::new(control.take(MAX_GREETING_BYTES)).read_line(&mut line) {
        Ok(0) => Err(io::Error::other("it exited without a word")),
        Ok(_) => Ok(serde_json::from_str(&line)?),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            Err(io::Error::other(format!("it was not ready in {WARM_UP_TIME:?}")))
        }
        Err(error) => Err(error),
    }
}

/// The filter as the kernel reads it: an array of `struct sock_filter`.
fn machine_code(filter: &BpfProgram) -> Vec<u8> {
    let mut bytes = Vec::new();
    for instruction in filter {
        bytes.extend(instruction.code.to_ne_bytes());
        bytes.extend([instruction.jt, instruction.jf]);
        bytes.extend(instruction.k.to_ne_bytes());
    }
    bytes
}

/// A process that is waited for when this is dropped, and killed if it does not exit by itself.
struct Reaped(Option<Child>);

impl Drop for Reaped {
    fn drop(&mut self) {
        let Some(mut child) = self.0.take() else { return };
        let _ = std::thread::Builder::new().name("end-python".into()).spawn(move || {
            let deadline = std::time::Instant::now() + EXIT_TIME;
            while matches!(child.try_wait(), Ok(None)) && std::time::Instant::now() < deadline {
                std::thread::sleep(EXIT_POLL);
            }
            let _ = child.kill();
            let _ = child.wait();
        });
    }
}
