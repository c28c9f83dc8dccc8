//! The working spelling for each thing that models write and this Python lacks.

use crate::python::protocol::Raise;
use crate::text::did_you_mean;

const ADD_A_BOOL: &str = "Write `int(flag)` to count with a bool.";
const PULL_IN_A_LOOP: &str =
    "The host cannot be called from this iterator. Make a list first, as in `[f(x) for x in items]`.";
const PART_OF_A_MODULE: &str = "Only the commonest members of each module exist; write this one out in plain Python.";

/// A piece of the exception's `Class: message`, and the advice for it. The first that matches is given.
const HINTS: &[(&str, &str)] = &[
    (
        "'coroutine'",
        "An `await` is missing. In a script that uses `await`, write `await name(...)` for every function of the host's.",
    ),
    (
        "\"coroutine\"",
        "An `await` is missing. In a script that uses `await`, write `await name(...)` for every function of the host's.",
    ),
    ("can't be awaited", "That is a plain value already; remove the `await`."),
    ("the 'del' statement", "`del` takes only items, as in `del d[key]`. Set a variable or an attribute to `None`."),
    ("support yield", "Append to a list and return it instead of using `yield`."),
    ("match statements", "Write `if` and `elif` instead of `match`."),
    (
        "class inheritance",
        "Write a class without a base, or a dict. Raise built-in exceptions such as `ValueError('...')`.",
    ),
    ("method decorators", "Write a plain method, or a function outside the class."),
    ("invalid unpacking target", "Unpack into names first: `a, b = pair`, then `items[i] = a`."),
    ("must be integers or slices, not slice", "Assign to one slice in a statement of its own: `items[i:j] = new`."),
    ("for %: 'str'", "Write an f-string, such as `f'{name}: {price:.2f}'`, instead of `%`."),
    ("'int' and 'bool'", ADD_A_BOOL),
    ("'float' and 'bool'", ADD_A_BOOL),
    ("'bool' and 'int'", ADD_A_BOOL),
    ("'bool' and 'bool'", ADD_A_BOOL),
    ("'set' and 'set'", "Write `a.issubset(b)` or `a.issuperset(b)`."),
    ("'datetime.timedelta' and 'datetime.timedelta'", "Write `a.total_seconds() / b.total_seconds()`."),
    ("'datetime.timedelta' and 'float'", "Write `timedelta(seconds=a.total_seconds() * factor)`."),
    ("can only concatenate list", "To add the items of any other iterable, write `items.extend(more)`."),
    ("'generator' object is not subscriptable", "Make a list of it first, with `list(...)`."),
    ("'_Match' object is not subscriptable", "Write `m.group(n)` instead of `m[n]`."),
    ("no such group", "`start`, `end` and `span` take a group's number, not its name."),
    ("'newline' argument", "Leave out `newline`; files are read and written with `\\n`."),
    ("_text() takes", "Leave out `encoding`; it is always UTF-8."),
    ("'file' argument", "Leave out `file`, or write `f.write(text + '\\n')`."),
    ("the order option", "Sort with a key, as in `sorted(items, key=lambda item: item.price)`."),
    ("name 'OrderedDict'", "Use a plain `dict`, which keeps its order."),
    ("'cmp_to_key'", "Sort with a key that gives a tuple, as in `key=lambda x: (-x.score, x.name)`."),
    ("name 'wraps'", "Leave out `@wraps`."),
    ("__next__: ", PULL_IN_A_LOOP),
    ("starmap(): ", PULL_IN_A_LOOP),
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
    ("'module' object has no attribute", PART_OF_A_MODULE),
    ("cannot import name", PART_OF_A_MODULE),
    ("TextIOWrapper' object is not iterable", "Write `for line in f.read().splitlines():`."),
    ("exceptions can only be called with", "Give an exception one string: `raise ValueError(str(x))`."),
    ("RecursionError", "Look for a missing base case, or write a loop."),
];

const MODULES: &[(&str, &str)] = &[
    ("random", "There is no randomness; choose by position, as in `items[::step]`."),
    ("time", "Use `datetime.datetime.now()` if the clock was given. There is no `sleep`."),
    ("decimal", "Count in whole cents with `int`, and show them with `f'{cents / 100:.2f}'`."),
    ("textwrap", "Slice the text, as in `text[:80]`, or split it into lines."),
    ("hashlib", "Compare the values themselves, or use them as keys of a dict."),
    ("uuid", "Make ids from a counter, as in `f'item-{n}'`."),
    ("enum", "Use plain strings or a dict."),
    ("urllib", "There is no network; use the functions that were given, and `re` or `split` to take a URL apart."),
    ("os.path", "Use `pathlib.Path` instead of `os.path`."),
];

pub(crate) const AVAILABLE_MODULES: &str = "asyncio, base64, bisect, collections, copy, csv, dataclasses, datetime, \
    functools, heapq, io, itertools, json, math, operator, os, pathlib, re, statistics, string, typing";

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
