"""Members of `datetime`. `datetime_strptime` is `datetime.strptime`, and `call_timedelta` is a call of that class."""

from datetime import date, datetime, time, timedelta, timezone
from typing import Any

from ..date_parsing import parse, parse_iso
from ..dates import astimezone, from_microseconds
from ..numbers import as_integers, nearest

UTC = timezone.utc
datetime_strptime = parse
date_min = date(1, 1, 1)
date_max = date(9999, 12, 31)
datetime_min = datetime(1, 1, 1)
datetime_max = datetime(9999, 12, 31, 23, 59, 59, 999_999)
time_min = time()
time_max = time(23, 59, 59, 999_999)

# The microseconds in each of timedelta's arguments, in their order.
_UNITS = (86_400_000_000, 1_000_000, 1, 1_000, 60_000_000, 3_600_000_000, 604_800_000_000)


def call_timedelta(
    days: float = 0,
    seconds: float = 0,
    microseconds: float = 0,
    milliseconds: float = 0,
    minutes: float = 0,
    hours: float = 0,
    weeks: float = 0,
) -> timedelta:
    try:
        return timedelta(
            days, seconds, microseconds, milliseconds=milliseconds, minutes=minutes, hours=hours, weeks=weeks
        )
    except TypeError:
        # Monty takes only ints.
        counts, denominator = as_integers([days, seconds, microseconds, milliseconds, minutes, hours, weeks])
    return from_microseconds(nearest(sum([count * unit for count, unit in zip(counts, _UNITS)]), denominator))


def datetime_fromisoformat(text: str) -> datetime:
    # Monty would read a run of digits as a Unix time.
    if type(text) is not str or "-" in text:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    return parse_iso(text, True)


def date_fromisoformat(text: str) -> date:
    if type(text) is not str or "-" in text:
        try:
            return date.fromisoformat(text)
        except ValueError:
            pass
    return parse_iso(text, False).date()


def datetime_fromtimestamp(timestamp: float, tz: timezone | None = None) -> datetime:
    whole = int(timestamp)
    moment = datetime(1970, 1, 1) + timedelta(seconds=whole, microseconds=round((timestamp - whole) * 1e6))
    return moment if tz is None else astimezone(moment, tz)


def datetime_utcfromtimestamp(timestamp: float) -> datetime:
    return datetime_fromtimestamp(timestamp)


def date_fromtimestamp(timestamp: float) -> date:
    return datetime_fromtimestamp(timestamp).date()


def datetime_utcnow() -> datetime:
    return datetime.now(timezone.utc).replace(tzinfo=None)


def datetime_today() -> datetime:
    return datetime.now()


def datetime_combine(day: date, clock: time, tzinfo: Any = ...) -> datetime:
    zone = clock.tzinfo if tzinfo is ... else tzinfo
    return datetime(day.year, day.month, day.day, clock.hour, clock.minute, clock.second, clock.microsecond, zone)
