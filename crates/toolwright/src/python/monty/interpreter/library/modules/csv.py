"""Reading and writing CSV in the default dialect, with any delimiter."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..iterators import drain

Error = ValueError
QUOTE_MINIMAL = 0
QUOTE_ALL = 1


class reader:
    def __init__(
        self, lines: Any, *, delimiter: str = ",", quotechar: str = '"', skipinitialspace: bool = False
    ) -> None:
        # Monty cannot loop over an open file.
        self.lines = iter(lines.readlines() if type(lines).__name__ == "TextIOWrapper" else drain(lines))
        self.delimiter = delimiter
        self.quote = quotechar
        self.skips_spaces = skipinitialspace
        self.line_num = 0

    def __iter__(self) -> Iterator[list[str]]:
        return self

    def __next__(self) -> list[str]:
        line = next(self.lines)
        self.line_num += 1
        if self.quote in line or self.skips_spaces:
            return self.fields_of(line)
        line = self.without_line_end(line)
        return line.split(self.delimiter) if line else []

    def without_line_end(self, text: str) -> str:
        text = text.rstrip("\r\n")
        if "\n" in text or "\r" in text:
            raise Error("new-line character seen in unquoted field")
        return text

    def fields_of(self, rest: str) -> list[str]:
        fields = []
        separator = rest.strip("\r\n")
        while separator:
            quoted = ""
            rest = rest.lstrip(" ") if self.skips_spaces else rest
            if rest.startswith(self.quote):
                quoted, rest = self.quoted_part(rest[1:])
            plain, separator, rest = rest.partition(self.delimiter)
            fields.append(quoted + self.without_line_end(plain))
        return fields

    def quoted_part(self, rest: str) -> tuple[str, str]:
        """Reads up to the closing quote, which may be on a later line, and gives the text before and after it."""
        field = ""
        while True:
            text, quote, rest = rest.partition(self.quote)
            field += text
            if not quote:
                rest = next(self.lines, None)
                if rest is None:
                    return field, ""
                self.line_num += 1
            elif rest.startswith(quote):
                field, rest = field + quote, rest[1:]
            else:
                return field, rest


class DictReader:
    def __init__(
        self, f: Any, fieldnames: Any = None, restkey: Any = None, restval: Any = None, **dialect: Any
    ) -> None:
        self.reader = reader(f, **dialect)
        self.fieldnames = next(self.reader, None) if fieldnames is None else list(fieldnames)
        self.restkey = restkey
        self.restval = restval
        self.line_num = self.reader.line_num

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        return self

    def __next__(self) -> dict[Any, Any]:
        fields = []
        while not fields:
            fields = self.reader.__next__()
        self.line_num = self.reader.line_num
        width = len(self.fieldnames)
        row = dict(zip(self.fieldnames, fields + [self.restval] * (width - len(fields))))
        if len(fields) > width:
            row[self.restkey] = fields[width:]
        return row


class writer:
    def __init__(
        self, f: Any, *, delimiter: str = ",", quotechar: str = '"', lineterminator: str = "\r\n", quoting: int = 0
    ) -> None:
        if quoting not in (QUOTE_MINIMAL, QUOTE_ALL):
            raise NotImplementedError("this quoting is not supported; use csv.QUOTE_MINIMAL or csv.QUOTE_ALL")
        self.file = f
        self.delimiter = delimiter
        self.quote = quotechar
        self.line_end = lineterminator
        self.quotes_all = quoting == QUOTE_ALL

    def field(self, value: Any) -> str:
        text = "" if value is None else str(value)
        if self.quotes_all or any(special in text for special in (self.delimiter, self.quote, "\r", "\n")):
            return self.quote + text.replace(self.quote, self.quote * 2) + self.quote
        return text

    def writerow(self, row: Iterable[Any]) -> int:
        fields = [self.field(value) for value in drain(row)]
        # One empty field must not read as an empty line.
        line = self.quote * 2 if fields == [""] else self.delimiter.join(fields)
        return self.file.write(line + self.line_end)

    def writerows(self, rows: Iterable[Iterable[Any]]) -> None:
        for row in drain(rows):
            self.writerow(row)


class DictWriter:
    def __init__(self, f: Any, fieldnames: Any, restval: Any = "", extrasaction: str = "raise", **dialect: Any) -> None:
        self.writer = writer(f, **dialect)
        self.fieldnames = list(fieldnames)
        self.restval = restval
        self.extrasaction = extrasaction

    def writeheader(self) -> int:
        return self.writer.writerow(self.fieldnames)

    def writerow(self, row: dict[Any, Any]) -> int:
        extras = [repr(name) for name in row if name not in self.fieldnames]
        if extras and self.extrasaction == "raise":
            raise ValueError("dict contains fields not in fieldnames: " + ", ".join(extras))
        return self.writer.writerow([row.get(name, self.restval) for name in self.fieldnames])

    def writerows(self, rows: Iterable[dict[Any, Any]]) -> None:
        for row in drain(rows):
            self.writerow(row)
