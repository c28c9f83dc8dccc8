//! The builtins that a script meets if it paused in journal format 1.
//!
//! Such a script is replayed, and must make the calls that it made before. It is not rewritten, and this file must not
//! change.

/// By the name that each defines. They hold on to the builtins that they need, which a script may rebind.
pub(super) const FIXES: [(&str, &str); 4] = [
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
