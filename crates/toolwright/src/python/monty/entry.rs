//! Where a worker begins, as a process or as a thread.

use std::io::{BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::interpreter::Session;
use super::link::{Link, Outbox};
use super::watchdog::Watchdog;
use crate::python::protocol::{FromWorker, RELEASE, ToWorker};

/// The only variable in a worker's environment. Its value is the host's release.
pub(super) const WORKER_VARIABLE: &str = "TOOLWRIGHT_PYTHON_WORKER";

/// Long expressions and deep values recurse in the interpreter.
const STACK_BYTES: usize = 64 << 20;

static ENTRY_HAS_RUN: AtomicBool = AtomicBool::new(false);

/// Lets this program be its own Monty worker. Call it first in `main`, before reading arguments or starting a
/// runtime: in a worker it never returns, and otherwise it returns at once.
pub fn worker_entry() {
    if std::env::var_os(WORKER_VARIABLE).is_none() {
        ENTRY_HAS_RUN.store(true, Ordering::Relaxed);
        return;
    }
    let outbox = Arc::new(Outbox::new(Box::new(std::io::stdout())));
    let served = Watchdog::start(outbox.clone())
        .and_then(|watchdog| spawn(std::io::stdin(), outbox, Some(watchdog), Arc::default()));
    std::process::exit(i32::from(!served.is_ok_and(|thread| thread.join().is_ok())));
}

pub(super) fn entry_has_run() -> bool {
    ENTRY_HAS_RUN.load(Ordering::Relaxed)
}

/// Serves on a thread of this process, with no watchdog. Setting `stop` interrupts the script where Monty allows.
pub(super) fn serve_in_process(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    stop: Arc<AtomicBool>,
) -> std::io::Result<()> {
    spawn(input, Arc::new(Outbox::new(Box::new(output))), None, stop).map(drop)
}

fn spawn(
    input: impl Read + Send + 'static,
    outbox: Arc<Outbox>,
    watchdog: Option<Watchdog>,
    stop: Arc<AtomicBool>,
) -> std::io::Result<std::thread::JoinHandle<()>> {
    let link = Link { input: Box::new(BufReader::new(input)), outbox, watchdog, stop };
    std::thread::Builder::new().name("python".into()).stack_size(STACK_BYTES).spawn(|| serve(link))
}

fn serve(mut link: Link) {
    link.outbox.send(&FromWorker::Ready(RELEASE.into()));
    link.outbox.send(&FromWorker::Confined(confine(&link)));
    let mut session = Session::default();
    while let Some(ToWorker::Run(job)) = link.receive() {
        let (limits, keeps_state) = (job.limits, job.keeps_state);
        link.begin(limits);
        let outcome = session.run(job, &mut link);
        let is_spent = link.end(outcome.as_ref().err(), keeps_state);
        link.outbox.send(&FromWorker::Ended { outcome, is_spent });
        if !keeps_state {
            session = Session::default();
        }
    }
}

/// Every thread is running by now, and every file that will be needed is open.
fn confine(link: &Link) -> Result<(), String> {
    let Some(watchdog) = &link.watchdog else { return Err("it runs on a thread of the host's".into()) };
    install_filter().map_err(|cause| format!("it has no system-call filter: {cause}"))?;
    if !watchdog.can_measure_memory() {
        return Err("its memory cannot be measured, so the memory limit is hardly enforced".into());
    }
    Ok(())
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn install_filter() -> Result<(), seccompiler::Error> {
    use crate::python::filter;
    seccompiler::apply_filter_all_threads(&filter::build(filter::MONTY)?)
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn install_filter() -> Result<(), &'static str> {
    Err("there is one only for Linux on x86-64 and arm64")
}
