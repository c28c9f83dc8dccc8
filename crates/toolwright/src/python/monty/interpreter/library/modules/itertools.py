"""Members of `itertools` that Monty lacks, and those whose input may call the host."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..adapters import lazy_map, lazy_zip
from ..iterators import END, drain, flatten, generate, generator, puller


def chain_from_iterable(iterables: Iterable[Iterable[Any]]) -> Iterator[Any]:
    return flatten(iterables)


def call_chain(*iterables: Iterable[Any]) -> Iterator[Any]:
    return flatten(iterables) if generator in [type(each) for each in iterables] else itertools.chain(*iterables)


def islice(iterable: Iterable[Any], *bounds: int | None) -> Iterator[Any]:
    if type(iterable) is not generator:
        return itertools.islice(iterable, *bounds)
    part = slice(*bounds)
    start = part.start or 0
    places = itertools.count() if part.stop is None else range(max(start, part.stop))

    def keep(pair: tuple[int, Any]) -> list[Any]:
        return [pair[1]] if pair[0] >= start and (pair[0] - start) % (part.step or 1) == 0 else []

    return generate(keep, lazy_zip(places, iterable))


def takewhile(predicate: Callable[[Any], Any], iterable: Iterable[Any]) -> Iterator[Any]:
    if type(iterable) is not generator:
        return itertools.takewhile(predicate, iterable)
    return generate(lambda item: [item if predicate(item) else END], iterable)


def groupby(iterable: Iterable[Any], key: Callable[[Any], Any] | None = None) -> Iterator[tuple[Any, Iterator[Any]]]:
    source = puller(iterable)
    # The key and the item that were read and not yet given out, and the key of the latest group.
    ahead = []
    latest = []

    def look_ahead() -> bool:
        if not ahead:
            item = source()
            if item is not END:
                ahead.append((item if key is None else key(item), item))
        return bool(ahead)

    def pull_group() -> Any:
        nonlocal latest
        while latest and look_ahead() and [ahead[0][0]] == latest:
            ahead.pop()
        if not look_ahead():
            return END
        own = [ahead[0][0]]
        latest = own

        def pull_item() -> Any:
            return ahead.pop()[1] if latest is own and look_ahead() and [ahead[0][0]] == own else END

        return own[0], generator(pull_item)

    return generator(pull_group)


def product(*iterables: Iterable[Any], repeat: int = 1) -> Iterator[tuple[Any, ...]]:
    def extended(starts: Iterator[tuple[Any, ...]], pool: list[Any]) -> Iterator[tuple[Any, ...]]:
        return flatten(lazy_map(lambda start: [(*start, item) for item in pool], starts))

    tuples = iter([()])
    for pool in [list(drain(iterable)) for iterable in iterables] * repeat:
        tuples = extended(tuples, pool)
    return tuples


def combinations(iterable: Iterable[Any], r: int) -> Iterator[tuple[Any, ...]]:
    if r < 0:
        raise ValueError("r must be non-negative")
    pool = list(drain(iterable))

    def completed(chosen: tuple[Any, ...], start: int) -> Iterable[tuple[Any, ...]]:
        missing = r - len(chosen)
        if missing == 1:
            return [(*chosen, item) for item in pool[start:]]
        indexes = range(start, len(pool) - missing + 1)
        return flatten(lazy_map(lambda index: completed((*chosen, pool[index]), index + 1), indexes))

    return iter(completed((), 0) if r else [()])
