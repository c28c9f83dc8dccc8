"""Methods of `str` that differ in Monty. Each takes any receiver, and leaves all but a `str` to its own method."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

# Monty ends a line at "\n" and "\r" only.
OTHER_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"

# Monty's whitespace lacks "\x1c" to "\x1f".
SPACES = (
    " \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)

# The letters that stand for two, each in its upper, title and lower case.
DIGRAPHS = ("Ǆǅǆ", "Ǉǈǉ", "Ǌǋǌ", "Ǳǲǳ")

# These are numbers although Unicode files them as letters.
HAN_NUMERALS = "零一二三四五六七八九十百千万萬億亿兆壹贰貳叁參肆伍陆陸柒捌玖拾佰仟廿卅"


def center(text: Any, width: int, *fill: Any) -> Any:
    if not isinstance(text, (str, bytes)) or not isinstance(width, int):
        return text.center(width, *fill)
    # The odd character of padding goes to the left if the width is odd.
    margin = width - len(text)
    return text.rjust(len(text) + (margin + width % 2) // 2, *fill).ljust(width, *fill)


def splitlines(text: Any, *args: Any, **kwargs: Any) -> Any:
    if type(text) is str:
        for end in OTHER_LINE_ENDS:
            if end in text:
                return split_at_every_line_end(text, *args, **kwargs)
    return text.splitlines(*args, **kwargs)


def split_at_every_line_end(text: str, keepends: bool = False) -> list[str]:
    ends = "\n\r" + OTHER_LINE_ENDS
    lines = re.findall(f"[^{ends}]*(?:\r\n|[{ends}])|[^{ends}]+", text)
    return lines if keepends else [line.rstrip(ends) for line in lines]


def split(text: Any, *args: Any, **kwargs: Any) -> Any:
    if type(text) is not str or (args[0] if args else kwargs.get("sep")) is not None:
        return text.split(*args, **kwargs)
    return split_at_spaces(text, *args, **kwargs)


def rsplit(text: Any, *args: Any, **kwargs: Any) -> Any:
    if type(text) is not str or (args[0] if args else kwargs.get("sep")) is not None:
        return text.rsplit(*args, **kwargs)
    return [word[::-1] for word in reversed(split_at_spaces(text[::-1], *args, **kwargs))]


def split_at_spaces(text: str, sep: None = None, maxsplit: int = -1) -> list[str]:
    text = text.lstrip(SPACES)
    words = [text] if maxsplit == 0 else re.split(f"[{SPACES}]+", text, maxsplit=max(maxsplit, 0))
    return [word for word in words if word]


def strip(text: Any) -> Any:
    return text.strip(SPACES) if type(text) is str else text.strip()


def lstrip(text: Any) -> Any:
    return text.lstrip(SPACES) if type(text) is str else text.lstrip()


def rstrip(text: Any) -> Any:
    return text.rstrip(SPACES) if type(text) is str else text.rstrip()


def isspace(text: Any) -> Any:
    return text != "" and text.strip(SPACES) == "" if type(text) is str else text.isspace()


def is_cased(character: str) -> bool:
    return character.islower() or character.isupper() or unicodedata.category(character) == "Lt"


def title_case(character: str) -> str:
    for forms in DIGRAPHS:
        if character in forms:
            return forms[1]
    # Georgian has capitals, but does not start a word with one.
    if "\u10d0" <= character <= "\u10ff":
        return character
    upper = character.upper()
    return upper[0] + upper[1:].lower() if is_cased(upper[0]) else upper


def recase(text: str, change: Callable[[int, str], str | None]) -> str:
    """Where `change` gives None, a character gets its lower case. For a sigma that depends on its neighbours."""
    pieces = []
    position = 0
    lowered = list(text.lower())
    for index, character in enumerate(text):
        end = position + len(character.lower())
        pieces.append(change(index, character) or "".join(lowered[position:end]))
        position = end
    return "".join(pieces)


def title(text: Any) -> Any:
    if type(text) is not str or text.isascii():
        return text.title()
    follows_cased = [False] + [is_cased(character) for character in text]
    return recase(text, lambda index, character: None if follows_cased[index] else title_case(character))


def capitalize(text: Any) -> Any:
    if type(text) is not str or text.isascii():
        return text.capitalize()
    return title_case(text[0]) + text.lower()[len(text[0].lower()) :]


def swapcase(text: Any) -> Any:
    if type(text) is not str or text.isascii():
        return text.swapcase()

    def swap(index: int, character: str) -> str | None:
        if character.isupper():
            return None
        return character.upper() if character.islower() else character

    return recase(text, swap)


def casefold(text: Any) -> Any:
    if type(text) is not str or text.isascii():
        return text.casefold()
    return "".join([fold(character) for character in text])


def fold(character: str) -> str:
    # The way through upper case spells out "ß" and ligatures. A dotless i is kept, and Cherokee folds upwards.
    if character == "\u0131":
        return character
    upper = character.lower().upper()
    return upper if "\u13a0" <= upper <= "\u13f5" else "".join([letter.lower() for letter in upper])


def istitle(text: Any) -> Any:
    if type(text) is not str or text.isascii():
        return text.istitle()
    return "".join(["a" if letter.islower() else "A" if is_cased(letter) else " " for letter in text]).istitle()


def isalpha(text: Any) -> Any:
    if type(text) is not str or text.isascii():
        return text.isalpha()
    return all(unicodedata.category(character)[0] == "L" for character in text)


def isalnum(text: Any) -> Any:
    if type(text) is not str or text.isascii():
        return text.isalnum()
    return all(unicodedata.category(character)[0] in "LN" for character in text)


def isnumeric(text: Any) -> Any:
    if type(text) is not str or text.isascii():
        return text.isnumeric()
    return all(character.isnumeric() or character in HAN_NUMERALS for character in text)


def isdigit(text: Any) -> Any:
    if type(text) is not str or text.isascii():
        return text.isdigit()
    # Monty also counts the circled numbers from ten to twenty.
    return text.isdigit() and not re.search("[\u2469-\u2473\u24fe\u2789\u2793]", text)


def search_empty(text: Any, method: str, start: int | None, end: int | None = None) -> Any:
    """A search for "" between bounds. Monty finds it even where they cross."""
    if type(text) is not str:
        raise NotImplementedError(f"`{method}` of an empty string with bounds is not supported; slice first")
    first, last = len(text[: start or 0]), len(text[:end])
    is_found = (start or 0) <= len(text) and first <= last
    if method == "count":
        return last - first + 1 if is_found else 0
    if method in ("find", "rfind"):
        return -1 if not is_found else first if method == "find" else last
    return is_found


def maketrans(owner: Any, source: Any, target: str | None = None, dropped: str = "") -> dict[int, Any]:
    if owner is not str:
        return owner.maketrans(source, target)
    if target is None:
        return {ord(key) if type(key) is str else key: value for key, value in source.items()}
    if len(source) != len(target):
        raise ValueError("the first two maketrans arguments must have equal length")
    table = {ord(old): ord(new) for old, new in zip(source, target)}
    table.update({ord(character): None for character in dropped})
    return table


def translate(text: Any, *args: Any, **kwargs: Any) -> Any:
    if type(text) is not str:
        return text.translate(*args, **kwargs)
    (table,) = args
    pieces = [table.get(ord(character), character) for character in text]
    return "".join([chr(piece) if type(piece) is int else piece or "" for piece in pieces])
