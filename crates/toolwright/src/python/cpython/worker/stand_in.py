"""What a call that a rehearsal has noted gives in place of its result."""

import json
import sys
from typing import Any, NoReturn

from .link import link
from .source import FILE_PREFIX

# The host knows a stand-in by this text, wherever the script has put it.
TEXT = "<rehearsed_result>"

# Each of these needs the real value. To guess would be to plan a path that the script may not take.
NEEDS_A_VALUE = "bool len iter reversed contains hash eq ne lt le gt ge int float complex index bytes fspath"
GIVES_A_STAND_IN = "getitem call neg abs round copy deepcopy"
OPERATORS = "add sub mul truediv floordiv mod pow and or xor"


class StandIn:
    """It can be stored, indexed, computed with and printed. Any use that could change the script's path ends it."""

    def __repr__(self) -> str:
        return TEXT

    def __format__(self, spec: str) -> str:
        return TEXT

    def __getattr__(self, name: str) -> "StandIn":
        # Libraries look for special names to learn what an object can do.
        if name.startswith("_"):
            raise AttributeError(f"'StandIn' object has no attribute '{name}'")
        return self

    def __setitem__(self, key: object, value: object) -> None:
        pass

    @property  # type: ignore[misc]
    def __class__(self) -> "type[StandIn]":
        """`isinstance` reads this. A library that asks, as `json` does, only wants to know how to print it."""
        if sys._getframe(1).f_code.co_filename.startswith(FILE_PREFIX):
            end_rehearsal()
        return StandIn


def end_rehearsal(*args: object) -> NoReturn:
    """No `except` can catch this."""
    link.stop({"Exception": ["", {"class": "StandIn", "message": "its value is not known"}]})


def same(stand_in: StandIn, *args: object, **kwargs: object) -> StandIn:
    return stand_in


for name in NEEDS_A_VALUE.split():
    setattr(StandIn, f"__{name}__", end_rehearsal)
for name in [*GIVES_A_STAND_IN.split(), *OPERATORS.split(), *(f"r{each}" for each in OPERATORS.split())]:
    setattr(StandIn, f"__{name}__", same)


def begin_rehearsal() -> None:
    """Lets a script print its results as JSON."""
    refuse = json.JSONEncoder.default

    def default(encoder: json.JSONEncoder, value: object) -> Any:
        return TEXT if type(value) is StandIn else refuse(encoder, value)

    setattr(json.JSONEncoder, "default", default)
    link.make_stand_in = StandIn
