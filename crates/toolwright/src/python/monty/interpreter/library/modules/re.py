"""`re`, on Monty's engine. The matches are Monty's own, except those of a pattern that may match nothing."""

import re as engine
from collections.abc import Callable, Iterator
from typing import Any

from ..regex_syntax import Translation, read_replacement

_Replacement = str | Callable[[Any], str]

X = 64
VERBOSE = 64
U = 32
UNICODE = 32

# Characters that are part of a word for only one of CPython and the engine: marks, joiners and some numbers.
_MARKED = r"[[\w--[\p{L}\p{N}_]][\p{N}--\w]]"

# By text and flags. The functions look here themselves, since a call of `compile` takes as long as a short search.
_PATTERNS = {}
_MAX_PATTERNS = 500


class _Match:
    """A match that was found by looking ahead, so that each group is one further on."""

    def __init__(self, found: Any, pattern: "Pattern") -> None:
        self.found = found
        self.re = pattern
        self.string = found.string

    def __repr__(self) -> str:
        return f"<re.Match object; span={self.span()}, match={self.group()!r}>"

    def number(self, group: int | str) -> int:
        return self.re.groupindex.get(group, -2) + 1 if type(group) is str else group + 1

    def group(self, *groups: int | str) -> Any:
        return self.found.group(*[self.number(group) for group in groups or (0,)])

    def groups(self, default: Any = None) -> tuple[Any, ...]:
        return tuple([default if text is None else text for text in self.found.groups()[1:]])

    def groupdict(self, default: Any = None) -> dict[str, Any]:
        return self.found.groupdict(default)

    def span(self, group: int | str = 0) -> tuple[int, int]:
        return self.found.span(self.number(group))

    def start(self, group: int | str = 0) -> int:
        return self.span(group)[0]

    def end(self, group: int | str = 0) -> int:
        return self.span(group)[1]


class Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.translation = Translation(pattern, flags)
        self.pattern = pattern
        self.flags = self.translation.flags | (0 if self.translation.flags & engine.ASCII else UNICODE)
        self.groups = self.translation.groups
        self.groupindex = self.translation.names
        self.may_be_empty = self.translation.may_be_empty
        self.minds_newline = ("end",) in self.translation.pieces
        self.variants = {}
        self.replacements = {}
        self.usual = engine.compile(self.translation.spell("ascii", False))

    def __repr__(self) -> str:
        return repr(engine.compile(self.pattern, self.flags & ~UNICODE))

    def compiled(self, string: str, frame: str = "{}") -> Any:
        """The engine's pattern for this text. Any other `frame` puts one group around it."""
        has_final_newline = self.minds_newline and string.endswith("\n")
        alphabet = "ascii" if string.isascii() else "marked" if engine.search(_MARKED, string) else "plain"
        key = (alphabet, has_final_newline, frame)
        if key not in self.variants:
            spelt = self.translation.spell(alphabet, has_final_newline, 0 if frame == "{}" else 1)
            self.variants[key] = engine.compile(frame.format(spelt))
        return self.variants[key]

    def for_text(self, string: str) -> Any:
        if type(string) is not str:
            raise TypeError(f"expected string or bytes-like object, got '{type(string).__name__}'")
        if string.isascii() and not (self.minds_newline and string.endswith("\n")):
            return self.usual
        return self.compiled(string)

    def search(self, string: str) -> Any:
        if type(string) is str and string.isascii() and not string.endswith("\n"):
            return self.usual.search(string)
        return self.for_text(string).search(string)

    def match(self, string: str) -> Any:
        if type(string) is str and string.isascii() and not string.endswith("\n"):
            return self.usual.match(string)
        return self.for_text(string).match(string)

    def fullmatch(self, string: str) -> Any:
        if type(string) is str and string.isascii() and not string.endswith("\n"):
            return self.usual.fullmatch(string)
        return self.for_text(string).fullmatch(string)

    def matches(self, string: str) -> list[Any]:
        own = self.for_text(string).finditer(string)
        if not self.may_be_empty:
            return own
        # The engine skips an empty match that touches the last one, and never tries a longer match where it found an
        # empty one. So find the match at every position, and choose among them.
        longer = {}
        if self.translation.has_choice:
            for found in self.compiled(string, r"(?:(?=({})(?!\G))|)(?s:.)").finditer(string):
                if found.group(1):
                    longer[found.start()] = found
        chosen = []
        position = 0
        for found in self.compiled(string, "(?=({}))").finditer(string):
            start, end = found.span(1)
            if start >= position:
                chosen.append(_Match(found, self))
                position = end
                if start == end and start in longer:
                    chosen.append(_Match(longer[start], self))
                    position = longer[start].end(1)
        return own if [found.span() for found in own] == [found.span() for found in chosen] else chosen

    def cut(self, string: str, count: int) -> tuple[list[str], list[Any]]:
        """Gives up to `count` matches, or all for 0, and the text around them."""
        found = self.matches(string)
        found = found[: max(count, 0)] if count else found
        if not self.may_be_empty:
            return self.for_text(string).split(string, count), found
        characters = list(string)
        starts = [0] + [each.end() for each in found]
        ends = [each.start() for each in found] + [len(characters)]
        return ["".join(characters[start:end]) for start, end in zip(starts, ends)], found

    def finditer(self, string: str) -> Iterator[Any]:
        return iter(self.matches(string))

    def findall(self, string: str) -> list[Any]:
        if not self.may_be_empty:
            return self.for_text(string).findall(string)
        if self.groups < 2:
            return [found.group(self.groups) or "" for found in self.matches(string)]
        return [tuple([text or "" for text in found.groups()]) for found in self.matches(string)]

    def split(self, string: str, maxsplit: int = 0) -> list[Any]:
        if not self.groups and not self.may_be_empty:
            return self.for_text(string).split(string, maxsplit)
        between, found = self.cut(string, maxsplit)
        pieces = between[:1]
        for each, text in zip(found, between[1:]):
            pieces.extend(each.groups())
            pieces.append(text)
        return pieces

    def replacement(self, template: str) -> tuple[list[str | int], str]:
        """Gives a template's pieces, and the template as the engine must be given it."""
        if template not in self.replacements:
            pieces = read_replacement(template, self.groups, self.groupindex)
            spelt = [f"\\g<{piece}>" if type(piece) is int else piece.replace("\\", "\\\\") for piece in pieces]
            self.replacements[template] = pieces, "".join(spelt)
        return self.replacements[template]

    def sub(self, repl: _Replacement, string: str, count: int = 0) -> str:
        if type(repl) is not str or self.may_be_empty:
            return self.subn(repl, string, count)[0]
        return self.for_text(string).sub(self.replacement(repl)[1] if "\\" in repl else repl, string, count)

    def subn(self, repl: _Replacement, string: str, count: int = 0) -> tuple[str, int]:
        template = self.replacement(repl)[0] if type(repl) is str else None
        between, found = self.cut(string, count)
        pieces = between[:1]
        for each, text in zip(found, between[1:]):
            if template is None:
                new = repl(each)
                pieces.append("" if new is None else new)
            else:
                pieces.extend([each.group(piece) or "" if type(piece) is int else piece for piece in template])
            pieces.append(text)
        return "".join(pieces), len(found)


def compile(pattern: str | Pattern, flags: int = 0) -> Pattern:
    key = (pattern, flags)
    if key in _PATTERNS:
        return _PATTERNS[key]
    if type(pattern) is Pattern:
        if flags:
            raise ValueError("cannot process flags argument with a compiled pattern")
        return pattern
    if type(pattern) is not str:
        raise TypeError("first argument must be string or compiled pattern")
    if len(_PATTERNS) >= _MAX_PATTERNS:
        _PATTERNS.clear()
    _PATTERNS[key] = Pattern(pattern, flags)
    return _PATTERNS[key]


def search(pattern: str | Pattern, string: str, flags: int = 0) -> Any:
    return (_PATTERNS.get((pattern, flags)) or compile(pattern, flags)).search(string)


def match(pattern: str | Pattern, string: str, flags: int = 0) -> Any:
    return (_PATTERNS.get((pattern, flags)) or compile(pattern, flags)).match(string)


def fullmatch(pattern: str | Pattern, string: str, flags: int = 0) -> Any:
    return (_PATTERNS.get((pattern, flags)) or compile(pattern, flags)).fullmatch(string)


def finditer(pattern: str | Pattern, string: str, flags: int = 0) -> Iterator[Any]:
    return compile(pattern, flags).finditer(string)


def findall(pattern: str | Pattern, string: str, flags: int = 0) -> list[Any]:
    return (_PATTERNS.get((pattern, flags)) or compile(pattern, flags)).findall(string)


def split(pattern: str | Pattern, string: str, maxsplit: int = 0, flags: int = 0) -> list[Any]:
    return (_PATTERNS.get((pattern, flags)) or compile(pattern, flags)).split(string, maxsplit)


def sub(pattern: str | Pattern, repl: _Replacement, string: str, count: int = 0, flags: int = 0) -> str:
    return (_PATTERNS.get((pattern, flags)) or compile(pattern, flags)).sub(repl, string, count)


def subn(pattern: str | Pattern, repl: _Replacement, string: str, count: int = 0, flags: int = 0) -> tuple[str, int]:
    return compile(pattern, flags).subn(repl, string, count)
