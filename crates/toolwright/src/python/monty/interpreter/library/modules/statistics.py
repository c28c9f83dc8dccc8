"""The common part of `statistics`. Sums are exact, as in CPython, and ints give an int where the result is whole."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..iterators import drain
from ..numbers import as_integers, ratio, root_of_ratio
from .math import fsum

StatisticsError = ValueError


def _at_least(count: int, data: Iterable[Any], message: str) -> list[Any]:
    values = list(drain(data))
    if len(values) < count:
        raise StatisticsError(message)
    return values


def _result(values: list[float], numerator: int, denominator: int) -> float:
    if numerator % denominator == 0 and all(isinstance(value, int) for value in values):
        return numerator // denominator
    return ratio(numerator, denominator)


def _variance(values: list[float], lost_degrees: int, centre: float | None) -> tuple[int, int]:
    """Gives a numerator and a denominator."""
    count = len(values)
    if centre is not None:
        squares, scale = as_integers([(value - centre) * (value - centre) for value in values])
        return sum(squares), scale * (count - lost_degrees)
    numerators, scale = as_integers(values)
    squares = sum([numerator * numerator for numerator in numerators])
    return count * squares - sum(numerators) ** 2, scale * scale * count * (count - lost_degrees)


def mean(data: Iterable[float]) -> float:
    values = _at_least(1, data, "mean requires at least one data point")
    if any(type(value) is float and not math.isfinite(value) for value in values):
        return sum(values)
    numerators, scale = as_integers(values)
    return _result(values, sum(numerators), scale * len(values))


def fmean(data: Iterable[float], weights: Iterable[float] | None = None) -> float:
    values = _at_least(1, data, "fmean requires at least one data point")
    if weights is None:
        return fsum(values) / len(values)
    weights = list(weights)
    return fsum([value * weight for value, weight in zip(values, weights, strict=True)]) / fsum(weights)


def median(data: Iterable[Any]) -> Any:
    values = sorted(_at_least(1, data, "no median for empty data"))
    middle = len(values) // 2
    return values[middle] if len(values) % 2 else (values[middle - 1] + values[middle]) / 2


def mode(data: Iterable[Any]) -> Any:
    counts = Counter(_at_least(1, data, "no mode for empty data"))
    return max(counts, key=lambda value: counts[value])


def variance(data: Iterable[float], xbar: float | None = None) -> float:
    values = _at_least(2, data, "variance requires at least two data points")
    return _result(values, *_variance(values, 1, xbar))


def pvariance(data: Iterable[float], mu: float | None = None) -> float:
    values = _at_least(1, data, "pvariance requires at least one data point")
    return _result(values, *_variance(values, 0, mu))


def stdev(data: Iterable[float], xbar: float | None = None) -> float:
    return root_of_ratio(*_variance(_at_least(2, data, "stdev requires at least two data points"), 1, xbar))


def pstdev(data: Iterable[float], mu: float | None = None) -> float:
    return root_of_ratio(*_variance(_at_least(1, data, "pstdev requires at least one data point"), 0, mu))


def quantiles(data: Iterable[float], *, n: int = 4, method: str = "exclusive") -> list[float]:
    if n < 1 or method not in ("exclusive", "inclusive"):
        raise StatisticsError("n must be at least 1" if n < 1 else f"Unknown method: {method!r}")
    values = sorted(_at_least(2, data, "must have at least two data points"))
    cuts = []
    for cut in range(1, n):
        # Where the cut lies among the values, counted from 0 in steps of 1/n.
        place = cut * (len(values) - 1) if method == "inclusive" else cut * (len(values) + 1) - n
        below = min(max(place // n, 0), len(values) - 2)
        weight = place - below * n
        cuts.append((values[below] * (n - weight) + values[below + 1] * weight) / n)
    return cuts
