"""`json.dumps` with `default`, and with named tuples, and the errors of `json.loads` in CPython's words."""

import json
from collections.abc import Callable
from typing import Any

from ..json_errors import describe
from ..sets import SETS, ordered


def dumps(obj: Any, *, default: Callable[[Any], Any] | None = None, **options: Any) -> str:
    try:
        return json.dumps(obj, **options)
    except TypeError:
        pass
    return json.dumps(_plain(obj, default), **options)


def _plain(value: Any, default: Callable[[Any], Any] | None) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item, default) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, default) for item in value]
    if default is None or value is None or isinstance(value, (str, int, float)):
        return value
    return _plain(default(type(value)(ordered(value)) if isinstance(value, SETS) else value), default)


def dump(obj: Any, fp: Any, **options: Any) -> None:
    fp.write(dumps(obj, **options))


def call_loads(text: Any) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        message = describe(text) if type(text) is str else None
        raise json.JSONDecodeError(message or str(error)) from None


def load(fp: Any) -> Any:
    return call_loads(fp.read())
