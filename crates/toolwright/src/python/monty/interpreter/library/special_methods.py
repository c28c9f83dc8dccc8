"""Calls the special methods of a script's classes that Monty would pass over without a word."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .adapters import lazy_map


def length(value: Any) -> int:
    return value.__len__() if hasattr(type(value), "__len__") else len(value)


def is_true(value: Any) -> bool:
    if hasattr(type(value), "__bool__"):
        return value.__bool__()
    return value.__len__() != 0 if hasattr(type(value), "__len__") else bool(value)


def kept_if(truth: bool, value: Any) -> tuple[Any, ...]:
    """For `and` and `or`, which give an operand itself and not its truth."""
    return (value,) if is_true(value) == truth else ()


def truths(iterable: Iterable[Any]) -> Iterator[bool]:
    return lazy_map(is_true, iterable)


def as_test(predicate: Callable[[Any], Any] | None) -> Callable[[Any], bool]:
    if predicate is None or predicate is bool:
        return is_true
    return lambda item: is_true(predicate(item))


def differs(left: Any, right: Any) -> Any:
    for owner, other in ((left, right), (right, left)):
        if hasattr(type(owner), "__ne__"):
            answer = owner.__ne__(other)
            if answer is not NotImplemented:
                return answer
    return left != right


def refuse_own_format(value: Any) -> Any:
    if hasattr(type(value), "__format__"):
        raise NotImplementedError("formatting by `__format__` is not supported; write `format(x, spec)`")
    return value
