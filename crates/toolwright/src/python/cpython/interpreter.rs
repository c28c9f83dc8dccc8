//! Finds the program behind a name such as `python3`, which may be a version manager's slow shell script.

use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Deserialize;

const OLDEST_VERSION: [u32; 2] = [3, 10];
const ANSWER_TIME: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: u64 = 1 << 16;

/// Even Python 2 can answer it, and so be told that it is too old.
const QUESTION: &str = "import json, platform, sys; print(json.dumps({'executable': sys.executable, \
    'implementation': platform.python_implementation(), 'version': sys.version_info[:3]}))";

#[derive(Deserialize)]
pub(super) struct Interpreter {
    pub(super) executable: PathBuf,
    implementation: String,
    version: [u32; 3],
}

impl Interpreter {
    pub(super) fn find(program: &Path) -> Result<Self, String> {
        let name = program.display();
        let answer = ask(program).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if !is_path(program) => format!("there is no {name} on the PATH"),
            io::ErrorKind::WouldBlock => format!("{name} did not answer in {ANSWER_TIME:?}"),
            _ => format!("{name} cannot be run: {error}"),
        })?;
        let found: Self = serde_json::from_str(&answer).map_err(|_| format!("{name} did not answer as Python does"))?;
        let [major, minor] = OLDEST_VERSION;
        if found.implementation != "CPython" || found.version < [major, minor, 0] {
            let (implementation, version) = (&found.implementation, found.version());
            return Err(format!(
                "{name} is {implementation} {version}, and CPython {major}.{minor} or later is needed"
            ));
        }
        Ok(found)
    }

    /// Whether the program, or the one that a virtual environment's links to, is in one of the folders.
    pub(super) fn is_within(&self, folders: &[PathBuf]) -> bool {
        let places = [self.executable.parent().unwrap_or(&self.executable), &self.executable];
        let places: Vec<PathBuf> = places.iter().filter_map(|place| place.canonicalize().ok()).collect();
        let mut folders = folders.iter().filter_map(|folder| folder.canonicalize().ok());
        folders.any(|folder| places.iter().any(|place| place.starts_with(&folder)))
    }

    pub(super) fn version(&self) -> String {
        let [major, minor, micro] = self.version;
        format!("{major}.{minor}.{micro}")
    }
}

fn is_path(program: &Path) -> bool {
    program.components().count() > 1
}

fn ask(program: &Path) -> io::Result<String> {
    // Unlike a pipe, a socket can be read with a time-out.
    let (answer, its_output) = UnixStream::pair()?;
    answer.set_read_timeout(Some(ANSWER_TIME))?;
    let program = if is_path(program) { std::path::absolute(program)? } else { program.to_owned() };
    // A shim needs the environment. It runs in `/`, so that no file in the working folder has a say.
    let mut child = Command::new(program)
        .args(["-E", "-s", "-S", "-c", &format!("import sys; sys.path[:] = filter(None, sys.path); {QUESTION}")])
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(OwnedFd::from(its_output))
        .stderr(Stdio::null())
        .spawn()?;
    let mut line = String::new();
    let read = BufReader::new(answer.take(MAX_ANSWER_BYTES)).read_line(&mut line);
    // It has nothing more to say, and may be one that never exits.
    let _ = child.kill();
    let _ = child.wait();
    read.map(|_| line)
}
