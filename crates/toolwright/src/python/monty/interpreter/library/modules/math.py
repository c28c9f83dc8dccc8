"""`fsum` and `prod`, which Monty lacks, and members that it has only for small ints or for two arguments."""

import math
from collections.abc import Iterable
from typing import Any

from ..iterators import drain
from ..numbers import as_integers, ratio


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
