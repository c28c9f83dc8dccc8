//! Python that runs before a script: it fills gaps in Monty and makes the host's functions awaitable.
//!
//! Each piece is compiled only for a script that mentions it, which keeps small scripts fast.

/// Functions that the worker itself answers.
pub(super) const CALL_NOW: &str = "_tw_now";
pub(super) const DEFER: &str = "_tw_defer";
pub(super) const START: &str = "_tw_start";
pub(super) const TAKE: &str = "_tw_take";
/// A global: whether the current script uses `await`.
pub(super) const AWAITS: &str = "_tw_awaits";

/// By the name that each defines. They hold on to the builtins that they need, which a script may rebind.
pub(super) const FIXES: [(&str, &str); 5] = [
    // Monty has no classes of exception but the built-in ones.
    ("ToolError", "ToolError = RuntimeError\n"),
    // Its generator expressions are lists, so taking from the front is what consuming one would do.
    (
        "next",
        "_tw_next, _tw_is, _tw_list = next, isinstance, list
def next(iterator, *default):
    if not _tw_is(iterator, _tw_list):
        return _tw_next(iterator, *default)
    if iterator:
        return iterator.pop(0)
    if default:
        return default[0]
    raise StopIteration
",
    ),
    ("format", "def format(value, spec=''):\n    return ('{:' + spec + '}').format(value)\n"),
    // Its `round` scales and so rounds twice; formatting is exact.
    (
        "round",
        "_tw_round, _tw_is, _tw_float = round, isinstance, float
def round(number, ndigits=None):
    if ndigits is not None and _tw_is(number, _tw_float) and 0 < ndigits < 300:
        return _tw_float(f'{number:.{ndigits}f}')
    return _tw_round(number, ndigits)
",
    ),
    // Its `map` cannot call the host.
    (
        "map",
        "_tw_zip = zip
def map(function, *iterables):
    return [function(*items) for items in _tw_zip(*iterables)]
",
    ),
];

/// Defines `_tw_unpack`, which finishes what [`pack`](super::convert::pack) began.
pub(super) const UNPACK: &str = "from json import loads as _tw_loads
_tw_is, _tw_bytes = isinstance, bytes
def _tw_unpack(value):
    return _tw_loads(value) if _tw_is(value, _tw_bytes) else value
";

/// The call starts when it is awaited, and its error is raised in the task that awaited it, as in CPython.
pub(super) const AWAITABLE: &str =
    "async def _tw_await(token):\n    return _tw_unpack(_tw_take(await _tw_start(token)))\n";

pub(super) fn wrapper(name: &str) -> String {
    format!(
        "def {name}(*args, **kwargs):
    if {AWAITS}:
        return _tw_await({DEFER}('{name}', args, kwargs))
    return _tw_unpack({CALL_NOW}('{name}', args, kwargs))
"
    )
}

/// The variable that holds one of a script's large inputs until it is unpacked.
pub(super) fn packed_input(index: usize) -> String {
    format!("_tw_input{index}")
}

/// Sets a variable from a packed input, and frees that.
pub(super) fn unpacking(name: &str, index: usize) -> String {
    let packed = packed_input(index);
    format!("{name} = _tw_unpack({packed})\n{packed} = None\n")
}

/// Where Monty refuses a call to the host, it names the worker's function, which the script's author never wrote.
pub(super) fn without_own_names(message: &str) -> String {
    let mut message = message.to_owned();
    for name in [CALL_NOW, DEFER] {
        message = message.replace(&format!("external function '{name}'"), "a function of the host's");
    }
    message
}
