"""The members of `operator` that serve as keys for sorting."""

from collections.abc import Callable
from typing import Any


def itemgetter(key: Any, *others: Any) -> Callable[[Any], Any]:
    if others:
        return lambda value: tuple([value[each] for each in (key, *others)])
    return lambda value: value[key]


def _follow(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = getattr(value, name)
    return value


def attrgetter(path: str, *others: str) -> Callable[[Any], Any]:
    if others:
        return lambda value: tuple([_follow(value, each) for each in (path, *others)])
    return lambda value: _follow(value, path)
