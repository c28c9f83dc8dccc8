"""`io.StringIO`, for reading a text or writing to its end."""

import re
from collections.abc import Iterable, Iterator
from typing import Self


class StringIO:
    def __init__(self, initial_value: str = "", newline: str = "\n") -> None:
        if newline not in ("", "\n"):
            raise NotImplementedError("translating newlines is not supported; write `text.replace('\\r\\n', '\\n')`")
        self.line_pattern = "[^\n]*\n|[^\n]+" if newline else "[^\r\n]*(?:\r\n?|\n)|[^\r\n]+"
        self.parts = [initial_value or ""]
        self.seek(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if not self.unread:
            raise StopIteration
        return self.unread.pop()

    def close(self) -> None:
        pass

    def getvalue(self) -> str:
        return "".join(self.parts)

    def seek(self, position: int) -> int:
        # The lines after the position, last first.
        self.unread = re.findall(self.line_pattern, self.getvalue()[position:])[::-1]
        return position

    def readline(self) -> str:
        return self.unread.pop() if self.unread else ""

    def readlines(self) -> list[str]:
        lines = self.unread[::-1]
        self.unread = []
        return lines

    def read(self) -> str:
        return "".join(self.readlines())

    def write(self, text: str) -> int:
        if type(text) is not str:
            raise TypeError(f"string argument expected, got '{type(text).__name__}'")
        if self.unread:
            raise NotImplementedError("writing over a StringIO's text is not supported; write to an empty one")
        self.parts.append(text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)
