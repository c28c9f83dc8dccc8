"""A worker's end of the pipe: one JSON value a line, as `protocol.rs` defines them."""

import builtins
import gc
import json
from collections.abc import Callable
from os import _exit, read, write
from typing import Any, NoReturn

from .confine import PIPE

READ_BYTES = 1 << 16

encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
decode = json.JSONDecoder().raw_decode


class ToolError(RuntimeError):
    """A tool or a host function failed."""

    __module__ = "builtins"


class Stopped(BaseException):
    """The script has passed a limit, or the host has ended it."""


class Link:
    def __init__(self) -> None:
        # False in the parent, which has the real files and clock.
        self.is_open = False
        self.keeps_state = False
        # True while a message is half sent or half read, when nothing else may use the pipe.
        self.is_busy = False
        # The failure that the script was stopped with. It holds even if the script catches `Stopped`.
        self.stopped_by: object = None
        # Set in a rehearsal.
        self.make_stand_in: Callable[[], object] | None = None

    def send(self, lines: bytes) -> None:
        self.exchange(lines, wants_answer=False)

    def exchange(self, lines: bytes, wants_answer: bool = True) -> Any:
        """Sends whole lines, and gives the host's next message."""
        # A collection could close a file, which would write to the pipe.
        was_collecting = gc.isenabled()
        gc.disable()
        self.is_busy = True
        try:
            sent = write(PIPE, lines) if lines else 0
            while sent < len(lines):
                sent += write(PIPE, memoryview(lines)[sent:])
            if not wants_answer:
                return None
            # The host never sends a second message before it has an answer to the first.
            pieces = [read(PIPE, READ_BYTES)]
            while not pieces[-1].endswith(b"\n"):
                if not pieces[-1]:
                    _exit(0)
                pieces.append(read(PIPE, READ_BYTES))
        except MemoryError:
            # The rest of the message is still in the pipe, so the script cannot be let go on.
            pieces = []
            self.end_process("Memory")
        finally:
            self.is_busy = False
            if was_collecting:
                gc.enable()
        text = b"".join(pieces).decode()
        del pieces
        return decode(text)[0]

    def ask(self, lines: bytes, answer: str = "Reply") -> Any:
        """Sends a script's request, and gives the body of the answer."""
        if self.stopped_by is not None:
            raise Stopped
        message = self.exchange(lines)
        if answer not in message:
            self.stop({"Exception": ["", {"class": "RuntimeError", "message": message["Abort"]}]})
        return message[answer]

    def request(self, message: object) -> Any:
        return unwrap(self.ask(line(message)))

    def stop(self, failure: object) -> NoReturn:
        """Ends the script. Only a REPL has anything to lose by exiting."""
        if not self.keeps_state:
            self.end_process(failure)
        self.stopped_by = self.stopped_by or failure
        raise Stopped

    def end_process(self, failure: object) -> NoReturn:
        write(PIPE, line({"Ended": {"outcome": {"Err": failure}, "is_spent": True}}))
        _exit(0)


def line(message: object) -> bytes:
    return (encode(message) + "\n").encode()


def unwrap(reply: dict[str, Any]) -> Any:
    if "Ok" in reply:
        return reply["Ok"]
    if link.make_stand_in is not None and reply["Err"]["class"] == "StandIn":
        return link.make_stand_in()
    raise exception(reply["Err"])


def exception(raised: dict[str, str]) -> Exception:
    kind: type[Exception] = getattr(builtins, raised["class"], ToolError)
    return kind(raised["message"])


link = Link()
