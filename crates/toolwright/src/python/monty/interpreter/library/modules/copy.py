"""Copies of containers."""

from collections import deque
from datetime import date, time, timedelta, timezone
from typing import Any

_IMMUTABLE = (type(None), int, float, str, bytes, range, frozenset, date, time, timedelta, timezone)


def copy(value: Any) -> Any:
    if isinstance(value, (list, dict, set, deque)):
        return value.copy()
    if isinstance(value, (_IMMUTABLE, tuple)):
        return value
    raise NotImplementedError(f"copying a {type(value).__name__} is not supported; call its class to make another")


def deepcopy(value: Any, memo: dict[int, Any] | None = None) -> Any:
    if isinstance(value, _IMMUTABLE):
        return value
    memo = {} if memo is None else memo
    if id(value) in memo:
        return memo[id(value)]
    if isinstance(value, tuple):
        items = [deepcopy(item, memo) for item in value]
        return tuple(items) if type(value) is tuple else type(value)(*items)
    result = copy(value)
    memo[id(value)] = result
    if isinstance(value, dict):
        for key, item in value.items():
            result[key] = deepcopy(item, memo)
    elif type(value) is not set:
        for index, item in enumerate(value):
            result[index] = deepcopy(item, memo)
    return result
