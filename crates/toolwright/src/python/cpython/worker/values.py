"""Python values to JSON: exactly, or not at all. docs/python.md has the table that every engine follows."""

import dataclasses
import datetime
import decimal
import enum
import io
import math
import pathlib
import sys
from collections import deque
from collections.abc import Coroutine, Iterable, Iterator, Mapping, MappingView
from typing import Any

from . import stand_in
from .link import encode

INTEGERS = range(-(2**63), 2**64)
# The types that `tolist` keeps exactly: bool, the integers, the floats up to double, str and object.
NUMPY_CODES = "?bBhHiIlLqQefdUO"

REMEDIES = {
    "bytes": "use .decode() or base64.b64encode(...).decode()",
    "bytearray": "use .decode() or base64.b64encode(...).decode()",
    "timedelta": "use .total_seconds()",
    "Timedelta": "use .total_seconds()",
    "Fraction": "use float() or str() on it",
    "NaTType": "use None in its place",
    "NAType": "use None in its place",
    "DataFrame": "use .to_dict('records')",
    "Series": "use .to_dict() or .tolist()",
}


class Converter:
    def __init__(self, max_bytes: int, max_depth: int) -> None:
        self.max_bytes = max_bytes
        self.max_depth = max_depth

    def text(self, plain: object) -> bytes:
        """The JSON of values that have been made `plain`."""
        try:
            encoded = encode(plain).encode()
        except UnicodeEncodeError:
            raise unfit("a str with half of a surrogate pair", "use .encode(errors='replace').decode()") from None
        if len(encoded) > self.max_bytes:
            raise ValueError(f"the value is over the size limit of {self.max_bytes} bytes; pass less at a time")
        return encoded

    def plain(self, value: Any, ancestors: tuple[int, ...] = ()) -> Any:
        """The value as dicts, lists and scalars that JSON holds exactly."""
        kind = type(value)
        if len(ancestors) > self.max_depth:
            raise self.too_deep(ancestors)
        if kind is str or kind is bool or value is None:
            return value
        if kind is int:
            if value not in INTEGERS:
                raise unfit("an int past 64 bits", "use str() on it")
            return value
        if kind is float:
            if not math.isfinite(value):
                raise unfit(f"the float {value}", "use None or str()")
            return value
        if kind is stand_in.StandIn:
            return stand_in.TEXT
        if isinstance(value, (list, tuple, set, frozenset, deque)):
            ancestors += (id(value),)
            return [self.plain(item, ancestors) for item in value]
        if isinstance(value, (dict, Mapping)):
            return self.members(value, (*ancestors, id(value)))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self.members(fields, (*ancestors, id(value)))
        return self.plain(simpler(value), ancestors)

    def members(self, mapping: Mapping[Any, Any], ancestors: tuple[int, ...] = ()) -> dict[str, Any]:
        members = {}
        for key, member in mapping.items():
            name = key if type(key) is str else key_text(key)
            if name in members:
                raise unfit(f"a dict with two keys that are both written {name[:60]}", "keep one")
            members[name] = self.plain(member, ancestors)
        return members

    def too_deep(self, ancestors: tuple[int, ...]) -> Exception:
        if len(set(ancestors)) < len(ancestors):
            return unfit("a value that contains itself", "copy the parts that are needed")
        return ValueError(f"the value is over the depth limit of {self.max_depth} levels")


def simpler(value: Any) -> Any:
    """A built-in value that stands for this one."""
    if isinstance(value, enum.Enum):
        return value.value
    # `str()` and its like would call the subclass's own method.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, (datetime.date, datetime.time)) and type(value).__name__ != "NaTType":
        return value.isoformat()
    if isinstance(value, (decimal.Decimal, pathlib.PurePath)) or is_instance(value, "uuid", "UUID"):
        return str(value)
    if is_instance(value, "numpy", "generic", "ndarray") and value.dtype.char in NUMPY_CODES:
        return value.tolist()
    if isinstance(value, Coroutine) or is_instance(value, "asyncio", "Future"):
        raise unfit("a coroutine", "you forgot to `await` it")
    if isinstance(value, (Iterator, MappingView)) and not isinstance(value, io.IOBase):
        return list(value)  # type: ignore[arg-type]
    name = type(value).__name__
    usual_remedy = "use list() on it" if isinstance(value, Iterable) else "use a dict, a list or str()"
    raise unfit(f"a value of type {name}", REMEDIES.get(name, usual_remedy))


def is_instance(value: object, module: str, *classes: str) -> bool:
    """No value can be of a class whose module has not been imported."""
    return module in sys.modules and isinstance(value, tuple(getattr(sys.modules[module], name) for name in classes))


def key_text(key: object) -> str:
    """A key as `json.dumps` writes it."""
    if isinstance(key, (tuple, frozenset)):
        raise unfit(f"a dict key of type {type(key).__name__}", "use str() on it")
    if key is None or type(key) in (bool, int, float):
        return encode(key)
    return key if type(key) is str else key_text(simpler(key))


def unfit(what: str, remedy: str) -> TypeError:
    return TypeError(f"{what} cannot leave the script, because JSON has no such value; {remedy}")
