"""Finds what is wrong with a text that is not JSON, as CPython would word it. Monty's parser has other words."""

import re

TOKEN = (
    r'(?s)"(?:[^"\\]|\\.)*"|[ \t\n\r]+|true|false|null|NaN|-?Infinity'
    r"|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|."
)

# The part of a string, after its opening quote, that has no fault.
SOUND_TEXT = r'(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*'

VALUE = "Expecting value"
NAME = "Expecting property name enclosed in double quotes"
COLON = "Expecting ':' delimiter"
COMMA = "Expecting ',' delimiter"
END = "Extra data"


def describe(text: str) -> str | None:
    fault = first_fault(text)
    if fault is None:
        return None
    message, position = fault
    lines = text[:position].split("\n")
    return f"{message}: line {len(lines)} column {len(lines[-1]) + 1} (char {position})"


def first_fault(text: str) -> tuple[str, int] | None:
    if text.startswith("\ufeff"):
        return "Unexpected UTF-8 BOM (decode using utf-8-sig)", 0
    # What is expected goes by the message for its absence.
    expected = VALUE
    closers = []
    previous = ""
    end = 0
    for token in re.findall(TOKEN, text):
        position, end = end, end + len(token)
        if token[0] in " \t\n\r":
            continue
        is_value = len(token) > 1 or token in "0123456789"
        if token[0] == '"' and expected in (VALUE, NAME):
            fault = string_fault(token if is_value else text[position:], position)
            if fault:
                return fault
        if closers and token == closers[-1] and (expected == COMMA or previous in ("[", "{")):
            closers.pop()
            expected = COMMA if closers else END
        elif expected == VALUE and is_value:
            expected = COMMA if closers else END
        elif expected == VALUE and token in ("[", "{"):
            closers.append("]" if token == "[" else "}")
            expected = VALUE if token == "[" else NAME
        elif expected == NAME and token[0] == '"':
            expected = COLON
        elif expected == COLON and token == ":":
            expected = VALUE
        elif expected == COMMA and token == ",":
            expected = VALUE if closers[-1] == "]" else NAME
        else:
            return expected, position
        previous = token
    return None if expected == END else (expected, end)


def string_fault(string: str, start: int) -> tuple[str, int] | None:
    length = 1 + len(re.match(SOUND_TEXT, string[1:]).group())
    rest = string[length:]
    if rest.startswith('"'):
        return None
    if rest in ("", "\\"):
        return "Unterminated string starting at", start
    if rest.startswith("\\u"):
        return "Invalid \\uXXXX escape", start + length + 1
    return "Invalid \\escape" if rest[0] == "\\" else "Invalid control character at", start + length
