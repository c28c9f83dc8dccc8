"""Waiting for awaited calls and for time to pass. The host records how each wait ended, so a replay ends it alike."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .link import line, link

if TYPE_CHECKING:
    from asyncio import Future

MAX_SLEEP_SECONDS = 1e9
RESOLUTION_SECONDS = 1e-6


class Unsent(NamedTuple):
    token: int
    call: bytes
    future: "Future[Any]"
    on_sent: Callable[[int], object]


class Waits:
    def __init__(self) -> None:
        # The seconds spent in waits. It is the event loop's clock.
        self.elapsed = 0.0
        self.unsent: list[Unsent] = []
        self.in_flight: dict[int, Future[Any]] = {}

    def start(self, token: int, call: bytes, future: "Future[Any]", on_sent: Callable[[int], object]) -> None:
        """The call is sent with the next wait, and its reply becomes the future's result."""
        self.unsent.append(Unsent(token, call, future, on_sent))

    def withdraw(self, token: int) -> None:
        """The host still answers, but does not start the call."""
        if token in self.in_flight:
            link.send(line({"Withdrawn": token}))

    def cancelled_tokens(self) -> list[int]:
        return [each.token for each in self.unsent if each.future.cancelled()]

    def has_calls(self) -> bool:
        return bool(self.in_flight) or any(not each.future.cancelled() for each in self.unsent)

    def wait(self, seconds: float | None) -> None:
        """Returns when a call has finished, or when the time is up."""
        lines = []
        for each in self.unsent:
            if not each.future.cancelled():
                lines.append(b'{"Awaited":[%d,%b]}\n' % (each.token, each.call))
                self.in_flight[each.token] = each.future
                each.on_sent(each.token)
        self.unsent.clear()
        lines.append(line({"Wait": []} if seconds is None else {"WaitAtMost": seconds}))

        finished = link.ask(b"".join(lines), "Finished")
        # After a time-out the clock must show that very time, so that the timer is due.
        has_timed_out = not finished["results"]
        self.elapsed += seconds if has_timed_out and seconds else finished["waited"]
        for token, reply in finished["results"]:
            future = self.in_flight.pop(token)
            if not future.cancelled():
                future.set_result(reply)

    def sleep(self, seconds: float) -> None:
        if not seconds >= 0:
            raise ValueError("sleep length must be non-negative")
        end = self.elapsed + min(seconds, MAX_SLEEP_SECONDS)
        while end - self.elapsed > RESOLUTION_SECONDS:
            self.wait(end - self.elapsed)

    def forget_calls(self) -> None:
        self.unsent.clear()
        self.in_flight.clear()


waits = Waits()
