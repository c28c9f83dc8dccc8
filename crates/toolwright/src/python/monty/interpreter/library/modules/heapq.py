"""A binary heap in a list, laid out as CPython lays it out."""

from collections.abc import Callable, Iterable
from typing import Any

from ..iterators import drain


def nsmallest(n: int, iterable: Iterable[Any], key: Callable[[Any], Any] | None = None) -> list[Any]:
    return sorted(drain(iterable), key=key)[: max(n, 0)]


def nlargest(n: int, iterable: Iterable[Any], key: Callable[[Any], Any] | None = None) -> list[Any]:
    return sorted(drain(iterable), key=key, reverse=True)[: max(n, 0)]


def _rise(heap: list[Any], item: Any, hole: int, top: int) -> None:
    while hole > top and item < heap[(hole - 1) // 2]:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = item


def _settle(heap: list[Any], item: Any, top: int) -> None:
    """Moves a hole from `top` down to a leaf, and lets the item rise from there."""
    hole = top
    while 2 * hole + 1 < len(heap):
        left = 2 * hole + 1
        child = left if left + 1 == len(heap) or heap[left] < heap[left + 1] else left + 1
        heap[hole] = heap[child]
        hole = child
    _rise(heap, item, hole, top)


def heappush(heap: list[Any], item: Any) -> None:
    heap.append(item)
    _rise(heap, item, len(heap) - 1, 0)


def heapreplace(heap: list[Any], item: Any) -> Any:
    smallest = heap[0]
    _settle(heap, item, 0)
    return smallest


def heappop(heap: list[Any]) -> Any:
    if not heap:
        raise IndexError("index out of range")
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


def heappushpop(heap: list[Any], item: Any) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


def heapify(heap: list[Any]) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        _settle(heap, heap[top], top)
