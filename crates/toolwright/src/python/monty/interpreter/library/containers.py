"""Changing lists, dicts and sets in place. Monty's `|=`, `-=` and `*=` make a new one, which an alias does not see."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

from .iterators import drain

# Finding a stored key reads the whole dict, which would make filling a large one quadratic.
MAX_SEARCHED = 100


def refill(target: Any, items: Any) -> Any:
    target.clear()
    if type(target) is set:
        target.update(items)
    else:
        target.extend(items)
    return target


def either(left: Any, right: Any) -> Any:
    if isinstance(left, dict) and isinstance(right, dict) and not (type(left) is type(right) is Counter):
        merged = dict(left) if type(left) is Counter else left.copy()
        merged.update(right)
        return merged
    if type(left) in (type(int), tuple) and (right is None or type(right) is type(int)):
        # As in `isinstance(x, int | float)`.
        return left, type(None) if right is None else right
    return left | right


def or_in_place(left: Any, right: Any) -> Any:
    if (isinstance(left, dict) and type(left) is not Counter) or (type(left) is set and type(right) is set):
        left.update(right)
        return left
    if type(left) is set:
        return refill(left, left | right)
    left |= right
    return left


def and_in_place(left: Any, right: Any) -> Any:
    if type(left) is set:
        return refill(left, left & right)
    left &= right
    return left


def xor_in_place(left: Any, right: Any) -> Any:
    return refill(left, left ^ right) if type(left) is set else left ^ right


def subtract_in_place(left: Any, right: Any) -> Any:
    if type(left) is set:
        return refill(left, left - right)
    left -= right
    return left


def multiply_in_place(left: Any, right: Any) -> Any:
    return refill(left, left * right) if isinstance(left, (list, deque)) else left * right


def add_in_place(left: Any, right: Any) -> Any:
    if type(left) is list:
        left.extend(drain(right))
    else:
        left += right
    return left


def delete(target: Any, key: Any) -> None:
    if isinstance(target, dict):
        if key in target or type(target) is not Counter:
            target.pop(key)
    elif not isinstance(target, (list, deque)):
        raise TypeError(f"'{type(target).__name__}' object doesn't support item deletion")
    elif type(key) is slice:
        dropped = set(range(len(target))[key])
        refill(target, [item for index, item in enumerate(target) if index not in dropped])
    elif not -len(target) <= key < len(target):
        raise IndexError("list assignment index out of range")
    elif type(target) is list:
        target.pop(key)
    else:
        delete_from_deque(target, key)


def delete_from_deque(target: deque[Any], index: int) -> None:
    items = list(target)
    items.pop(index)
    refill(target, items)


def assign_slice(iterable: Iterable[Any], target: Any, part: slice) -> None:
    if type(target) is not list:
        raise TypeError(f"'{type(target).__name__}' object does not support item assignment")
    items = list(iterable)
    places = range(len(target))[part]
    if part.step in (None, 1):
        start = len(target[: part.start or 0])
        refill(target, target[:start] + items + target[start + len(places) :])
        return
    if len(items) != len(places):
        raise ValueError(f"attempt to assign sequence of size {len(items)} to extended slice of size {len(places)}")
    for index, item in zip(places, items):
        target[index] = item


def stored_key(target: Any, key: Any) -> Any:
    """A dict keeps the first of two equal keys, such as 1 and True. Monty's would take the second."""
    if isinstance(key, (int, float)) and isinstance(target, dict) and len(target) <= MAX_SEARCHED and key in target:
        for stored in target:
            if stored == key:
                return stored
    return key


def with_first_keys(keys: Any) -> Any:
    """Puts the first of equal keys in the place of the others."""
    first_keys = {}
    return keys if keys is None or isinstance(keys, dict) else [first_keys.setdefault(key, key) for key in keys]


def from_pairs(pairs: Any) -> dict[Any, Any]:
    first_keys = {}
    return pairs if isinstance(pairs, dict) else {first_keys.setdefault(key, key): value for key, value in pairs}


def index(target: Any, *args: Any) -> int:
    try:
        return target.index(*args)
    except ValueError:
        if type(target) is not list:
            raise
    raise ValueError(f"{args[0]!r} is not in list")
