"""Caches. A function in Monty has no attributes, so there is no `cache_info`."""

from collections.abc import Callable
from typing import Any

_Function = Callable[..., Any]


def lru_cache(maxsize: Any = 128, typed: bool = False) -> _Function:
    if maxsize is not None and not isinstance(maxsize, int):
        # It was written without parentheses, so this is the function.
        return lru_cache()(maxsize)

    def decorate(function: _Function) -> _Function:
        # The result that was used longest ago comes first.
        results = {}

        def cached(*args: Any, **kwargs: Any) -> Any:
            key = (args, tuple(kwargs.items()))
            if typed:
                key = (key, tuple([type(value) for value in [*args, *kwargs.values()]]))
            elif len(args) == 1 and not kwargs and type(args[0]) in (int, str):
                # As in CPython, where this keeps `f(1)` apart from `f(1.0)`.
                key = args[0]
            if key in results:
                if maxsize is not None:
                    results[key] = results.pop(key)
                return results[key]
            result = function(*args, **kwargs)
            results[key] = result
            if maxsize is not None and len(results) > maxsize:
                results.pop(next(iter(results)))
            return result

        return cached

    return decorate


def cache(function: _Function) -> _Function:
    return lru_cache(None)(function)
