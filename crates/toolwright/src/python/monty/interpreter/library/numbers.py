"""Arithmetic where Monty rounds twice, takes a shortcut or refuses a bool."""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import batched
from typing import Any

from .iterators import CONTAINERS, drain

# Every int up to this size is also a float.
EXACT = 2**53


def number(value: Any) -> Any:
    """Monty cannot add a bool."""
    return int(value) if type(value) is bool else value


def total_of_list(items: list[Any]) -> Any:
    try:
        return sum(items)
    except TypeError:
        return sum([number(item) for item in items])


def total(iterable: Iterable[Any], /, start: Any = 0) -> Any:
    # A bool is found only by failing, so an iterator is read in runs that can be read again.
    for run in [iterable] if isinstance(iterable, CONTAINERS) else batched(drain(iterable), 1_000):
        try:
            start = sum(run, start)
        except TypeError:
            start = sum([number(item) for item in run], number(start))
    return start


def bit_length(value: Any) -> int:
    if not isinstance(value, int):
        return value.bit_length()
    return len(bin(abs(value))) - 2 if value else 0


def is_integer(value: Any) -> bool:
    if not isinstance(value, (int, float)):
        return value.is_integer()
    return number(value) % 1 == 0


def ratio(numerator: int, denominator: int) -> float:
    """The float nearest to the quotient of two ints of any size."""
    top, bottom = abs(numerator), abs(denominator)
    if top <= EXACT and bottom <= EXACT:
        return numerator / denominator
    # A quotient of about 60 bits, made odd if it is inexact, rounds to the same float as the exact one.
    shift = 60 - bit_length(top) + bit_length(bottom)
    quotient, remainder = divmod(top << shift, bottom) if shift > 0 else divmod(top, bottom << -shift)
    size = math.ldexp(float(quotient | (1 if remainder else 0)), -shift)
    return size if (numerator < 0) == (denominator < 0) else -size


def root_of_ratio(numerator: int, denominator: int) -> float:
    """The float nearest to the square root of a quotient."""
    if numerator == 0:
        return 0.0
    shift = max(0, 60 - (bit_length(numerator) - bit_length(denominator)) // 2)
    square = (numerator << 2 * shift) // denominator
    # Newton's method, from above.
    root = 1 << (bit_length(square) + 1) // 2
    while root * root > square:
        root = (root + square // root) // 2
    is_exact = root * root * denominator == numerator << 2 * shift
    return ratio(root | (0 if is_exact else 1), 1 << shift)


def as_integers(values: list[Any]) -> tuple[list[int], int]:
    """Gives finite numbers exactly, as numerators over one denominator."""
    parts = []
    for value in values:
        if isinstance(value, int):
            parts.append((int(value), 0))
        else:
            fraction, exponent = math.frexp(value)
            parts.append((int(fraction * EXACT), exponent - 53))
    lowest = min([0] + [exponent for _, exponent in parts])
    return [digits << (exponent - lowest) for digits, exponent in parts], 1 << -lowest


def nearest(numerator: int, denominator: int) -> int:
    """The int nearest to a quotient with a positive denominator. A tie goes to the even one."""
    quotient, remainder = divmod(numerator, denominator)
    is_up = remainder * 2 > denominator or (remainder * 2 == denominator and quotient % 2 == 1)
    return quotient + 1 if is_up else quotient


def check_divisor(left: Any, right: Any, for_ints: str, for_floats: str) -> None:
    if right == 0 and isinstance(left, (int, float)):
        raise ZeroDivisionError(for_floats if float in (type(left), type(right)) else for_ints)


def divide(left: Any, right: Any) -> Any:
    if not right:
        check_divisor(left, right, "division by zero", "float division by zero")
    elif type(left) is int and type(right) is int and not (-EXACT <= left <= EXACT and -EXACT <= right <= EXACT):
        return ratio(left, right)
    return left / right


def floor_divide(left: Any, right: Any) -> Any:
    if type(right) is int and right:
        return left // right
    if not right:
        check_divisor(left, right, "integer division or modulo by zero", "float floor division by zero")
    if type(right) is not float or not isinstance(left, (int, float)):
        return left // right
    # `left / right` may round up to a whole number. With the remainder taken off first, it is meant to be one.
    if math.isinf(right) and math.isfinite(left):
        return -1.0 if left and (left < 0) != (right < 0) else left / right
    quotient = (number(left) - number(left) % right) / right
    return round(quotient, 0) if quotient else math.copysign(0.0, left / right)


def modulo(left: Any, right: Any) -> Any:
    if not right:
        check_divisor(left, right, "integer modulo by zero", "float modulo")
    return number(left) % number(right)


def divide_with_remainder(left: Any, right: Any) -> tuple[Any, Any]:
    if type(left) is int and type(right) is int and right:
        return divmod(left, right)
    check_divisor(left, right, "integer division or modulo by zero", "float divmod()")
    return floor_divide(left, right), modulo(left, right)


def power(base: Any, exp: Any, mod: int | None = None) -> Any:
    if mod is not None:
        return pow(inverse(base, mod), -exp, mod) if exp < 0 else pow(base, exp, mod)
    if type(exp) is int:
        if exp < -EXACT or (exp >= 0 and type(base) is not float):
            return base**exp
        # With an int exponent Monty multiplies over and over, and each step rounds.
        exp = float(exp)
    result = base**exp
    if type(result) is float and result - result != 0 and math.isfinite(base) and math.isfinite(exp):
        if math.isinf(result):
            raise OverflowError("(34, 'Numerical result out of range')")
        raise NotImplementedError("complex numbers are not supported; take the root of `abs(x)` and restore the sign")
    return result


def inverse(value: int, modulus: int) -> int:
    """By the extended Euclidean algorithm."""
    larger, smaller, previous, factor = abs(modulus), value % abs(modulus), 0, 1
    while smaller:
        quotient = larger // smaller
        larger, smaller, previous, factor = smaller, larger % smaller, factor, previous - quotient * factor
    if larger != 1:
        raise ValueError("base is not invertible for the given modulus")
    return previous % modulus


def rounded(number: Any, ndigits: int | None = None) -> Any:
    # Monty's `round` scales, and so rounds twice. Formatting is exact.
    if type(number) is float and ndigits is not None:
        if 0 < ndigits < 330:
            return float(f"{number:.{ndigits}f}")
        if -310 < ndigits < 0 and math.isfinite(number):
            (numerator,), denominator = as_integers([number])
            return math.copysign(float(f"{nearest(numerator, denominator * 10**-ndigits)}e{-ndigits}"), number)
    if type(number) is int and abs(number) > EXACT:
        return number if (ndigits or 0) >= 0 else nearest(number, 10**-ndigits) * 10**-ndigits
    return round(number, ndigits)


def ascii_digits(text: str) -> str:
    """Each script's decimal digits are in a row in Unicode, and so are the rows of the mathematical styles."""
    digits = []
    for character in text:
        run = 0
        while unicodedata.category(chr(ord(character) - run)) == "Nd":
            run += 1
        digits.append(str((run - 1) % 10) if run else character)
    return "".join(digits)


def to_int(*args: Any, **kwargs: Any) -> int:
    if args and type(args[0]) is str and not args[0].isascii():
        return int(ascii_digits(args[0]), *args[1:], **kwargs)
    return int(*args, **kwargs)


def to_float(value: Any = 0.0) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        if type(value) is int:
            return ratio(value, 1)
        if type(value) is str:
            try:
                return float(re.sub(r"(?<=[0-9])_(?=[0-9])", "", ascii_digits(value)))
            except ValueError:
                pass
        raise
