"""Reading dates and times. Monty's `strptime` drops offsets and lone hours, and takes "24" for the year 24."""

import re
from datetime import date, datetime, timedelta, timezone

from .dates import from_iso_week

MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

CODES = {
    "Y": "[0-9]{4}",
    "G": "[0-9]{4}",
    "y": "[0-9]{2}",
    "m": "1[0-2]|0?[1-9]",
    "d": "3[01]|[12][0-9]|[0 ]?[1-9]",
    "j": "36[0-6]|3[0-5][0-9]|[12][0-9]{2}|0?[1-9][0-9]|0{0,2}[1-9]",
    "H": "2[0-3]|[01]?[0-9]",
    "I": "1[0-2]|0?[1-9]",
    "M": "[0-5]?[0-9]",
    "S": "6[01]|[0-5]?[0-9]",
    "f": "[0-9]{1,6}",
    "p": "am|pm",
    "z": r"[-+][0-9]{2}:?[0-5][0-9](?::?[0-5][0-9])?|(?-i:Z)",
    "Z": "utc|gmt",
    "B": "|".join(MONTHS),
    "b": "|".join([name[:3] for name in MONTHS]),
    "A": "|".join(WEEKDAYS),
    "a": "|".join([name[:3] for name in WEEKDAYS]),
    "w": "[0-6]",
    "u": "[1-7]",
    "U": "5[0-3]|[0-4]?[0-9]",
    "W": "5[0-3]|[0-4]?[0-9]",
    "V": "5[0-3]|[1-4][0-9]|0?[1-9]",
}

SHORTHANDS = {"%c": "%a %b %d %H:%M:%S %Y", "%x": "%m/%d/%y", "%X": "%H:%M:%S"}

ISO_DATE = r"([0-9]{4})(-?)(?:([0-9]{2})\2([0-9]{2})|W([0-9]{2})(?:\2([0-9]))?)"
ISO_TIME = r"([0-9]{2})(?::?([0-9]{2})(?::?([0-9]{2})(?:[.,]([0-9]+))?)?)?(Z|[-+][0-9]{2}(?::?[0-9]{2}){0,2})?"

# By template: its regular expression, and its spelling for Monty's own parser if that can be tried.
COMPILED = {}


def compile_template(template: str) -> tuple[re.Pattern[str], str | None]:
    pieces = []
    spelt_out = "".join([SHORTHANDS.get(piece, piece) for piece in re.findall("(?s)%.?|[^%]+", template)])
    for piece in re.findall(r"%(?s:.)?|[ \t\n]+|[^% \t\n]+", spelt_out):
        if piece[0] != "%" or piece == "%%":
            pieces.append(r"[ \t\n\r\f\v]+" if piece.isspace() else re.escape(piece.replace("%%", "%")))
        elif piece[1:] in CODES:
            pieces.append(f"(?P<{piece[1]}>{CODES[piece[1]]})")
        else:
            raise ValueError(f"'{piece[1:]}' is a bad directive in format '{template}'")
    is_plain = "%Y" in template and "%d" in template and not re.search("%[^YmdHMSbBf]", template)
    return re.compile("(?i)^" + "".join(pieces)), template if is_plain else None


def parse(text: str, template: str) -> datetime:
    if type(text) is not str:
        raise TypeError(f"strptime() argument 1 must be str, not {'None' if text is None else type(text).__name__}")
    if template not in COMPILED:
        COMPILED[template] = compile_template(template)
    pattern, plain = COMPILED[template]
    if plain:
        # Monty's parser is much faster, and is right if its result is written as the text was.
        try:
            moment = datetime.strptime(text, plain)
            # The year 24 is written as "0024", and a leap second shows in the microseconds.
            if moment.microsecond < 1_000_000 and (
                moment.strftime(plain) == text or moment.strftime(plain.replace("%f", "%3f")) == text
            ):
                return moment
        except ValueError:
            pass
    found = pattern.search(text)
    if not found:
        raise ValueError(f"time data {text!r} does not match format {template!r}")
    if found.group() != text:
        raise ValueError(f"unconverted data remains: {text[found.end() :]}")
    fields = found.groupdict()
    day = day_of(fields)
    hour = int(fields.get("H", 0))
    if "I" in fields:
        hour = int(fields["I"]) % 12 + (12 if fields.get("p", "").lower() == "pm" else 0)
    clock = hour, int(fields.get("M", 0)), int(fields.get("S", 0)), int(fields.get("f", "").ljust(6, "0"))
    return datetime(day.year, day.month, day.day, *clock, zone_of(fields.get("z"), fields.get("Z")))


def position(name: str, names: list[str]) -> int:
    return [full[:3] for full in names].index(name[:3].lower()) + 1


def day_of(fields: dict[str, str]) -> date:
    year = int(fields.get("Y", 1900))
    if "y" in fields:
        year = int(fields["y"]) + (2000 if int(fields["y"]) < 69 else 1900)
    if "j" in fields:
        return date(year, 1, 1) + timedelta(int(fields["j"]) - 1)
    weekday = None
    if "a" in fields or "A" in fields:
        weekday = position(fields.get("a") or fields["A"], WEEKDAYS)
    elif "u" in fields or "w" in fields:
        weekday = int(fields.get("u") or fields["w"]) or 7
    if "G" in fields or "V" in fields:
        if not (weekday and "G" in fields and "V" in fields):
            raise ValueError("the ISO year '%G', the ISO week '%V' and a weekday must be used together")
        return from_iso_week(int(fields["G"]), int(fields["V"]), weekday)
    if weekday and ("U" in fields or "W" in fields):
        # Week 1 starts on the year's first Sunday for %U, and on its first Monday for %W.
        first_weekday = 7 if "U" in fields else 1
        lead = (first_weekday - date(year, 1, 1).isoweekday()) % 7
        week = int(fields.get("U") or fields["W"])
        start = lead + 7 * (week - 1) if week or lead else 0
        return date(year, 1, 1) + timedelta(start + (weekday - first_weekday) % 7)
    name = fields.get("b") or fields.get("B")
    return date(year, position(name, MONTHS) if name else int(fields.get("m", 1)), int(fields.get("d", 1)))


def zone_of(offset: str | None, name: str | None = None) -> timezone | None:
    if offset is None:
        return None
    digits = offset[1:].replace(":", "").ljust(6, "0")
    size = timedelta(hours=int(digits[:2]), minutes=int(digits[2:4]), seconds=int(digits[4:]))
    size = -size if offset[0] == "-" else size
    return timezone(size, name) if name else timezone(size)


def parse_iso(text: str, may_have_time: bool) -> datetime:
    """The forms of ISO 8601 that CPython reads, of which Monty knows only the commonest."""
    found = re.fullmatch(f"{ISO_DATE}(?:.{ISO_TIME})?", text)
    if not found or (found.group(7) and not may_have_time):
        raise ValueError(f"Invalid isoformat string: {text!r}")
    year, _, month, day, week, weekday, hour, minute, second, fraction, offset = found.groups()
    day = from_iso_week(int(year), int(week), int(weekday or 1)) if week else date(int(year), int(month), int(day))
    clock = int(hour or 0), int(minute or 0), int(second or 0), int((fraction or "")[:6].ljust(6, "0"))
    return datetime(day.year, day.month, day.day, *clock, zone_of(offset))
