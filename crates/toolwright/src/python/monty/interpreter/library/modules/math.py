"""Members of `math` that Monty lacks."""

import math
from collections.abc import Iterable
from typing import Any

from ..iterators import drain
from ..numbers import as_integers, ratio, root_of_ratio


def fsum(values: Iterable[float]) -> float:
    values = list(drain(values))
    if not all(math.isfinite(value) for value in values):
        return sum(values)
    numerators, denominator = as_integers(values)
    return ratio(sum(numerators), denominator)


def prod(values: Iterable[Any], *, start: Any = 1) -> Any:
    for value in drain(values):
        start = start * value
    return start


def hypot(*coordinates: float) -> float:
    numerators, denominator = as_integers(list(coordinates))
    return root_of_ratio(sum([numerator * numerator for numerator in numerators]), denominator * denominator)


def dist(p: Iterable[float], q: Iterable[float]) -> float:
    return hypot(*[first - second for first, second in zip(p, q, strict=True)])


def factorial(n: int) -> int:
    return math.factorial(n) if n <= 20 else prod(range(2, n + 1))


def gcd(*integers: int) -> int:
    result = 0
    for integer in integers:
        if not isinstance(integer, int):
            raise TypeError(f"'{type(integer).__name__}' object cannot be interpreted as an integer")
        other = int(integer)
        while other:
            result, other = other, result % other
    return abs(result)


def lcm(*integers: int) -> int:
    result = 1
    for integer in integers:
        result = abs(result * integer) // (gcd(result, integer) or 1)
    return result
