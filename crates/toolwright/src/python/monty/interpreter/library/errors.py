"""Exceptions that a script catches: their text and their class."""

import json
import re
from typing import Any

# The key of the latest lookup. Monty's KeyError holds only `str(key)`.
LATEST_KEY = [""]

TWO_DATETIMES = "'datetime.datetime' and 'datetime.datetime'"
NAIVE_AND_AWARE = "offset-naive and offset-aware datetimes"

# Monty's messages, most of which are those of CPython 3.14, and what CPython 3.11 says. Each starts with words to look
# for, which saves compiling its pattern.
WORDINGS = (
    ("iterable argument", r"^(min|max)\(\) iterable argument is empty$", r"\g<1>() arg is an empty sequence"),
    ("too many values", r"^(too many values to unpack \(expected [0-9]+), got [0-9]+", r"\g<1>"),
    ("cannot use ", r"^cannot use .* as a (?:dict key|set element) \((.*)\)$", r"\g<1>"),
    ("expected a ", r"^expected a (?:nonnegative input|positive input|number in range).*", "math domain error"),
    ("must be in ", r"^day [-0-9]+ must be in range .*", "day is out of range for month"),
    ("must be in ", r"^((?:month|hour|minute|second) must be in [0-9.]+), not .*", r"\g<1>"),
    ("str indices", r"^str indices", "string indices"),
    (
        "indices must",
        r"^(list|tuple) indices must be integers, not '(.*)'$",
        r"\g<1> indices must be integers or slices, not \g<2>",
    ),
    (
        "for *: '",
        r"^unsupported .* for \*: '(?:str|list|tuple)' and ('.*')$",
        r"can't multiply sequence by non-int of type \g<1>",
    ),
    ("JSON serializable", r"^Object of type [a-z]+\.", "Object of type "),
    ("negative power", r"^zero to a negative power$", "0.0 cannot be raised to a negative power"),
    (TWO_DATETIMES, r"^'.+' not supported between .*", f"can't compare {NAIVE_AND_AWARE}"),
    (TWO_DATETIMES, r"^unsupported .* for -: .*", f"can't subtract {NAIVE_AND_AWARE}"),
    ("not a container", r"is not a container or iterable$", "is not iterable"),
)

CLASSES = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    Exception,
    FileExistsError,
    FileNotFoundError,
    ImportError,
    IndexError,
    IsADirectoryError,
    KeyError,
    LookupError,
    ModuleNotFoundError,
    NameError,
    NotADirectoryError,
    NotImplementedError,
    OSError,
    OverflowError,
    PermissionError,
    RecursionError,
    RuntimeError,
    StopIteration,
    TimeoutError,
    TypeError,
    UnboundLocalError,
    UnicodeDecodeError,
    UnicodeEncodeError,
    ValueError,
    ZeroDivisionError,
    json.JSONDecodeError,
    re.error,
)


def remember_key(key: Any) -> Any:
    LATEST_KEY[0] = key
    return key


def key_error(key: Any) -> KeyError:
    return KeyError(str(remember_key(key)))


class Shown:
    """Prints as an exception with an argument that Monty's cannot hold."""

    def __init__(self, name: str, argument: Any, text: str) -> None:
        self.name = name
        self.args = (argument,)
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"{self.name}({self.args[0]!r})"


def shown(error: Any) -> Any:
    if not isinstance(error, Exception) or not error.args or isinstance(error, RuntimeError):
        return error
    name, message = type(error).__name__, error.args[0]
    if isinstance(error, KeyError):
        key = LATEST_KEY[0]
        if message == "'popitem(): dictionary is empty'":
            return Shown(name, message[1:-1], message)
        return Shown(name, key, repr(key)) if str(key) == message else error
    if isinstance(error, json.JSONDecodeError):
        return with_position(Shown(name, message, message))
    for sign, pattern, wording in WORDINGS:
        if sign in message:
            message = re.sub(pattern, wording, message)
    return Shown(name, message, message)


def with_position(error: Shown) -> Shown:
    found = re.search(r"^(.*): line ([0-9]+) column ([0-9]+) \(char ([0-9]+)\)$", error.text)
    if found:
        error.msg = found.group(1)
        error.lineno = int(found.group(2))
        error.colno = int(found.group(3))
        error.pos = int(found.group(4))
    return error


def class_of(value: Any) -> Any:
    """In Monty, the `type` of an exception is not the class that `raise` and `except` name."""
    if isinstance(value, BaseException):
        for candidate in CLASSES:
            if repr(candidate) == repr(type(value)):
                return candidate
    return type(value)
