"""The time and randomness, both from the host, so that a replay meets what the first run did."""

import ctypes
import datetime
import gc
import hashlib
import itertools
import os

# It binds the real monotonic clock as it is imported, which locks and queues need for their time-outs.
import queue  # noqa: F401
import sys
import time
from collections.abc import Callable
from typing import Any

from .link import link
from .patch import replace
from .waits import waits

real_localtime = time.localtime
real_strftime = time.strftime
real_tzset = time.tzset


class Clock:
    def __init__(self) -> None:
        self.origin: int | None = None
        self.latest = 0

    def now_ns(self) -> int:
        microseconds: int = link.request({"System": "Clock"})[0]
        return microseconds * 1_000

    def now(self) -> float:
        return self.now_ns() / 1e9

    def monotonic_ns(self) -> int:
        """Counts from its first reading, where a float still holds every microsecond."""
        self.latest = max(self.latest, self.now_ns())
        self.origin = self.origin or self.latest
        return self.latest - self.origin

    def monotonic(self) -> float:
        return self.monotonic_ns() / 1e9


class Entropy:
    """Random bytes that follow from the host's seed."""

    def __init__(self) -> None:
        self.seed = b""
        self.counter = itertools.count()

    def take(self, size: int) -> bytes:
        if size < 0:
            raise ValueError("negative argument not allowed")
        return hashlib.shake_256(b"%b %d" % (self.seed, next(self.counter))).digest(size)


clock = Clock()
entropy = Entropy()


def install() -> None:
    install_time()
    install_datetime()
    install_random()


def install_time() -> None:
    replace(time, "time", clock.now)
    replace(time, "time_ns", clock.now_ns)
    for name in ("monotonic", "perf_counter"):
        replace(time, name, clock.monotonic)
        replace(time, f"{name}_ns", clock.monotonic_ns)
    replace(time, "sleep", waits.sleep)
    for name in ("localtime", "gmtime", "ctime"):
        replace(time, name, defaulting_to(clock.now, getattr(time, name)))
    replace(time, "asctime", defaulting_to(local_now, time.asctime))
    replace(time, "strftime", lambda format, moment=None: real_strftime(format, moment or local_now()))


def local_now() -> time.struct_time:
    return real_localtime(clock.now())


def defaulting_to(default: Callable[[], object], function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda moment=None: function(default() if moment is None else moment)


def install_datetime() -> None:
    """These methods read the clock in C. A subclass would show in `repr` and `type`, so the classes are changed."""

    def now(cls: type[datetime.datetime], tz: datetime.tzinfo | None = None) -> datetime.datetime:
        return cls.fromtimestamp(time.time(), tz)

    def utcnow(cls: type[datetime.datetime]) -> datetime.datetime:
        return now(cls, datetime.timezone.utc).replace(tzinfo=None)

    def today(cls: type[datetime.date]) -> datetime.date:
        return cls.fromtimestamp(time.time())

    set_class_method(datetime.datetime, now)
    set_class_method(datetime.datetime, utcnow)
    set_class_method(datetime.date, today)


def set_class_method(owner: type, method: Callable[..., Any]) -> None:
    """A built-in class refuses `setattr`, but the dict behind its `vars` does not."""
    attributes = gc.get_referents(vars(owner))[0]
    attributes[method.__name__] = classmethod(method)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def install_random() -> None:
    replace(os, "urandom", entropy.take)
    replace(os, "getrandom", lambda size, flags=0: entropy.take(size))
    import random

    seed_with = random.Random.seed

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        seed_with(generator, os.urandom(32) if a is None else a, version)

    setattr(random, "_urandom", os.urandom)
    setattr(random.Random, "seed", seed)
    setattr(random, "seed", getattr(random, "_inst").seed)


def begin(seed: str, utc_offset: int) -> None:
    """Sets a new worker's randomness and time zone."""
    # A script can work out the state of `random` from its output, which must not give away `os.urandom`.
    half = len(seed) // 2
    entropy.seed = seed[:half].encode()
    sys.modules["random"].seed(int(seed[half:], 16))
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(list(entropy.take(32)))
    # A granted `TZ` may name a zone, whose file the C library could not open.
    if utc_offset or "TZ" in os.environ:
        os.putenv("TZ", posix_zone(utc_offset))
        real_tzset()


def posix_zone(utc_offset: int) -> str:
    """The value of `TZ` for a fixed offset. POSIX counts westwards."""
    hours, minutes = divmod(abs(utc_offset) // 60, 60)
    east, west = "+-" if utc_offset >= 0 else "-+"
    return f"<{east}{hours:02}{minutes:02}>{west}{hours}:{minutes:02}"
