use std::path::Path;
use std::time::Duration;

use serde_json::Value;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_toolwright");

/// The command's own folder, within a test's.
pub(crate) const HOME: &str = ".state";

/// The CPython under test. `.ci/cpython` names several in turn.
pub(crate) fn python_program() -> String {
    std::env::var("TOOLWRIGHT_TEST_PYTHON").unwrap_or("python3".into())
}

pub(crate) fn engine_flags(engine: &str) -> Vec<String> {
    let python = (engine == "cpython").then(|| format!("--python={}", python_program()));
    [format!("--engine={engine}")].into_iter().chain(python).collect()
}

/// Each test is an async function of an engine's name.
macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn monty() {
                super::$test("monty").await;
            }

            #[tokio::test]
            #[ignore = "needs CPython"]
            async fn cpython() {
                super::$test("cpython").await;
            }
        }
    )*};
}
pub(crate) use on_both_engines;

pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }

    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub(crate) fn run_in(folder: &Path, arguments: &[&str], input: &[u8]) -> Ran {
    let mut command = assert_cmd::Command::new(BINARY);
    let output = command
        .current_dir(folder)
        .env("TOOLWRIGHT_HOME", folder.join(HOME))
        .args(arguments)
        .write_stdin(input)
        .timeout(Duration::from_secs(120))
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// Waits for what another process does in its own time.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(std::time::Instant::now() < deadline, "it did not happen");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A temporary folder to run commands in.
pub(crate) struct Place(pub(crate) tempfile::TempDir);

impl Place {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let place = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(path, text)| place.write(path, text));
        place
    }

    pub(crate) fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    /// Fails if a file or folder, or anything in it, is open to anyone but its owner.
    #[cfg(unix)]
    pub(crate) fn assert_private(&self, path: impl AsRef<Path>) {
        use std::os::unix::fs::PermissionsExt;
        let path = self.0.path().join(path);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        for entry in std::fs::read_dir(&path).into_iter().flatten() {
            self.assert_private(entry.unwrap().path());
        }
    }

    /// The command, to be started here.
    pub(crate) fn command(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(BINARY);
        command.current_dir(self.0.path()).env("TOOLWRIGHT_HOME", self.0.path().join(HOME)).args(arguments);
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        self.feed(arguments, "")
    }

    pub(crate) fn feed(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        run_in(self.0.path(), arguments, input.as_ref())
    }
}
