"""`json.dumps` with `default`, and with named tuples."""

import json
from collections.abc import Callable
from typing import Any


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
    return _plain(default(value), default)


def dump(obj: Any, fp: Any, **options: Any) -> None:
    fp.write(dumps(obj, **options))


def load(fp: Any) -> Any:
    return json.loads(fp.read())
