"""Turning values into text: `format`, `%`, and what `print` shows of a set or an exception."""

import re
from collections import defaultdict
from datetime import date, time
from typing import Any

from .dates import strftime
from .sets import SETS, ordered

# A field of a `%` template, or the text between two.
FIELD = r"(?s)%(?:\(([^)]*)\))?([-+ #0]*)(\*|[0-9]*)(?:\.(\*|[0-9]*))?[hlL]?(.?)|[^%]+"

HOLDERS = (list, dict, tuple, set, frozenset)

# Sets further down are shown as they are. This also ends the walk of a list that contains itself.
DEEPEST_SHOWN = 4


def formatted(value: Any, spec: str = "") -> str:
    if hasattr(type(value), "__format__"):
        return value.__format__(spec)
    if spec and isinstance(value, (date, time)):
        return strftime(value, spec)
    if spec and not isinstance(value, (str, int, float)):
        raise TypeError(f"unsupported format string passed to {type(value).__name__}.__format__")
    return f"{value:{spec}}"


def to_ascii(value: Any) -> str:
    return f"{value!a}"


def shown(value: Any) -> Any:
    """Gives a value that prints as `value` would in CPython, where ints in a set have an order of their own."""
    return with_sets_ordered(value, 0) if isinstance(value, HOLDERS) else value


def with_sets_ordered(value: Any, depth: int) -> Any:
    if isinstance(value, SETS):
        return type(value)(ordered(value))
    if depth == DEEPEST_SHOWN or type(value) not in (list, tuple, dict, defaultdict):
        return value
    items = list(value.values() if isinstance(value, dict) else value)
    copies = [with_sets_ordered(item, depth + 1) if isinstance(item, HOLDERS) else item for item in items]
    if all(item is copy for item, copy in zip(items, copies)):
        return value
    if not isinstance(value, dict):
        return type(value)(copies)
    result = value.copy()
    result.update(zip(value, copies))
    return result


def percent(template: Any, values: Any) -> Any:
    if type(template) is not str:
        return template % values
    pending = list(values)[::-1] if isinstance(values, tuple) else [values]

    def take() -> Any:
        if not pending:
            raise TypeError("not enough arguments for format string")
        return pending.pop()

    pieces = []
    for field in re.finditer(FIELD, template):
        key, flags, width, precision, code = field.groups()
        if code is None or field.group() == "%%":
            pieces.append("%" if code else field.group())
            continue
        width = take() if width == "*" else int(width or 0)
        if precision is not None:
            precision = max(take(), 0) if precision == "*" else int(precision or 0)
        value = take() if key is None else values[key]
        pieces.append(percent_field(value, flags + "-" if width < 0 else flags, abs(width), precision, code))
    if pending and not isinstance(values, (dict, list)):
        raise TypeError("not all arguments converted during string formatting")
    return "".join(pieces)


def percent_field(value: Any, flags: str, width: int, precision: int | None, code: str) -> str:
    if code in ("s", "r", "a"):
        text = (str(value) if code == "s" else repr(value) if code == "r" else to_ascii(value))[:precision]
    elif code == "c":
        text = chr(value) if isinstance(value, int) else chr(ord(value))
    elif code and code in "diuxXoeEfFgG":
        prefix, digits = percent_number(value, flags, precision, code)
        text = prefix + (digits.rjust(width - len(prefix), "0") if "0" in flags and "-" not in flags else digits)
    else:
        raise ValueError(f"unsupported format character '{code}'" if code else "incomplete format")
    return text.ljust(width) if "-" in flags else text.rjust(width)


def percent_number(value: Any, flags: str, precision: int | None, code: str) -> tuple[str, str]:
    """Gives what stands before any zeros of padding, and what stands after them."""
    if not isinstance(value, int if code in "xXo" else (int, float)):
        if code in "eEfFgG":
            raise TypeError(f"must be real number, not {type(value).__name__}")
        wanted = "an integer" if code in "xXo" else "a real number"
        raise TypeError(f"%{code} format: {wanted} is required, not {type(value).__name__}")
    alternate = "#" if "#" in flags else ""
    if code in "eEfFgG":
        text = f"{value:{alternate}.{6 if precision is None else precision}{code}}"
        digits, base = text.lstrip("-"), ""
    else:
        text = f"{int(value):{'d' if code in 'iu' else code}}"
        digits, base = text.lstrip("-").zfill(precision or 0), "0" + code if alternate and code in "xXo" else ""
    sign = "-" if text[0] == "-" else "+" if "+" in flags else " " if " " in flags else ""
    return sign + base, digits
