"""What Monty's dataclasses lack: `field`, `__post_init__`, `asdict` and `replace`."""

import dataclasses
from collections.abc import Callable
from typing import Any

from ..attributes import variables

_NO_DEFAULT = ["no default"]


class field:
    def __init__(self, *, default: Any = _NO_DEFAULT, default_factory: Callable[[], Any] | None = None) -> None:
        self.default = default
        self.default_factory = default_factory


def dataclass(cls: Any = None, **options: Any) -> Any:
    if cls is None:
        return lambda cls: dataclass(cls, **options)
    factories = {}
    for name in getattr(cls, "__annotations__", {}):
        declared = getattr(cls, name, None)
        if type(declared) is field:
            if declared.default_factory is not None:
                factories[name] = declared.default_factory
            elif declared.default is _NO_DEFAULT:
                raise NotImplementedError("a field() without a default is not supported; leave it out")
            else:
                setattr(cls, name, declared.default)
    # The rewritten script has this name for `__post_init__`, which Monty refuses.
    needs_init = (factories or hasattr(cls, "_tw_post_init")) and not hasattr(cls, "__init__")
    cls = dataclasses.dataclass(**options)(cls)
    if needs_init:
        cls.__init__ = _initialiser(cls, factories)
    return cls


def _initialiser(cls: Any, factories: dict[str, Callable[[], Any]]) -> Callable[..., None]:
    names = list(cls.__dataclass_fields__)

    def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(names, args))
        if len(args) > len(names) or any(name in given or name not in names for name in kwargs):
            raise TypeError(f"{cls.__name__}() takes each of these arguments once: {', '.join(names)}")
        given.update(kwargs)
        for name in names:
            if name not in given:
                if not hasattr(cls, name):
                    raise TypeError(f"{cls.__name__}.__init__() missing 1 required positional argument: '{name}'")
                given[name] = factories[name]() if name in factories else getattr(cls, name)
            object.__setattr__(self, name, given[name])
        if hasattr(cls, "_tw_post_init"):
            self._tw_post_init()

    return initialise


def asdict(obj: Any) -> dict[str, Any]:
    return {name: _copied(item) for name, item in variables(obj).items()}


def _copied(value: Any) -> Any:
    if hasattr(value, "__dataclass_fields__"):
        return asdict(value)
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)([_copied(item) for item in value])
    return value


def replace(obj: Any, /, **changes: Any) -> Any:
    return type(obj)(**{**variables(obj), **changes})
