"""The two members of `heapq` that need no heap."""

from collections.abc import Callable, Iterable
from typing import Any

from ..iterators import drain


def nsmallest(n: int, iterable: Iterable[Any], key: Callable[[Any], Any] | None = None) -> list[Any]:
    return sorted(drain(iterable), key=key)[: max(n, 0)]


def nlargest(n: int, iterable: Iterable[Any], key: Callable[[Any], Any] | None = None) -> list[Any]:
    return sorted(drain(iterable), key=key, reverse=True)[: max(n, 0)]
