"""What a call that a rehearsal has noted gives in place of its result."""

import json
from typing import Any, NoReturn

from .link import link

# The host knows a stand-in by this text, wherever the script has put it.
TEXT = "<rehearsed_result>"

# Each of these needs the real value. To guess would be to plan a path that the script may not take.
NEEDS_A_VALUE = "bool len iter reversed contains hash eq ne lt le gt ge int float complex index bytes fspath"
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
    def __class__(self) -> NoReturn:  # type: ignore[override]
        """`isinstance` reads this."""
        end_rehearsal()


def end_rehearsal(*args: object) -> NoReturn:
    """No `except` can catch this."""
    link.stop({"Exception": ["", {"class": "StandIn", "message": "its value is not known"}]})


def same(stand_in: StandIn, *args: object, **kwargs: object) -> StandIn:
    return stand_in


for name in NEEDS_A_VALUE.split():
    setattr(StandIn, f"__{name}__", end_rehearsal)
for name in ["getitem", "call", "neg", "abs", "round", *OPERATORS.split(), *(f"r{each}" for each in OPERATORS.split())]:
    setattr(StandIn, f"__{name}__", same)


def begin_rehearsal() -> None:
    """Lets a script print its results as JSON."""
    refuse = json.JSONEncoder.default

    def default(encoder: json.JSONEncoder, value: object) -> Any:
        return TEXT if type(value) is StandIn else refuse(encoder, value)

    setattr(json.JSONEncoder, "default", default)
    link.make_stand_in = StandIn
