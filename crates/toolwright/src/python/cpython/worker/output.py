"""`sys.stdout` and `sys.stderr`. Each line is sent at once, so that it outlasts a script that has to be killed."""

import codecs
import io
import sys
from typing import Any

from .link import Stopped, line, link

MESSAGE_BYTES = 1 << 16


class Sink(io.BufferedIOBase):
    """Sends bytes to the host as text."""

    # What the script may still print, on both streams together.
    room = 0

    def __init__(self, message: str) -> None:
        self.message = message
        self.decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Stays open, since a script that wraps `sys.stdout.buffer` anew would close it by accident."""

    def write(self, data: Any) -> int:
        if link.stopped_by is not None:
            raise Stopped
        whole = memoryview(data).cast("B")
        fitting = whole[: Sink.room]
        Sink.room -= len(fitting)
        for start in range(0, len(fitting), MESSAGE_BYTES):
            link.send(line({self.message: self.decoder.decode(fitting[start : start + MESSAGE_BYTES])}))
        if len(fitting) < len(whole):
            link.stop("Output")
        return len(whole)


def stream(message: str) -> io.TextIOWrapper:
    sink: Any = Sink(message)
    return io.TextIOWrapper(sink, encoding="utf-8", errors="backslashreplace", newline="\n", line_buffering=True)


stdout = stream("Printed")
stderr = stream("Logged")


def install() -> None:
    # The real streams are kept alive, because collecting them would flush to descriptors that are closed.
    for name, replacement in [("stdout", stdout), ("stderr", stderr), ("stdin", io.StringIO())]:
        real_streams.append(getattr(sys, name))
        setattr(sys, name, replacement)
        setattr(sys, f"__{name}__", replacement)


real_streams: list[object] = []


def flush() -> None:
    """Sends what was printed without a line end."""
    for each in (sys.stdout, stdout, stderr):
        try:
            each.flush()
        except (AttributeError, ValueError):
            pass  # The script has detached it, or put something else in its place.
