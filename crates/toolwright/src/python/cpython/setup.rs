//! What a parent is started with, and why it may not start.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Setup {
    /// A path, or a name to look for on the `PATH`.
    pub(crate) program: PathBuf,
    pub(crate) preload: Vec<String>,
    /// The host's folders that scripts may write in.
    pub(crate) writable_folders: Vec<PathBuf>,
    /// What a worker may allocate, besides what it has from the parent.
    pub(crate) memory_bytes: usize,
    /// The processor time after which the kernel kills a worker.
    pub(crate) cpu_seconds: Option<u64>,
}

#[derive(Clone, Debug)]
pub(crate) enum Unavailable {
    /// There is no such Python, or it cannot be confined here.
    Interpreter(String),
    /// A script could plant code in it, which the next parent would run unconfined.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Writable(PathBuf),
    /// This is the user's mistake, which another engine would only hide.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Preload(String),
}

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interpreter(cause) => write!(formatter, "CPython is not available: {cause}"),
            Self::Writable(program) => {
                write!(formatter, "CPython is not safe to use: scripts may write where {} is", program.display())
            }
            Self::Preload(cause) => write!(formatter, "a module cannot be preloaded: {cause}"),
        }
    }
}
