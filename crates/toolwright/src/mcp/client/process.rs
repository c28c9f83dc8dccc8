//! A server's child process, and everything that it starts in turn.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::upstream::Upstream;
use crate::process_tree::descendants_of;
use crate::secrets::Secrets;
use crate::sync::lock;

/// The variables that a child gets from this process, beside those of the locale that start with `LC_`.
const INHERITED: [&[&str]; 6] = [
    &["PATH", "HOME", "TMPDIR", "TMP", "TEMP"],
    &["USER", "LOGNAME", "SHELL", "TERM", "LANG", "LANGUAGE", "TZ"],
    &["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"],
    &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"],
    &["SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"],
    // Windows needs these to start a program at all.
    &["PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PROGRAMFILES"],
];
/// More is kept than is shown, so that a secret is still whole when it is looked for.
const KEPT_STDERR_BYTES: usize = 8 << 10;
const SHOWN_STDERR_BYTES: usize = 600;
/// How long each step of stopping a child may take.
const GRACE: Duration = Duration::from_millis(500);
/// How long a child that has closed its output is given to exit, and its standard error to arrive.
const EXIT_TIME: Duration = Duration::from_millis(200);
const STDERR_TIME: Duration = Duration::from_millis(20);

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
        let mut command = CommandWrap::from(command_for(upstream, program, arguments)?);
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
    pub(super) async fn last_words(&mut self, secrets: &Secrets) -> String {
        let status = timeout(EXIT_TIME, self.child.wait()).await.ok().and_then(Result::ok);
        // Standard error is read by another task.
        tokio::time::sleep(STDERR_TIME).await;
        let written = lock(&self.stderr).clone();
        let text = secrets.hide(&String::from_utf8_lossy(&written));
        let start = text.ceil_char_boundary(text.len().saturating_sub(SHOWN_STDERR_BYTES));
        let tail = text[start..].trim();
        let ending = status.map(|status| format!(" ({status})")).unwrap_or_default();
        if tail.is_empty() { ending } else { format!("{ending}; it wrote: {tail}") }
    }

    /// Call before closing its input, which is the request to stop.
    pub(super) fn note_descendants(&mut self) {
        self.descendants.extend(self.child.id().map(descendants_of).unwrap_or_default());
    }

    /// Waits for it to leave by itself, then asks it to, and then kills whatever is left.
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
        for id in self.descendants.drain(..) {
            // A descendant may have left the process group, which is all that the child's own kill reaches.
            if let Some(pid) = id.try_into().ok().and_then(rustix::process::Pid::from_raw) {
                let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn command_for(upstream: &Upstream, program: &Path, arguments: &[String]) -> io::Result<Command> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // The rest of this process's environment may hold secrets that are meant for others.
    command.env_clear();
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited)));
    command.envs(upstream.environment.clone());
    if let Some(folder) = &upstream.current_dir {
        // The system would report this as if the program were missing.
        if !folder.is_dir() {
            return Err(io::Error::other(format!("its working folder {} does not exist", folder.display())));
        }
        command.current_dir(folder);
    }
    Ok(command)
}

/// Letter case does not count: Windows ignores it, and the proxies' variables are written both ways.
fn is_inherited(name: &str) -> bool {
    name.starts_with("LC_") || INHERITED.into_iter().flatten().any(|known| known.eq_ignore_ascii_case(name))
}

/// A server that floods standard error must neither block nor fill our memory.
async fn keep_tail(mut stderr: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = vec![0; 64 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        let mut tail = lock(&tail);
        tail.extend_from_slice(&chunk[..length]);
        let excess = tail.len().saturating_sub(KEPT_STDERR_BYTES);
        tail.drain(..excess);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_variables_that_hold_no_secret_are_inherited() {
        for name in ["PATH", "Path", "USER", "LOGNAME", "SHELL", "TERM", "LC_ALL", "https_proxy"] {
            assert!(is_inherited(name), "{name}");
        }
        for name in ["GITHUB_TOKEN", "SSH_AUTH_SOCK", "USER_PASSWORD", ""] {
            assert!(!is_inherited(name), "{name}");
        }
    }
}
