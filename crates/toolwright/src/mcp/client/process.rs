//! A server's child process, and everything that it starts in turn.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::Upstream;
use crate::process_tree::descendants_of;

/// Compared without case. The second half is what Windows needs to start a program at all.
const INHERITED: &str = "PATH HOME TMPDIR TMP TEMP LANG LANGUAGE TZ DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE \
    NODE_EXTRA_CA_CERTS PATHEXT SYSTEMROOT SYSTEMDRIVE COMSPEC USERPROFILE APPDATA LOCALAPPDATA PROGRAMFILES";
const KEPT_STDERR_BYTES: usize = 8 << 10;
const GRACE: Duration = Duration::from_millis(500);

/// Dropping it kills the whole tree.
pub(super) struct Process {
    child: Box<dyn ChildWrapper>,
    stderr: Arc<Mutex<Vec<u8>>>,
    /// Descendants seen before a polite stop, which may be orphans by the end of it.
    descendants: Vec<u32>,
}

impl Process {
    pub(super) fn start(
        upstream: &Upstream,
        program: &Path,
        arguments: &[String],
    ) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let is_inherited =
            |name: &str| name.starts_with("LC_") || INHERITED.split(' ').any(|known| known.eq_ignore_ascii_case(name));
        let mut command = Command::new(program);
        command.args(arguments).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
            .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited)))
            .envs(upstream.environment.clone());
        if let Some(folder) = &upstream.current_dir {
            if !folder.is_dir() {
                return Err(io::Error::other(format!("its working folder {} does not exist", folder.display())));
            }
            command.current_dir(folder);
        }
        let mut command = CommandWrap::from(command);
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let mut process = Self { child: command.spawn()?, stderr: Arc::default(), descendants: Vec::new() };
        if let Some(stderr) = process.child.stderr().take() {
            tokio::spawn(keep_tail(stderr, process.stderr.clone()));
        }
        let pipes = process.child.stdout().take().zip(process.child.stdin().take());
        Ok((process, pipes.ok_or_else(|| io::Error::other("it has no pipes"))?))
    }

    pub(super) async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// How it ended, if it has, and its last words.
    pub(super) async fn last_words(&mut self, upstream: &Upstream) -> String {
        let status = timeout(Duration::from_millis(200), self.child.wait()).await.ok().and_then(Result::ok);
        // Standard error is read by another task.
        tokio::time::sleep(Duration::from_millis(20)).await;
        let text =
            upstream.redact(&String::from_utf8_lossy(&self.stderr.lock().unwrap_or_else(PoisonError::into_inner)));
        let tail = text[text.ceil_char_boundary(text.len().saturating_sub(600))..].trim();
        let ending = status.map(|status| format!(" ({status})")).unwrap_or_default();
        if tail.is_empty() { ending } else { format!("{ending}; it wrote: {tail}") }
    }

    /// Call before closing its input, which is the request to stop.
    pub(super) fn note_descendants(&mut self) {
        self.descendants.extend(self.child.id().map(descendants_of).unwrap_or_default());
    }

    pub(super) async fn stop(mut self) {
        if timeout(GRACE, self.child.wait()).await.is_err() {
            #[cfg(unix)]
            let _ = self.child.signal(rustix::process::Signal::TERM.as_raw());
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        self.kill();
        let _ = timeout(GRACE, self.child.wait()).await;
    }

    fn kill(&mut self) {
        self.note_descendants();
        let _ = self.child.start_kill();
        #[cfg(unix)]
        for pid in self.descendants.drain(..).filter_map(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
            let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A server that floods standard error must neither block nor fill our memory.
async fn keep_tail(mut stderr: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = vec![0; 64 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend_from_slice(&chunk[..length]);
        let excess = tail.len().saturating_sub(KEPT_STDERR_BYTES);
        tail.drain(..excess);
    }
}
