"""`zip`, `enumerate`, `reversed`, `map` and `filter`.

A `lazy_` function is right for any use. The others are faster, for where the script shows that they do as well.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import batched, compress, count, starmap, zip_longest
from typing import Any

from .iterators import CONTAINERS, END, Pull, drain, generator, puller


def lazy_zip(*iterables: Iterable[Any], strict: bool = False) -> Iterator[Any]:
    if not strict and all(isinstance(iterable, CONTAINERS) for iterable in iterables):
        rows = zip_longest(*iterables)
        for container in iterables:
            rows = as_long_as(container, rows)
        return rows
    sources = [puller(iterable) for iterable in iterables]

    def pull() -> Any:
        row = []
        for source in sources:
            item = source()
            if item is END:
                if strict:
                    check_all_ended(sources, len(row))
                return END
            row.append(item)
        return tuple(row) if row else END

    return generator(pull)


def as_long_as(container: Iterable[Any], rows: Iterator[Any]) -> Iterator[Any]:
    """Ends `rows` with the container, even one that grows or shrinks meanwhile, and runs no Python for each item."""
    return compress(rows, batched(container, 1))


def check_all_ended(sources: list[Pull], ended: int) -> None:
    for index in range(ended or 1, len(sources)):
        if ended or sources[index]() is not END:
            others = "argument 1" if index == 1 else f"arguments 1-{index}"
            raise ValueError(f"zip() argument {index + 1} is {'shorter' if ended else 'longer'} than {others}")


def loop_zip(*iterables: Iterable[Any], strict: bool = False) -> Iterable[Any]:
    """For a loop that leaves the iterables alone, where a list does as well and is faster."""
    for iterable in iterables:
        if strict or not isinstance(iterable, CONTAINERS):
            return lazy_zip(*iterables, strict=strict)
    return zip(*iterables)


def lazy_enumerate(iterable: Iterable[Any], start: int = 0) -> Iterator[Any]:
    if isinstance(iterable, CONTAINERS):
        return as_long_as(iterable, zip_longest(count(start), iterable))
    numbers = count(start)
    return lazy_map(lambda item: (next(numbers), item), iterable)


def loop_pairs(left: Iterable[Any], right: Iterable[Any]) -> Iterable[Any]:
    """The commonest `loop_zip`. A call with plain parameters is much faster."""
    return zip(left, right) if isinstance(left, CONTAINERS) and isinstance(right, CONTAINERS) else lazy_zip(left, right)


def loop_enumerate(iterable: Iterable[Any], start: int = 0) -> Iterable[Any]:
    return enumerate(iterable, start) if isinstance(iterable, CONTAINERS) else lazy_enumerate(iterable, start)


def lazy_reversed(sequence: Any) -> Iterator[Any]:
    if type(sequence) is range:
        return iter(sequence[::-1])
    if type(sequence) is not list:
        return iter(reversed(sequence))
    index = len(sequence)

    def pull() -> Any:
        nonlocal index
        index = index - 1 if index <= len(sequence) else -1
        return sequence[index] if index >= 0 else END

    return generator(pull)


def lazy_map(function: Callable[..., Any], iterable: Iterable[Any], *others: Iterable[Any]) -> generator:
    source = puller(lazy_zip(iterable, *others) if others else iterable)

    def pull() -> Any:
        item = source()
        if item is END:
            return END
        return function(*item) if others else function(item)

    return generator(pull)


def native_map(function: Callable[[Any], Any], iterable: Iterable[Any]) -> Iterator[Any]:
    """For when nothing can call the host."""
    return starmap(function, batched(iterable, 1))


def whole_map(function: Callable[..., Any], iterable: Iterable[Any], *others: Iterable[Any]) -> list[Any]:
    if others:
        return drain(lazy_map(function, iterable, *others))
    return [function(item) for item in iterable]


def lazy_filter(predicate: Callable[[Any], Any] | None, iterable: Iterable[Any]) -> generator:
    source = puller(iterable)

    def pull() -> Any:
        item = source()
        while item is not END and not (item if predicate is None else predicate(item)):
            item = source()
        return item

    return generator(pull)


def whole_filter(predicate: Callable[[Any], Any] | None, iterable: Iterable[Any]) -> list[Any]:
    if predicate is None:
        return filter(None, iterable)
    return [item for item in iterable if predicate(item)]
