//! Python that runs before a script: it defines the host's functions, and makes them awaitable.
//!
//! Each piece is compiled only for a script that needs it, which keeps small scripts fast.

use super::library;

/// Functions that the worker itself answers.
pub(super) const CALL_NOW: &str = "_tw_now";
pub(super) const DEFER: &str = "_tw_defer";
pub(super) const START: &str = "_tw_start";
pub(super) const TAKE: &str = "_tw_take";
pub(super) const SET_RESULT: &str = "_tw_result";

/// The result of a script that may hold an iterator is passed to this function.
pub(super) const GIVE_RESULT: &str = "_tw_give";
/// The library's helper that turns the iterators in a value into lists.
const LISTED: &str = "leaving.listed";
/// A global: whether the current script uses `await`.
pub(super) const AWAITS: &str = "_tw_awaits";

/// Monty has no classes of exception but the built-in ones.
pub(super) const TOOL_ERROR: &str = "ToolError = RuntimeError\n";

/// Defines `_tw_unpack`, which finishes what [`pack`](super::convert::pack) began.
pub(super) const UNPACK: &str = "from json import loads as _tw_loads
_tw_is, _tw_bytes = isinstance, bytes
def _tw_unpack(value):
    return _tw_loads(value) if _tw_is(value, _tw_bytes) else value
";

/// The class of what a rehearsal's calls give. It reaches [`UNPACK`] as empty bytes.
pub(super) const STAND_IN_CLASS: &str = "RehearsedStandIn";

/// Takes the place of [`UNPACK`]'s function in a rehearsal.
pub(super) fn unpacking_stand_ins() -> String {
    let stand_in = library::helper(&format!("stand_ins.{STAND_IN_CLASS}"));
    format!(
        "def _tw_unpack(value):
    if not _tw_is(value, _tw_bytes):
        return value
    return _tw_loads(value) if value else {stand_in}()
"
    )
}

/// The call starts when it is awaited, and its error is raised in the task that awaited it, as in CPython.
pub(super) const AWAITABLE: &str =
    "async def _tw_await(token):\n    return _tw_unpack(_tw_take(await _tw_start(token)))\n";

/// Defines `_tw_call`, through which every call of the host goes.
///
/// The worker answers `...` if it meets an iterator among the arguments. They are then sent again, with lists in the
/// place of iterators. So only a call that has one pays for the walk through its arguments.
pub(super) fn calling() -> String {
    let listed = library::helper(LISTED);
    format!(
        "def _tw_call(name, args, kwargs, is_listed=False):
    answer = {DEFER}(name, args, kwargs, is_listed) if {AWAITS} else {CALL_NOW}(name, args, kwargs, is_listed)
    if answer is ...:
        return _tw_call(name, (*{listed}(args),), {listed}(kwargs), True)
    return _tw_await(answer) if {AWAITS} else _tw_unpack(answer)
"
    )
}

/// Defines [`GIVE_RESULT`], which sends the script's result in the way that `_tw_call` sends arguments.
pub(super) fn giving_result() -> String {
    let listed = library::helper(LISTED);
    format!(
        "def {GIVE_RESULT}(value):
    if {SET_RESULT}(value, False) is ...:
        {SET_RESULT}({listed}(value), True)
"
    )
}

pub(super) fn wrapper(name: &str) -> String {
    format!("def {name}(*args, **kwargs):\n    return _tw_call('{name}', args, kwargs)\n")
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
    library::without_prefixes(&message)
}
