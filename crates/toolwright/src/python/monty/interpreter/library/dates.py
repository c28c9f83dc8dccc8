"""Methods of dates and times, and arithmetic on durations. Each leaves any other receiver to its own method."""

import re
from collections import namedtuple
from datetime import date, datetime, time, timedelta, timezone
from typing import Any

from .numbers import as_integers, divide, divide_with_remainder, floor_divide, nearest, ratio

IsoCalendarDate = namedtuple("IsoCalendarDate", "year week weekday")

# How much of "HH:MM:SS.ffffff" each `timespec` keeps.
TIMESPECS = {"hours": 2, "minutes": 5, "seconds": 8, "milliseconds": 12, "microseconds": 15}


def microseconds(duration: timedelta) -> int:
    return (duration.days * 86_400 + duration.seconds) * 1_000_000 + duration.microseconds


def from_microseconds(count: int) -> timedelta:
    seconds, rest = divmod(count, 1_000_000)
    return timedelta(seconds=seconds, microseconds=rest)


def multiply_duration(left: Any, right: Any) -> Any:
    if {type(left), type(right)} != {timedelta, float}:
        return left * right
    duration, factor = (left, right) if type(left) is timedelta else (right, left)
    (numerator,), denominator = as_integers([factor])
    return from_microseconds(nearest(microseconds(duration) * numerator, denominator))


def divide_duration(left: Any, right: Any) -> Any:
    if type(left) is timedelta and type(right) is timedelta:
        return ratio(microseconds(left), microseconds(right))
    if type(left) is timedelta and type(right) is float:
        (numerator,), denominator = as_integers([abs(right)])
        return from_microseconds(nearest(microseconds(-left if right < 0 else left) * denominator, numerator))
    return divide(left, right)


def floor_divide_duration(left: Any, right: Any) -> Any:
    if type(left) is timedelta and type(right) is timedelta:
        return microseconds(left) // microseconds(right)
    if type(left) is timedelta and type(right) is int:
        return from_microseconds(microseconds(left) // right)
    return floor_divide(left, right)


def modulo_duration(left: Any, right: Any) -> Any:
    if type(left) is timedelta and type(right) is timedelta:
        return from_microseconds(microseconds(left) % microseconds(right))
    return left % right


def divmod_duration(left: Any, right: Any) -> Any:
    if type(left) is timedelta and type(right) is timedelta:
        return floor_divide_duration(left, right), modulo_duration(left, right)
    return divide_with_remainder(left, right)


def utcoffset(moment: Any, *args: Any) -> Any:
    if type(moment) is timezone:
        return utcoffset(datetime(2000, 1, 1, tzinfo=moment))
    if type(moment) is not datetime:
        return moment.utcoffset(*args)
    return None if moment.tzinfo is None else moment.replace(tzinfo=timezone.utc) - moment


def tzname(moment: Any, *args: Any) -> Any:
    if type(moment) is not datetime:
        return str(moment) if type(moment) is timezone else moment.tzname(*args)
    return None if moment.tzinfo is None else str(moment.tzinfo)


def astimezone(moment: Any, tz: timezone | None = None) -> Any:
    """The sandbox's local time is UTC."""
    if type(moment) is not datetime:
        return moment.astimezone(tz)
    zone = timezone(timedelta(0), "UTC") if tz is None else tz
    return (moment - (utcoffset(moment) or timedelta(0)) + utcoffset(zone)).replace(tzinfo=zone)


def toordinal(day: Any) -> Any:
    if not isinstance(day, date):
        return day.toordinal()
    return (date(day.year, day.month, day.day) - date(1, 1, 1)).days + 1


def isocalendar(day: Any) -> Any:
    if not isinstance(day, date):
        return day.isocalendar()
    return IsoCalendarDate(*[int(part) for part in day.strftime("%G %V %u").split()])


def from_iso_week(year: int, week: int, weekday: int) -> date:
    # The fourth of January is always in the first week.
    anchor = date(year, 1, 4)
    day = anchor + timedelta(weeks=week - 1, days=weekday - anchor.isoweekday())
    if isocalendar(day) != (year, week, weekday):
        raise ValueError(f"Invalid week: {week}" if 1 <= weekday <= 7 else f"Invalid day: {weekday} (range is [1, 7])")
    return day


def isoformat(moment: Any, *args: Any, **kwargs: Any) -> Any:
    if type(moment) is not datetime:
        return moment.isoformat(*args, **kwargs)
    return datetime_isoformat(moment, *args, **kwargs)


def datetime_isoformat(moment: datetime, sep: str = "T", timespec: str = "auto") -> str:
    if timespec == "auto":
        timespec = "microseconds" if moment.microsecond else "seconds"
    if timespec not in TIMESPECS:
        raise ValueError("Unknown timespec value")
    full = moment.replace(microsecond=0).isoformat()
    clock = f"{full[11:19]}.{moment.microsecond:06}"
    return full[:10] + sep + clock[: TIMESPECS[timespec]] + full[19:]


def strftime(moment: Any, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(moment, (date, time)) or len(args) + len(kwargs) != 1:
        return moment.strftime(*args, **kwargs)
    (template,) = [*args, *kwargs.values()]
    if type(moment) is date:
        moment = datetime(moment.year, moment.month, moment.day)
    if "%f" in template or "%z" in template or "%Z" in template:
        # Monty writes nanoseconds for %f, and has no zone to write.
        offset = "" if moment.tzinfo is None else datetime(2000, 1, 1, tzinfo=moment.tzinfo).isoformat()[19:]
        name = "" if moment.tzinfo is None else str(moment.tzinfo).replace("%", "%%")
        codes = {"%f": f"{moment.microsecond:06}", "%z": offset.replace(":", ""), "%Z": name}
        template = "".join([codes.get(piece, piece) for piece in re.findall("(?s)%.?|[^%]+", template)])
    return moment.strftime(template)
