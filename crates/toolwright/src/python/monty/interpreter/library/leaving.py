"""Values on their way out of the script, as arguments of a host function or as its result."""

from collections import deque
from typing import Any

from .attributes import is_iterator, variables
from .iterators import drain

ARRAYS = (list, tuple, deque, type({}.keys()), type({}.values()), type({}.items()))


def listed(value: Any) -> Any:
    """Gives the value with a list in the place of each iterator. The worker cannot run an iterator itself."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        return {key: listed(item) for key, item in value.items()}
    if hasattr(type(value), "__dataclass_fields__"):
        return listed(variables(value))
    # A file is an iterator too, but whoever passes one means its text.
    if isinstance(value, ARRAYS) or (is_iterator(value) and not hasattr(value, "readline")):
        return [listed(item) for item in drain(value)]
    return value
