//! What to do in place of what the confinement refuses, where the worker could not say so itself.

use crate::python::protocol::Raise;
use crate::text::did_you_mean;

const FORGOTTEN_AWAIT: &str =
    "An `await` is missing. In a script that uses `await`, write `await name(...)` for every function of the host's.";

/// A piece of the exception's message, and the advice for it. The first that matches is given.
const HINTS: [(&str, &str); 8] = [
    ("'coroutine'", FORGOTTEN_AWAIT),
    ("\"coroutine\"", FORGOTTEN_AWAIT),
    ("not coroutine", FORGOTTEN_AWAIT),
    ("cannot be called from a running event loop", "This script awaits at its top level, so write `await main()`."),
    ("unable to open database file", "Connect to ':memory:', and fill it from a file's bytes with `deserialize`."),
    ("no attribute 'deserialize'", "That needs Python 3.11, so this one cannot read a database file."),
    ("disk I/O error", "There are no temporary files, so run `PRAGMA temp_store = MEMORY` first."),
    (
        "Operation not permitted",
        "The sandbox has no network, processes or threads, and files only through open() and pathlib in the granted \
         folders. Use the functions that were given.",
    ),
];

pub(crate) fn hint<'a>(raise: &Raise, functions: impl IntoIterator<Item = &'a str>) -> Option<String> {
    match raise.class.as_str() {
        "ToolError" => None,
        "NameError" => {
            let name = raise.message.split('\'').nth(1).unwrap_or_default();
            Some(did_you_mean(name, functions).trim().to_owned()).filter(|hint| !hint.is_empty())
        }
        "ModuleNotFoundError" => {
            Some("Nothing can be installed, so use the standard library. The host's functions need no import.".into())
        }
        "UnsupportedOperation" if raise.message == "fileno" => Some(
            "Files have no descriptors here. Leave out `os.fsync` and the like: `flush()` writes a file out.".into(),
        ),
        _ => HINTS.iter().find(|(sign, _)| raise.message.contains(sign)).map(|(_, advice)| (*advice).to_owned()),
    }
}
