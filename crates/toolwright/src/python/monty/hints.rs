//! The working spelling for each thing that models write and this Python lacks.

use crate::python::protocol::Raise;
use crate::text::did_you_mean;

/// A piece of the exception's `Class: message`, and the advice for it. The first that matches is given.
const HINTS: [(&str, &str); 24] = [
    (
        "'coroutine'",
        "An `await` is missing. In a script that uses `await`, write `await name(...)` for every function of the host's.",
    ),
    (
        "\"coroutine\"",
        "An `await` is missing. In a script that uses `await`, write `await name(...)` for every function of the host's.",
    ),
    ("can't be awaited", "That is a plain value already; remove the `await`."),
    ("the 'del' statement", "Write `d.pop(key)` or `items.pop(index)` instead of `del`."),
    ("support yield", "Append to a list and return it instead of using `yield`."),
    ("match statements", "Write `if` and `elif` instead of `match`."),
    (
        "class inheritance",
        "Write a class without a base, or a dict. Raise built-in exceptions such as `ValueError('...')`.",
    ),
    ("method decorators", "Write a plain method, or a function outside the class."),
    ("invalid unpacking target", "Assign one item at a time: `t = a[i]`, `a[i] = a[j]`, `a[j] = t`."),
    ("must be integers or slices, not slice", "Build a new list: `items = items[:i] + new + items[j:]`."),
    ("for %: 'str'", "Write an f-string, such as `f'{name}: {price:.2f}'`, instead of `%`."),
    ("for |: 'dict'", "Write `{**a, **b}` or `a.update(b)` instead of `a | b`."),
    ("for |=: 'dict'", "Write `a.update(b)` instead of `a |= b`."),
    (
        "unexpected keyword argument 'default'",
        "Convert such values with `str()` first, then call `json.dumps(data)` without `default`.",
    ),
    (
        "not yet supported in this context",
        "Call the function first, as in `keys = {x: f(x) for x in items}`, then use `key=lambda x: keys[x]` or a comprehension.",
    ),
    (
        "gather() does not yet support keyword",
        "Instead of `return_exceptions`, gather an `async def` of your own that has `try: return await f(x)` and `except ToolError as e: return str(e)`.",
    ),
    ("a coroutine or an awaitable is required", "Write `await asyncio.gather(*calls)`, with a star before a list."),
    ("'sleep'", "There is no `sleep`; leave it out, since each call already waits for its result."),
    (
        "module 'asyncio' has no",
        "Only `asyncio.gather` and `asyncio.run` exist: write `await asyncio.gather(f(), g())`.",
    ),
    ("type object 'str' has no attribute", "Call the method on the value, as in `key=lambda s: s.lower()`."),
    ("'module' object has no attribute 'path'", "Use `pathlib.Path` instead of `os.path`."),
    ("TextIOWrapper' object is not iterable", "Write `for line in f.read().splitlines():`."),
    ("exceptions can only be called with", "Give an exception one string: `raise ValueError(str(x))`."),
    ("RecursionError", "Look for a missing base case, or write a loop."),
];

const MODULES: [(&str, &str); 16] = [
    ("statistics", "Write `sum(xs) / len(xs)` for a mean, and take a median from `sorted(xs)`."),
    ("csv", "Write `[line.split(',') for line in text.splitlines()]`, or use `re` for quoted fields."),
    ("random", "There is no randomness; choose by position, as in `items[::step]`."),
    ("time", "Use `datetime.datetime.now()` if the clock was given. There is no `sleep`."),
    ("string", "Write the characters out, or use `c.isalpha()` and `c.isdigit()`."),
    ("operator", "Write a lambda, as in `key=lambda x: x[1]`."),
    ("copy", "Write `list(x)` or `dict(x)`, or `json.loads(json.dumps(x))` for a deep copy."),
    ("decimal", "Count in whole cents with `int`, and show them with `f'{cents / 100:.2f}'`."),
    ("heapq", "Write `sorted(items, key=...)[:n]`."),
    ("textwrap", "Slice the text, as in `text[:80]`, or split it into lines."),
    ("hashlib", "Compare the values themselves, or use them as keys of a dict."),
    ("uuid", "Make ids from a counter, as in `f'item-{n}'`."),
    ("enum", "Use plain strings or a dict."),
    ("io", "Collect strings in a list and write `''.join(parts)`."),
    ("urllib", "There is no network; use the functions that were given, and `re` or `split` to take a URL apart."),
    ("os.path", "Use `pathlib.Path` instead of `os.path`."),
];

pub(crate) const AVAILABLE_MODULES: &str =
    "asyncio, base64, collections, dataclasses, datetime, functools, itertools, json, math, os, pathlib, re, typing";

pub(crate) fn hint<'a>(raise: &Raise, functions: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let Raise { class, message } = raise;
    let quoted = |position: usize| message.split('\'').nth(position * 2 + 1).unwrap_or_default();
    let summary = format!("{class}: {message}");
    let listed = HINTS.iter().find(|(sign, _)| summary.contains(sign)).map(|(_, advice)| (*advice).to_owned());
    match class.as_str() {
        "ToolError" => None,
        "NameError" => Some(did_you_mean(quoted(0), functions).trim().to_owned()).filter(|hint| !hint.is_empty()),
        "ModuleNotFoundError" => {
            let is_meant = |module: &str| quoted(0) == module || quoted(0).split('.').next() == Some(module);
            let advice = MODULES.iter().find(|(module, _)| is_meant(module)).map_or("", |(_, advice)| advice);
            Some(
                format!("{advice} The modules are {AVAILABLE_MODULES}; the host's functions need no import.")
                    .trim()
                    .to_owned(),
            )
        }
        "AttributeError" if listed.is_none() && is_builtin_method(quoted(0), quoted(1)) => {
            Some(format!("A method cannot be passed uncalled; wrap it, as in `key=lambda x: d.{}(x)`.", quoted(1)))
        }
        _ => listed,
    }
}

fn is_builtin_method(class: &str, name: &str) -> bool {
    match class {
        "dict" | "Counter" | "defaultdict" | "collections.defaultdict" => ["get", "pop", "__getitem__"].contains(&name),
        "list" | "tuple" => ["count", "index", "append", "__getitem__"].contains(&name),
        "str" => ["count", "index", "find", "join", "format", "startswith"].contains(&name),
        _ => false,
    }
}
