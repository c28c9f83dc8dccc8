"""asyncio and `concurrent.futures` without threads or sockets. The loop's only input is the pipe."""

import asyncio
import concurrent.futures
import inspect
from collections.abc import Callable, Coroutine
from typing import Any

from . import order, unfinished
from .calls import calls
from .waits import waits

# A script that polls with `sleep(0)` never blocks, so after this many turns the loop waits a moment unasked.
MAX_BUSY_TURNS = 1_000
# The first such waits are too short to matter to a script that is only working. Each one counts as a host call.
SHORT_BUSY_WAITS = 100
SHORT_WAIT_SECONDS = 0.001
LONG_WAIT_SECONDS = 0.05


class Loop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self.busy_turns = 0
        self.set_task_factory(lambda loop, coroutine, **options: order.Task(coroutine, loop=loop, **options))

    def time(self) -> float:
        return waits.elapsed

    def create_future(self) -> order.Future:
        return order.Future(loop=self)

    def select(self, timeout: float | None) -> list[object]:
        """What the base class calls when no callback is ready, or with no time to spare when one is."""
        if timeout == 0:
            self.busy_turns += 1
            if self.busy_turns % MAX_BUSY_TURNS == 0 and (waits.has_calls() or self._scheduled):  # type: ignore[attr-defined]
                is_early = self.busy_turns <= MAX_BUSY_TURNS * SHORT_BUSY_WAITS
                waits.wait(SHORT_WAIT_SECONDS if is_early else LONG_WAIT_SECONDS)
        elif timeout is None and not waits.has_calls():
            raise RuntimeError("the script awaits something that will never finish")
        else:
            self.busy_turns = 0
            waits.wait(timeout)
        return []

    def _process_events(self, events: list[object]) -> None:
        """A wait sets its futures itself."""

    def _write_to_self(self) -> None:
        """No other thread could need to wake the loop."""

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        unfinished.report(context)

    def run_forever(self) -> None:
        try:
            super().run_forever()
        finally:
            calls.abandon()

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> "asyncio.Future[Any]":  # type: ignore[override]
        return asyncio.wrap_future(run_at_once(executor, func, *args), loop=self)


def run_at_once(
    executor: object, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> "concurrent.futures.Future[Any]":
    """Stands in for a thread. Code that is handed to one does not await, so the host's functions are plain in it."""
    future: concurrent.futures.Future[Any] = concurrent.futures.Future()
    were_awaited, calls.are_awaited = calls.are_awaited, False
    try:
        future.set_result(function(*args, **kwargs))
    except Exception as error:
        future.set_exception(error)
    finally:
        calls.are_awaited = were_awaited
    return future


def submit(executor: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if executor._shutdown:
        raise RuntimeError("cannot schedule new futures after shutdown")
    initializer = getattr(executor, "_initializer", None)
    if initializer is not None:
        executor._initializer = None
        initializer(*executor._initargs)
    return run_at_once(executor, function, *args, **kwargs)


# A REPL keeps it, because a lock or a queue belongs to the loop that first used it.
main_loop = Loop()


def install() -> None:
    for module in (asyncio, asyncio.events):
        setattr(module, "new_event_loop", Loop)
    setattr(concurrent.futures.ThreadPoolExecutor, "submit", submit)


def make_current() -> None:
    """Left to itself, `get_event_loop` would make a loop that needs sockets."""
    global main_loop
    if main_loop.is_closed():
        main_loop = Loop()
    asyncio.set_event_loop(main_loop)


def run(script: Coroutine[Any, Any, Any]) -> Any:
    """Runs a script that has `await` at its top level. As under `asyncio.run`, tasks that outlive it are cancelled."""
    make_current()
    try:
        return main_loop.run_until_complete(script)
    finally:
        cancel_tasks()


def cancel_tasks() -> None:
    """Leaves no task behind that a REPL's next snippet would run."""
    left = asyncio.all_tasks(main_loop)
    for task in left:
        coroutine = task.get_coro()
        if inspect.iscoroutine(coroutine) and inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED:
            unfinished.dropped.append(coroutine.__name__)
        task.cancel()
    if left and not main_loop.is_closed():
        calls.abandon()
        main_loop.run_until_complete(asyncio.wait(left))
