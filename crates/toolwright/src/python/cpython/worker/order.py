"""Gives a set of tasks, futures or calls the same order in a replay as in the first run.

Python hashes these by their addresses, which differ between processes, and `wait` and `as_completed` keep them in sets.
"""

import asyncio
import concurrent.futures
import itertools
from collections.abc import Iterable
from typing import Any

from .patch import replace

numbers = itertools.count()
real_as_completed = asyncio.as_completed


def hash_by_number(self: Any) -> int:
    """An object gets the next number when it is first hashed."""
    if not hasattr(self, "_number"):
        self._number = next(numbers)
    number: int = self._number
    return number


class Future(asyncio.Future[Any]):
    __hash__ = hash_by_number


class Task(asyncio.Task[Any]):
    __hash__ = hash_by_number


def as_completed(fs: Iterable[Any], *, timeout: float | None = None) -> Any:
    """A coroutine's hash cannot be changed, so each becomes a task before it is put in a set."""
    if not asyncio.isfuture(fs) and not asyncio.iscoroutine(fs):
        fs = [asyncio.ensure_future(each) for each in dict.fromkeys(fs)]
    return real_as_completed(fs, timeout=timeout)


def install() -> None:
    for module in (asyncio, asyncio.tasks):
        replace(module, "as_completed", as_completed)
    # Unlike asyncio's `Future` and `Task`, these are written in Python, and can be changed.
    for owner in (concurrent.futures.Future, getattr(asyncio.tasks, "_GatheringFuture")):
        setattr(owner, "__hash__", hash_by_number)
