"""Work that a script left undone without noticing. Python would only warn of it, and mostly as the process exits."""

import asyncio
import gc
import inspect
import sys
import warnings
from types import CoroutineType
from typing import Any

# The names of the coroutines that were collected without having run.
dropped: list[str] = []


def install() -> None:
    # The interpreter calls this before it looks at the filters, which a script may have set to ignore everything.
    setattr(warnings, "_warn_unawaited_coroutine", lambda coroutine: dropped.append(coroutine.__name__))


def report(context: dict[str, Any]) -> None:
    """What the event loop would log. `logging` needs the clock, and shows frames that are not the script's."""
    error = context.get("exception")
    cause = "" if error is None else f": {type(error).__name__}: {error}"
    print(f"{context.get('message')}{cause}", file=sys.stderr)


def look_at_what_is_left() -> None:
    """Notes the coroutines that a script still holds and never ran, and reports the failures that it never saw."""
    # The parent's objects are frozen, so these are only the script's.
    for each in gc.get_objects():
        if type(each) is CoroutineType and inspect.getcoroutinestate(each) == inspect.CORO_CREATED:
            dropped.append(each.__name__)
        elif issubclass(type(each), asyncio.Task) and getattr(each, "_log_traceback"):
            report({"message": "Task exception was never retrieved", "exception": each.exception()})


def check() -> None:
    if dropped:
        raise RuntimeError(f"{dropped[0]}() is never awaited, so it did not run; write `await` before it")
