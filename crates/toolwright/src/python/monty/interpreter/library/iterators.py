"""Lazy, one-shot iterators. Monty's generator expressions, `zip`, `map` and the like are lists.

Monty cannot call the host from inside `__next__`. So a generator also has `pull`, a plain function that can, and the
rewritten script uses that wherever it takes items from a generator that may call the host.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import batched, compress, count, zip_longest
from typing import Any

Pull = Callable[[], Any]

# What `pull` gives once there are no more items. It is compared by identity.
END = ["end"]

# These can be read twice, and reading them runs no code.
CONTAINERS = (list, tuple, str, dict, range, set, frozenset, type({}.keys()), type({}.values()), type({}.items()))

# A longer range is not worth making a list of, since its loop may stop early.
LONG_RANGE = 10_000


class generator:
    def __init__(self, pull: Pull) -> None:
        self.pull = pull

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        item = self.pull()
        if item is END:
            raise StopIteration
        return item


def puller(iterable: Iterable[Any]) -> Pull:
    if type(iterable) is generator:
        return iterable.pull
    iterator = iter(iterable)
    return lambda: next(iterator, END)


def generate(step: Callable[[Any], list[Any]], iterable: Iterable[Any]) -> generator:
    """One `for` of a generator expression. `step` gives a list of one result, or none if the item is filtered out."""
    source = puller(iterable)
    is_open = True

    def pull() -> Any:
        nonlocal is_open
        while is_open:
            # An exception ends a generator for good.
            is_open = False
            item = source()
            if item is END:
                break
            results = step(item)
            is_open = True
            if results:
                return results[0]
        return END

    return generator(pull)


def flatten(iterables: Iterable[Iterable[Any]]) -> generator:
    outer = puller(iterables)
    inner = puller(())

    def pull() -> Any:
        nonlocal inner
        item = inner()
        while item is END:
            iterable = outer()
            if iterable is END:
                break
            inner = puller(iterable)
            item = inner()
        return item

    return generator(pull)


def drain(iterable: Any) -> Any:
    """Makes a list of a generator, for a built-in function that would take all of it."""
    if type(iterable) is not generator:
        return iterable
    items = []
    item = iterable.pull()
    while item is not END:
        items.append(item)
        item = iterable.pull()
    return items


class Turns:
    """Keeps a `for` loop turning, while the body of the loop pulls each item with `take`."""

    def __init__(self, pull: Pull) -> None:
        self.pull = pull
        self.is_done = False

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self.is_done:
            raise StopIteration
        return self


def turns(iterable: Any) -> Any:
    return Turns(iterable.pull) if type(iterable) is generator else iterable


def take(turn: Any) -> tuple[Any, ...]:
    if type(turn) is not Turns:
        return (turn,)
    item = turn.pull()
    turn.is_done = item is END
    return () if turn.is_done else (item,)


class Stoppable:
    def __init__(self, iterable: Iterable[Any]) -> None:
        self.iterator = iter(iterable)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self.iterator)

    def clear(self) -> None:
        self.iterator = iter(())


def stoppable(iterable: Any) -> Any:
    """Gives something to loop over whose `clear` ends the loop, which is how a comprehension stops early."""
    if isinstance(iterable, CONTAINERS) and (type(iterable) is not range or len(iterable) < LONG_RANGE):
        return list(iterable)
    return Stoppable(iterable)


def first(default: tuple[Any, ...], found: list[Any]) -> Any:
    if found or default:
        return (found or default)[0]
    raise StopIteration


def next_item(iterator: Any, *default: Any) -> Any:
    if type(iterator) is not generator:
        return next(iterator, *default)
    item = iterator.pull()
    return first(default, []) if item is END else item


def any_item(iterable: Iterable[Any]) -> bool:
    if type(iterable) is not generator:
        return any(iterable)
    return has_match(bool, iterable)


def all_items(iterable: Iterable[Any]) -> bool:
    if type(iterable) is not generator:
        return all(iterable)
    return not has_match(lambda item: not item, iterable)


def contains(wanted: Any, container: Any) -> bool:
    if type(container) is not generator:
        return wanted in container
    return has_match(lambda item: item is wanted or item == wanted, container)


def lacks(wanted: Any, container: Any) -> bool:
    return not contains(wanted, container)


def has_match(predicate: Callable[[Any], Any], iterable: Iterable[Any]) -> bool:
    return lazy_filter(predicate, iterable).pull() is not END


def extend(target: Any, iterable: Iterable[Any]) -> None:
    """`target.extend` or `target.update`, for a generator that looks at the target as it grows."""
    if not isinstance(target, (list, set, dict)):
        raise NotImplementedError("a generator that reads what it is added to is not supported; write a `for` loop")
    source = puller(iterable)
    item = source()
    while item is not END:
        if isinstance(target, list):
            target.append(item)
        else:
            target.update([item])
        item = source()


def lazy_zip(*iterables: Iterable[Any], strict: bool = False) -> Iterator[Any]:
    if not strict and all([isinstance(iterable, CONTAINERS) for iterable in iterables]):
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


def one_shot(items: Any) -> Any:
    return iter(items) if type(items) is list else items
