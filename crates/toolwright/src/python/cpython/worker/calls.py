"""The host's functions as a script sees them: plain calls, or coroutines in a script that awaits.

An awaitable call is created, then awaited, then sent with the next wait, then queued in the host, and then started.
If the script cancels it before it has started, it is not made. If the script just ends before it is sent, that is an
error, since the script may be counting on it. Once it has been sent, the host sees it through.
"""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from typing import Any, NoReturn

from . import files, order, output, unfinished
from .link import link, unwrap
from .values import Converter
from .waits import waits

NAMED_CALLS = 10


class Calls:
    def __init__(self) -> None:
        self.converter = Converter(0, 0)
        self.are_awaited = False
        self.last_token = 0
        # The name of each awaitable call that the host has not been told of, by token.
        self.unmade: dict[int, str] = {}
        # The names of those that can no longer be awaited, because the script has let go of them.
        self.lost: list[str] = []
        # Calls up to this token were left behind by the script, and not cancelled by it.
        self.abandoned_up_to = 0

    def function(self, name: str) -> Callable[..., Any]:
        def call(*args: object, **kwargs: object) -> Any:
            return self.call(name, args, kwargs)

        call.__name__ = call.__qualname__ = name
        return call

    def call(self, name: str, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
        # The script will fail for a forgotten `await`, and this call may depend on what was left undone.
        unfinished.check()
        if self.lost:
            raise never_awaited(self.lost)
        converter = self.converter
        # The arguments are taken now, since the script may change them before it awaits the call.
        positional = [converter.plain(argument) for argument in args]
        arguments = converter.text({"args": positional, "kwargs": converter.members(kwargs)})
        call = b'{"name":"%b",%b' % (name.encode(), arguments[1:])
        # A tool may read what the script has written, and a pause here shows what it has printed.
        files.flush()
        output.flush()
        if not self.are_awaited:
            return unwrap(link.ask(b'{"Call":%b}\n' % call))
        self.last_token += 1
        self.unmade[self.last_token] = name
        return coroutine(name, self.last_token, call)

    def result_of(self, token: int, call: bytes) -> Generator[Any, None, Any]:
        if token not in self.unmade:
            raise RuntimeError("this call belongs to an earlier snippet; make it again")
        future = asyncio.get_running_loop().create_future()
        waits.start(token, call, future, on_sent=self.unmade.pop)
        try:
            return unwrap((yield from future))
        except asyncio.CancelledError:
            self.withdraw(token)
            raise

    def withdraw(self, token: int) -> None:
        """The script has cancelled a call, so it does not expect it to run."""
        if token > self.abandoned_up_to:
            self.unmade.pop(token, None)
            waits.withdraw(token)

    def abandon(self) -> None:
        """The event loop is about to cancel what is left, which the script may have expected to run."""
        for token in waits.cancelled_tokens():
            self.withdraw(token)
        self.abandoned_up_to = self.last_token

    def check_all_made(self) -> None:
        if self.unmade:
            raise never_awaited(list(self.unmade.values()))

    def forget(self) -> None:
        """Keeps the calls of one snippet from running or failing in the next."""
        self.unmade.clear()
        self.lost.clear()
        waits.forget_calls()


def never_awaited(names: list[str]) -> RuntimeError:
    listed = ", ".join(f"{name}()" for name in names[:NAMED_CALLS])
    return RuntimeError(
        f"never awaited, and so never run: {listed}. "
        "This script uses `await`, so every function of the host's must be awaited: write `await name(...)`."
    )


class coroutine(Coroutine[Any, Any, Any]):
    """A call that starts when it is awaited. It is named so that Python's errors about it read as usual."""

    def __init__(self, name: str, token: int, call: bytes) -> None:
        self._name = name
        self._token = token
        self._is_awaited = False
        self._steps = calls.result_of(token, call)

    def __await__(self) -> Generator[Any, None, Any]:
        if self._steps.gi_frame is None:  # type: ignore[attr-defined]
            raise RuntimeError("cannot reuse already awaited coroutine")
        self._is_awaited = True
        return self._steps

    def send(self, value: None) -> Any:
        return self.__await__().send(value)

    def throw(self, *error: Any) -> Any:
        calls.withdraw(self._token)
        return self._steps.throw(*error)

    def close(self) -> None:
        calls.withdraw(self._token)
        self._steps.close()

    def __del__(self) -> None:
        if not self._is_awaited and self._token in calls.unmade:
            calls.lost.append(self._name)

    def _advice(self) -> str:
        return f"{self._name}() has no result until it is awaited; write `await {self._name}(...)`"

    def _refuse_use(self, *args: object) -> NoReturn:
        raise TypeError(self._advice())

    __str__ = __format__ = _refuse_use

    def __bool__(self) -> NoReturn:
        """Python would let `if is_approved():` pass, whatever the answer, and the script would go on to act on it."""
        raise TypeError(f"{self._advice()}, or `is not None` to see whether a variable holds a call")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, (str, int, float, list, dict)):
            self._refuse_use()
        return self is other

    __hash__ = order.hash_by_number


calls = Calls()
