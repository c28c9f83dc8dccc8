"""The warm parent. It is not confined, so it reads from the host alone and never from a worker.

For each worker the host sends two descriptors. The first is the worker's pipe. The second is its lifeline, which stays
here: when the host closes it or writes to it, the worker is killed.
"""

# From Python 3.14 on, `recv_fds` imports it at its first call, when the parent no longer can.
import array  # noqa: F401
import gc
import json
import os
import select
import signal
import socket
from collections.abc import Callable
from typing import Any, NoReturn

from . import imports, warm
from .confine import Confinement

CONTROL = 0
REAP_INTERVAL_MS = 100


def main(setup: dict[str, Any]) -> NoReturn:
    control = socket.socket(fileno=CONTROL)
    try:
        library = warm.warm_up(setup["preload"])
        # Its imports bind functions that warming up replaces, so it comes after that.
        from . import session

        session.install()
        imports.install()
        confinement = Confinement(bytes.fromhex(setup["filter"]), setup["memory_bytes"], setup["cpu_seconds"])
    except warm.PreloadError as error:
        greet(control, {"BadPreload": str(error)})
        os._exit(1)
    except Exception as error:
        greet(control, {"Unfit": f"{type(error).__name__}: {error}"})
        os._exit(1)
    greet(control, {"Ready": {**library, "has_landlock": confinement.landlock_rules is not None}})

    # A collection in a fork would write to every object, and so copy every page.
    gc.collect()
    gc.freeze()
    Parent(control, confinement, lambda pipe: session.serve(pipe, setup["release"], confinement)).serve()


def greet(control: socket.socket, greeting: object) -> None:
    control.sendall(json.dumps(greeting).encode() + b"\n")


class Parent:
    def __init__(self, control: socket.socket, confinement: Confinement, serve_scripts: Callable[[int], None]) -> None:
        self.serve_scripts = serve_scripts
        self.control = control
        self.confinement = confinement
        self.events = select.poll()
        self.events.register(CONTROL, select.POLLIN)
        # A process id stays ours until it is waited for, so a kill cannot hit a stranger.
        self.workers_by_lifeline: dict[int, int] = {}
        self.dying: list[int] = []

    def serve(self) -> NoReturn:
        while True:
            for descriptor, event in self.events.poll(REAP_INTERVAL_MS if self.dying else None):
                if descriptor == CONTROL:
                    self.fork()
                else:
                    self.end(descriptor, wants_status=not event & select.POLLHUP)
            self.dying = [process for process in self.dying if os.waitpid(process, os.WNOHANG)[0] == 0]

    def fork(self) -> None:
        request, descriptors, _, _ = socket.recv_fds(self.control, 1, 2)
        if not request:
            self.exit()
        try:
            pipe, lifeline = descriptors
            self.confinement.note_descriptors(descriptors)
            process = os.fork()
        except (OSError, ValueError):
            # There is no room for another process or descriptor. The host sees the pipe close.
            for descriptor in descriptors:
                os.close(descriptor)
            return
        if process == 0:
            try:
                self.serve_scripts(pipe)
            finally:
                os._exit(1)
        os.close(pipe)
        self.workers_by_lifeline[lifeline] = process
        self.events.register(lifeline, select.POLLIN)

    def end(self, lifeline: int, wants_status: bool) -> None:
        process = self.workers_by_lifeline.pop(lifeline)
        os.kill(process, signal.SIGKILL)
        if wants_status:
            status = os.waitpid(process, 0)[1]
            try:
                os.write(lifeline, status.to_bytes(4, "little"))
            except OSError:
                pass  # The host has stopped waiting.
        else:
            self.dying.append(process)
        self.events.unregister(lifeline)
        os.close(lifeline)

    def exit(self) -> NoReturn:
        """Waits for every worker, because a container may have no other process that would."""
        for lifeline in list(self.workers_by_lifeline):
            self.end(lifeline, wants_status=False)
        for process in self.dying:
            os.waitpid(process, 0)
        os._exit(0)
