"""Looking at objects. In Monty a method of a built-in type can be called, but is no attribute."""

import sys
from collections import Counter, deque
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

# What CPython's built-in types have, of the names that a script may ask about.
ATTRIBUTES = (
    ((str, bytes, list, tuple, dict, set, frozenset, range, deque), "__iter__ __len__ __contains__"),
    ((str, bytes, list, tuple, dict, range, deque), "__getitem__"),
    ((str, bytes, list, tuple, range, deque), "count index"),
    ((list, dict, set, deque), "clear copy pop"),
    ((list, dict, deque), "__setitem__ __delitem__"),
    ((list, deque), "append extend insert remove reverse"),
    (list, "sort"),
    (deque, "appendleft extendleft popleft rotate"),
    (dict, "fromkeys get items keys popitem setdefault update values"),
    (Counter, "elements most_common subtract total"),
    ((set, frozenset), "copy difference intersection isdisjoint issubset issuperset symmetric_difference union"),
    (set, "add discard remove update difference_update intersection_update symmetric_difference_update"),
    ((str, bytes), "capitalize center endswith expandtabs find isalnum isalpha isascii isdigit islower isspace"),
    ((str, bytes), "istitle isupper join ljust lower lstrip partition removeprefix removesuffix replace rfind rindex"),
    ((str, bytes), "rjust rpartition rsplit rstrip split splitlines startswith strip swapcase title translate"),
    ((str, bytes), "upper zfill"),
    (str, "casefold encode format format_map isdecimal isidentifier isnumeric isprintable"),
    (bytes, "decode hex"),
    ((int, float), "__abs__ __add__ __float__ __int__ as_integer_ratio conjugate imag real"),
    (int, "__index__ bit_count bit_length denominator numerator to_bytes"),
    (float, "hex is_integer"),
    (date, "ctime isocalendar isoformat isoweekday replace strftime timetuple toordinal weekday"),
    (datetime, "astimezone date dst time timestamp tzname utcoffset"),
    (timedelta, "total_seconds"),
    (BaseException, "__cause__ __context__ __traceback__ with_traceback"),
    (OSError, "errno filename strerror"),
    (object, "__class__ __doc__ __eq__ __hash__ __repr__ __str__"),
)


# In Monty, the name `type` is only the function.
CLASS = type(int)


class module:
    """Stands for a module that only this library has. The rewritten script names its members directly."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __repr__(self) -> str:
        return f"<module '{self.__name__}'>"


def is_imported(value: Any) -> bool:
    return type(value) in (module, type(sys), CLASS, type(len))


class Holder:
    """Carries the one attribute that a `__getattr__` gave."""


def holder_of(owner: Any, name: str) -> Any:
    """Gives an object from which to read `owner.name`. Monty never calls `__getattr__` itself."""
    if not hasattr(type(owner), "__getattr__") or hasattr(owner, name):
        return owner
    holder = Holder()
    setattr(holder, name, owner.__getattr__(name))
    return holder


def has_attribute(value: Any, name: str) -> bool:
    try:
        if hasattr(holder_of(value, name), name):
            return True
    except AttributeError:
        return False
    if name == "__call__":
        return is_callable(value)
    if name in ("__iter__", "__next__") and is_iterator(value):
        return True
    return any(isinstance(value, types) and f" {name} " in f" {names} " for types, names in ATTRIBUTES)


def is_iterator(value: Any) -> bool:
    try:
        return iter(value) is value
    except TypeError:
        return False


def get_attribute(value: Any, name: str, *default: Any) -> Any:
    try:
        value = holder_of(value, name)
    except AttributeError:
        if default:
            return default[0]
        raise
    if not hasattr(value, name) and has_attribute(value, name):
        raise NotImplementedError(f"getattr() of a built-in method is not supported; write `x.{name}(...)`")
    return getattr(value, name, *default)


def is_callable(value: Any) -> bool:
    if hasattr(value, "__call__"):  # noqa: B004 - Monty has no `callable`.
        return True
    return type(value) in (CLASS, type(len), type(is_callable), partial)


def bound(owner: Any, name: str, call: Callable[..., Any]) -> Any:
    """`owner.name`, uncalled. `call` calls that method of its first argument."""
    owner = holder_of(owner, name)
    if hasattr(owner, name):
        return getattr(owner, name)
    if type(owner) is CLASS:
        return call
    return partial(call, owner)


def own_method_or(helper: Callable[..., Any], name: str) -> Callable[..., Any]:
    """For a method whose name a class of the script's also uses."""

    def call(owner: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, name)(*args, **kwargs) if hasattr(owner, name) else helper(owner, *args, **kwargs)

    return call


def name_of(value: Any) -> str:
    if not hasattr(value, "__name__") and is_callable(value):
        # As in "<class 'json.JSONDecodeError'>", "<function 'f' at 0x10>" and "<built-in function len>".
        text = repr(value)
        if text.startswith(("<class '", "<function '")) and "_tw_" not in text:
            return text.split("'")[1].split(".")[-1]
        if text.startswith("<built-in function "):
            return text[:-1].split()[-1]
    return value.__name__


def variables(value: Any) -> dict[str, Any]:
    if not hasattr(value, "__dataclass_fields__"):
        raise NotImplementedError("listing an object's attributes is not supported; write `{'x': item.x}`")
    return {name: getattr(value, name) for name in value.__dataclass_fields__}
