"""Tells the exceptions that come of something Monty lacks from those that CPython would raise too."""

import re

from .attributes import ATTRIBUTES

# Messages of a TypeError that CPython would not have raised.
MISSING_OPERATIONS = (
    r"for [-+%]=?: '(?:int|float|bool)' and '(?:int|float|bool)'"
    r"|for %: 'str'"
    r"|between instances of '(?:frozen)?set' and '(?:frozen)?set'"
    r"|for (?:[*/%]|//): 'datetime.timedelta' and '(?:float|datetime.timedelta)'"
    r"|real number, not '?int\b"
    r"|'_io.TextIOWrapper' object is not iterable"
    r"|' argument is not (?:yet )?supported"
    r"|^(?:read|write)_text\(\) takes"
    r"|^(?:load|loads|dumps)\(\) got an unexpected keyword"
    r"|^(?:search|match|fullmatch|findall|finditer)\(\) takes 2 positional"
    r"|cannot convert 'list' object to bytes"
)

# Messages of a TypeError from an operator, or from a builtin that calls one.
OPERATORS = r"not supported between|operand type|not subscriptable|not callable|item assignment|argument must be"

MISSING_BUILTINS = "IOError bytearray complex delattr dir eval exec globals issubclass locals memoryview"


def is_gap(error: BaseException, *classes_with_operators: str) -> bool:
    """To catch such an exception would be to go on with a wrong answer.

    The classes are the script's own that define a method such as `__lt__`, which Monty does not call.
    """
    message = str(error)
    if "RehearsedStandIn" in message:
        # In a rehearsal, the real result might have had what its stand-in lacks.
        return True
    if isinstance(error, NotImplementedError):
        # A script may raise and catch this class too, so look for Monty's wording and for this library's.
        return any(sign in message for sign in ("supported in this context", "does not yet support", "not supported; "))
    if isinstance(error, NameError):
        return any(f"'{name}'" in message for name in MISSING_BUILTINS.split())
    if isinstance(error, TypeError):
        if any(f"'{name}'" in message for name in classes_with_operators):
            return re.search(OPERATORS, message) is not None
        return re.search(MISSING_OPERATIONS, message) is not None
    if isinstance(error, AttributeError):
        return is_missing_attribute(message)
    return message.startswith("Internal error in monty")


def is_missing_attribute(message: str) -> bool:
    quoted = message.split("'")
    if len(quoted) != 5:
        return False
    owner, name = quoted[1], quoted[3]
    if owner in ("module", "re.Match") or message.startswith(("module ", "type object 'date")):
        return True
    for types, names in ATTRIBUTES:
        if f" {name} " in f" {names} " and f"'{owner}'" in repr(types):
            return True
    return False
