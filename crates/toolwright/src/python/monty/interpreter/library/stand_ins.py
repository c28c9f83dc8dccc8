"""What a call that a rehearsal has noted gives in place of its result."""

from collections import defaultdict
from typing import Any, NoReturn


def end_rehearsal() -> NoReturn:
    """These words make it a gap, which no `except` can catch."""
    raise NotImplementedError("to use the value of a StandIn is not supported; the rehearsal ends here")


class RehearsedStandIn:
    """It can be stored, indexed and printed. Any use that could change the script's path ends it."""

    def __repr__(self) -> str:
        return "<rehearsed_result>"

    def get(self, *args: Any) -> "RehearsedStandIn":
        return self

    def __bool__(self) -> bool:
        return end_rehearsal()

    def __eq__(self, other: object) -> bool:
        return end_rehearsal()

    def __hash__(self) -> int:
        return end_rehearsal()

    def __contains__(self, item: object) -> bool:
        return end_rehearsal()


def indexable(value: Any) -> Any:
    """Monty never calls `__getitem__`."""
    return defaultdict(RehearsedStandIn) if type(value) is RehearsedStandIn else value


def known(value: Any) -> Any:
    """For a value whose type is tested."""
    if type(value) is RehearsedStandIn:
        end_rehearsal()
    return value
