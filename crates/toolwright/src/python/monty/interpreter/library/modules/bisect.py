"""Binary search in a sorted list."""

from collections.abc import Callable
from typing import Any

_Key = Callable[[Any], Any] | None


def _first_not(is_before: Callable[[Any], bool], items: list[Any], low: int, high: int | None, key: _Key) -> int:
    high = len(items) if high is None else high
    while low < high:
        middle = (low + high) // 2
        if is_before(items[middle] if key is None else key(items[middle])):
            low = middle + 1
        else:
            high = middle
    return low


def bisect_left(a: list[Any], x: Any, lo: int = 0, hi: int | None = None, *, key: _Key = None) -> int:
    return _first_not(lambda item: item < x, a, lo, hi, key)


def bisect_right(a: list[Any], x: Any, lo: int = 0, hi: int | None = None, *, key: _Key = None) -> int:
    return _first_not(lambda item: not x < item, a, lo, hi, key)


def insort(a: list[Any], x: Any, *, key: _Key = None) -> None:
    a.insert(bisect_right(a, x if key is None else key(x), key=key), x)


bisect = bisect_right
