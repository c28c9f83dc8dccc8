"""Caches. A function in Monty has no attributes, so there is no `cache_info`."""

from collections.abc import Callable
from typing import Any

_Function = Callable[..., Any]


def lru_cache(maxsize: Any = 128) -> _Function:
    if maxsize is not None and not isinstance(maxsize, int):
        # It was written without parentheses, so this is the function.
        return lru_cache()(maxsize)

    def decorate(function: _Function) -> _Function:
        # The result that was used longest ago comes first.
        results = {}

        def cached(*args: Any, **kwargs: Any) -> Any:
            # As in CPython, a lone int is its own key, which keeps `f(1)` apart from `f(1.0)`.
            is_lone_int = len(args) == 1 and not kwargs and type(args[0]) is int
            key = args[0] if is_lone_int else (args, tuple(kwargs.items()))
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
