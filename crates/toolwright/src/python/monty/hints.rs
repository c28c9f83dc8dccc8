//! The working spelling for each thing that models write and this Python lacks.

use crate::python::hints::{ADD_AN_AWAIT, near_functions, quoted_names};
use crate::python::protocol::Raise;

const ADD_A_BOOL: &str = "Write `int(flag)` to count with a bool.";
const PULL_IN_A_LOOP: &str =
    "The host cannot be called from this iterator. Make a list first, as in `[f(x) for x in items]`.";
const SPECIAL_METHODS: &str = "Special methods such as `__lt__`, `__add__` and `__getitem__` are not called. Call a plain \
    method, or sort with a key, as in `sorted(items, key=lambda item: item.price)`.";
const PART_OF_A_MODULE: &str = "Only the commonest members of each module exist; write this one out in plain Python.";

/// A piece of the exception's `Class: message`, and the advice for it. The first that matches is given.
const HINTS: &[(&str, &str)] = &[
    ("'coroutine'", ADD_AN_AWAIT),
    ("\"coroutine\"", ADD_AN_AWAIT),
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
    ("'generator'", "Make a list of it first, with `list(...)`."),
    ("'_Match' object is not subscriptable", "Write `m.group(n)` instead of `m[n]`."),
    ("no such group", "`start`, `end` and `span` take a group's number, not its name."),
    ("'newline' argument", "Leave out `newline`; files are read and written with `\\n`."),
    ("_text() takes", "Leave out `encoding`; it is always UTF-8."),
    ("'file' argument", "Leave out `file`, or write `f.write(text + '\\n')`."),
    ("the order option", "Sort with a key, as in `sorted(items, key=lambda item: item.price)`."),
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

/// Members of standard modules that are missing, and the advice for each group.
const MEMBERS: &[(&[&str], &str)] = &[
    (
        &["heapify", "heappop", "heappush", "heappushpop", "heapreplace"],
        "Use a plain list: `items.append(x)` to push, and `x = min(items)` and `items.remove(x)` to pop.",
    ),
    (&["merge"], "Write `sorted([*a, *b])`."),
    (&["permutations"], "Write `[p for p in product(items, repeat=r) if len(set(p)) == r]`, for distinct items."),
    (&["combinations_with_replacement"], "Write `[(a, b) for i, a in enumerate(items) for b in items[i:]]`."),
    (&["tee"], "Make a list, which can be read twice."),
    (&["median_low"], "Write `sorted(xs)[(len(xs) - 1) // 2]`."),
    (&["median_high"], "Write `sorted(xs)[len(xs) // 2]`."),
    (&["multimode"], "Write `counts = Counter(xs)`, then `[x for x in counts if counts[x] == max(counts.values())]`."),
    (&["geometric_mean"], "Write `math.exp(mean(math.log(x) for x in xs))`."),
    (
        &["correlation", "covariance", "linear_regression"],
        "With the means `mx` and `my`, write `cov = sum((x - mx) * (y - my) for x, y in zip(xs, ys)) / (len(xs) - 1)`. \
         The correlation is `cov / (stdev(xs) * stdev(ys))`, and the slope is `cov / variance(xs)`.",
    ),
    (&["dist", "hypot"], "Write `math.sqrt(dx * dx + dy * dy)`."),
    (&["add", "mul", "sub", "truediv"], "Write a lambda, such as `lambda a, b: a + b`."),
    (&["astuple", "fields"], "Take the names or the values of `asdict(item)`."),
    (&["fromordinal"], "Write `date(1, 1, 1) + timedelta(days=n - 1)`."),
    (&["fromisocalendar"], "Write `datetime.strptime(f'{year} {week} {day}', '%G %V %u').date()`."),
    (&["OrderedDict"], "Use a plain `dict`, which keeps its order."),
    (&["cmp_to_key"], "Sort with a key that gives a tuple, as in `key=lambda x: (-x.score, x.name)`."),
    (&["wraps"], "Leave out `@wraps`."),
];

/// Modules that are missing, and the advice for each.
const MODULES: &[(&str, &str)] = &[
    ("random", "There is no randomness; choose by position, as in `items[::step]`."),
    ("time", "Use `datetime.datetime.now()` if the clock was given. There is no `sleep`."),
    ("decimal", "Count in whole cents with `int`, and show them with `f'{cents / 100:.2f}'`."),
    (
        "bisect",
        "Count the smaller items: `sum(1 for y in items if y <= x)` is `bisect_right`, and `<` is `bisect_left`.",
    ),
    ("textwrap", "Slice the text, as in `text[:80]`, or split it into lines."),
    ("hashlib", "Compare the values themselves, or use them as keys of a dict."),
    ("uuid", "Make ids from a counter, as in `f'item-{n}'`."),
    ("enum", "Use plain strings or a dict."),
    ("urllib", "There is no network; use the functions that were given, and `re` or `split` to take a URL apart."),
    ("os.path", "Use `pathlib.Path` instead of `os.path`."),
];

pub(crate) const AVAILABLE_MODULES: &str = "asyncio, base64, collections, copy, csv, dataclasses, datetime, \
    functools, heapq, io, itertools, json, math, operator, os, pathlib, re, statistics, string, typing";

pub(crate) fn hint<'a>(raise: &Raise, functions: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let Raise { class, message } = raise;
    let quoted = |position: usize| quoted_names(message).nth(position).unwrap_or_default();
    let summary = format!("{class}: {message}");
    let for_message = HINTS.iter().find(|(sign, _)| summary.contains(sign)).map(|(_, advice)| *advice);
    let for_member = missing_member(message)
        .and_then(|name| MEMBERS.iter().find(|(names, _)| names.contains(&name)))
        .map(|(_, advice)| *advice);
    let listed = for_member.or(for_message).map(str::to_owned);
    match class.as_str() {
        "ToolError" => None,
        "NameError" => near_functions(message, functions),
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
        "TypeError" if listed.is_none() && is_operator_on_own_class(message) => Some(SPECIAL_METHODS.to_owned()),
        _ => listed,
    }
}

/// The name, if the message says that a module or a class lacks it.
fn missing_member(message: &str) -> Option<&str> {
    let mut quoted = quoted_names(message);
    if message.starts_with("cannot import name ") {
        quoted.next()
    } else if ["module ", "'module' object ", "type object "].iter().any(|start| message.starts_with(start)) {
        quoted.nth(1)
    } else {
        None
    }
}

/// A script's classes are told from the built-in ones by their capital letter.
fn is_operator_on_own_class(message: &str) -> bool {
    let signs = ["not supported between", "operand type", "not subscriptable", "not callable", "item assignment"];
    let is_own_class =
        |name: &str| name.starts_with(char::is_uppercase) && !["Counter", "NoneType", "PosixPath"].contains(&name);
    signs.iter().any(|sign| message.contains(sign)) && quoted_names(message).any(is_own_class)
}

fn is_builtin_method(class: &str, name: &str) -> bool {
    match class {
        "dict" | "Counter" | "defaultdict" | "collections.defaultdict" => ["get", "pop", "__getitem__"].contains(&name),
        "list" | "tuple" => ["count", "index", "append", "__getitem__"].contains(&name),
        "str" => ["count", "index", "find", "join", "format", "startswith"].contains(&name),
        _ => false,
    }
}
