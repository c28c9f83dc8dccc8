"""Shuts a fork in. Everything here is enforced by the kernel, and none of it can be undone."""

import ctypes
import errno
import os
import posix
import resource
import signal
import socket
import struct
from collections.abc import Callable

PIPE = 3
MAX_LIMIT = 2**63 - 1

PR_SET_PDEATHSIG = 1
PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_MODE_FILTER = 2
FILTER_INSTRUCTION_BYTES = 8

# These numbers are the same on x86-64 and arm64.
LANDLOCK_CREATE_RULESET = 444
LANDLOCK_RESTRICT_SELF = 446
LANDLOCK_CREATE_RULESET_VERSION = 1
# How many kinds of file access each version of Landlock knows. Later ones know at least as many as the last.
LANDLOCK_FILE_RIGHTS = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16}

libc = ctypes.CDLL(None, use_errno=True)
prctl = libc.prctl
prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
syscall = libc.syscall
syscall.argtypes = [ctypes.c_long] * 4
syscall.restype = ctypes.c_long

# The self-test must reach the kernel, past anything that replaces these.
open_file = posix.open
make_socket = socket.SocketType


class Confinement:
    """Prepared once in the parent, and entered by each fork."""

    def __init__(self, system_call_filter: bytes, memory_bytes: int, cpu_seconds: int | None) -> None:
        self.parent = os.getpid()
        self.instructions = ctypes.create_string_buffer(system_call_filter)
        count = len(system_call_filter) // FILTER_INSTRUCTION_BYTES
        self.program = ctypes.create_string_buffer(struct.pack("HP", count, ctypes.addressof(self.instructions)))
        self.landlock_rules = landlock_rules()
        limits = {
            resource.RLIMIT_AS: address_space_in_use() + memory_bytes,
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_FSIZE: 0,
            resource.RLIMIT_NPROC: 0,
        }
        if cpu_seconds is not None:
            limits[resource.RLIMIT_CPU] = cpu_seconds
        self.limits = {kind: within_hard_limit(kind, limit) for kind, limit in limits.items()}
        # Some builds of Python close a range one number at a time, so the range must not be endless.
        self.highest_descriptor = max(int(name) for name in os.listdir("/proc/self/fd"))
        # The interpreter has read them, and no fork is to see them.
        os.environ.clear()

    def note_descriptors(self, descriptors: list[int]) -> None:
        """The parent has opened these, and no fork may keep them."""
        self.highest_descriptor = max(self.highest_descriptor, *descriptors)

    def enter(self, pipe: int) -> None:
        """Leaves the process with the descriptor `PIPE` and nothing else. Raises `OSError` unless that is proved."""
        try:
            check(prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0), "tying the worker to its parent")
            if os.getppid() != self.parent:
                raise OSError("the parent has gone")
            check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "giving up new privileges")
            if self.landlock_rules is not None:
                check(syscall(LANDLOCK_RESTRICT_SELF, self.landlock_rules, 0, 0), "entering Landlock")
        finally:
            # A failure is reported on `PIPE` too.
            os.dup2(pipe, PIPE)
            os.closerange(0, PIPE)
            os.closerange(PIPE + 1, self.highest_descriptor + 1)
        for kind, limit in self.limits.items():
            resource.setrlimit(kind, (limit, limit))
        program = ctypes.addressof(self.program)
        check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0), "installing the system-call filter")

        must_be_refused("opening a file", lambda: open_file("/", os.O_RDONLY))
        must_be_refused("making a socket", lambda: make_socket(socket.AF_UNIX))


def check(result: int, step: str) -> None:
    if result != 0:
        raise OSError(f"{step} failed: {os.strerror(ctypes.get_errno())}")


def must_be_refused(what: str, attempt: Callable[[], object]) -> None:
    """The filter refuses with EPERM. Any other failure could be an accident, and proves nothing."""
    try:
        attempt()
    except OSError as error:
        if error.errno == errno.EPERM:
            return
    raise OSError(f"the system-call filter did not stop it from {what}")


def landlock_rules() -> int | None:
    """A set of rules that allows no file, no TCP and no signal to another process, if the kernel has Landlock."""
    version = syscall(LANDLOCK_CREATE_RULESET, 0, 0, LANDLOCK_CREATE_RULESET_VERSION)
    if version < 1:
        return None
    files = (1 << LANDLOCK_FILE_RIGHTS[min(version, max(LANDLOCK_FILE_RIGHTS))]) - 1
    network = 0b11 if version >= 4 else 0
    scopes = 0b11 if version >= 6 else 0
    handled = (ctypes.c_uint64 * 3)(files, network, scopes)
    rules: int = syscall(LANDLOCK_CREATE_RULESET, ctypes.addressof(handled), ctypes.sizeof(handled), 0)
    check(min(rules, 0), "making Landlock's rules")
    return rules


def address_space_in_use() -> int:
    with open("/proc/self/statm") as usage:
        return int(usage.read().split()[0]) * resource.getpagesize()


def within_hard_limit(kind: int, limit: int) -> int:
    hard_limit = resource.getrlimit(kind)[1]
    return min(limit, MAX_LIMIT if hard_limit == resource.RLIM_INFINITY else hard_limit)
