"""Sets: the order in which CPython gives ints, and the operations that Monty lacks."""

from collections.abc import Iterable
from typing import Any

SETS = (set, frozenset)

# Laying out a table in Python is slow, so a larger set of scattered ints keeps the order it has.
MAX_LAID_OUT = 2_000


def ordered(value: Any) -> Any:
    """Gives a set of ints as a list in CPython's order, and anything else as it is."""
    if not isinstance(value, SETS) or len(value) < 2 or not isinstance(next(iter(value)), int):
        return value
    if not all(isinstance(item, int) for item in value):
        return value
    size = 8
    while is_crowded(len(value), size):
        size = grown((size * 3 + 1) // 5)
    if min(value) >= 0 and max(value) < size:
        return sorted(value)
    if len(value) > MAX_LAID_OUT:
        return value
    table = [None] * 8
    for used, item in enumerate(value, 1):
        place(table, item)
        if is_crowded(used, len(table)):
            old, table = table, [None] * grown(used)
            for moved in old:
                if moved is not None:
                    place(table, moved)
    return [item for item in table if item is not None]


def is_crowded(used: int, size: int) -> bool:
    return used * 5 >= (size - 1) * 3


def grown(used: int) -> int:
    size = 8
    while size <= used * (2 if used > 50_000 else 4):
        size *= 2
    return size


def place(table: list[int | None], item: int) -> None:
    """Open addressing: a run of ten slots, then a jump that takes in more bits of the hash."""
    code = int(item) % (2**61 - 1) if item >= 0 else min(-(-item % (2**61 - 1)), -2) + 2**64
    start = code % len(table)
    while True:
        for slot in range(start, start + (10 if start + 9 < len(table) else 1)):
            if table[slot] is None:
                table[slot] = item
                return
        code >>= 5
        start = (start * 5 + 1 + code) % len(table)


def pop(target: Any) -> Any:
    # Finding the first item reads the whole set, which would make emptying a large one quadratic.
    if type(target) is not set or not 0 < len(target) <= 100:
        return target.pop()
    item = next(iter(ordered(target)))
    target.remove(item)
    return item


def union(target: Any, *others: Iterable[Any]) -> Any:
    if not isinstance(target, SETS):
        return target.union(*others)
    return target.union([item for other in others for item in other])


def difference(target: Any, *others: Iterable[Any]) -> Any:
    if not isinstance(target, SETS):
        return target.difference(*others)
    return target.difference([item for other in others for item in other])


def intersection(target: Any, *others: Iterable[Any]) -> Any:
    if not isinstance(target, SETS):
        return target.intersection(*others)
    result = target.copy()
    for other in others:
        result = result.intersection(other)
    return result


def update(target: Any, *others: Iterable[Any], **kwargs: Any) -> Any:
    if type(target) is not set:
        return target.update(*others, **kwargs)
    return target.update([item for other in others for item in other])


def is_subset(left: Any, right: Any) -> bool:
    return set(left).issubset(right) if isinstance(left, SETS) or isinstance(right, SETS) else left <= right


def is_proper_subset(left: Any, right: Any) -> bool:
    return is_subset(left, right) and len(left) < len(right)


def is_superset(left: Any, right: Any) -> bool:
    return is_subset(right, left)


def is_proper_superset(left: Any, right: Any) -> bool:
    return is_proper_subset(right, left)
