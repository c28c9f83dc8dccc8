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


def _tuples(length: int, choices: Callable[[list[int]], Iterable[int]], pools: list[list[Any]]) -> Iterator[Any]:
    """Gives tuples in the order of their indexes. `choices` gives the indexes that may follow those chosen so far."""
    if length < 0:
        raise ValueError("r must be non-negative")
    if length == 0:
        return iter([()])

    def extended(chosen: list[int]) -> list[list[int]]:
        return [[*chosen, index] for index in choices(chosen)]

    def finished(chosen: list[int]) -> list[tuple[Any, ...]]:
        start = [pool[index] for pool, index in zip(pools, chosen)]
        return [(*start, pools[-1][index]) for index in choices(chosen)]

    prefixes = [[]]
    for _ in range(length - 1):
        prefixes = flatten(lazy_map(extended, prefixes))
    return flatten(lazy_map(finished, prefixes))


def product(*iterables: Iterable[Any], repeat: int = 1) -> Iterator[tuple[Any, ...]]:
    pools = [list(drain(iterable)) for iterable in iterables] * repeat
    return _tuples(len(pools), lambda chosen: range(len(pools[len(chosen)])), pools)


def combinations(iterable: Iterable[Any], r: int) -> Iterator[tuple[Any, ...]]:
    pool = list(drain(iterable))
    return _tuples(
        r, lambda chosen: range(chosen[-1] + 1 if chosen else 0, len(pool) - r + len(chosen) + 1), [pool] * r
    )


def combinations_with_replacement(iterable: Iterable[Any], r: int) -> Iterator[tuple[Any, ...]]:
    pool = list(drain(iterable))
    return _tuples(r, lambda chosen: range(chosen[-1] if chosen else 0, len(pool)), [pool] * r)


def permutations(iterable: Iterable[Any], r: int | None = None) -> Iterator[tuple[Any, ...]]:
    pool = list(drain(iterable))
    length = len(pool) if r is None else r
    return _tuples(length, lambda chosen: [index for index in range(len(pool)) if index not in chosen], [pool] * length)


def tee(iterable: Iterable[Any], n: int = 2) -> tuple[Iterator[Any], ...]:
    source = puller(iterable)
    seen = []

    def item_at(index: int) -> Any:
        if index >= len(seen):
            seen.append(source())
        return seen[index]

    return tuple([lazy_map(item_at, itertools.count()) for _ in range(n)])
