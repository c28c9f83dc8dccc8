"""The life of a worker: it shuts itself in, says so, and then runs one script, or a REPL's snippets."""

import atexit
import builtins
import inspect
import os
import signal
import sys
import warnings
from types import ModuleType
from typing import Any

from . import clock, failure, files, imports, loop, order, output, stand_in, unfinished
from .calls import calls
from .confine import Confinement
from .link import ToolError, line, link
from .source import VALUE, Script, compile_script
from .values import Converter

# How soon a script that has caught the end of its time meets it again.
TIMER_REPEAT_SECONDS = 0.02
MAX_TIMER_SECONDS = 10**8


class Session:
    def __init__(self) -> None:
        # dataclasses and pickle look a class's module up by its name.
        self.module = ModuleType("__main__")
        self.variables = vars(self.module)
        self.defined: set[str] = set()
        self.has_begun = False
        self.uses_async = False

    def begin(self, job: dict[str, Any]) -> None:
        surroundings = job["surroundings"]
        os.environ.update(surroundings["environment"])
        clock.begin(surroundings["seed"], surroundings["utc_offset"])
        if job["is_rehearsal"]:
            stand_in.begin_rehearsal()
        self.has_begun = True

    def run(self, job: dict[str, Any]) -> bytes:
        """Gives the message that ends the run."""
        limits = job["limits"]
        link.keeps_state = job["keeps_state"]
        link.stopped_by = None
        output.Sink.room = limits["output_bytes"]
        files.max_write_bytes = limits["value_bytes"]
        calls.converter = Converter(limits["value_bytes"], limits["value_depth"])
        # The host kills a worker that goes on past its time. Stopping a little sooner keeps a REPL's variables.
        seconds = min(limits["time"]["secs"] + limits["time"]["nanos"] / 1e9, MAX_TIMER_SECONDS)
        try:
            try:
                signal.setitimer(signal.ITIMER_PROF, seconds, TIMER_REPEAT_SECONDS)
                value = self.evaluate(job)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except MemoryError:
            # Even the report needs memory.
            self.variables.clear()
            failed: object = "Memory"
        except BaseException as error:
            failed = link.stopped_by or failure.describe(error)
        else:
            failed = link.stopped_by
        calls.forget()
        unfinished.dropped.clear()
        imports.refusals.clear()
        if failed is None:
            return b'{"Ended":{"outcome":{"Ok":%b},"is_spent":false}}\n' % value
        return line({"Ended": {"outcome": {"Err": failed}, "is_spent": failed == "Memory"}})

    def evaluate(self, job: dict[str, Any]) -> bytes:
        """Runs the script, and gives its value as JSON."""
        if not self.has_begun:
            self.begin(job)
        script = compile_script(job["source"], job["functions"], job["keeps_state"])
        calls.are_awaited = script.awaits
        self.uses_async = self.uses_async or script.awaits or "async" in job["source"]
        if self.uses_async:
            loop.make_current()
        for name in job["functions"]:
            if name not in self.defined:
                self.defined.add(name)
                self.variables[name] = calls.function(name)
        self.variables.update(job.pop("inputs"))

        try:
            value = calls.converter.plain(self.execute(script))
        except MemoryError:
            self.variables.clear()
            raise
        finally:
            if link.stopped_by is None:
                output.flush()
                files.flush()
        # A REPL may keep a coroutine for a later snippet.
        if self.uses_async and not job["keeps_state"]:
            unfinished.look_at_what_is_left()
        unfinished.check()
        calls.check_all_made()
        return calls.converter.text(value)

    def execute(self, script: Script) -> object:
        try:
            returned = eval(script.code, self.variables)
            if script.code.co_flags & inspect.CO_COROUTINE:
                returned = loop.run(returned)
        except SystemExit as exited:
            if exited.code not in (None, 0):
                raise
            returned = None
        finally:
            last_expression = self.variables.pop(VALUE, None)
            if self.uses_async:
                loop.cancel_tasks()
            if not link.keeps_state:
                atexit._run_exitfuncs()
        return last_expression if returned is None else returned


def on_timer(signal_number: int, frame: object) -> None:
    if not link.is_busy:
        link.stop("Time")


session = Session()


def install() -> None:
    """Called in the parent, so that no fork has to."""
    # A script's own exit functions are run, and those of the parent's modules are not.
    atexit._clear()
    failure.install()
    loop.install()
    order.install()
    output.install()
    signal.signal(signal.SIGPROF, on_timer)
    unfinished.install()
    warnings.simplefilter("ignore", DeprecationWarning)
    setattr(builtins, "ToolError", ToolError)
    sys.argv = ["script"]
    sys.modules["__main__"] = session.module


def serve(pipe: int, release: str, confinement: Confinement) -> None:
    greeting = line({"Ready": release})
    try:
        confinement.enter(pipe)
    except Exception as error:
        link.send(greeting + line({"Confined": {"Err": str(error)}}))
        return
    link.is_open = True
    message = link.exchange(greeting + b'{"Confined":{"Ok":null}}\n')
    while "Run" in message:
        message = link.exchange(session.run(message["Run"]))
