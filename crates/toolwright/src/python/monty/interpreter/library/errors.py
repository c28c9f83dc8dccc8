"""Exceptions that a script catches: their text, their class, and those that it must not catch."""

import json
import re
from typing import Any

from .attributes import ATTRIBUTES

# The key of the latest lookup. Monty's KeyError holds only `str(key)`.
LATEST_KEY = [""]

# Monty words these as CPython 3.14 does. The other spelling is that of CPython 3.11.
WORDINGS = (
    (r"^(min|max)\(\) iterable argument is empty$", r"\g<1>() arg is an empty sequence"),
    (r"^(too many values to unpack \(expected [0-9]+), got [0-9]+", r"\g<1>"),
    (r"^cannot use .* as a (?:dict key|set element) \((.*)\)$", r"\g<1>"),
    (r"^expected a (?:nonnegative input|positive input|number in range).*", "math domain error"),
    (r"^day [-0-9]+ must be in range .*", "day is out of range for month"),
    (r"^((?:month|hour|minute|second) must be in [0-9.]+), not .*", r"\g<1>"),
    (r"is not a container or iterable$", "is not iterable"),
)

# Messages of a TypeError that CPython would not have raised.
MISSING_OPERATIONS = (
    r"for [-+%]=?: '(?:int|float|bool)' and '(?:int|float|bool)'"
    r"|for %: 'str'"
    r"|between instances of '(?:frozen)?set' and '(?:frozen)?set'"
    r"|for (?:[*/%]|//): 'datetime.timedelta' and '(?:float|datetime.timedelta)'"
    r"|real number, not '?int\b"
    r"|'_io.TextIOWrapper' object is not iterable"
    r"|'file' argument is not supported"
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


def note(key: Any) -> Any:
    LATEST_KEY[0] = key
    return key


def key_error(key: Any) -> KeyError:
    return KeyError(str(note(key)))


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
    for pattern, wording in WORDINGS:
        message = re.sub(pattern, wording, message)
    return Shown(name, message, message)


def class_of(value: Any) -> Any:
    """In Monty, the `type` of an exception is not the class that `raise` and `except` name."""
    if isinstance(value, BaseException):
        for candidate in CLASSES:
            if repr(candidate) == repr(type(value)):
                return candidate
    return type(value)


def is_gap(error: BaseException) -> bool:
    """Whether the exception comes of something that Monty lacks. To catch it would be to go on with a wrong answer."""
    message = str(error)
    if isinstance(error, NotImplementedError):
        return "not yet support" in message or "not supported" in message
    if isinstance(error, TypeError):
        return re.search(MISSING_OPERATIONS, message) is not None
    if isinstance(error, AttributeError):
        return is_missing_attribute(message)
    return message.startswith("Internal error in monty")


def is_missing_attribute(message: str) -> bool:
    quoted = message.split("'")
    if len(quoted) != 5:
        return False
    owner, name = quoted[1], quoted[3]
    if owner in ("module", "re.Match") or message.startswith("module "):
        return True
    for types, names in ATTRIBUTES:
        if f" {name} " in f" {names} " and f"'{owner}'" in repr(types):
            return True
    return False
