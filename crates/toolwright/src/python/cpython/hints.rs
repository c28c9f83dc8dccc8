//! What to do in place of what the confinement refuses, where the worker could not say so itself.

use crate::python::hints::{ADD_AN_AWAIT, near_functions};
use crate::python::protocol::Raise;

/// A piece of the exception's message, and the advice for it. The first that matches is given.
const HINTS: [(&str, &str); 8] = [
    ("'coroutine'", ADD_AN_AWAIT),
    ("\"coroutine\"", ADD_AN_AWAIT),
    ("not coroutine", ADD_AN_AWAIT),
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
        "NameError" => near_functions(&raise.message, functions),
        "ModuleNotFoundError" => {
            Some("Nothing can be installed, so use the standard library. The host's functions need no import.".into())
        }
        "UnsupportedOperation" if raise.message == "fileno" => Some(
            "Files have no descriptors here. Leave out `os.fsync` and the like: `flush()` writes a file out.".into(),
        ),
        _ => HINTS.iter().find(|(sign, _)| raise.message.contains(sign)).map(|(_, advice)| (*advice).to_owned()),
    }
}
