//! Finds the program behind a name such as `python3`, which may be a version manager's slow shell script.

use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::fs::{Access, access};
use serde::Deserialize;

use super::setup::Unavailable;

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
    /// No program is run that lies in one of `writable_folders`.
    pub(super) fn find(program: &Path, writable_folders: &[PathBuf]) -> Result<Self, Unavailable> {
        let name = program.display();
        let unfit = Unavailable::Interpreter;
        let program = locate(program).ok_or_else(|| unfit(format!("there is no {name} on the PATH")))?;
        refuse_if_writable(&program, writable_folders)?;
        let answer = ask(&program).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => unfit(format!("{name} did not answer in {ANSWER_TIME:?}")),
            _ => unfit(format!("{name} cannot be run: {error}")),
        })?;
        let found: Self =
            serde_json::from_str(&answer).map_err(|_| unfit(format!("{name} did not answer as Python does")))?;

        let [major, minor] = OLDEST_VERSION;
        if found.implementation != "CPython" || found.version < [major, minor, 0] {
            let found = format!("{} {}", found.implementation, found.version());
            return Err(unfit(format!("{name} is {found}, and CPython {major}.{minor} or later is needed")));
        }
        refuse_if_writable(&found.executable, writable_folders)?;
        Ok(found)
    }

    pub(super) fn version(&self) -> String {
        let [major, minor, micro] = self.version;
        format!("{major}.{minor}.{micro}")
    }
}

/// The absolute path of a program. A relative entry of the `PATH` would let the working folder choose it.
fn locate(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return std::path::absolute(program).ok();
    }
    let path = std::env::var_os("PATH")?;
    let candidates = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    candidates.map(|folder| folder.join(program)).find(|candidate| access(candidate, Access::EXEC_OK).is_ok())
}

/// A script must not be able to change the program, the one that it links to, or the library beside either.
fn refuse_if_writable(program: &Path, writable_folders: &[PathBuf]) -> Result<(), Unavailable> {
    let linked = program.canonicalize().unwrap_or_default();
    let program_folders = [program, &linked].into_iter().filter_map(|each| each.parent()?.canonicalize().ok());
    for folder in program_folders {
        let library = folder.with_file_name("lib");
        let mut writable = writable_folders.iter().filter_map(|writable| writable.canonicalize().ok());
        if writable.any(|writable| folder.starts_with(&writable) || writable.starts_with(&library)) {
            return Err(Unavailable::Writable(program.into()));
        }
    }
    Ok(())
}

fn ask(program: &Path) -> io::Result<String> {
    // Unlike a pipe, a socket can be read with a time-out.
    let (answer, its_output) = UnixStream::pair()?;
    answer.set_read_timeout(Some(ANSWER_TIME))?;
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
