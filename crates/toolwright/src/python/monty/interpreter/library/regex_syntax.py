"""Turns CPython's regular expressions and replacements into those of Monty's engine, which reads some otherwise."""

import re

IGNORECASE = 2
MULTILINE = 8
DOTALL = 16
VERBOSE = 64
ASCII = 256

LETTERS = {"i": IGNORECASE, "m": MULTILINE, "s": DOTALL, "u": 0, "x": VERBOSE, "a": ASCII}

CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}

# What stands between the brackets of each class.
ASCII_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\x09-\x0d\x20"}
UNICODE_CLASSES = {"d": r"\d", "w": r"\p{L}\p{N}_", "s": r"\s\x1c-\x1f"}

HEX_DIGITS = {"x": 2, "u": 4, "U": 8}


def literal(character: str) -> str:
    return character if character.isalnum() else f"\\x{{{ord(character):x}}}"


class Translation:
    """Reads a pattern once, and gives it for each kind of text.

    A piece is a string, or a tuple for something whose spelling `spell` chooses.
    """

    def __init__(self, pattern: str, flags: int) -> None:
        self.rest = list(pattern)[::-1]
        self.length = len(pattern)
        self.flags = flags
        self.pieces = []
        self.groups = 0
        self.names = {}
        # Whether the pattern could prefer an empty match to a longer one.
        self.has_choice = False
        self.may_be_empty = self.alternatives(flags)
        if self.rest:
            self.fail("unbalanced parenthesis", 0)

    def fail(self, message: str, back: int) -> None:
        raise re.error(f"{message} at position {self.length - len(self.rest) - back}")

    def eat(self, expected: str) -> bool:
        if self.rest[-len(expected) :] != list(expected)[::-1]:
            return False
        for _ in expected:
            self.rest.pop()
        return True

    def run_of(self, allowed: str, most: int = 99) -> str:
        run = ""
        while self.rest and self.rest[-1] in allowed and len(run) < most:
            run += self.rest.pop()
        return run

    def until(self, end: str) -> str:
        run = ""
        while self.rest and self.rest[-1] != end:
            run += self.rest.pop()
        self.eat(end)
        return run

    def alternatives(self, flags: int) -> bool:
        """Reads up to a closing parenthesis, and gives whether that part may match nothing."""
        any_empty, is_empty, was_empty = False, True, True
        can_repeat = False
        while self.rest and self.rest[-1] != ")":
            if not self.pieces:
                # Flags such as `(?x)` stand at the start, and hold for the whole pattern.
                flags = self.flags
            character = self.rest.pop()
            if flags & VERBOSE and character in " \t\n\r\v\f#":
                if character == "#":
                    self.until("\n")
            elif character == "|":
                self.pieces.append("|")
                self.has_choice = True
                any_empty, is_empty, can_repeat = any_empty or is_empty, True, False
            elif character == "(" and self.eat("?#"):
                self.until(")")
            elif (least := self.repeat(character)) is not None:
                if not can_repeat:
                    self.fail("nothing to repeat", 1)
                is_empty, can_repeat = was_empty if least == 0 else is_empty, False
            else:
                was_empty = is_empty
                is_empty = self.atom(character, flags) and is_empty
                can_repeat = True
        return any_empty or is_empty

    def repeat(self, character: str) -> int | None:
        """Reads a quantifier if one starts here, and gives its least count."""
        if character in "*+?":
            text, least = character, 1 if character == "+" else 0
        elif character == "{":
            bounds = self.run_of("0123456789,")
            if not bounds or bounds.count(",") > 1 or not self.eat("}"):
                self.rest.extend(list(bounds)[::-1])
                return None
            text, least = "{" + ("0" if bounds[0] == "," else "") + bounds + "}", int(bounds.split(",")[0] or 0)
        else:
            return None
        manner = self.run_of("?+", 1)
        self.has_choice = self.has_choice or manner == "?"
        self.pieces.append(text + manner)
        return least

    def atom(self, character: str, flags: int) -> bool:
        if character == "(":
            return self.group(flags)
        if character == "\\":
            return self.escape(flags)
        if character == "[":
            self.character_class(flags)
        elif character == "^":
            self.pieces.append("(?m:^)" if flags & MULTILINE else r"\A")
        elif character == "$":
            self.pieces.append("(?m:$)" if flags & MULTILINE else ("end",))
        elif character == ".":
            self.pieces.append("(?s:.)" if flags & DOTALL else ".")
        else:
            self.pieces.append(literal(character))
        return character in "^$"

    def group(self, flags: int) -> bool:
        start = len(self.rest) + 1
        is_lookaround = False
        if self.eat("?P="):
            name = self.until(")")
            self.number_of(name)
            self.pieces.append(f"(?P={name})")
            return True
        if self.eat("?P<"):
            name = self.until(">")
            self.groups += 1
            self.names[name] = self.groups
            self.pieces.append(f"(?P<{name}>")
        elif self.eat("?("):
            self.pieces.append(("condition", self.number_of(self.until(")"))))
            is_lookaround = True
        elif not self.eat("?"):
            self.groups += 1
            self.pieces.append("(")
        elif kinds := [kind for kind in ("=", "!", "<=", "<!", ">") if self.rest[-len(kind) :] == list(kind)[::-1]]:
            self.eat(kinds[0])
            self.pieces.append("(?" + kinds[0])
            is_lookaround = kinds[0] != ">"
        else:
            added = sum([LETTERS[letter] for letter in set(self.run_of("imsuxa"))])
            if self.eat(")"):
                self.flags |= added
                return True
            removed = sum([LETTERS[letter] for letter in set(self.run_of("imsx"))]) if self.eat("-") else 0
            if not self.eat(":"):
                self.fail("unknown extension ?" + "".join(self.rest[-2:][::-1]), 1)
            flags = (flags | added) & ~removed
            self.pieces.append("(?i:" if added & IGNORECASE else "(?-i:" if removed & IGNORECASE else "(?:")
        is_empty = self.alternatives(flags)
        if not self.eat(")"):
            self.fail("missing ), unterminated subpattern", start - len(self.rest))
        self.pieces.append(")")
        return is_empty or is_lookaround

    def number_of(self, name: str) -> int:
        if not name.isdigit() and name not in self.names:
            self.fail(f"unknown group name {name!r}", len(name) + 1)
        return int(name) if name.isdigit() else self.names[name]

    def escape(self, flags: int) -> bool:
        following = self.rest[-1] if self.rest else ""
        is_octal = len(self.rest) > 2 and all(digit in "01234567" for digit in self.rest[-3:])
        if following and following in "123456789" and not is_octal:
            self.pieces.append(("reference", int(self.run_of("0123456789", 2))))
        elif self.eat("b") or self.eat("B"):
            self.pieces.append(("boundary", following, flags & ASCII))
        elif self.eat("A") or self.eat("Z"):
            self.pieces.append(r"\A" if following == "A" else r"\z")
        else:
            piece = self.escaped(flags)
            self.pieces.append(literal(piece) if type(piece) is str else piece)
            return False
        return True

    def escaped(self, flags: int) -> str | tuple[str, str, int]:
        """Reads what follows a backslash: one character, or a class."""
        if not self.rest:
            self.fail("bad escape (end of pattern)", 1)
        if octal := self.run_of("01234567", 3):
            return chr(int(octal, 8))
        letter = self.rest.pop()
        if letter in "dDsSwW":
            return ("class", letter, flags & ASCII)
        if letter in HEX_DIGITS:
            digits = self.run_of("0123456789abcdefABCDEF", HEX_DIGITS[letter])
            if len(digits) < HEX_DIGITS[letter]:
                self.fail(f"incomplete escape \\{letter}{digits}", len(digits) + 2)
            return chr(int(digits, 16))
        if letter.isascii() and letter.isalnum() and letter not in CONTROLS:
            self.fail(f"bad escape \\{letter}", 2)
        return CONTROLS.get(letter, letter)

    def character_class(self, flags: int) -> None:
        start = len(self.rest) + 1
        self.pieces.append("[^" if self.eat("^") else "[")
        is_first = True
        while is_first or not self.eat("]"):
            is_first = False
            if not self.rest:
                self.fail("unterminated character set", start)
            low = self.escaped(flags) if self.eat("\\") else self.rest.pop()
            if len(self.rest) > 1 and self.rest[-2] != "]" and self.eat("-"):
                high = self.escaped(flags) if self.eat("\\") else self.rest.pop()
                if type(low) is not str or type(high) is not str or high < low:
                    self.fail("bad character range", 3)
                self.pieces.append(f"{literal(low)}-{literal(high)}")
            else:
                self.pieces.append(literal(low) if type(low) is str else low)
        self.pieces.append("]")

    def spell(self, alphabet: str, has_final_newline: bool, shift: int = 0) -> str:
        """`alphabet` is "ascii", "plain", or "marked" for text in which the engine has other ideas of a word.

        `shift` is how many groups will stand before the pattern.
        """
        spelt = [
            piece if type(piece) is str else spelling(piece, alphabet, has_final_newline, shift)
            for piece in self.pieces
        ]
        return ("(?i:" if self.flags & IGNORECASE else "(?:") + "".join(spelt) + ")"


def spelling(piece: tuple, alphabet: str, has_final_newline: bool, shift: int) -> str:
    # Looking around needs the slow, backtracking engine, so it is kept for the text that needs it.
    if piece[0] == "end":
        return r"(?=\n?\z)" if has_final_newline else r"\z"
    if piece[0] == "reference":
        return f"(?:\\{piece[1] + shift})"
    if piece[0] == "condition":
        return f"(?({piece[1] + shift})"
    kind, letter, is_ascii = piece
    # A class of ASCII compiles many times faster.
    classes = ASCII_CLASSES if is_ascii or (alphabet == "ascii" and letter not in "sS") else UNICODE_CLASSES
    if kind == "class":
        return ("[" if letter.islower() else "[^") + classes[letter.lower()] + "]"
    if alphabet == "ascii" or (alphabet == "plain" and not is_ascii):
        return "\\" + letter
    word = f"[{classes['w']}]"
    after_word, after_other = ("!", "=") if letter == "b" else ("=", "!")
    return f"(?:(?<={word})(?{after_word}{word})|(?<!{word})(?{after_other}{word}))"


def read_replacement(template: str, groups: int, names: dict[str, int]) -> list[str | int]:
    """Gives pieces of text, and the numbers of the groups between them."""
    pieces = []
    for token in re.findall(r"(?s)\\(?:g<[^>]*>|0[0-7]{0,2}|[0-7]{3}|[0-9]{1,2}|.?)|[^\\]+", template):
        code = token[1:]
        if token[0] != "\\":
            pieces.append(token)
        elif code.isdigit() and (code[0] == "0" or len(code) == 3):
            pieces.append(chr(int(code, 8)))
        elif code.isdigit() or code.startswith("g<"):
            name = code if code.isdigit() else code[2:-1]
            if not name.isdigit() and name not in names:
                raise IndexError(f"unknown group name {name!r}")
            if name.isdigit() and int(name) > groups:
                raise re.error(f"invalid group reference {name} at position {template.find(token) + 1}")
            pieces.append(int(name) if name.isdigit() else names[name])
        elif code in CONTROLS or not (code == "" or (code.isascii() and code.isalpha())):
            pieces.append(CONTROLS.get(code, token))
        else:
            raise re.error(f"bad escape {token} at position {template.find(token)}")
    return pieces
