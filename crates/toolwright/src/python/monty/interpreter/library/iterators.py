"""Lazy, one-shot iterators. Monty's generator expressions, `zip`, `map` and the like are lists.

Monty cannot call the host from inside `__next__`. So a generator also has `pull`, a plain function that can, and the
rewritten script uses that wherever it takes items from a generator that may call the host. For example,
`for x in xs: body` becomes:

    for turn in turns(xs):
        turn = take(turn)
        if not turn: continue
        x = turn[0]
        body
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Pull = Callable[[], Any]

# What `pull` gives once there are no more items. It is compared by identity.
END = ["end"]

# These can be read twice, and reading them runs no code.
CONTAINERS = (list, tuple, str, dict, range, set, frozenset, type({}.keys()), type({}.values()), type({}.items()))

# A longer range is not worth making a list of, since its loop may stop early.
LONG_RANGE = 10_000


# The name is in lower case because scripts see it in error messages.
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
    """Gives a function that returns the next item each time, and then `END`."""
    if type(iterable) is generator:
        return iterable.pull
    iterator = iter(iterable)
    return lambda: next(iterator, END)


def generate(step: Callable[[Any], list[Any]], iterable: Iterable[Any]) -> generator:
    """One `for` of a generator expression. `step` gives a list of one result, or none if the item is filtered out."""
    items = iter(turns(iterable))
    is_open = True

    def pull() -> Any:
        nonlocal is_open
        if not is_open:
            return END
        # An exception ends a generator for good.
        is_open = False
        for item in items:
            if type(item) is Turns:
                item = item.pull()
                if item is END:
                    break
            for result in step(item):
                is_open = result is not END
                return result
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
    """Gives the turn's item in a tuple, which is empty if the generator has ended."""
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
    if type(iterable) is list:
        return iterable.copy()
    if isinstance(iterable, CONTAINERS) and (type(iterable) is not range or len(iterable) < LONG_RANGE):
        return list(iterable)
    return Stoppable(iterable)


def first(default: tuple[Any, ...], found: list[Any]) -> Any:
    """Finishes `next(generator, *default)`, given a list of what the generator found first."""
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
    return generate(lambda item: [True] if predicate(item) else [], iterable).pull() is not END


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


def one_shot(items: Any) -> Any:
    """For where Monty gives a list and CPython an iterator."""
    return iter(items) if type(items) is list else items
