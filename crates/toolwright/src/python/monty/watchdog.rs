//! Ends a worker whose script is past its limits in a place where the interpreter does not look.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::{Duration, Instant};

use monty_types::{BASELINE_MEMORY, LIVE_MEMORY};

use super::link::Outbox;
use super::memory::Gauge;
use crate::python::protocol::{Failure, FromWorker, Limits};
use crate::sync::lock;

const TICK: Duration = Duration::from_millis(2);
/// Time for the interpreter to stop by itself, which keeps a REPL's variables.
const GRACE: Duration = Duration::from_millis(300);
const IDLE_TICKS: u32 = 50;
/// Freed memory is seldom given back, and would count against the next script.
const MAX_LEFTOVER_BYTES: usize = 16 << 20;

pub(crate) struct Watchdog {
    watch: Arc<Mutex<Watch>>,
    gauge: Arc<Gauge>,
    thread: Thread,
}

#[derive(Default)]
struct Watch {
    time_left: Duration,
    running_since: Option<Instant>,
    memory_bytes: usize,
}

impl Watchdog {
    pub(crate) fn start(outbox: Arc<Outbox>) -> std::io::Result<Self> {
        let gauge = Arc::new(Gauge::open());
        BASELINE_MEMORY.store(sample_memory(&gauge), Ordering::Relaxed);
        let watch = Arc::<Mutex<Watch>>::default();
        let (watched, sampled, parent) = (watch.clone(), gauge.clone(), parent_id());
        // A thread makes system calls as it starts that the filter would refuse, so this one is waited for.
        let (announce_start, started) = std::sync::mpsc::channel::<()>();
        let thread = std::thread::Builder::new().name("watchdog".into()).spawn(move || {
            drop(announce_start);
            patrol(&watched, &sampled, &outbox, parent);
        })?;
        let _ = started.recv();
        Ok(Self { watch, gauge, thread: thread.thread().clone() })
    }

    pub(crate) fn can_measure_memory(&self) -> bool {
        self.gauge.resident_bytes().is_some()
    }

    pub(crate) fn begin(&self, limits: Limits) {
        let time_left = limits.time.saturating_add(GRACE);
        *lock(&self.watch) = Watch { time_left, running_since: None, memory_bytes: limits.memory_bytes };
        self.resume();
    }

    pub(crate) fn suspend(&self) {
        let mut watch = lock(&self.watch);
        let spent = watch.running_since.take().map(|since| since.elapsed()).unwrap_or_default();
        watch.time_left = watch.time_left.saturating_sub(spent);
    }

    pub(crate) fn resume(&self) {
        lock(&self.watch).running_since = Some(Instant::now());
        self.thread.unpark();
    }

    pub(crate) fn is_bloated(&self) -> bool {
        used_memory() > MAX_LEFTOVER_BYTES.min(lock(&self.watch).memory_bytes / 2)
    }
}

fn patrol(watch: &Mutex<Watch>, gauge: &Gauge, outbox: &Outbox, parent: u32) {
    let mut idle_ticks = 0;
    loop {
        std::thread::sleep(TICK);
        sample_memory(gauge);
        // An idle worker learns of its parent's death from the pipe; a busy one is not reading it.
        if parent_id() != parent {
            std::process::exit(1);
        }
        // Held to the end, so that the script cannot report an outcome of its own as well.
        let current = lock(watch);
        let Some(since) = current.running_since else {
            drop(current);
            idle_ticks += 1;
            if idle_ticks >= IDLE_TICKS {
                std::thread::park();
                idle_ticks = 0;
            }
            continue;
        };
        idle_ticks = 0;
        let failure = if since.elapsed() > current.time_left {
            Failure::Time
        } else if used_memory() / 2 > current.memory_bytes {
            Failure::Memory
        } else {
            drop(current);
            outbox.send_printed();
            continue;
        };
        outbox.send(&FromWorker::Ended { outcome: Err(failure), is_spent: true });
        std::process::exit(1);
    }
}

/// Monty holds its limit against this figure, which only an allocator or a sampler can give it.
fn sample_memory(gauge: &Gauge) -> usize {
    if let Some(resident) = gauge.resident_bytes() {
        LIVE_MEMORY.store(resident, Ordering::Relaxed);
    }
    LIVE_MEMORY.load(Ordering::Relaxed)
}

fn used_memory() -> usize {
    LIVE_MEMORY.load(Ordering::Relaxed).saturating_sub(BASELINE_MEMORY.load(Ordering::Relaxed))
}

#[cfg(unix)]
fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}

/// Elsewhere an orphan runs until its time limit, and then ends.
#[cfg(not(unix))]
fn parent_id() -> u32 {
    0
}
