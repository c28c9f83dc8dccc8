//! A worker's end of the pipe.

use std::borrow::Cow;
use std::io::{BufRead, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use monty_types::{ExcType, MontyException, PrintWriterCallback};

use super::watchdog::Watchdog;
use crate::python::protocol::{Failure, FromWorker, Limits, ToWorker};
use crate::sync::lock;

pub(crate) struct Link {
    pub(crate) input: Box<dyn BufRead + Send>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) watchdog: Option<Watchdog>,
    pub(crate) stop: Arc<AtomicBool>,
}

/// Shared with the watchdog, so that what was printed gets out even if the script never comes back.
pub(crate) struct Outbox(Mutex<Outgoing>);

struct Outgoing {
    output: Box<dyn Write + Send>,
    printed: String,
    room: usize,
    has_overflowed: bool,
}

impl Outbox {
    pub(crate) fn new(output: Box<dyn Write + Send>) -> Self {
        Self(Mutex::new(Outgoing { output, printed: String::new(), room: 0, has_overflowed: false }))
    }

    fn lock(&self) -> MutexGuard<'_, Outgoing> {
        lock(&self.0)
    }

    pub(crate) fn send(&self, message: &FromWorker) {
        self.lock().write(Some(message));
    }

    pub(crate) fn send_printed(&self) {
        if let Ok(mut outgoing) = self.0.try_lock() {
            outgoing.write(None);
        }
    }

    pub(crate) fn has_overflowed(&self) -> bool {
        self.lock().has_overflowed
    }
}

impl Outgoing {
    /// A broken pipe needs no handling here: the next read ends the worker.
    fn write(&mut self, message: Option<&FromWorker>) {
        let printed = (!self.printed.is_empty()).then(|| FromWorker::Printed(std::mem::take(&mut self.printed)));
        let mut lines = Vec::new();
        for message in printed.iter().chain(message) {
            let _ = serde_json::to_writer(&mut lines, message);
            lines.push(b'\n');
        }
        let _ = self.output.write_all(&lines).and_then(|()| self.output.flush());
    }
}

impl Link {
    pub(crate) fn receive(&mut self) -> Option<ToWorker> {
        let mut line = String::new();
        self.input.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    /// Waiting for the answer does not count as the script's time.
    pub(crate) fn ask(&mut self, question: &FromWorker) -> Option<ToWorker> {
        self.watchdog.iter().for_each(Watchdog::suspend);
        self.outbox.send(question);
        let answer = self.receive();
        self.watchdog.iter().for_each(Watchdog::resume);
        answer
    }

    pub(crate) fn begin(&self, limits: Limits) {
        let mut outgoing = self.outbox.lock();
        (outgoing.room, outgoing.has_overflowed) = (limits.output_bytes, false);
        self.watchdog.iter().for_each(|watchdog| watchdog.begin(limits));
    }

    /// Says whether the worker is unfit for another script.
    pub(crate) fn end(&self, failure: Option<&Failure>, keeps_state: bool) -> bool {
        self.watchdog.iter().for_each(Watchdog::suspend);
        let is_bloated = !keeps_state && self.watchdog.as_ref().is_some_and(Watchdog::is_bloated);
        is_bloated || matches!(failure, Some(Failure::Memory))
    }
}

fn interruption() -> MontyException {
    MontyException::new(ExcType::KeyboardInterrupt, None)
}

impl PrintWriterCallback for Link {
    fn stdout_write(&mut self, text: Cow<'_, str>) -> Result<(), MontyException> {
        let mut outgoing = self.outbox.lock();
        let fitting = text.floor_char_boundary(outgoing.room);
        outgoing.printed.push_str(&text[..fitting]);
        outgoing.room -= fitting;
        outgoing.has_overflowed |= fitting < text.len();
        if outgoing.has_overflowed { Err(interruption()) } else { Ok(()) }
    }

    fn stdout_push(&mut self, end: char) -> Result<(), MontyException> {
        self.stdout_write(Cow::Borrowed(end.encode_utf8(&mut [0; 4])))
    }

    /// An error from here cannot be caught, unlike one from `print`.
    fn poll_flush(&mut self) -> Result<(), MontyException> {
        if self.stop.load(Ordering::Relaxed) || self.outbox.has_overflowed() { Err(interruption()) } else { Ok(()) }
    }
}
