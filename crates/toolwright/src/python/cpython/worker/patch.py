"""Gives scripts another function in place of one that would reach the system."""

from collections.abc import Callable
from typing import Any

from .link import link


class Replacement:
    """Acts as the original in the parent, where packages are imported, and as the replacement in a worker.

    Like the built-in that it stands for, and unlike a Python function, it is not bound when a class holds it.
    """

    def __init__(self, original: Callable[..., Any], replacement: Callable[..., Any]) -> None:
        self.__name__ = self.__qualname__ = original.__name__
        self.__doc__ = original.__doc__
        self.original = original
        self.replacement = replacement

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return (self.replacement if link.is_open else self.original)(*args, **kwargs)


def replace(module: object, name: str, replacement: Callable[..., Any]) -> None:
    if hasattr(module, name):
        setattr(module, name, Replacement(getattr(module, name), replacement))


def replace_method(owner: type, name: str, replacement: Callable[..., Any]) -> None:
    either = Replacement(getattr(owner, name), replacement)
    setattr(owner, name, lambda self, *args, **kwargs: either(self, *args, **kwargs))
