"""Says what to do in place of each thing that the kernel would refuse with a bare error number."""

import builtins
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from .patch import replace, replace_method

NO_NETWORK = "there is no network here; use the functions that were given"
NO_PROCESSES = "no program or process can be started here; do the work in Python, or with the functions that were given"
NO_THREADS = "there are no threads here; call the function itself, or overlap calls with `await asyncio.gather(...)`"
NO_DESCRIPTORS = "there are no file descriptors or temporary files here; use open() on a granted folder, or io.StringIO"
NO_FILE_DETAILS = "links, modes, owners and times of files cannot be changed here; leave this out, or copy the file"
NO_ALARMS = "there are no alarms here; give a call a time-out with `await asyncio.wait_for(...)`"
NO_LOCAL_ZONE = "the local time zone cannot be changed here; use zoneinfo.ZoneInfo('Europe/Berlin') and astimezone()"
NO_INPUT = "nobody can type here; put the value in the script, or end it and ask the user"

REFUSED_FUNCTIONS = [
    (socket, "getaddrinfo gethostbyname gethostbyname_ex gethostbyaddr socketpair", NO_NETWORK),
    (os, "system fork forkpty execv execve posix_spawn posix_spawnp kill killpg pipe", NO_PROCESSES),
    (os, "open", NO_DESCRIPTORS),
    (os, "chmod chown utime link symlink readlink", NO_FILE_DETAILS),
    (signal, "alarm pause", NO_ALARMS),
    (time, "tzset", NO_LOCAL_ZONE),
    (builtins, "input", NO_INPUT),
]
REFUSED_METHODS = [
    (socket.socket, "__init__", NO_NETWORK),
    (subprocess.Popen, "__init__", NO_PROCESSES),
    (threading.Thread, "start", NO_THREADS),
]


def refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise PermissionError(message)

    return refuse


def install() -> None:
    import tempfile

    for module, names, message in REFUSED_FUNCTIONS:
        for name in names.split():
            replace(module, name, refusal(message))
    for owner, name, message in REFUSED_METHODS:
        replace_method(owner, name, refusal(message))
    for name in ("gettempdir", "gettempdirb"):
        replace(tempfile, name, refusal(NO_DESCRIPTORS))

    # Libraries ask which system this is, and need not learn which machine.
    system = os.uname()
    anonymous = os.uname_result((system.sysname, "sandbox", "0", "0", system.machine))
    replace(os, "uname", lambda: anonymous)
    replace(socket, "gethostname", lambda: anonymous.nodename)
    # From Python 3.13 on, a pool asks this for its size.
    replace(os, "sched_getaffinity", lambda process: {0})
